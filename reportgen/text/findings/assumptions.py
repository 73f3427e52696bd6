"""Findings from the verdicts, given the violations that the reported estimator corrects for."""

from collections.abc import Iterator

from reportgen.checks.verdict import SEVERITY
from reportgen.core import formatting
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.effects import ALPHA, Effect
from reportgen.results.estimators import Estimator
from reportgen.results.result import ModelResult
from reportgen.text import effect_phrases
from reportgen.text.checks import describe_verdict
from reportgen.text.estimators import describe_dependence, describe_estimator
from reportgen.text.findings.base import Finding

_MIN_ASYMPTOTIC_DF = 100  # from here the intervals do not need normal errors
_MIN_SEVERE_NONLINEARITY = 0.5  # in residual standard deviations
_MIN_CLUSTER_DF = 3


def find_violations(analysis: AnalysisResult) -> Iterator[Finding]:
    result = analysis.reported
    if result.model.fit.is_perfect:
        yield Finding(
            "perfect_fit",
            "caution",
            reliability="The fit is exact, which usually means that the response was computed "
            "from the predictors.",
            advice="Check that the response is measured, and not derived from the predictors.",
        )
    elif 2 * sum(v.status == "not_assessed" for v in result.verdicts.values()) >= len(
        result.verdicts
    ):
        yield Finding(
            "assumption",
            "not_assessed",
            reliability="Too few checks can run on these rows to confirm the answer.",
            advice="Collect more rows, so that the checks can run.",
        )
    for check in sorted(
        result.flagged_checks,
        key=lambda check: (-SEVERITY[result.verdicts[check].status], check != "influence"),
    ):
        if check == "collinearity" and result.inseparable_predictors:
            continue  # reported by find_inseparable_predictors
        text = describe_verdict(result.assessment, check)
        if _is_corrected_for(result, check):
            # The other remedies would only repeat the correction.
            has_remedy = check == "independence" and result.estimator.name == "cluster"
            yield Finding(
                "corrected_assumption", cause=text.violation, advice=text.advice * has_remedy
            )
            continue
        refit = result.estimators.get("without_influential") if check == "influence" else None
        yield Finding(
            "assumption",
            "violated" if _is_severe(result, check) else "caution",
            cause=text.violation,
            evidence=text.text,
            warning=_describe_refit(result, refit) if refit and result.headline_predictors else "",
            advice=text.advice,
        )


def find_dependence(analysis: AnalysisResult) -> Iterator[Finding]:
    result = analysis.reported
    estimator, labels = result.estimator, result.model.sample.labels
    yield Finding("information", context=describe_dependence(estimator, result.model.sample))
    if estimator.name != "cluster":
        return
    names = formatting.format_list(
        labels.get_column_label(predictor.column)
        for predictor in result.headline_predictors
        if any(
            estimator.estimates.get_df(effect.rows[1] - effect.rows[0]) < _MIN_CLUSTER_DF
            for effect in effect_phrases.select_reported_effects(result, predictor)
        )
    )
    if names:
        group = labels.get_column_label(estimator.cluster_column)
        yield Finding(
            "few_clusters",
            "caution",
            cause=f"the small number of {group} groups",
            warning=f"The result for {names} rests on very few {group} groups, perhaps one "
            "or two, so it may only reflect what is peculiar to them.",
            advice=f"Collect data on more {group} groups that differ in {names}; more rows from "
            "the same groups will not help.",
        )


def _is_corrected_for(result: ModelResult, check: str) -> bool:
    """Whether the reported intervals remain valid despite a violation of `check`."""
    estimator, diagnosis = result.estimator.name, result.assessment.diagnosis
    if check == "independence":
        # Autoregressive errors may have a unit root, but a level shift is a missing predictor.
        has_shift = diagnosis.nonstationarity and diagnosis.nonstationarity.shift
        is_misspecified = (
            result.model.has_lagged_response
            or has_shift
            or diagnosis.season
            or _has_spurious_effect(result)
        )
        return estimator == "cluster" or (estimator == "autoregressive" and not is_misspecified)
    if check == "normality":
        return result.model.fit.df >= _MIN_ASYMPTOTIC_DF and not result.model.is_binary
    if check == "collinearity":  # harmless among covariates, or where every effect is estimable
        columns = result.verdicts[check].columns
        return not columns or bool(result.focus and result.focus not in columns)
    return check == "equal_variance"


def _has_spurious_effect(result: ModelResult) -> bool:
    """Whether a significant headline effect vanishes after differencing or a level shift."""
    nonstationarity = result.assessment.diagnosis.nonstationarity
    spurious = nonstationarity.spurious_predictors if nonstationarity else ()
    return any(each.p < ALPHA and each.column in spurious for each in result.headline_predictors)


def _is_severe(result: ModelResult, check: str) -> bool:
    """Whether a violation could bias the estimates, and not only their standard errors."""
    diagnosis, has_lagged_response = result.assessment.diagnosis, result.model.has_lagged_response
    if check == "independence" and not has_lagged_response:
        return _has_spurious_effect(result)
    if result.verdicts[check].status != "violated" or check == "normality":
        return False
    if check == "linearity":
        return sum(each.size**2 for each in diagnosis.nonlinearities) >= _MIN_SEVERE_NONLINEARITY**2
    return True


def _describe_refit(result: ModelResult, refit: Estimator) -> str:
    """Describe the headline effect that changes most without the influential rows."""

    def compute_standardized_change(effect: Effect) -> float:
        full = effect.compute_size(result.estimator.estimates)
        reduced = effect.compute_size(refit.estimates)
        return abs(full.estimate - reduced.estimate) / (reduced.high - reduced.low or 1)

    effects = (
        effect
        for predictor in result.headline_predictors
        for effect in effect_phrases.select_reported_effects(result, predictor)
    )
    effect, labels = max(effects, key=compute_standardized_change), result.model.sample.labels
    return (
        f"{formatting.capitalize_first(describe_estimator(refit, labels))}, "
        f"{effect_phrases.describe_effect(result, effect, refit.estimates)}."
    )
