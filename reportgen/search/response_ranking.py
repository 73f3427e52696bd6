"""Scores each response form, with its best predictor forms, by penalized log likelihood.

The Jacobian of the response form makes the likelihoods comparable (Box and Cox 1964).
"""

from collections.abc import Iterator
from copy import replace

import numpy as np
from msgspec import Struct

from reportgen.checks.assessment import Assessment
from reportgen.checks.diagnosis.diagnose import Whitening
from reportgen.checks.diagnosis.diagnostic_sample import DiagnosticSample
from reportgen.core.arrays import Array, estimate_median, standardize_columns
from reportgen.core.concurrency import call_concurrently
from reportgen.formula.evaluate import evaluate_numeric
from reportgen.formula.tree import find_columns
from reportgen.model.scale import split_transform
from reportgen.search.basis_matrix import build_basis_matrix
from reportgen.search.coordinate_descent import MAX_SWEEPS, CoordinateDescent
from reportgen.search.eligibility import find_response_restriction, find_transformable_predictors
from reportgen.search.forms import (
    IDENTITY,
    RESPONSE_FORMS,
    SQRT,
    Form,
    build_power_form,
    select_forms_in_domain,
)

_PARAMETER_PENALTY = 3.5  # per variance or skewness parameter of the error distribution
_MIN_RELATIVE_RANGE = 1e-9  # below it, a response form is linear up to rounding error
_MAX_POINT_MASS = 0.25  # fraction of the rows at the minimum of the response
_EXTRA_EXPONENTS = np.array([-2, -1.5, -0.75, -0.25, 0.25, 0.33, 0.67, 0.75, 1.5, 3])


class ScoredCandidate(Struct, frozen=True):
    response_form: Form
    predictor_forms: dict[str, Form]
    gain: float  # in penalized log likelihood, over the specified model
    baseline_skew_gain: float = 0.0  # the part of the specified model's score due to skewed errors


class _ErrorModelScores(Struct, frozen=True):
    """Penalized log likelihoods of the untransformed response."""

    symmetric_baseline: float  # of the specified forms, with symmetric errors
    baseline: float  # the same, with skewed errors if they fit better
    score: float  # of `forms`
    forms: dict[str, Form]


def rank_response_transforms(specified: Assessment, outliers: Array) -> list[ScoredCandidate]:
    """Sort by decreasing gain. `outliers` are excluded, so that no form gains by fitting them."""
    diagnosis, model = specified.diagnosis, specified.model
    is_included = ~np.isin(diagnosis.sample.rows, outliers)
    rows = diagnosis.sample.rows[is_included]
    root_weights = model.root_weights[rows]
    curved = {t.predictors[0] for t in diagnosis.nonlinearities if len(t.predictors) == 1}
    basis = build_basis_matrix(model, find_transformable_predictors(model, curved), rows)
    if diagnosis.season:
        seasons = diagnosis.season.season.row_levels[rows].build_indicators()
        fixed_columns = np.column_stack([basis.fixed_columns, seasons * root_weights[:, None]])
        basis = replace(basis, fixed_columns=fixed_columns)
    whitening = Whitening(
        DiagnosticSample(model, rows),
        None,
        diagnosis.whitening.ar1_coefficient,
        diagnosis.whitening.intraclass_correlation,
    )
    y = model.fit.centred_y[rows]

    # The untransformed response may instead have skewed or heteroscedastic errors.
    def score_untransformed(descent: CoordinateDescent, penalty: float = 0.0) -> _ErrorModelScores:
        baseline, result = (descent.select_forms(y, sweeps, curved) for sweeps in (0, MAX_SWEEPS))
        return _ErrorModelScores(
            baseline.score - penalty,
            baseline.score - penalty + _compute_skew_gain(baseline.residuals),
            result.score - penalty + _compute_skew_gain(result.residuals),
            result.forms,
        )

    def score_constant_variance() -> tuple[_ErrorModelScores, list[ScoredCandidate]]:
        descent = CoordinateDescent(basis, whitening)
        return score_untransformed(descent), list(_score_transformed(specified, descent, rows))

    def score_variance_function() -> list[_ErrorModelScores]:
        if not (heteroscedasticity := diagnosis.heteroscedasticity):
            return []
        sigma = heteroscedasticity.relative_sigma[is_included]
        descent = CoordinateDescent(basis, replace(whitening, relative_sigma=sigma))
        penalty = _PARAMETER_PENALTY * heteroscedasticity.function.parameter_count
        return [score_untransformed(descent, np.log(sigma).sum() + penalty)]

    constant_scores, others = call_concurrently(
        score_constant_variance, score_variance_function, basis.columns.size
    )
    constant, transformed = constant_scores
    error_models = [constant, *others]
    baseline = max(each.baseline for each in error_models)
    skew_gain = baseline - max(each.symmetric_baseline for each in error_models)
    best = max(error_models, key=lambda each: each.score)
    ranking = [
        ScoredCandidate(IDENTITY, best.forms, best.score - baseline),
        *(replace(c, gain=c.gain - baseline, baseline_skew_gain=skew_gain) for c in transformed),
    ]
    return sorted(ranking, key=lambda scored: -scored.gain)


