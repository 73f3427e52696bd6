"""Ranks the candidates and, independently of that ranking, selects the recommended model."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from msgspec import Struct

from reportgen.checks.assessment import Assessment
from reportgen.checks.verdict import SEVERITY
from reportgen.core.arrays import Array
from reportgen.core.settings import Settings
from reportgen.model.refits import find_high_leverage_rows, refit_without_rows
from reportgen.search.candidates import Candidate, CandidateRegistry, SkippedCandidate
from reportgen.search.forms import IDENTITY, LOG, SQRT
from reportgen.search.response_ranking import ScoredCandidate, rank_response_transforms

FORM_DEPENDENT_CHECKS = ("linearity", "equal_variance", "normality")
MAX_R2_LOSS = 0.25  # in R² in original units
_RANKING_FIELDS = {"r2": "r2", "r2-original": "r2_original", "cv": "cv_r2"}
_MAX_FITTED_CANDIDATES = 3  # from the top of the likelihood ranking
_MAX_SIGMA_INFLATION = 100  # by the outliers; above it, they dominate the residuals
_MAX_CV_ERROR_RATIO = 1.05  # of a candidate to the specified model
_MAX_CV_RELATIVE_ERROR_RATIO = 1.15
# Differences in log likelihood.
_DECISIVE_GAIN = 6.0  # below it, the checks decide
_NEGLIGIBLE_GAIN = 1.0
_SINGLE_PREDICTOR_BONUS = 3.0
# Relative reductions in sigma, which approximate the gain in log likelihood per row.
_NEGLIGIBLE_SIGMA_REDUCTION = 0.03
_LARGE_SIGMA_REDUCTION = 0.1  # sufficient even if violations remain

type Selection = tuple[ScoredCandidate, Candidate]


class SearchResult(Struct, frozen=True):
    candidates: tuple[Candidate, ...]  # sorted by `Settings.rank_by`
    skipped: tuple[SkippedCandidate, ...]
    best: Candidate | None = None  # None if the specified model is retained
    best_score: ScoredCandidate | None = None
    assessment: Assessment | None = None  # of `best`


def search_transforms(
    specified: Assessment, settings: Settings, selects_forms: bool = True
) -> SearchResult:
    registry = CandidateRegistry(specified, settings.thresholds)
    registry.add_standard_candidates()
    selection = (
        _search_forms(specified, registry) if selects_forms and _is_searchable(specified) else None
    )
    candidates = rank_candidates(registry.candidates.values(), settings)
    skipped = tuple(registry.skipped)
    if not selection:
        return SearchResult(candidates, skipped)
    scored, best = selection
    return SearchResult(candidates, skipped, best, scored, registry.assess_formula(best.formula))


def rank_candidates(candidates: Iterable[Candidate], settings: Settings) -> tuple[Candidate, ...]:
    def get_sort_key(candidate: Candidate) -> float:
        value = getattr(candidate, _RANKING_FIELDS[settings.rank_by])
        # Rounding keeps equivalent models tied, and so in the order of their evaluation.
        return round(float(-value), 9) if math.isfinite(value) else math.inf

    return tuple(sorted(candidates, key=get_sort_key))


def _is_searchable(specified: Assessment) -> bool:
    # Any nearly constant form would outscore a model whose only defect is a missing intercept.
    return not specified.lacks_intercept and (
        specified.diagnosis.can_test_linearity or not specified.diagnosis.skip_reason
    )


def _search_forms(specified: Assessment, registry: CandidateRegistry) -> Selection | None:
    diagnosis, extreme_rows = specified.diagnosis, find_high_leverage_rows(specified.model)
    outliers = np.union1d(diagnosis.outlier_candidates, diagnosis.outliers)
    outliers = np.union1d(outliers, extreme_rows)
    ranking = rank_response_transforms(specified, outliers)
    # Dominant rows distort the verdicts and the leave-one-out errors, so likelihood must decide.
    is_dominated = _dominates_residuals(specified, outliers)
    if len(extreme_rows) or is_dominated:
        ranking = [scored for scored in ranking if scored.gain > _DECISIVE_GAIN]
    selection = _select_candidate(specified, ranking, registry, is_dominated) if ranking else None
    if not selection:
        return None
    # The set of outliers depends on the form, so repeat with those of the selected candidate.
    new_outliers = registry.assess_formula(selection[1].formula).diagnosis.outliers
    if set(new_outliers) == set(outliers):
        return selection
    new_outliers = np.intersect1d(new_outliers, diagnosis.sample.rows)
    ranking = rank_response_transforms(specified, new_outliers)
    reselection = _select_candidate(specified, ranking, registry, is_dominated)
    # A form selected without those rows may have very large errors on them.
    if reselection and reselection[1].r2_original < selection[1].r2_original - MAX_R2_LOSS:
        return selection
    return reselection


def _dominates_residuals(specified: Assessment, rows: Array) -> bool:
    refit = refit_without_rows(specified.model, rows) if len(rows) else None
    return refit is not None and specified.model.fit.sigma > _MAX_SIGMA_INFLATION * refit[1]


def _select_candidate(
    specified: Assessment,
    ranking: list[ScoredCandidate],
    registry: CandidateRegistry,
    is_dominated: bool,
) -> Selection | None:
    baseline = registry.candidates[specified.model.formula]
    row_count = len(specified.diagnosis.sample.rows)
    # Nonlinearity alone calls for transforming x; heteroscedasticity or skew, for transforming y.
    has_regular_errors = not (
        specified.diagnosis.heteroscedasticity or specified.verdicts["normality"].is_flagged
    )

    def score_selection(selection: Selection) -> float:
        scored, candidate = selection
        is_single_predictor = scored.response_form is IDENTITY and len(scored.predictor_forms) == 1
        bonus = _SINGLE_PREDICTOR_BONUS * (has_regular_errors and is_single_predictor)
        return scored.gain - _sum_severities(candidate) * (0.5 + 0.005 * row_count) + bonus

    top_ranked = ranking[:_MAX_FITTED_CANDIDATES]
    improvements = _find_improvements(baseline, top_ranked, registry, row_count)
    best = max(improvements, key=score_selection, default=None)
    best = best or _find_linearizing_candidate(baseline, top_ranked, registry)
    if not best or predicts_held_out_rows(best[1], baseline, is_dominated):
        return best
    remaining = [scored for scored in ranking if scored is not best[0]]
    return _select_candidate(specified, remaining, registry, is_dominated) if remaining else None


def predicts_held_out_rows(
    candidate: Candidate, baseline: Candidate, is_dominated: bool = False
) -> bool:
    """Whether `candidate` beats the mean in original units, and is not far behind `baseline`."""
    max_error = baseline.cv_relative_error * _MAX_CV_RELATIVE_ERROR_RATIO
    # The medians of a skewed response have a slightly negative R² even if their errors are smaller.
    # So has every form if outliers dominate the residuals, since none can predict them.
    min_r2 = -MAX_R2_LOSS if is_dominated or candidate.cv_relative_error < 1 else 0
    if candidate.statuses["influence"] == "violated":
        # The report names those rows; a more exotic form would only hide them.
        min_r2 = min(min_r2, baseline.cv_r2)
    return candidate.cv_r2 > min_r2 and candidate.cv_relative_error <= max_error


def _find_improvements(
    baseline: Candidate, ranking: list[ScoredCandidate], registry: CandidateRegistry, row_count: int
) -> Iterator[Selection]:
    """Yield the candidates that improve on `baseline` in both likelihood and the checks."""
    baseline_severity = _sum_severities(baseline)
    negligible_gain = _NEGLIGIBLE_SIGMA_REDUCTION * row_count
    # The required gain increases as the severity of the baseline's violations decreases.
    margin = 1.0 if baseline_severity >= SEVERITY["violated"] else 2.0 if baseline_severity else 6.0
    top_gain = ranking[0].gain
    min_significant_gain = max(margin, min(top_gain - _DECISIVE_GAIN, 0.6 * top_gain))
    min_gain = max(min_significant_gain, 0.01 * row_count)
    # Fit the top-ranked candidate last, so that the registry still caches its assessment.
    for scored in reversed(ranking):
        gain = scored.gain
        # Prefer a standard scale to skewed errors of about equal likelihood.
        matches_skewed_errors = (
            scored.response_form in (LOG, SQRT)
            and gain + scored.baseline_skew_gain > min_gain
            and gain > -negligible_gain
        )
        # Likewise prefer log(y) alone to a variance function.
        matches_variance_function = (
            baseline.statuses["equal_variance"] == "violated"
            and scored.response_form is LOG
            and not scored.predictor_forms
            and gain > -_NEGLIGIBLE_GAIN
        )
        # The baseline's score includes a variance function, which imitates such a scale. What
        # remains of the gain is then small per row, however large it is over the plain model.
        beats_variance_function = (
            baseline.statuses["equal_variance"] == "violated"
            and scored.response_form in (LOG, SQRT)
            and gain > min_significant_gain
        )
        is_preferred = matches_skewed_errors or matches_variance_function or beats_variance_function
        if not (gain > min_gain or is_preferred):
            continue
        candidate = registry.add_candidate("searched", scored.response_form, scored.predictor_forms)
        if not candidate or candidate.cv_error >= baseline.cv_error * _MAX_CV_ERROR_RATIO:
            continue
        if candidate.statuses["linearity"] == "not_assessed" and candidate.r2 < 1 - 1e-12:
            continue
        severity = _sum_severities(candidate)
        if gain <= min_gain:
            # One caution may remain in place of a violation.
            max_severity = SEVERITY["caution"] if baseline_severity >= SEVERITY["violated"] else 0
            is_improvement = severity <= max_severity < baseline_severity
        elif gain > _LARGE_SIGMA_REDUCTION * row_count:
            is_improvement = severity <= baseline_severity + SEVERITY["caution"]
        elif severity == baseline_severity:
            is_improvement = not severity or gain > negligible_gain
        else:
            is_improvement = severity < baseline_severity
        if is_improvement:
            yield scored, candidate


def _find_linearizing_candidate(
    baseline: Candidate, ranking: list[ScoredCandidate], registry: CandidateRegistry
) -> Selection | None:
    """Correct violated linearity even if a variance function gives `baseline` more likelihood."""
    if baseline.statuses["linearity"] != "violated":
        return None
    for scored in ranking:
        candidate = registry.add_candidate("searched", scored.response_form, scored.predictor_forms)
        if (
            candidate
            and candidate.statuses["linearity"] == "ok"
            and _sum_severities(candidate) < _sum_severities(baseline)
            and candidate.cv_error < baseline.cv_error * (1 - _LARGE_SIGMA_REDUCTION)
        ):
            return scored, candidate
    return None


def _sum_severities(candidate: Candidate) -> int:
    return sum(SEVERITY[candidate.statuses[check]] for check in FORM_DEPENDENT_CHECKS)
