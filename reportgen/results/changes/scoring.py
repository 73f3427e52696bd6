"""Scores the current rows with the earlier model, and finds those that it was not fitted on."""

import numpy as np
from msgspec import Struct
from scipy import special

from reportgen.core.arrays import Array, Columns
from reportgen.data.table import Table
from reportgen.formula.design import plan_design
from reportgen.formula.evaluate import evaluate_numeric
from reportgen.formula.parser import parse_formula
from reportgen.model.family import get_discrete_family
from reportgen.model.sample import Sample
from reportgen.model.variance import FITTED_COVARIATE
from reportgen.record.changes import Baseline
from reportgen.results.extrapolation import apply_transform
from reportgen.results.holdout_gate import read_response
from reportgen.results.new_rows import read_new_rows
from reportgen.results.predictor import Predictor

_RANK_TOLERANCE = 1e-10
_SIGMA_TOLERANCE = 0.01  # relative; allows for a few corrected values among the shared rows
_MAX_SHARED_DISTANCE = 0.1  # squared, in standard errors
_MAX_SCORE_STATISTIC = 1e-6  # it is zero at the maximum likelihood estimate
_REVISION_ALPHA = 0.001


class ScoredRows(Struct, frozen=True):
    """The sample's rows that the earlier model can predict. Values are on that model's scale."""

    indices: Array  # in the sample
    columns: Columns
    design: Array
    observed: Array  # in original units
    fitted: Array
    residuals: Array
    sd: Array  # of each row's error
    weights: Array  # the user's


def build_design(predictor: Predictor, columns: Columns) -> Array:
    design = plan_design(parse_formula(predictor.formula), columns, dict(predictor.state))
    return design.build_matrix(columns)[:, predictor.kept]


def score_rows(predictor: Predictor, table: Table, sample: Sample) -> ScoredRows:
    formula = parse_formula(predictor.formula)
    rows = read_new_rows(table, formula, predictor.layout, skip_unseen=True)
    design, observed = build_design(predictor, rows.columns), read_response(predictor, table)
    fitted = design @ np.array(predictor.coefficients)
    if formula.offset:
        fitted += evaluate_numeric(formula.offset, rows.columns, predictor.state)
    weights = np.broadcast_to(rows.weights, fitted.shape)
    if predictor.family == "gaussian":
        residuals = apply_transform(predictor.scale, observed) - fitted
        sd = predictor.sigma / np.sqrt(weights)
        if function := predictor.variance_function:
            sd *= function.compute_relative_sigma({**rows.columns, FITTED_COVARIATE: fitted})
    else:  # working residuals, which make each test a score test
        family = get_discrete_family(predictor.family, predictor.theta)
        mean = family.compute_mean(fitted)
        derivative = family.compute_mean_derivative(mean)
        residuals = (observed - mean) / derivative
        sd = np.sqrt(predictor.dispersion * family.compute_variance(mean) / weights) / derivative
    is_scored = np.isfinite(residuals) & np.isfinite(sd) & ~rows.is_incomplete
    indices = np.flatnonzero(is_scored[sample.row_indices])
    positions = sample.row_indices[indices]
    rounding_error = 1e-9 * np.abs(fitted[positions]).max(initial=1e-100)  # for a perfect fit
    return ScoredRows(
        indices,
        {name: values[positions] for name, values in rows.columns.items()},
        design[positions],
        observed[positions],
        fitted[positions],
        residuals[positions],
        np.maximum(sd[positions], rounding_error),
        weights[positions],
    )


def decompose_span(design: Array) -> tuple[Array, Array]:
    """An orthonormal basis of the columns' span, and the matrix that maps `design` to it."""
    norms = np.linalg.norm(design, axis=0)
    norms = np.where(norms > 0, norms, 1)
    u, singular_values, vt = np.linalg.svd(design / norms, full_matrices=False)
    is_kept = singular_values > _RANK_TOLERANCE * singular_values[0]
    return u[:, is_kept], (vt[is_kept] / singular_values[is_kept, None] / norms).T


def find_new_rows(baseline: Baseline, rows: ScoredRows, sample: Sample) -> Array:
    """A mask over `rows`. A record lists no rows, so those that it shares are inferred.

    Undetected overlap makes the two fits more alike, so it costs power but raises no false alarm.
    """
    predictor, times = baseline.predictor, sample.order.times
    assert predictor
    row_count, earlier_count = len(rows.indices), predictor.rows
    is_new = np.ones(row_count, dtype=bool)
    file_order = np.argsort(sample.row_indices[rows.indices])
    orders = [file_order, file_order[::-1]]  # rows are appended, or prepended
    if times is not None:
        orders.append(np.argsort(times[rows.indices], kind="stable"))
    for order in orders if row_count >= earlier_count else ():
        if _reproduces_fit(baseline, rows, order[:earlier_count]):
            is_new[order[:earlier_count]] = False
            return is_new
    # A rolling window, or a history with corrections. A redacted `latest` is rounded.
    latest, is_same_time = (
        predictor.layout.latest,
        predictor.layout.time == sample.order.time_column,
    )
    if times is None or latest is None or not is_same_time or baseline.is_redacted:
        return is_new
    is_later = times[rows.indices] > latest
    if is_later.all() or not is_later.any():
        return is_new
    distance, _, rank = _measure_refit(rows, np.flatnonzero(~is_later), 1 / rows.sd)
    return is_new if special.chdtrc(rank, distance) < _REVISION_ALPHA else is_later


def _reproduces_fit(baseline: Baseline, rows: ScoredRows, subset: Array) -> bool:
    """Whether least squares on `subset` gives the earlier coefficients and residual SD."""
    if baseline.predictor and baseline.predictor.family != "gaussian":
        return _measure_refit(rows, subset, 1 / rows.sd)[0] < _MAX_SCORE_STATISTIC
    explained, unexplained, rank = _measure_refit(rows, subset, np.sqrt(rows.weights))
    sigma, expected = np.sqrt(unexplained / max(len(subset) - rank, 1)), baseline.residual_sd
    if np.isclose(sigma, expected, rtol=1e-9, atol=0) and baseline.errors == "autoregressive":
        return True  # the predictor has the GLS coefficients
    is_close = abs(sigma - expected) <= _SIGMA_TOLERANCE * expected
    max_distance = _MAX_SHARED_DISTANCE if len(subset) < len(rows.indices) else 1e-12
    return bool(is_close and explained <= max_distance * expected**2)


def _measure_refit(rows: ScoredRows, subset: Array, scales: Array) -> tuple[float, float, int]:
    """The sums of squares that refitting `subset` explains and leaves, and the refit's rank."""
    basis, _ = decompose_span(rows.design[subset] * scales[subset, None])
    residuals = rows.residuals[subset] * scales[subset]
    scores = basis.T @ residuals
    remainder = residuals - basis @ scores
    return float(scores @ scores), float(remainder @ remainder), len(scores)
