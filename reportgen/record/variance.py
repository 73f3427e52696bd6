"""The stored variance function: a log-linear model of the error standard deviation."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array, Factor, Values, to_factor

type VarianceShape = Literal["line", "log", "bowl", "levels"]  # "bowl" is quadratic
_MAX_SIGMA_RATIO = 30.0  # of any row's standard deviation to the typical one


class VarianceComponent(Struct, frozen=True):
    """One covariate's term in log sigma. `driver` is a column, or empty for the fitted value.

    The covariate is clipped to `limits`.
    """

    driver: str
    shape: VarianceShape
    slopes: tuple[float, ...]
    limits: tuple[float, float] = (0.0, 0.0)
    levels: tuple[str, ...] = ()

    def compute_log_sigma(self, values: Values) -> Array:
        if self.shape == "levels" or isinstance(values, Factor):
            return np.array([*self.slopes, 0.0])[to_factor(values).recode_levels(self.levels).codes]
        return np.asarray(build_variance_basis(self.shape, values, self.limits) @ self.slopes)


class VarianceFunction(Struct, frozen=True):
    """Multiplicative heteroscedasticity (Harvey 1976): log sigma is the sum of the components."""

    components: tuple[VarianceComponent, ...]

    @property
    def parameter_count(self) -> int:
        return sum(len(component.slopes) - 1 for component in self.components)

    def compute_relative_sigma(self, covariates: Mapping[str, Values]) -> Array:
        """Return each row's standard deviation, relative to that of a typical row."""
        terms = [term.compute_log_sigma(covariates[term.driver]) for term in self.components]
        sigma = np.exp(sum(terms))
        return np.asarray(np.clip(sigma, 1 / _MAX_SIGMA_RATIO, _MAX_SIGMA_RATIO))


def build_variance_basis(shape: VarianceShape, values: Array, limits: tuple[float, float]) -> Array:
    """Return the polynomial basis of `values`, clipped to `limits` and rescaled to [0, 1]."""
    low, high = limits
    clipped = np.clip(values, low, high)
    if shape == "log":
        rescaled = np.log(clipped / low) / np.log(high / low)
    else:
        rescaled = (clipped - low) / (high - low)
    squares = [rescaled * rescaled] if shape == "bowl" else []
    return np.array([np.ones(len(rescaled)), rescaled, *squares]).T
