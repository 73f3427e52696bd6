"""The search in a binomial or count family, and its comparison with least squares."""

import numpy as np
from msgspec import Struct
from scipy import special

from reportgen.checks.assessment import Assessment, assess_model
from reportgen.checks.diagnosis.diagnose import Whitening
from reportgen.checks.diagnosis.diagnostic_sample import DiagnosticSample
from reportgen.checks.verdict import SEVERITY
from reportgen.core.errors import InputError
from reportgen.core.settings import Settings
from reportgen.formula.tree import Column
from reportgen.model.discrete_response import is_count
from reportgen.model.family import Binomial, NegativeBinomial, Poisson
from reportgen.model.model import Model
from reportgen.search.basis_matrix import build_basis_matrix
from reportgen.search.candidates import Candidate, CandidateRegistry
from reportgen.search.coordinate_descent import CoordinateDescent
from reportgen.search.eligibility import find_transformable_predictors
from reportgen.search.forms import IDENTITY, Form
from reportgen.search.recommend import MAX_R2_LOSS, SearchResult, rank_candidates, search_transforms
from reportgen.search.response_ranking import ScoredCandidate

_MAX_MEDIAN_COUNT = 25  # larger integers are measurements
_MAX_FORM_ITERATIONS = 3
# Differences in log likelihood.
_THETA_PENALTY = 1.92  # a test at 2.5%, since the Poisson is on the boundary
_FAMILY_MARGIN = 1.0  # over the specified least-squares model


class _Selection(Struct, frozen=True):
    assessment: Assessment
    candidate: Candidate
    forms: dict[str, Form]


def search_models(specified: Assessment, settings: Settings) -> SearchResult:
    """Search the forms of a GLM; or those of least squares, with a family as a rival."""
    model = specified.model
    if model.glm:
        registry = CandidateRegistry(specified, settings.thresholds)
        registry.add_standard_candidates()
        selection = _select_glm(specified, registry, settings)
        candidates = rank_candidates(registry.candidates.values(), settings)
        search = SearchResult(candidates, tuple(registry.skipped))
        is_retained = selection.assessment is specified
        return search if is_retained else _recommend_selection(search, selection, settings)
    if settings.family != "auto" or not _is_discrete(model):
        return search_transforms(specified, settings)
    is_binomial = model.is_binary
    search = search_transforms(specified, settings, selects_forms=not is_binomial)
    try:
        glm = model.replace_family(Binomial() if is_binomial else Poisson())
    except InputError:
        return search
    assessment = assess_model(glm, settings.thresholds)
    selection = _select_glm(
        assessment, CandidateRegistry(assessment, settings.thresholds), settings
    )
    if is_binomial or _outscores_least_squares(selection, model, search):
        return _recommend_selection(search, selection, settings)
    return search


def _is_discrete(model: Model) -> bool:
    """Whether the response is 0/1, or an unweighted small count."""
    y = model.observed
    if not isinstance(model.formula.response, Column) or not is_count(y[:100]).all():
        return False
    if model.is_binary:
        return bool(y.min() == 0 and y.max() == 1)
    return bool(
        not (model.sample.weights_column or model.fit.is_perfect or model.has_lagged_response)
        and is_count(y).all()
        and np.median(y) <= _MAX_MEDIAN_COUNT
    )


def _recommend_selection(
    search: SearchResult, selection: _Selection, settings: Settings
) -> SearchResult:
    best = selection.candidate
    others = (candidate for candidate in search.candidates if candidate is not best)
    candidates = rank_candidates([*others, best], settings)
    scored = ScoredCandidate(IDENTITY, selection.forms, 0.0)
    return SearchResult(candidates, search.skipped, best, scored, selection.assessment)


def _select_glm(start: Assessment, registry: CandidateRegistry, settings: Settings) -> _Selection:
    """Select the forms, then the count distribution, since a missed curve adds dispersion."""
    selection = _select_forms(start, registry)
    model, diagnosis = selection.assessment.model, selection.assessment.diagnosis
    if model.family.name != "poisson" or not (
        diagnosis.dispersion and diagnosis.dispersion.ratio > 1
    ):
        return selection
    # The distribution is not changed to absorb outliers.
    if len(diagnosis.outliers) and not selection.assessment.verdicts["equal_variance"].is_flagged:
        return selection
    assessment = assess_model(start.model.replace_family(NegativeBinomial()), settings.thresholds)
    rival = _select_forms(assessment, CandidateRegistry(assessment, settings.thresholds))
    is_flagged = selection.assessment.verdicts["equal_variance"].is_flagged
    penalty = _THETA_PENALTY * (1 if is_flagged else 2)
    is_better = _score_selection(rival) - penalty > _score_selection(selection)
    return rival if is_better and _is_acceptable(rival.assessment.model, model) else selection


