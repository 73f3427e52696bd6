"""The text of the effects section: effect sizes and their sensitivity to the estimator."""

import math

from reportgen.core import formatting
from reportgen.core.labels import Labels
from reportgen.results.adjusted_means import select_clearest_differences
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.effects import Effect, PredictorEffects
from reportgen.results.result import ModelResult
from reportgen.text import effect_phrases
from reportgen.text.charts import format_condition_legend, format_pair
from reportgen.text.estimators import describe_estimator
from reportgen.text.families import format_probability, format_rate
from reportgen.text.gates import MODEL_TITLES
from reportgen.text.tables import TableText

TITLE = "Effects, and how firm they are"
_MAX_EFFECT_COUNT = 12  # per predictor
_MAX_DIFFERENCE_COUNT = 15  # per predictor


def introduce_effects(analysis: AnalysisResult) -> str:
    result = analysis.reported
    measure = effect_phrases.describe_statistic(result)
    model_title = MODEL_TITLES["recommended" if analysis.recommended else "specified"]
    estimator = describe_estimator(result.estimator, result.model.sample.labels)
    text = f"Changes in {measure} under {model_title}, with {estimator}."
    if len(result.model.formula.terms_by_predictor) > 1:
        text += " Each is averaged over the rows, unless it names the value of another predictor."
    return text


def describe_effects(result: ModelResult) -> TableText:
    model, estimates = result.model, result.estimator.estimates
    rows = [
        (
            _format_effect_label(effect, model.sample.labels),
            *effect_phrases.format_effect_cells(result, effect, estimates),
            formatting.format_p_value(
                None if model.fit.is_perfect else effect.compute_size(estimates).p
            ),
        )
        for predictor in result.predictor_effects
        for effect in _select_listed_effects(predictor)
    ]
    note = ""
    if any(
        len(_select_listed_effects(each)) < len(each.effects) for each in result.predictor_effects
    ):
        note = (
            f"The first {_MAX_EFFECT_COUNT} comparisons for each predictor; the record has them "
            "all. "
        )
    if restricted := formatting.format_list(
        model.sample.labels.get_column_label(predictor.column)
        for predictor in result.predictor_effects
        if any(effect.is_restricted for effect in predictor.effects)
    ):
        note += (
            f"Some combinations have no rows, so comparisons of {restricted} are averaged over "
            "the groups in which both sides occur."
        )
    headings = "Comparison", "Change", "95% interval", "p"
    return TableText("Effects in original units", headings, rows, note.strip())


def describe_adjusted_means(result: ModelResult, columns: list[str]) -> TableText:
    labels, response, rows = result.model.sample.labels, result.model.response, []
    for column in columns:
        means = result.adjusted_means[column]
        listed = list(zip(means.levels, means.estimates, means.low, means.high, strict=True))
        for level, *values in listed[:_MAX_EFFECT_COUNT]:
            decimals = formatting.choose_decimals(*values)
            estimate, low, high = (
                labels.format_amount(formatting.format_fixed(value, decimals), response)
                if math.isfinite(value)
                else "unbounded"
                for value in values
            )
            if result.model.family.name == "binomial":
                estimate, low, high = map(format_probability, values)
            if result.model.family.name == "binomial":
                estimate, low, high = map(format_probability, values)
            elif result.model.glm and result.model.formula.offset:
                estimate, low, high = (format_rate(result.model, value) for value in values)
            rows.append(
                (format_condition_legend(labels, column, level), estimate, f"{low} to {high}")
            )
    note = "The model's prediction if every row were in that category, averaged over the rows."
    if any(len(result.adjusted_means[column].levels) > _MAX_EFFECT_COUNT for column in columns):
        note += f" The first {_MAX_EFFECT_COUNT} categories of each; the record has them all."
    statistic = effect_phrases.describe_central_value(result)
    if result.model.formula.offset:  # each row keeps its own exposure, so this is not a rate
        statistic = f"Expected {labels.get_column_label(response)} per row"
    return TableText("Adjusted means", ("Category", statistic, "95% interval"), rows, note)


def describe_differences(result: ModelResult, columns: list[str]) -> TableText:
    labels, rows, is_truncated = result.model.sample.labels, [], False
    for column in columns:
        means = result.adjusted_means[column]
        is_truncated |= len(means.differences) > _MAX_DIFFERENCE_COUNT
        for effect, size in select_clearest_differences(means, _MAX_DIFFERENCE_COUNT):
            estimate, low, high = effect_phrases.format_effect_size(
                result, effect, size, signed=True
            )
            label = f"{labels.get_column_label(column)}: {format_pair(effect.start, effect.end)}"
            rows.append((label, estimate, f"{low} to {high}", formatting.format_p_value(size.p)))
    note = (
        "Intervals and p values allow for the number of pairs (Tukey's method), so they are more "
        "cautious than those of a single comparison."
    )
    if is_truncated:
        note += f" At most {_MAX_DIFFERENCE_COUNT} of the clearest pairs for each predictor."
    headings = "Pair", "Difference", "95% interval", "p"
    return TableText("Differences between categories", headings, rows, note)


def _select_listed_effects(predictor: PredictorEffects) -> tuple[Effect, ...]:
    averages, conditional = predictor.average_effects, predictor.conditional_effects
    return averages[:_MAX_EFFECT_COUNT] + conditional[:_MAX_EFFECT_COUNT]


def describe_sensitivity(result: ModelResult) -> TableText:
    labels = result.model.sample.labels
    effects = [
        effect
        for predictor in result.predictor_effects
        for effect in effect_phrases.select_reported_effects(result, predictor)
    ]
    directions = [effect.compute_size(result.estimator.estimates).direction for effect in effects]
    rows = []
    for estimator in result.estimators.values():
        changed = dict.fromkeys(
            labels.get_column_label(effect.column)
            for effect, direction in zip(effects, directions, strict=True)
            if effect.compute_size(estimator.estimates).direction != direction
        )
        conclusion = f"Changes for {formatting.format_list(changed, 4)}" if changed else "All hold"
        rows.append(
            (
                formatting.capitalize_first(describe_estimator(estimator, labels)),
                *effect_phrases.format_effect_cells(result, effects[0], estimator.estimates),
                "As reported" if estimator is result.estimator else conclusion,
            )
        )
    return TableText(
        "Do the conclusions survive other methods?",
        ("Method", "Change", "95% interval", "Conclusions"),
        rows,
        f"The figures are for {_format_effect_label(effects[0], labels)}. A conclusion is the "
        "direction of a predictor's effect, or that it is unclear, at the 5% level.",
    )


def describe_omitted_variables(analysis: AnalysisResult) -> str:
    labels = analysis.reported.model.sample.labels
    columns = formatting.format_list(
        f"{labels.get_column_label(variable.column)} ({formatting.format_percent(variable.share)})"
        for variable in analysis.omitted_variables
    )
    return columns and (
        "Unused columns that account for part of what the model misses, and may be missing "
        f"variables: {columns}."
    )


def _format_effect_label(effect: Effect, labels: Labels) -> str:
    comparison = effect_phrases.describe_comparison(effect, labels)
    return ", ".join(filter(None, (comparison, effect_phrases.describe_condition(effect, labels))))
