"""Corrects medians and prediction intervals where held-out rows show that the model misses.

Each correction is a function of the model's median in original units. It is cross-validated, and
is kept only if it has a clearly lower loss than the model.
"""

import math

import numpy as np
from msgspec import Struct
from scipy import special

from reportgen.core.arrays import Array
from reportgen.record.conformal import TAIL_PROBABILITY, Bounds, ConformalInterval, MedianCorrection

FOLD_COUNT = 5
MIN_ROW_COUNT = 50
_MIN_WINDOW_SIZE = 40  # the least that has a row beyond each limit
_WIDTH_EXPONENTS = (0.5, 1.0)
_MIN_RELATIVE_GAIN = 0.01
_MIN_POINT_MASS, _MIN_POINT_MASS_ROW_COUNT = 0.02, 5
_MIN_EXPECTED_NEGATIVE_COUNT = 3  # at which observing none has a probability of 5%
_IRLS_ITERATION_COUNT = 12


class HeldOutRows(Struct, frozen=True):
    """All in original units. `median`, `low` and `high` are leave-one-out predictions."""

    observed: Array
    # In-sample: among rows with equal predictors, `median` would sort them by their own error.
    model_median: Array
    median: Array
    low: Array
    high: Array
    folds: Array


def find_response_bounds(observed: Array, median: Array, low: Array) -> Bounds:
    """A bound is an extreme value with a point mass, or a zero that only the model crosses."""
    min_count = max(_MIN_POINT_MASS * len(observed), _MIN_POINT_MASS_ROW_COUNT)
    lower, upper = (
        float(extreme) if np.count_nonzero(observed == extreme) >= min_count else None
        for extreme in (observed.min(), observed.max())
    )
    if lower is None and observed.min() >= 0:
        with np.errstate(all="ignore"):
            z = special.ndtri(TAIL_PROBABILITY) * median / (median - low)
        expected_count = special.ndtr(z[low < 0]).sum()
        lower = 0.0 if expected_count >= _MIN_EXPECTED_NEGATIVE_COUNT else None
    return lower, upper


def fit_median_correction(
    rows: HeldOutRows, bounds: Bounds
) -> tuple[MedianCorrection | None, Array]:
    """Return the correction, if it is needed, and the held-out medians that result."""
    knot_count = int(np.clip(math.sqrt(len(rows.observed)) / 3, 3, 12))
    knots = np.unique(np.quantile(rows.model_median, np.linspace(0, 1, knot_count), method="lower"))
    basis = np.column_stack([np.interp(rows.model_median, knots, e) for e in np.eye(len(knots))])
    errors = rows.observed - rows.median
    fold_shifts = np.array(
        [
            _fit_median_regression(basis[rows.folds != fold], errors[rows.folds != fold])
            for fold in range(FOLD_COUNT)
        ]
    )
    corrected = np.clip(rows.median + (basis * fold_shifts[rows.folds]).sum(axis=1), *bounds)
    median = np.clip(rows.median, *bounds)
    if not _has_lower_loss(np.abs(rows.observed - corrected), np.abs(rows.observed - median)):
        return None, median
    jackknife_se = fold_shifts.std(axis=0) * math.sqrt(FOLD_COUNT - 1)
    columns = knots, _fit_median_regression(basis, errors), jackknife_se
    return MedianCorrection(*(tuple(column.tolist()) for column in columns)), corrected


def _fit_median_regression(basis: Array, y: Array) -> Array:
    """Least absolute deviations by IRLS (Schlossmacher 1973)."""
    weights = np.ones(len(y))
    for _ in range(_IRLS_ITERATION_COUNT):
        weighted = basis.T * weights
        gram = weighted @ basis + 1e-9 * np.eye(basis.shape[1])  # a fold may have no row at a knot
        coefficients = np.linalg.solve(gram, weighted @ y)
        deviations = np.abs(y - basis @ coefficients)
        weights = 1 / np.maximum(deviations / (deviations.mean() or 1), 1e-3)
    return coefficients


