"""Tukey's studentized range distribution, as |t| of the most extreme pair among several means."""

from functools import cache, lru_cache

import numpy as np
from scipy import special

from reportgen.core.arrays import Array
from reportgen.model.distributions import compute_t_critical, compute_t_p_value

_RANGES = np.arange(0.005, 14, 0.01)  # midpoints, in standard deviations
_MAX_DF = 5000  # above this, the chi-squared factor is too steep for the grid


def compute_tukey_p_value(t: float, mean_count: int, df: float) -> float:
    """Equal to R's ptukey(sqrt(2) * abs(t), mean_count, df, lower.tail = FALSE)."""
    unadjusted = float(compute_t_p_value(t, df))
    if mean_count == 2 or not t:
        return unadjusted
    df = min(df, _MAX_DF)
    p = _compute_range_masses(mean_count) @ special.chdtr(df, df * (_RANGES / t) ** 2 / 2)
    return float(np.clip(p, unadjusted, min(unadjusted * mean_count * (mean_count - 1) / 2, 1)))


@lru_cache(maxsize=256)
def compute_tukey_critical(mean_count: int, df: float) -> float:
    """The multiple of a difference's standard error for simultaneous 95% intervals."""
    if mean_count == 2:
        return compute_t_critical(df)
    # Secant steps on log p, from the unadjusted value and Bonferroni's.
    points = [compute_t_critical(df, 0.05 / count) for count in (1, mean_count**2 / 2)]
    errors = [np.log(compute_tukey_p_value(t, mean_count, df) / 0.05) for t in points]
    while abs(errors[-1]) > 1e-10 and len(points) < 30:
        slope = (errors[-1] - errors[-2]) / np.log(points[-1] / points[-2])
        points.append(float(np.clip(points[-1] * np.exp(-errors[-1] / slope), *points[:2])))
        errors.append(np.log(compute_tukey_p_value(points[-1], mean_count, df) / 0.05))
    return points[-1]


@cache
def _compute_range_masses(mean_count: int) -> Array:
    """The probability of each of _RANGES, for the range of `mean_count` standard normals."""
    lowest = np.linspace(-10, 6, 161)[:, None]
    highest = lowest + _RANGES
    between = special.ndtr(highest) - special.ndtr(lowest)
    density = (np.exp(-(lowest**2 + highest**2) / 2) * between ** (mean_count - 2)).sum(axis=0)
    return np.asarray(density / density.sum())
