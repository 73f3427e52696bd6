"""Generalized least squares for serially correlated errors.

The errors are an AR(1) process plus white noise, fitted by REML (Patterson and Thompson 1971).
In a long series an autoregression then removes what remains, such as a season.
"""

import itertools
from copy import replace

import numpy as np
from msgspec import Struct
from scipy.linalg import lapack

from reportgen.core.arrays import Array

# The root may come close to 1, where the fit is a regression on first differences.
_AR1_COEFFICIENTS = (-0.9, -0.7, -0.5, -0.25, 0.25, 0.45, 0.6, 0.72, 0.82, 0.9, 0.95, 0.98, 0.9999)
_NOISE_RATIOS = (0.0, 0.3, 1.0, 3.0, 10.0, 40.0)
_MAX_REML_ROW_COUNT = 3000
_CHI2_90 = 2.71
_MIN_LONG_SERIES = 130
_ROWS_PER_LAG = 8
_MIN_MAX_ORDER = 13
_MAX_ORDER = 53


class SerialErrorModel(Struct, frozen=True):
    ar1_coefficient: float = 0.0
    noise_ratio: float = 0.0  # variance of the white noise over that of the AR(1) innovations
    ar_coefficients: tuple[float, ...] = ()  # of the remaining autocorrelation

    def whiten(self, values: Array, gaps: Array) -> Array:
        """`gaps` counts the periods since the previous row; it is infinite at a series' start."""
        whitened = _whiten_ar1_noise(values, gaps, self.ar1_coefficient, self.noise_ratio)[0]
        filtered, run_indices = whitened.copy(order="F"), _index_runs(gaps)
        for lag, coefficient in enumerate(self.ar_coefficients, 1):
            filtered[lag:] -= whitened[:-lag] * (coefficient * (run_indices[lag:, None] >= lag))
        return filtered


def fit_serial_errors(q: Array, residuals: Array, gaps: Array, season_lag: int) -> SerialErrorModel:
    """Estimate the error model of a least-squares fit with orthonormal design `q`."""
    rows = slice(-_MAX_REML_ROW_COUNT, None)
    data, gaps = np.column_stack([q[rows], residuals[rows]]), np.append(np.inf, gaps[rows][1:])
    data = np.asfortranarray(data / np.maximum(np.linalg.norm(data, axis=0), 1e-150))
    grid = [(0.0, 0.0), *itertools.product(_AR1_COEFFICIENTS, _NOISE_RATIOS)]
    losses = {point: _compute_reml_loss(data, gaps, *point) for point in grid}
    # Too little persistence understates standard errors, and too much costs little power. So take
    # the upper confidence limit of the AR(1) coefficient, not its estimate.
    max_loss = min(losses.values()) + _CHI2_90
    plausible = (point for point, loss in losses.items() if loss <= max_loss)
    model = SerialErrorModel(*max(plausible, key=lambda point: (point[0], -losses[point])))
    if len(data) <= _MIN_LONG_SERIES:
        return model
    max_order = min(max(season_lag + 1, _MIN_MAX_ORDER), _MAX_ORDER, len(data) // _ROWS_PER_LAG)
    whitened = model.whiten(data, gaps)
    for _ in range(2):
        filtered = model.whiten(data, gaps)
        slopes = np.linalg.lstsq(filtered[:, :-1], filtered[:, -1])[0]
        innovations = whitened[:, -1] - whitened[:, :-1] @ slopes
        model = replace(model, ar_coefficients=_fit_autoregression(innovations, gaps, max_order))
    return model


def _whiten_ar1_noise(
    values: Array, gaps: Array, ar1_coefficient: float, noise_ratio: float
) -> tuple[Array, float]:
    """Return the whitened values and the log determinant of the error covariance.

    After quasi-differencing the covariance is tridiagonal, so the cost is linear in the rows.
    """
    with np.errstate(invalid="ignore"):
        carried = np.where(np.isfinite(gaps), ar1_coefficient**gaps, 0.0)
    carried[0] = 0
    diagonal = (1 - carried**2) / (1 - ar1_coefficient**2) + noise_ratio * (1 + carried**2)
    band = np.array([diagonal, np.append(-noise_ratio * carried[1:], 0)])
    factor = lapack.dpbtrf(band, lower=1)[0]
    differences = np.array(values, order="F")
    differences[1:] -= carried[1:, None] * values[:-1]
    whitened = lapack.dtbtrs(factor, differences, uplo="L", overwrite_b=1)[0]
    return whitened, 2 * float(np.log(factor[0]).sum())


def _compute_reml_loss(
    data: Array, gaps: Array, ar1_coefficient: float, noise_ratio: float
) -> float:
    """Minus twice the restricted log likelihood. The last column of `data` is the response."""
    whitened, log_determinant = _whiten_ar1_noise(data, gaps, ar1_coefficient, noise_ratio)
    gram = whitened.T @ whitened
    gram[np.diag_indices_from(gram)] += 1e-12 * gram.diagonal() + 1e-100
    log_pivots = 2 * np.log(np.linalg.cholesky(gram).diagonal())
    df = len(data) - len(gram) + 1
    return float(log_determinant + log_pivots[:-1].sum() + df * log_pivots[-1])


def _index_runs(gaps: Array) -> Array:
    """Each row's index in its run of consecutive periods."""
    indices = np.arange(len(gaps))
    return np.asarray(indices - np.maximum.accumulate(np.where(gaps != 1, indices, 0)))


def _fit_autoregression(errors: Array, gaps: Array, max_order: int) -> tuple[float, ...]:
    """Least-squares AR coefficients, with the order chosen by BIC (Schwarz 1978)."""
    run_indices = _index_runs(gaps)
    max_order = min(max_order, int(np.median(run_indices)) // 2)
    if max_order < 1:
        return ()
    rows = np.flatnonzero(run_indices >= max_order)
    r = np.linalg.qr(errors[rows[:, None] - [*range(1, max_order + 1), 0]], mode="r")
    rss = np.cumsum(r[::-1, -1] ** 2)[::-1]
    orders, n = np.arange(max_order + 1), len(rows)
    bic = n * np.log(np.maximum(rss, 1e-12 * rss[0] + 1e-300)) + orders * np.log(n)
    order = int(bic.argmin())
    return tuple(np.linalg.lstsq(r[:order, :order], r[:order, -1])[0].tolist())