def fit_conformal_interval(
    rows: HeldOutRows, median: Array, bounds: Bounds
) -> ConformalInterval | None:
    """Return None if the modelled interval covers and scores as well. `median` is held out."""
    y, width = rows.observed, rows.high - rows.low
    order = np.argsort(rows.model_median, kind="stable")

    def fit_interval(indices: Array, exponent: float) -> ConformalInterval:
        errors = (y - median)[indices] / width[indices] ** exponent
        columns = _summarize_windows(rows.model_median[indices], errors, y[indices], bounds)
        knots, low, high, lower_shares, upper_shares = (tuple(c.tolist()) for c in columns)
        return ConformalInterval(knots, low, high, lower_shares, upper_shares, exponent)

    def cross_validate_interval(exponent: float) -> Array:
        limits = np.empty((2, len(y)))
        for fold in range(FOLD_COUNT):
            is_test = rows.folds == fold
            limits[:, is_test] = fit_interval(order[~is_test[order]], exponent).compute_limits(
                rows.model_median[is_test], median[is_test], width[is_test], bounds
            )
        return _compute_interval_scores(y, *np.clip(limits, *bounds))

    scores = {exponent: cross_validate_interval(exponent) for exponent in _WIDTH_EXPONENTS}
    # The exponents tie if each window has one width; rounding error must not break that tie.
    max_score = min(values.mean() for values in scores.values()) * (1 + 1e-6)
    exponent = min(scores, key=lambda exponent: scores[exponent].mean() > max_score)
    low, high = np.clip([rows.low, rows.high], *bounds)
    miss_rate, nominal_rate = np.mean((y < low) | (y > high)), 2 * TAIL_PROBABILITY
    tolerance = max(2.5 * math.sqrt(nominal_rate * (1 - nominal_rate) / len(y)), 0.01)
    if abs(miss_rate - nominal_rate) > tolerance or _has_lower_loss(
        scores[exponent], _compute_interval_scores(y, low, high)
    ):
        return fit_interval(order, exponent)
    return None


def _summarize_windows(x: Array, errors: Array, y: Array, bounds: Bounds) -> Array:
    """Return the arrays of `ConformalInterval`, from overlapping windows of the ascending `x`."""
    size = min(len(x), max(_MIN_WINDOW_SIZE, int(4 * math.sqrt(len(x)))))
    first_indices = np.linspace(0, len(x) - size, 2 * len(x) // size).astype(int)
    # A window has all the rows of a tied value, or none.
    starts = np.searchsorted(x, x[first_indices], "left")
    stops = np.searchsorted(x, x[first_indices + size - 1], "right")
    summaries = {}
    for start, stop in zip(starts, stops, strict=True):
        count = stop - start
        # The ranks that a new row exceeds with exactly the nominal probability.
        ranks = np.array([TAIL_PROBABILITY, 1 - TAIL_PROBABILITY]) * (count + 1) - 1
        quantiles = np.interp(ranks, np.arange(count), np.sort(errors[start:stop]))
        shares = [0 if b is None else np.count_nonzero(y[start:stop] == b) / count for b in bounds]
        knot = x[(start + stop) // 2]
        summaries[knot] = [knot, *quantiles, *shares]
    return np.array(list(summaries.values())).T


def _compute_interval_scores(y: Array, low: Array, high: Array) -> Array:
    """The width, plus a penalty for the distance of a miss (Gneiting and Raftery 2007)."""
    distance = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    return np.asarray(high - low + distance / TAIL_PROBABILITY)


def _has_lower_loss(losses: Array, baseline_losses: Array) -> bool:
    """Whether the mean gain exceeds both its standard error and _MIN_RELATIVE_GAIN."""
    gains = (baseline_losses - losses) / (baseline_losses.mean() or 1)
    return bool(gains.mean() > max(gains.std() / math.sqrt(len(gains)), _MIN_RELATIVE_GAIN))
