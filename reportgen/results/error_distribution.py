"""Summarizes the empirical error distribution for prediction."""

import numpy as np

from reportgen.core.arrays import Array, compute_quantiles, standardize_columns
from reportgen.model.absorption import Indicators, orthonormalize_design
from reportgen.model.distributions import compute_normal_scores
from reportgen.model.qr import compute_leverage, compute_residuals
from reportgen.record.predictor import RELATIVE_SE_GRID, ErrorQuantiles

_BIN_COUNT = 30
_MAX_POINT_COUNT = 400
_HUBER_THRESHOLD = 0.7


def estimate_error_quantiles(
    x: Array, residuals: Array, indicators: Indicators | None = None
) -> ErrorQuantiles:
    """`residuals` have variance 1, and `x` and `indicators` span the design of their fit."""
    # Skewed errors bias the tails of least-squares residuals, so refit by IRLS (Huber 1964).
    q = orthonormalize_design(x, indicators)
    for _ in range(8):
        deviations = np.abs(residuals - np.median(residuals))
        mad_scale = float(np.median(deviations)) / 0.6745 or 1.0
        root = np.sqrt(_HUBER_THRESHOLD / np.maximum(deviations / mad_scale, _HUBER_THRESHOLD))
        weighted_q = orthonormalize_design(
            x * root[:, None], indicators and indicators.divide_rows(1 / root)
        )
        residuals = compute_residuals(weighted_q, residuals * root) / root
    leverage = compute_leverage(q)
    residuals = residuals[leverage < 1] / np.sqrt(1 - leverage[leverage < 1])
    n = len(residuals)
    points = ordered = np.sort(residuals - residuals.mean())
    if n > _MAX_POINT_COUNT:
        points = compute_quantiles(ordered, (np.arange(_MAX_POINT_COUNT) + 0.5) / _MAX_POINT_COUNT)
    # The plotting position at which a new row exceeds each limit with probability 0.025.
    tail = max((0.025 * (n + 1) - 0.5) / n, 0.002)
    kernel = standardize_columns(compute_normal_scores(25))
    convolutions = (np.sort((points[:, None] + se * kernel).ravel()) for se in RELATIVE_SE_GRID)
    limits = np.array([compute_quantiles(values, [tail, 1 - tail]) for values in convolutions])
    limits /= np.hypot(1, RELATIVE_SE_GRID)[:, None]
    return ErrorQuantiles(float(np.median(ordered)), *(tuple(side.tolist()) for side in limits.T))


def compute_quantile_bin_means(residuals: Array) -> tuple[float, ...]:
    """Return the standardized means of _BIN_COUNT equiprobable bins of `residuals`."""
    cumulative_sums = np.interp(
        np.linspace(0, len(residuals), _BIN_COUNT + 1),
        np.arange(len(residuals) + 1),
        np.cumsum([0, *np.sort(residuals)]),
    )
    return tuple(standardize_columns(np.diff(cumulative_sums)).tolist())
