"""The tests of normality."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from reportgen.core.arrays import Array, standardize_columns
from reportgen.model.distributions import (
    Caveat,
    HypothesisTest,
    Subsample,
    compute_normal_scores,
    run_chi2_test,
)

_MAX_ROW_COUNT = 5000  # the range of Royston's approximation


def compute_shapiro_wilk(values: Array) -> HypothesisTest:
    """Royston's (1995) algorithm AS R94, which R uses."""
    note = None
    if len(values) > _MAX_ROW_COUNT:
        values = values[np.random.RandomState(0).permutation(len(values))[:_MAX_ROW_COUNT]]
        note = Subsample(_MAX_ROW_COUNT)
    n = len(values)
    if n < 4:
        return HypothesisTest(note=Caveat.TOO_FEW_ROWS)
    w = min(
        float((_compute_shapiro_wilk_weights(n) @ np.sort(standardize_columns(values))) ** 2 / n),
        1 - 1e-15,
    )
    transformed_w = math.log1p(-w)
    if n < 12:
        transformed_w = -math.log(max(0.459 * n - 2.273 - transformed_w, 1e-99))
        mean = np.polyval([-0.0006714, 0.025054, -0.39978, 0.544], n)
        log_sigma = np.polyval([-0.0020322, 0.062767, -0.77857, 1.3822], n)
    else:
        mean = np.polyval([0.0038915, -0.083751, -0.31082, -1.5861], math.log(n))
        log_sigma = np.polyval([0.0030302, -0.082676, -0.4803], math.log(n))
    return HypothesisTest(
        w, float(special.ndtr((mean - transformed_w) / math.exp(log_sigma))), note
    )


@lru_cache(maxsize=16)
def _compute_shapiro_wilk_weights(n: int) -> Array:
    scores = compute_normal_scores(n)
    corrections = [
        [-2.706056, 4.434685, -2.07119, -0.147981, 0.221157, 0],
        [-3.582633, 5.682633, -1.752461, -0.293762, 0.042981, 0],
    ][: 1 + (n > 5)]
    tail_weights = np.array([np.polyval(c, n**-0.5) for c in corrections])
    tail_weights += scores[::-1][: len(tail_weights)] / np.linalg.norm(scores)
    inner_weights = scores[len(tail_weights) : -len(tail_weights)]
    inner_weights = inner_weights * math.sqrt(
        (1 - 2 * tail_weights @ tail_weights) / (inner_weights @ inner_weights)
    )
    return np.concatenate([-tail_weights, inner_weights, tail_weights[::-1]])


def compute_skewness_and_kurtosis(values: Array) -> tuple[float, float]:
    """Kurtosis is 3 for normal values."""
    z = standardize_columns(values)
    squares = z * z
    return float(squares @ z / len(z)), float(squares @ squares / len(z))


def compute_jarque_bera(values: Array) -> HypothesisTest:
    """The asymptotic test of skewness and kurtosis (Jarque and Bera 1987)."""
    skewness, kurtosis = compute_skewness_and_kurtosis(values)
    return run_chi2_test(len(values) * (skewness**2 / 6 + (kurtosis - 3) ** 2 / 24), 2)


def compute_anderson_darling(values: Array) -> HypothesisTest:
    """With the p value of D'Agostino and Stephens (1986), as R's nortest gives it."""
    n = len(values)
    if n < 8:
        return HypothesisTest(note=Caveat.TOO_FEW_ROWS)
    z = np.sort(standardize_columns(values)) * math.sqrt((n - 1) / n)
    logs = special.log_ndtr(z) + special.log_ndtr(-z[::-1])
    statistic = float(-n - np.arange(1, 2 * n, 2) @ logs / n)
    a = min(statistic * (1 + 0.75 / n + 2.25 / n**2), 10)
    if a < 0.2:
        return HypothesisTest(statistic, 1 - math.exp(-13.436 + 101.14 * a - 223.73 * a * a))
    if a < 0.34:
        return HypothesisTest(statistic, 1 - math.exp(-8.318 + 42.796 * a - 59.938 * a * a))
    if a < 0.6:
        return HypothesisTest(statistic, math.exp(0.9177 - 4.279 * a - 1.38 * a * a))
    return HypothesisTest(statistic, math.exp(1.2937 - 5.709 * a + 0.0186 * a * a))
