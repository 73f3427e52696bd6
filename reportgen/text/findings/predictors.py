"""Findings on the choice of predictors: omitted variables, near-collinearity and adjustment."""

import shlex
from collections.abc import Iterator

import numpy as np

from reportgen.checks.verdict import Status
from reportgen.core import formatting
from reportgen.record.analysis import OmittedVariable
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.confounding import Confounding, EffectChange
from reportgen.results.effects import ALPHA
from reportgen.results.result import ModelResult
from reportgen.results.unadjusted_means import compute_unadjusted_means
from reportgen.text import effect_phrases, families
from reportgen.text.findings.base import Finding, FindingKind

_MIN_PROXY_SHARE = 0.5
# The finding's kind and status, the headline's verb phrase, and the sentence on reliability.
_CONFOUNDING_TEXTS: dict[EffectChange, tuple[FindingKind, Status, str, str]] = {
    "reverses": (
        "reversed_effect",
        "violated",
        "reverses the link",
        "Do not act on the figures that leave out {column}: with it, they point the other way.",
    ),
    "erases": (
        "erased_effect",
        "caution",
        "removes most of the link",
        "The link with {predictors} is in the data, but may only reflect {column}.",
    ),
    "reveals": (
        "masked_effect",
        "caution",
        "brings out a link",
        "Do not conclude that there is no link with {predictors}: leaving out {column} hides one.",
    ),
}


def find_inseparable_predictors(analysis: AnalysisResult) -> Iterator[Finding]:
    result = analysis.reported
    if not (columns := result.inseparable_predictors):
        return
    model, labels = result.model, result.model.sample.labels
    names = formatting.format_list(map(labels.get_column_label, columns), 4)
    if result.focus and result.focus not in columns:
        yield Finding("corrected_assumption", cause=f"the overlap of {names}")
        return
    response = labels.get_column_label(model.response)
    contrasts = np.eye(model.fit.rank)[model.get_predictor_coefficient_indices(*columns)]
    is_significant = result.estimator.estimates.test_jointly(contrasts).p < ALPHA
    link = "a clear link" if is_significant else "no clear link"
    text = (
        f"Taken together, {names} have {link} with {response}. They move so closely together "
        "that the data cannot say how much is due to each."
    )
    is_leading = bool(result.focus) or (
        all(each.p >= ALPHA for each in result.headline_predictors)
        and (is_significant or not result.headline_predictors)
    )
    yield Finding(
        "inseparable_predictors",
        "violated" if is_leading else "caution",
        reliability=f"Do not rely on the separate effects of {names}.",
        headline=f"The effects of {names} cannot be told apart" * is_leading,
        lead=text * is_leading,
        answer=text * (not is_leading),
        advice=f"Drop one of {names}, or combine them, and run it again.",
    )


def find_omitted_variables(analysis: AnalysisResult) -> Iterator[Finding]:
    result = analysis.reported
    if analysis.confounding:
        yield _describe_confounding(result, analysis.confounding)
        return
    significant = {each.column for each in result.headline_predictors if each.p < ALPHA}
    for omitted in analysis.omitted_variables:
        if significant & set(omitted.groups) and result.estimator.name != "cluster":
            name = result.model.sample.labels.get_column_label(omitted.column)
            option = shlex.join(["--cluster", omitted.column])
            yield Finding(
                "unmodelled_clusters",
                "caution",
                reliability=f"The answer is less sure than it looks: rows of the same {name} are "
                "alike, yet count as separate evidence.",
                advice=f"Run it again with {option}, since rows of the same {name} are alike.",
            )
            return
    for omitted in analysis.omitted_variables[:1]:
        # A grouping column would alias the predictors that are constant within its levels, and
        # the remedy for dependence within a series already adds the series column.
        if not omitted.groups and omitted.column not in result.verdicts["independence"].columns:
            yield Finding("omitted_variable", advice=_suggest_column(analysis, omitted))


def find_unadjusted_difference(analysis: AnalysisResult) -> Iterator[Finding]:
    """The raw means at the two levels of `focus`, to contrast with its adjusted effect."""
    result = analysis.reported
    model, labels, focus = result.model, result.model.sample.labels, result.focus
    others = [name for name in model.formula.terms_by_predictor if name != focus]
    if not (focus and others and result.headline_predictors):
        return
    effect = result.headline_predictors[0].effects[0]
    if not (means := compute_unadjusted_means(result.reference_grid, effect)):
        return
    start, end = means
    statistic = f"average {labels.get_column_label(model.response)}"
    values, gap = effect_phrases.format_range(labels, model.response, *sorted(means)), ""
    start_text, end_text = values if start <= end else reversed(values)
    if model.family.name == "binomial":
        statistic = families.describe_glm_statistic(model)
        start_text, end_text = map(families.format_probability, means)
    elif model.formula.offset:
        statistic = families.describe_glm_statistic(model)
        start_text, end_text = (families.format_rate(model, mean) for mean in means)
    if effect.transform.is_multiplicative and min(means) > 0:
        share = formatting.format_percent(abs(end / start - 1), 1)
        gap = f", which is {share} {'higher' if end > start else 'lower'}"
    start_level, end_level = (
        level if isinstance(level, str) else labels.format_value(level, focus)
        for level in (effect.start, effect.end)
    )
    names = formatting.format_list(map(labels.get_column_label, others), 4)
    yield Finding(
        "information",
        answer=f"Before allowing for {names}, {statistic} came to {start_text} where "
        f"{labels.get_column_label(focus)} is {start_level} and {end_text} where it is "
        f"{end_level}{gap}.",
    )


def _describe_confounding(result: ModelResult, confounding: Confounding) -> Finding:
    labels = result.model.sample.labels
    name, response = map(labels.get_column_label, (confounding.column, result.model.response))
    predictor_labels = [labels.get_column_label(each) for each in confounding.predictors]
    names = formatting.format_list(predictor_labels)
    adjusted = effect_phrases.describe_effect(result, confounding.effect, confounding.estimates)
    alternatives = formatting.format_list(
        map(labels.get_column_label, confounding.alternatives[:3]), last="or"
    )
    aside = alternatives and f" (so does allowing for {alternatives})"
    kind, status, verb_phrase, reliability = _CONFOUNDING_TEXTS[confounding.change]
    headline = f"Allowing for {name} {verb_phrase} of {response} with {names}"
    return Finding(
        kind,
        status,
        reliability=reliability.format(column=name, predictors=names),
        headline=headline,
        lead=f"{headline}{aside}. For the same {name}, {adjusted}. The figures below leave "
        f"{name} out.",
        chart_note=f"leaving out {name}",
        advice=f"Add {name} to the formula and run it again. Leave it out only if it is itself a "
        f"result of {formatting.format_list([*predictor_labels, response], last='or')}.",
    )


def _suggest_column(analysis: AnalysisResult, omitted: OmittedVariable) -> str:
    result = analysis.reported
    sample = result.model.sample
    name = sample.labels.get_column_label(omitted.column)
    share = formatting.format_percent(omitted.share)
    clause = f"which accounts for {share} of what the model misses"
    if omitted.column == sample.order.time_column:
        return f"Consider adding {name} as a trend, {clause}."
    response = sample.labels.get_column_label(result.model.response)
    is_numeric = analysis.inputs.table.frame[omitted.column].dtype.kind in "fiu"
    is_possible_proxy = is_numeric and omitted.share > _MIN_PROXY_SHARE
    caveat = f", unless it is another measure of {response}" * is_possible_proxy
    return f"Consider adding {name}, {clause}{caveat}."