def _select_forms(start: Assessment, registry: CandidateRegistry) -> _Selection:
    """Run coordinate descent on the working response, and confirm its choice by a full fit."""
    model, diagnosis = start.model, start.diagnosis
    best = _Selection(start, registry.candidates[model.formula], {})
    curved = start.verdicts["linearity"].columns
    predictors = find_transformable_predictors(model, curved)
    if not (predictors and start.verdicts["linearity"].is_flagged and _is_acceptable(model, model)):
        return best
    rows = np.setdiff1d(diagnosis.sample.rows, diagnosis.outliers)
    basis, current, tried = build_basis_matrix(model, predictors, rows), model, [best.forms]
    for _ in range(_MAX_FORM_ITERATIONS):
        ratios = current.root_weights[rows] / model.root_weights[rows]
        # The descent whitens, so undo the ratio in the response and let it be applied to both.
        descent = CoordinateDescent(basis, Whitening(DiagnosticSample(model, rows), 1 / ratios))
        forms = descent.select_forms(current.fit.y[rows] / ratios, curved=curved).forms
        if forms in tried or not (candidate := registry.add_candidate("searched", IDENTITY, forms)):
            break
        tried.append(forms)
        selection = _Selection(registry.assess_formula(candidate.formula), candidate, forms)
        current = selection.assessment.model
        if not _is_acceptable(current, model):
            break
        severity, best_severity = (
            SEVERITY[each.candidate.statuses["linearity"]] for each in (selection, best)
        )
        gain = _score_selection(selection) - _score_selection(best)
        if gain > 0 and severity <= best_severity:
            best = selection
    return best


def _is_acceptable(model: Model, baseline: Model) -> bool:
    """Whether `model` converged, and has no separation beyond a partial one in `baseline`."""
    assert model.glm and baseline.glm
    solution = model.glm.solution
    adds_separation = solution.unpenalized and not baseline.glm.solution.unpenalized
    return solution.has_converged and not (adds_separation or solution.is_completely_separated)


def _score_selection(selection: _Selection) -> float:
    glm = selection.assessment.model.glm
    assert glm
    penalty = sum(form.complexity_penalty for form in selection.forms.values())
    return glm.solution.log_likelihood - penalty


def _outscores_least_squares(selection: _Selection, specified: Model, search: SearchResult) -> bool:
    """Compare with the specified model and with its best transformation."""
    model = selection.assessment.model
    if not (model.glm and model.glm.solution.has_converged):
        return False
    # Least squares estimates sigma, and the negative binomial theta.
    score = _score_selection(selection) + (model.family.theta is None)
    rivals = [(compute_interval_likelihood(specified) + _FAMILY_MARGIN, specified)]
    if search.assessment and (scored := search.best_score):
        forms = (scored.response_form, *scored.predictor_forms.values())
        penalty = sum(form.complexity_penalty for form in forms)
        rival = search.assessment.model
        rivals.append((compute_interval_likelihood(rival) - penalty, rival))
    rival_score, rival = max(rivals, key=lambda pair: pair[0])
    # A log link can explode on a single extreme row.
    predicts_well = selection.candidate.cv_r2 > rival.compute_original_r2(True) - MAX_R2_LOSS
    return score > rival_score and predicts_well


def compute_interval_likelihood(model: Model) -> float:
    """The log likelihood of a least-squares model's mass on [y - 1/2, y + 1/2].

    The whole lower tail counts as zero, so that the masses sum to 1 like a count distribution's.
    """
    y, sigma = model.observed, np.sqrt(model.fit.rss / model.fit.n)
    sign = np.sign(model.transform.compute_derivative(y.max()))
    limits = np.array([np.maximum(y - 0.5, 0.25), y + 0.5])
    with np.errstate(all="ignore"):
        for step in model.transform.steps:
            limits = step.apply_forward(limits)
        low, high = sign * (limits - model.fitted) / sigma
        low = np.where(y == 0, -np.inf, low)
        # Reflect into the lower tail, where the normal distribution function is accurate.
        low, high = np.where(low > 0, (-high, -low), (low, high))
        return float(np.log(np.maximum(special.ndtr(high) - special.ndtr(low), 1e-300)).sum())
