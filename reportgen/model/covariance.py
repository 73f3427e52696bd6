"""Classical and sandwich estimators of the coefficient covariance."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from scipy import special

from reportgen.core.arrays import Array, compute_column_norms
from reportgen.model.distributions import compute_t_critical, compute_t_p_value
from reportgen.model.least_squares import Fit
from reportgen.model.matrices import compute_weighted_gram
from reportgen.model.qr import decompose_gram

_MIN_TRIANGULAR_ROOT_RANK = 100
_MAX_SPECTRAL_RADIUS = 0.97  # keeps recolouring stable (Andrews and Monahan 1992)


class WaldTest(NamedTuple):
    statistic: float | None
    df: int
    denominator_df: float
    p: float


class Estimates(Struct, frozen=True, dict=True):
    """The covariance is stored as root @ root.T, which is accurate in ill-conditioned designs."""

    coefficients: Array
    root: Array
    df: int
    # From a matrix of contrasts to the df of their joint test, where that depends on them.
    compute_df: Callable[[Array], float] | None = None
    # The classical root, scaled to the level of rounding error, if a variance can be zero.
    rounding_root: Array | None = None

    def zero_rounding_errors(
        self, contrasts: Array | None, values: Array, se: Array
    ) -> tuple[Array, Array]:
        """Set each `se` that is only rounding error to 0, and its value too if that is as small.

        `contrasts` is None for the coefficients themselves.
        """
        if (root := self.rounding_root) is None:
            return values, se
        limit = compute_column_norms((root if contrasts is None else contrasts @ root).T)
        is_exact = se < limit
        return np.where(is_exact & (np.abs(values) < limit), 0, values), np.where(is_exact, 0, se)

    @cached_property
    def _coefficients_and_se(self) -> tuple[Array, Array]:
        return self.zero_rounding_errors(None, self.coefficients, compute_column_norms(self.root.T))

    @property
    def se(self) -> Array:
        return self._coefficients_and_se[1]

    @property
    def t(self) -> Array:
        return np.asarray(self._coefficients_and_se[0] / np.maximum(self.se, 1e-150))

    @cached_property
    def coefficient_df(self) -> Array:
        if not self.compute_df:
            return np.full(len(self.coefficients), float(self.df))
        return np.array([self.get_df(contrast) for contrast in np.eye(len(self.coefficients))])

    @property
    def p(self) -> Array:
        return compute_t_p_value(self.t, self.coefficient_df)

    def get_df(self, contrast: Array) -> float:
        """Return the df of `contrast`; for a matrix, the least of three spaced rows."""
        if not self.compute_df:
            return self.df
        rows = np.atleast_2d(contrast)
        rows = rows[np.isfinite(rows).all(axis=1) & rows.any(axis=1)]
        indices = {0, len(rows) // 2, len(rows) - 1} if len(rows) else set()
        return min((self.compute_df(rows[[index]]) for index in indices), default=self.df)

    def compute_se(self, contrast: Array) -> Any:
        loadings = contrast @ self.root
        return np.sqrt(np.vecdot(loadings, loadings))

    def compute_margin(self, contrast: Array) -> Any:
        """Return the half-width of the 95% confidence interval of `contrast`."""
        return compute_t_critical(self.get_df(contrast)) * self.compute_se(contrast)

    def compute_p(self, contrast: Array) -> Any:
        values, se = self.zero_rounding_errors(
            contrast, contrast @ self.coefficients, self.compute_se(contrast)
        )
        return compute_t_p_value(values / np.maximum(se, 1e-150), self.get_df(contrast))

    def test_jointly(self, contrasts: Array) -> WaldTest:
        """Wald's F test that every row of `contrasts` is zero (HTZ under CR2)."""
        root, values = contrasts @ self.root, contrasts @ self.coefficients
        values, se = self.zero_rounding_errors(contrasts, values, np.linalg.norm(root, axis=1))
        if not se.any() or values[se == 0].any():  # known without error, as in a perfect fit
            return WaldTest(None, len(se), self.df, float(not values.any()))
        if not se.all():
            return self.test_jointly(contrasts[se != 0])
        root /= se[:, None]
        if factors := decompose_gram(root @ root.T):
            z, rank = values / se @ factors[1], len(se)
        else:
            z, _, rank, _ = np.linalg.lstsq(root, values / se, rcond=1e-10)
            if rank < len(se) and self.rounding_root is not None:
                # A pseudoinverse depends on the contrasts' basis, unless that is orthonormal.
                whitening = _compute_whitening(contrasts @ self.rounding_root)
                root = whitening * se @ root
                z, _, rank, _ = np.linalg.lstsq(root, whitening @ values, rcond=1e-8)
        statistic, df = float(z @ z / rank), float(self.df)
        if self.compute_df:
            hotelling_df = self.compute_df(contrasts)
            df = max(hotelling_df - rank + 1, 1)
            statistic *= df / hotelling_df
        return WaldTest(statistic, int(rank), df, float(special.fdtrc(rank, df, statistic)))


