"""Page one's sentences on curves with shape parameters."""

import math

import numpy as np

from reportgen.core import formatting
from reportgen.formula.evaluate import evaluate_numeric
from reportgen.formula.tree import Column, find_columns
from reportgen.model.scale import split_transform
from reportgen.results.effects import ALPHA, PredictorEffects
from reportgen.results.result import ModelResult
from reportgen.results.shape_parameters import (
    FittedParameter,
    compute_segment_slopes,
    compute_shape_parameters,
    estimate_limit,
)
from reportgen.text import effect_phrases

_MAX_REMAINING_SHARE = 0.2  # of a curve's whole change, for the data to show its plateau


def describe_predictor(result: ModelResult, predictor: PredictorEffects) -> str:
    """A predictor's paragraph on page one: its curve's shape, if it has one, and its effects."""
    effects = effect_phrases.describe_effects(result, predictor)
    parameters = [
        each
        for each in compute_shape_parameters(result)
        if [column.key for column in find_columns(each.call)] == [predictor.column]
    ]
    if not parameters or predictor.p >= ALPHA or not all(p.is_identified for p in parameters):
        return effects
    names = {each.record.name for each in parameters}
    if names == {"breakpoint"}:
        if segments := _describe_segments(result, predictor.column, parameters):
            return segments
        locations = dict.fromkeys(_format_location(result, each) for each in parameters)
        label = result.model.sample.labels.get_column_label(predictor.column)
        return f"The trend changes where {label} is {formatting.format_list(locations)}. {effects}"
    variables = (
        v
        for v in result.model.formula.variables
        if find_columns(v) == find_columns(parameters[0].call)
    )
    if len(list(variables)) > 1:  # another term keeps the curve from levelling off
        return effects
    return f"{_describe_plateau(result, predictor.column, parameters[0])} {effects}"


def _describe_segments(result: ModelResult, name: str, parameters: list[FittedParameter]) -> str:
    by_value = {each.record.estimate: each for each in parameters}
    breakpoints, labels = sorted(by_value), result.model.sample.labels
    if not all(isinstance(each.call.argument, Column) for each in parameters):
        return ""
    if not (slopes := compute_segment_slopes(result.reference_grid, name, breakpoints)):
        return ""
    label = labels.get_column_label(name)
    locations = formatting.format_list(_format_location(result, by_value[c]) for c in breakpoints)
    sentences = [f"The trend changes where {label} is {locations}."]
    segments = ["Below that", *["In between"] * (len(slopes) - 2), "Above that"]
    if len(slopes) > 2:
        segments[0], segments[-1] = "Below the first", "Above the second"
    for segment, slope in zip(segments, slopes, strict=True):
        clause = f"the model holds {effect_phrases.describe_statistic(result)} flat"
        if slope:
            clause = effect_phrases.describe_effect(result, slope, result.estimator.estimates)
        sentences.append(f"{segment}, {clause}.")
    return " ".join(sentences)


def _describe_plateau(result: ModelResult, name: str, parameter: FittedParameter) -> str:
    model, call, labels = result.model, parameter.call, result.model.sample.labels
    label, subject = labels.get_column_label(name), effect_phrases.describe_statistic(result)
    quantity, transform = split_transform(call.argument, model.sample.columns)
    is_increasing = transform.compute_derivative(np.median(model.numeric_predictors[name])) > 0
    if not (isinstance(quantity, Column) and is_increasing):
        label = str(call.argument)

    def format_limit(value: float) -> str:
        limits = estimate_limit(result.reference_grid, result.estimator.estimates, call, value)
        if not np.isfinite(limits).all():
            return "a limit that the data leave open"
        if model.family.name == "binomial":
            estimate, low, high = map(formatting.format_percent, limits.tolist())
            return f"about {estimate} (95% interval {low} to {high})"
        decimals = formatting.choose_decimals(*limits.tolist())
        decimals = max(decimals, min(2 - formatting.get_magnitude(limits[0]), 0))
        estimate, low, high = (
            labels.format_amount(formatting.format_fixed(x, decimals), model.response)
            for x in limits.tolist()
        )
        return estimate if low == high else f"about {estimate} (95% interval {low} to {high})"

    limit = float(call.function != "asymptotic")
    basis = evaluate_numeric(call, model.sample.columns, model.design.state)
    span = basis.max() if call.function == "asymptotic" else 1
    is_reached = np.abs(basis - limit).min() <= _MAX_REMAINING_SHARE * span
    caveat = (
        ""
        if is_reached
        else " The data stop well short of the final level, so that is a projection."
    )
    if call.function == "logistic":
        verb = effect_phrases.conjugate_verb(result, "follows", "follow")
        return (
            f"As {label} grows, {subject} {verb} an S-curve from {format_limit(0)} to "
            f"{format_limit(1)}, with its midpoint where {labels.get_column_label(name)} is "
            f"{_format_location(result, parameter)}.{caveat}"
        )
    verb = effect_phrases.conjugate_verb(result, "levels", "level")
    text = f"As {label} grows, {subject} {verb} off at {format_limit(limit)}"
    if model.transform.form == "none" and isinstance(call.argument, Column):
        if call.function == "michaelis_menten":
            text += f", and is halfway there where {label} is {_format_location(result, parameter)}"
        else:
            half_life = formatting.format_compact(math.log(2) / parameter.record.estimate, 2)
            amount = (
                f"{half_life} days"
                if name in labels.dates
                else labels.format_difference(half_life, name)
            )
            text += f"; the remaining gap halves with each increase of {amount} in {label}"
    return f"{text}.{caveat}"


def _format_location(result: ModelResult, parameter: FittedParameter) -> str:
    """A parameter that is a value of its curve's argument, in the units of the predictor."""
    record, sample = parameter.record, result.model.sample
    quantity, transform = split_transform(parameter.call.argument, sample.columns)
    values = np.array([record.estimate, record.ci_low, record.ci_high], dtype=float)
    estimate, *limits = transform.invert(values).tolist()
    if not isinstance(quantity, Column) or not np.isfinite([estimate, *limits]).all():
        return (
            f"such that {parameter.call.argument} is about {formatting.format_compact(values[0])}"
        )
    digits = (
        formatting.choose_decimals(estimate, *sorted(limits))
        + formatting.get_magnitude(estimate)
        + 1
    )
    middle, low, high = (
        sample.labels.format_value(value, quantity.key, max(digits, 2))
        for value in (estimate, *sorted(limits))
    )
    return middle if low == high else f"about {middle} (95% interval {low} to {high})"
