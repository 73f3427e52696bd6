"""Detection of multiple outliers that is resistant to masking."""

import numpy as np

from reportgen.core.arrays import Array, find_largest_indices
from reportgen.model.distributions import compute_t_critical
from reportgen.model.least_squares import divide_or_zero

_MAX_CANDIDATE_COUNT = 25
_MIN_GAP_RATIO = 2.0
NO_ROWS = np.empty(0, dtype=int)


def find_outliers(q: Array, leverage: Array, residuals: Array, p: float) -> Array:
    """Delete a set of candidates, then reinstate each row that the reduced fit predicts.

    After Hadi and Simonoff (1993). Returns row indices in descending order of |t|.
    """
    n, rank = q.shape
    candidate_count = min(max(round(n / 10), 1), _MAX_CANDIDATE_COUNT, (n - rank - 2) // 2)
    if candidate_count < 1:
        return NO_ROWS
    high_leverage = find_largest_indices(leverage, candidate_count)
    high_leverage = high_leverage[
        (leverage[high_leverage] > 2.5 * rank / n) & (leverage[high_leverage] < 1)
    ]
    rows = np.union1d(
        find_largest_indices(divide_or_zero(residuals**2, 1 - leverage), candidate_count),
        high_leverage,
    )
    is_high_leverage = (rows[:, None] == high_leverage).any(axis=1)
    rss = float(residuals @ residuals)
    while len(rows):
        t, df = _compute_deletion_t(q[rows], residuals[rows], rss, n - rank)
        # High-leverage rows are the most influential, so they form a separate Bonferroni family.
        leverage_critical, critical = (
            compute_t_critical(df, p / k) for k in (2 * len(high_leverage) or 1, n)
        )
        is_outlier = t > np.where(is_high_leverage, leverage_critical, critical)
        if is_outlier.all():
            return _select_isolated_outliers(rows[np.argsort(-t)], np.sort(t)[::-1], n)
        # Reinstate the half with the smallest |t| first, which adds power to the next iteration.
        inliers = np.flatnonzero(~is_outlier)
        is_deleted = np.ones(len(rows), dtype=bool)
        is_deleted[inliers[np.argsort(t[inliers])[: (len(inliers) + 1) // 2]]] = False
        rows, is_high_leverage = rows[is_deleted], is_high_leverage[is_deleted]
    return NO_ROWS


def _compute_deletion_t(q: Array, residuals: Array, rss: float, df: int) -> tuple[Array, int]:
    """Return each row's absolute prediction t statistic with all of them deleted, and its df."""
    covariance = np.linalg.inv(np.eye(len(residuals)) * (1 + 1e-10) - q @ q.T)
    errors = covariance @ residuals
    variance = max(rss - residuals @ errors, 1e-9 * rss) / (df - len(errors))
    return np.abs(errors) / np.sqrt(variance * np.abs(np.diag(covariance))), df - len(errors)


def _select_isolated_outliers(rows: Array, t: Array, n: int) -> Array:
    """Treat many moderate outliers as a heavy tail: keep only those above a gap in `t`."""
    if len(rows) <= min(round(n / 10), 5) or t[-1] > 8:
        return rows
    gaps = t[:-1] / t[1:]
    gap_indices = np.flatnonzero(gaps > _MIN_GAP_RATIO)
    return rows[: gap_indices[-1] + 1] if len(gap_indices) else rows[: 1 if len(rows) == 1 else 0]