def _compute_whitening(rows: Array) -> Array:
    """Return the matrix that maps `rows` to an orthonormal basis of their span."""
    norms = np.linalg.norm(rows, axis=1)
    vectors, values, _ = np.linalg.svd(rows / norms[:, None], full_matrices=False)
    is_nonzero = values > 1e-10 * values[0]
    return np.asarray((vectors[:, is_nonzero] / values[is_nonzero]).T / norms)


def compute_classical_covariance(fit: Fit) -> Estimates:
    inverse = fit.qr.r_inverse
    rounding_root = inverse * fit.rounding_sigma if fit.is_perfect else None
    return Estimates(fit.coefficients, inverse * fit.sigma, fit.test_df, None, rounding_root)


def compute_hc3_covariance(fit: Fit, is_pooled: Array | bool = False) -> Estimates:
    """HC3 covariance (MacKinnon and White 1985). Rows in the mask `is_pooled` use sigma."""
    # A row of leverage 1 has a zero residual by construction, so substitute the pooled sigma.
    errors = np.where((fit.qr.leverage >= 1) | is_pooled, fit.sigma, fit.deleted_residuals)
    return build_sandwich(fit, compute_weighted_gram(fit.qr.compact_q, errors), fit.df)


def compute_newey_west_covariance(fit: Fit, intercept: bool) -> Estimates:
    """HAC covariance (Newey and West 1987), as sandwich::NeweyWest(prewhite=TRUE, adjust=TRUE)."""
    scores = fit.qr.q * fit.residuals[:, None]
    lagged, current = scores[:-1], scores[1:]
    if fit.n >= 10 * fit.rank:
        transition = np.linalg.lstsq(lagged.T @ lagged, lagged.T @ current, rcond=1e-10)[0]
    else:  # too few rows for a full VAR(1) matrix
        transition = np.eye(fit.rank) * (lagged * current).sum() / ((lagged * lagged).sum() or 1)
    spectral_radius = np.abs(np.linalg.eigvals(transition)).max()
    transition *= _MAX_SPECTRAL_RADIUS / max(spectral_radius, _MAX_SPECTRAL_RADIUS)
    innovations = current - lagged @ transition
    max_lag = _select_bandwidth(innovations @ fit.qr.r[:, int(intercept) :].sum(axis=1), fit.n)
    # The Bartlett-weighted sum of autocovariances is the Gram matrix of the moving sums.
    window = max_lag + 1
    sums = np.pad(innovations.T, ((0, 0), (window, max_lag))).cumsum(axis=1)
    moving_sums = sums[:, window:] - sums[:, :-window]
    meat = moving_sums @ moving_sums.T / window
    recolour = np.linalg.inv(np.eye(fit.rank) - transition)
    # The estimator depends on an estimated autocorrelation. Satterthwaite-type degrees of freedom
    # maintain the coverage of intervals when that autocorrelation is high.
    rho = max(fit.residuals[1:] @ fit.residuals[:-1] / fit.rss, 0)
    df = max(int(fit.df * (1 - rho) / (2 * (1 + rho))), min(fit.df, 4))
    return build_sandwich(fit, recolour.T @ meat @ recolour * fit.n / fit.df, df)


def _select_bandwidth(scores: Array, n: int) -> int:
    """Automatic lag selection for the Bartlett kernel (Newey and West 1994)."""
    lags = np.arange(1, int(3 * (n / 100) ** (2 / 9)) + 1)
    covariances = np.array([scores[lag:] @ scores[:-lag] for lag in lags])
    ratio = 2 * lags @ covariances / (scores @ scores + 2 * covariances.sum() or 1)
    return min(int(1.1447 * (ratio**2 * n) ** (1 / 3)), n // 4)


def build_sandwich(
    fit: Fit, meat: Array, df: int, compute_df: Callable[[Array], float] | None = None
) -> Estimates:
    inverse = fit.qr.r_inverse
    root, rounding_root = inverse @ _compute_root(meat), inverse * fit.rounding_sigma
    root[compute_column_norms(root.T) < compute_column_norms(rounding_root.T)] = 0
    return Estimates(fit.coefficients, root, df, compute_df, rounding_root)


def _compute_root(covariance: Array) -> Array:
    """Either root is unique, so a stored one can be verified."""
    is_large = len(covariance) >= _MIN_TRIANGULAR_ROOT_RANK
    if is_large and (factors := decompose_gram(covariance[::-1, ::-1])):
        return factors[0][::-1, ::-1].T  # upper triangular, as r is, which halves the record
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    roots = np.sqrt(np.where(eigenvalues > 1e-12 * eigenvalues[-1], eigenvalues, 0))
    return (eigenvectors * roots) @ eigenvectors.T
