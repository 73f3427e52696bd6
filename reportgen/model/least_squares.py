"""A least-squares solution, with the leave-one-out measures in closed form."""

from functools import cached_property

import numpy as np
from msgspec import Struct
from scipy import linalg

from reportgen.core.arrays import RELATIVE_ROUNDING, Array, estimate_median
from reportgen.model.qr import QRDecomposition


def divide_or_zero(numerator: Array, denominator: Array) -> Array:
    """Divide elementwise; return 0 where `denominator` is not positive, as at leverage 1."""
    with np.errstate(divide="ignore", invalid="ignore"):
        quotient = np.asarray(numerator / denominator)
    np.copyto(quotient, 0, where=~(denominator > 0))
    return quotient


class Fit(Struct, frozen=True, dict=True):
    """A least-squares solution. x, y and the residuals are multiplied by `root_weights`."""

    qr: QRDecomposition
    centred_y: Array  # y without `offset`, which the design's constant term absorbs
    offset: float = 0.0
    root_weights: Array | float = 1.0

    @property
    def y(self) -> Array:
        return self.centred_y + self.offset * self.root_weights

    @property
    def n(self) -> int:
        return len(self.centred_y)

    @property
    def rank(self) -> int:
        return len(self.qr.independent_columns)

    @property
    def df(self) -> int:
        return self.n - self.rank

    @cached_property
    def _centred_projection(self) -> Array:
        return np.asarray(self.qr.q.T @ self.centred_y)

    @cached_property
    def projection(self) -> Array:
        constant = self.qr.r[:, self.qr.constant_indices].sum(axis=1)
        return np.asarray(self._centred_projection + self.offset * constant)

    @cached_property
    def coefficients(self) -> Array:
        coefficients = linalg.solve_triangular(
            self.qr.r, self._centred_projection, check_finite=False
        )
        coefficients[self.qr.constant_indices] += self.offset
        if self.is_perfect:  # report a coefficient within rounding error of zero as zero
            limits = self.rounding_sigma * np.linalg.norm(self.qr.r_inverse, axis=1)
            coefficients[np.abs(coefficients) < limits] = 0
        return np.asarray(coefficients)

    @cached_property
    def residuals(self) -> Array:
        return np.asarray(self.centred_y - self.qr.q @ self._centred_projection)

    @cached_property
    def rss(self) -> float:
        return float(self.residuals @ self.residuals)

    @property
    def sigma(self) -> float:
        return float(np.sqrt(self.rss / self.df))

    @property
    def rounding_sigma(self) -> float:
        """A standard error below the classical one at this sigma is only rounding error."""
        if self.is_perfect:
            return float(100 * max(self.sigma, 1e-16 * np.abs(self.y).max()))
        return 1e-9 * self.sigma

    @property
    def residual_scale(self) -> float:
        """The observed scale of the residuals, even where the family fixes `sigma`."""
        return self.sigma

    @property
    def test_df(self) -> int:
        """The degrees of freedom of the coefficients' t statistics."""
        return self.df

    @property
    def normalized_residuals(self) -> Array:
        """Residuals that are normal, with constant variance, if the model holds."""
        return self.residuals

    @cached_property
    def is_perfect(self) -> bool:
        """Whether the residuals consist of rounding error only."""
        y, deviations = self.y, self.centred_y
        # Bound the scale by the median, so that one extreme y does not mask nonzero residuals.
        scale = min(deviations.std(), 100 * estimate_median(np.abs(deviations)) or np.inf)
        rounding = RELATIVE_ROUNDING**2 * (y @ y) + 1e-28 * (deviations @ deviations)
        return bool(self.rss <= rounding + 1e-20 * self.n * scale**2)

    @cached_property
    def deleted_residuals(self) -> Array:
        """Leave-one-out prediction errors (PRESS residuals)."""
        return divide_or_zero(self.residuals, 1 - self.qr.leverage)

    @property
    def standardized_residuals(self) -> Array:
        if self.is_perfect:
            return np.zeros(self.n)
        return divide_or_zero(self.residuals, self.sigma * np.sqrt(1 - self.qr.leverage))

    @cached_property
    def studentized_residuals(self) -> Array:
        z = self.standardized_residuals
        return np.asarray(z * np.sqrt((self.df - 1) / np.maximum(self.df - z * z, 1e-12)))

    @cached_property
    def cooks_distance(self) -> Array:
        leverage = self.qr.leverage
        return divide_or_zero(self.standardized_residuals**2 * leverage / self.rank, 1 - leverage)

    def compute_dffits(self) -> Array:
        """DFFITS (Belsley, Kuh and Welsch 1980)."""
        leverage = self.qr.leverage
        return np.asarray(
            self.studentized_residuals * np.sqrt(divide_or_zero(leverage, 1 - leverage))
        )

    def compute_dfbetas(self, rows: Array | slice) -> Array:
        """DFBETAS (Belsley, Kuh and Welsch 1980), one row per element of `rows`."""
        inverse = self.qr.r_inverse
        scaled_residuals = divide_or_zero(
            self.studentized_residuals[rows], np.sqrt(1 - self.qr.leverage[rows])
        )
        unit_rows = inverse / np.linalg.norm(inverse, axis=1)[:, None]
        return np.asarray(self.qr.q[rows] @ unit_rows.T * scaled_residuals[:, None])


def fit_response(qr: QRDecomposition, y: Array, root_weights: Array) -> Fit:
    """Fit the unweighted response `y`, centred if `qr` has a constant term."""
    offset = float(estimate_median(y)) if len(qr.constant_indices) else 0.0
    return Fit(qr, (y - offset) * root_weights, offset, root_weights)
