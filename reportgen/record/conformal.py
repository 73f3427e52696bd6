"""The stored corrections of a model's predictions, estimated from its held-out errors."""

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array

TAIL_PROBABILITY = 0.025  # beyond each limit of a prediction interval

type Bounds = tuple[float | None, float | None]  # None where the response is unbounded


class MedianCorrection(Struct, frozen=True):
    """A piecewise linear function of the model's median, which is added to it."""

    knots: tuple[float, ...]
    shifts: tuple[float, ...]
    se: tuple[float, ...]


class ConformalInterval(Struct, frozen=True):
    """Local quantiles of held-out errors. `knots` are values of the model's median.

    `low` and `high` are in units of the modelled interval's width, raised to `width_exponent`.
    The shares are those of the rows at the response's lower and upper bounds.
    """

    knots: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    lower_bound_shares: tuple[float, ...]
    upper_bound_shares: tuple[float, ...]
    width_exponent: float

    def compute_limits(
        self, model_median: Array, median: Array, width: Array, bounds: Bounds
    ) -> tuple[Array, Array]:
        def compute_limit(
            quantiles: tuple[float, ...], shares: tuple[float, ...], bound: float | None
        ) -> Array:
            offset = np.interp(model_median, self.knots, quantiles) * width**self.width_exponent
            if bound is None:
                return np.asarray(median + offset)
            is_at_bound = np.interp(model_median, self.knots, shares) > TAIL_PROBABILITY
            return np.where(is_at_bound, bound, median + offset)

        return (
            compute_limit(self.low, self.lower_bound_shares, bounds[0]),
            compute_limit(self.high, self.upper_bound_shares, bounds[1]),
        )