def _score_transformed(
    specified: Assessment, descent: CoordinateDescent, rows: Array
) -> Iterator[ScoredCandidate]:
    """Yield each transformed response, with its penalized log likelihood as the gain."""
    model = specified.model
    columns = {
        c.key: model.sample.columns[c.key][rows] for c in find_columns(model.formula.response)
    }
    for form in _list_response_forms(specified):
        response = form.build_expression(model.formula.response)
        with np.errstate(all="ignore"):
            y = evaluate_numeric(response, columns, {})
        if not (np.isfinite(y).all() and np.ptp(y) > _MIN_RELATIVE_RANGE * abs(y[0])):
            continue
        _, transform = split_transform(response, columns)
        log_jacobian = transform.compute_log_jacobian(model.observed[rows]).sum()
        if len(model.fit.qr.constant_indices):
            y = y - estimate_median(y)
        scale = np.abs(y).max()
        result = descent.select_forms(y / scale * model.root_weights[rows])
        penalty = form.compute_penalty(len(rows))
        if not form.is_simple:
            penalty += SQRT.compute_penalty(len(rows))
        score = result.score + log_jacobian - len(rows) * np.log(scale) - penalty
        yield ScoredCandidate(form, result.forms, float(score))


def _list_response_forms(specified: Assessment) -> list[Form]:
    """Return the applicable forms other than the identity."""
    observed = specified.model.observed
    # No transformation removes a point mass, but its Jacobian there would inflate the likelihood.
    has_point_mass = np.mean(observed == observed.min()) >= _MAX_POINT_MASS
    if has_point_mass or find_response_restriction(specified.model):
        return []
    forms = [form for form in RESPONSE_FORMS if form is not IDENTITY]
    if specified.box_cox:
        nearest = np.abs(_EXTRA_EXPONENTS - specified.box_cox.power).argmin()
        forms.append(build_power_form(_EXTRA_EXPONENTS[nearest]))
    return select_forms_in_domain(forms, observed)


def _compute_skew_gain(residuals: Array) -> float:
    """Penalized gain in log likelihood of shifted log-normal errors over normal errors."""
    z = standardize_columns(residuals)
    if not z.any():
        return 0.0
    sign = np.sign(z @ (z * z)) or 1
    shapes = sign * np.array([0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9]) / -(z * sign).min()
    logs = np.log1p(shapes[:, None] * z)
    gains = -len(z) / 2 * np.log(logs.var(axis=1) / shapes**2) - logs.sum(axis=1)
    return max(float(gains.max()) - _PARAMETER_PENALTY, 0.0)
