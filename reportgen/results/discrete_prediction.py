"""Predictions and intervals of a binomial or count model."""

from collections.abc import Callable

import numpy as np

from reportgen.core.arrays import Array
from reportgen.model.family import MAX_THETA, Binomial, NegativeBinomial
from reportgen.record.predictor import PredictorRecord

_INTERVAL_PROBABILITIES = (0.025, 0.975)
_MAX_COUNT = 1e15  # integers are exact up to here
_MAX_RELATIVE_VARIANCE = 20.0  # beyond it, the gamma approximation piles its mass at zero


def predict_discrete(
    predictor: PredictorRecord, fitted: Array, se: Array, critical: float, trials: Array | float
) -> dict[str, Array]:
    """`fitted` and `se` are on the link scale. A binomial `median` is the probability."""
    mean, low, high = (predictor.scale.invert(fitted + side * critical * se) for side in (0, -1, 1))
    if predictor.family == "binomial":
        medians = [mean, low, high]
        interval = _compute_proportion_interval(mean, se, trials, predictor.dispersion)
    else:
        mean, low, high = (np.clip(values, 1e-300, _MAX_COUNT) for values in (mean, low, high))
        # Overdispersion and the fit's own error both add to the relative variance of the mean.
        excess = 1 / (predictor.theta or MAX_THETA)
        excess += (predictor.dispersion - 1) * (1 / mean + excess)
        medians = [_find_count_quantile(0.5, values, excess) for values in (mean, low, high)]
        total = np.minimum(excess + se**2 * (1 + excess), _MAX_RELATIVE_VARIANCE + excess)
        interval = [_find_count_quantile(p, mean, total) for p in _INTERVAL_PROBABILITIES]
        interval = [np.minimum(interval[0], medians[0]), np.maximum(interval[1], medians[0])]
    return {
        "median": medians[0],
        "mean": mean,
        "ci_low": medians[1],
        "ci_high": medians[2],
        "pi_low": interval[0],
        "pi_high": interval[1],
        "mean_ci_low": low,
        "mean_ci_high": high,
    }


def _compute_proportion_interval(
    mean: Array, se: Array, trials: Array | float, dispersion: float
) -> list[Array]:
    """Binomial quantiles, at the trial count whose variance equals the predictive variance."""
    inflation = dispersion + (trials - 1) * mean * (1 - mean) * se**2
    effective = np.maximum(np.round(trials / inflation), 1)

    def compute_cdf(count: Array) -> Array:
        return Binomial().compute_cdf(count, mean, effective)

    return [
        _bisect_counts(compute_cdf, p, 0 * effective, effective) / effective
        for p in _INTERVAL_PROBABILITIES
    ]


def _find_count_quantile(probability: float, mean: Array, relative_variance: Array) -> Array:
    """A negative binomial quantile, bracketed by Cantelli's inequality."""
    family = NegativeBinomial(theta=1 / relative_variance)
    sd, odds = np.sqrt(family.compute_variance(mean)), np.sqrt(probability / (1 - probability))
    low, high = np.floor(np.maximum(mean - sd / odds, 0)), np.ceil(mean + sd * odds)
    return _bisect_counts(
        lambda count: family.compute_cdf(count, mean, 1.0),
        probability,
        low,
        np.minimum(high, _MAX_COUNT),
    )


def _bisect_counts(
    compute_cdf: Callable[[Array], Array], probability: float, low: Array, high: Array
) -> Array:
    """The least integer in [low, high] whose cumulative probability reaches `probability`."""
    while (is_open := low < high).any():
        middle = np.floor((low + high) / 2)
        is_reached = compute_cdf(middle) >= probability
        low = np.where(is_open & ~is_reached, middle + 1, low)
        high = np.where(is_open & is_reached, middle, high)
    return high
