"""Plain-language descriptions of effects."""

import itertools
import math
import re

from reportgen.core import formatting
from reportgen.core.labels import COUNT_UNIT_PATTERN, Labels, is_plural
from reportgen.model.covariance import Estimates
from reportgen.results.effects import ALPHA, Effect, EffectSize, PredictorEffects, compute_sizes
from reportgen.results.result import ModelResult
from reportgen.text.families import (
    describe_glm_statistic,
    describe_response,
    format_probability,
    format_rate,
)

_DATE_STEPS = {365.25: "year", 7.0: "week", 1.0: "day"}
_MAX_EFFECT_COUNT = 3
_COMPARISON_PATTERN = re.compile(r"([^<>=!&|]+) ([<>=!]=|[<>]) ([^<>=!&|]+)")
# The phrase for each operator where the comparison is false, and where it is true.
_OPERATOR_PHRASES = {
    "==": ("is not", "is"),
    "!=": ("is", "is not"),
    ">": ("is at most", "is above"),
    ">=": ("is below", "is at least"),
    "<": ("is at least", "is below"),
    "<=": ("is above", "is at most"),
}


def describe_comparison(effect: Effect, labels: Labels) -> str:
    """What is compared, as in "each increase of 10 in weight"."""
    name, start, end = labels.get_column_label(effect.column), effect.start, effect.end
    if _is_threshold(effect):
        return f"{_describe_value(labels, effect.column, end)}, against the rest"
    if isinstance(start, str) or isinstance(end, str):
        return f"a change of {name} from {start} to {end}"
    if effect.kind == "range":
        low, high = format_range(labels, effect.column, start, end)
        return (
            f"a {'change of' if (start, end) == (0, 1) else 'rise in'} {name} from {low} to {high}"
        )
    if effect.kind == "ratio":
        return f"each doubling of {name}" if end > 1.5 * start else f"each 10% increase in {name}"
    step = float(f"{end - start:.5g}")
    amount = formatting.format_compact(step)
    if effect.column in labels.dates:
        period = _DATE_STEPS.get(step, "hour")
        is_generic_name = name.lower() in (
            "date",
            "time",
            "day",
            "week",
            "month",
            "quarter",
            "period",
        )
        return f"each passing {period}" if is_generic_name else f"each {period} later in {name}"
    if effect.column in labels.years and name.lower() != "year":
        return f"each {'year' if step == 1 else f'{amount} years'} later in {name}"
    if COUNT_UNIT_PATTERN.fullmatch(name) or name.lower() == "year":
        unit = name.lower().removesuffix("s")
        return f"each additional {unit}" if step == 1 else f"each additional {amount} {unit}s"
    return f"each increase of {labels.format_difference(amount, effect.column)} in {name}"


def describe_condition(effect: Effect, labels: Labels) -> str:
    if not effect.condition:
        return ""
    return f"where {_describe_value(labels, *effect.condition)}"


def _describe_value(labels: Labels, column: str, value: float | str) -> str:
    """As in "aircon is yes", or "g is not b" for the value 0 of `g == "b"`."""
    name = labels.get_column_label(column)
    if (match := _COMPARISON_PATTERN.fullmatch(name)) and value in (0, 1, "0", "1"):
        left, operator, right = match.groups()
        phrase = _OPERATOR_PHRASES[operator][int(value)]
        return f"{labels.get_column_label(left)} {phrase} {right.strip('"')}"
    return f"{name} is {value if isinstance(value, str) else labels.format_value(value, column, 4)}"


def _describe_contrast(effect: Effect, labels: Labels) -> str:
    """The phrase after "higher", as in "for each additional year"."""
    name, start, end = labels.get_column_label(effect.column), effect.start, effect.end
    if _is_threshold(effect):
        return f"where {_describe_value(labels, effect.column, end)} than elsewhere"
    if effect.kind not in ("level", "range"):
        return f"for {describe_comparison(effect, labels)}"
    if not isinstance(start, str) and not isinstance(end, str):
        start, end = format_range(labels, effect.column, start, end)
    return f"where {name} is {end} than where it is {start}"


def conjugate_verb(result: ModelResult, singular: str, plural: str) -> str:
    """Agree with `describe_statistic`, as in "average sales are"."""
    name = result.model.sample.labels.get_column_label(result.model.response)
    is_subject = describe_statistic(result) in (f"average {name}", f"median {name}")
    return plural if is_subject and is_plural(name) else singular


def format_effect_size(
    result: ModelResult, effect: Effect, size: EffectSize, signed: bool = False
) -> tuple[str, str, str]:
    """The estimate and its limits at one precision. Unsigned, the limit nearer zero is first."""
    is_probability = result.model.family.name == "binomial"
    is_percent = effect.transform.is_multiplicative or is_probability
    values = [100 * v if is_percent else v for v in size[:3]]
    decimals = formatting.choose_decimals(*values) if math.isfinite(values[0]) else 0
    decimals = min(decimals, 1) if is_probability and abs(values[0]) >= 10 else decimals
    if not signed and values[1] * values[2] > 0:
        values = [abs(values[0]), *sorted(map(abs, values[1:]))]
    elif not signed:
        values = list(map(abs, values))

    def format_value(value: float) -> str:
        if not math.isfinite(value):
            return "an unbounded amount"
        # A limit near zero gets extra decimals, so that its sign is visible.
        max_decimals = max(decimals + 3, 0)
        value_decimals = min(max(decimals, -formatting.get_magnitude(value)), max_decimals)
        if is_percent and 95 <= abs(value) < 100:  # "100% lower" would mean zero
            value_decimals = max(value_decimals, 0)
        digits = formatting.format_fixed(value, value_decimals, formatting.FLOAT_DIGITS)
        model = result.model
        digits = formatting.format_compact(value, 6) if model.fit.is_perfect else digits
        amount = model.sample.labels.format_difference(digits, model.response)
        amount = f"{digits} points" if is_probability else amount
        plus = "+" * (signed and value > 0 and digits.strip("0.") != "")
        return plus + (f"{digits}%" if effect.transform.is_multiplicative else amount)

    return format_value(values[0]), format_value(values[1]), format_value(values[2])


def format_effect_cells(
    result: ModelResult, effect: Effect, estimates: Estimates
) -> tuple[str, str]:
    estimate, low, high = format_effect_size(
        result, effect, effect.compute_size(estimates), signed=True
    )
    return estimate, f"{low} to {high}"


def describe_statistic(result: ModelResult) -> str:
    """As in "median salary": a back-transformed fitted value is a median, not a mean."""
    model = result.model
    if model.glm:
        return describe_glm_statistic(model)
    statistic = "average" if model.transform.form == "none" else "median"
    return f"{statistic} {model.sample.labels.get_column_label(model.response)}"


def describe_central_value(result: ModelResult) -> str:
    """As in "Median salary", to start a sentence."""
    return formatting.capitalize_first(describe_statistic(result))


def describe_change(
    result: ModelResult,
    effect: Effect,
    estimates: Estimates,
    contrast: str,
    label_interval: bool = True,
) -> str:
    """As in "about 5% higher `contrast` (95% interval 4% to 6%)"."""
    size = effect.compute_size(estimates)
    estimate, low, high = format_effect_size(result, effect, size)
    direction = "higher" if size.estimate > 0 else "lower"
    if result.model.fit.is_perfect:
        return f"{f'exactly {estimate} {direction}' if size.direction else 'no higher'} {contrast}"
    if size.low * size.high <= 0:
        label = " (95% interval)" * label_interval
        return f"anywhere from {low} lower to {high} higher {contrast}{label}"
    label = "95% interval " * label_interval
    if result.model.family.name == "binomial":
        estimate = estimate.replace("points", "percentage points") if label else estimate
        start, end = map(format_probability, effect.compute_endpoints(estimates))
        label, low = f"from {start} to {end}; {label or 'interval '}", low.removesuffix(" points")
    return f"about {estimate} {direction} {contrast} ({label}{low} to {high})"


def describe_effect(result: ModelResult, effect: Effect, estimates: Estimates) -> str:
    """A whole clause, which never starts with a user's name and so may be capitalized."""
    labels, size = result.model.sample.labels, effect.compute_size(estimates)
    is_uncertain = size.low * size.high <= 0 and not result.model.fit.is_perfect
    verb = "could be" if is_uncertain else conjugate_verb(result, "is", "are")
    change = describe_change(result, effect, estimates, _describe_contrast(effect, labels))
    clause = f"{describe_statistic(result)} {verb} {change}"
    return ", ".join(filter(None, (describe_condition(effect, labels), clause)))


def select_reported_effects(result: ModelResult, predictor: PredictorEffects) -> list[Effect]:
    """Select at most _MAX_EFFECT_COUNT effects to represent a predictor in the summary."""
    averages = list(predictor.average_effects)
    return _select_extremes(result, averages) or _select_conditional_effects(result, predictor)


def _select_conditional_effects(result: ModelResult, predictor: PredictorEffects) -> list[Effect]:
    """Select the conditional effects of one comparison: the one that varies most."""
    by_end: dict[float | str, list[Effect]] = {}
    for effect in predictor.conditional_effects:
        by_end.setdefault(effect.end, []).append(effect)

    def compute_range(effects: list[Effect]) -> float:
        sizes = [size.estimate for size in compute_sizes(effects, result.estimator.estimates)]
        return max(sizes) - min(sizes)

    return _select_extremes(result, max(by_end.values(), key=compute_range, default=[]))


def _select_extremes(result: ModelResult, effects: list[Effect]) -> list[Effect]:
    if len(effects) <= _MAX_EFFECT_COUNT:
        return effects

    sizes = [size.estimate for size in compute_sizes(effects, result.estimator.estimates)]
    extremes = (select(range(len(sizes)), key=sizes.__getitem__) for select in (max, min))
    return [effects[index] for index in sorted(extremes, key=lambda index: -abs(sizes[index]))]


def describe_effects(result: ModelResult, predictor: PredictorEffects) -> str:
    """The summary's paragraph on one predictor."""
    labels, estimates = result.model.sample.labels, result.estimator.estimates
    if predictor.p >= ALPHA:
        return f"{describe_finding(result, predictor)}{_describe_bounds(result, predictor)}."
    effects = select_reported_effects(result, predictor)
    significant = [effect for effect in effects if effect.compute_size(estimates).direction]
    if effects[0].condition:
        return _describe_conditional_effects(result, predictor)
    if predictor.turning_points and significant:
        sentences = [_describe_turning_points(result, predictor, effects)]
    elif effects[0].kind == "level" and len(effects) > 1:
        sentences = [_describe_ranking(result, predictor), _join_effects(result, significant)]
    else:
        sentences = [_join_effects(result, effects)]
    if not significant and effects[0].kind != "level" and not predictor.conditional_effects:
        name = labels.get_column_label(predictor.column)
        sentences.insert(
            0, f"there are signs of a link with {name}, but its direction is not certain"
        )
    if moderator := _get_moderator(predictor):
        sentences[0] = f"averaged over {describe_column(labels, moderator)}, {sentences[0]}"
    return " ".join(f"{formatting.capitalize_first(text)}." for text in sentences if text)


def describe_interaction(result: ModelResult, predictor: PredictorEffects) -> str:
    """The paragraph that follows `describe_effects`, or an empty string."""
    has_both = predictor.average_effects and predictor.conditional_effects
    if not has_both or predictor.p >= ALPHA or _is_interaction_described(result, predictor):
        return ""
    return _describe_conditional_effects(result, predictor)


def _describe_conditional_effects(result: ModelResult, predictor: PredictorEffects) -> str:
    labels = result.model.sample.labels
    effects = _join_effects(result, _select_conditional_effects(result, predictor))
    return (
        f"The link with {describe_column(labels, predictor.column)} depends on "
        f"{describe_column(labels, _get_moderator(predictor))}: {effects}."
    )


def _get_moderator(predictor: PredictorEffects) -> str:
    return next((effect.condition[0] for effect in predictor.effects if effect.condition), "")


def _is_interaction_described(result: ModelResult, predictor: PredictorEffects) -> bool:
    """Whether an earlier paragraph describes the same interaction, for the other predictor."""
    earlier = itertools.takewhile(lambda each: each is not predictor, result.headline_predictors)
    pair = _get_moderator(predictor), predictor.column
    return any((each.column, _get_moderator(each)) == pair for each in earlier)


def describe_column(labels: Labels, column: str) -> str:
    """As in "age", or "whether g is b" for a comparison."""
    label = labels.get_column_label(column)
    is_comparison = _COMPARISON_PATTERN.fullmatch(label)
    return f"whether {_describe_value(labels, column, 1)}" if is_comparison else label


def _join_effects(result: ModelResult, effects: list[Effect]) -> str:
    """One sentence, in which later clauses omit what they share with the first."""
    if not effects:
        return ""
    labels, estimates = result.model.sample.labels, result.estimator.estimates
    first, *others = effects
    clauses = [describe_effect(result, first, estimates)]
    for effect in others:
        contrast = describe_condition(effect, labels) or _describe_contrast(effect, labels)
        if effect.kind == "level" and not effect.condition:
            contrast = f"for {effect.end} than for {effect.start}"
        clauses.append(describe_change(result, effect, estimates, contrast, label_interval=False))
    return "; ".join(clauses)


def _describe_ranking(result: ModelResult, predictor: PredictorEffects) -> str:
    labels = result.model.sample.labels
    means: dict[float | str, float] = {}
    for effect in predictor.average_effects:
        endpoints = effect.compute_endpoints(result.estimator.estimates)
        means |= dict(zip((effect.start, effect.end), map(float, endpoints), strict=True))
    lowest, *_, highest = sorted(means, key=means.__getitem__)
    low, high = format_range(labels, result.model.response, means[lowest], means[highest])
    if result.model.family.name == "binomial":
        low, high = format_probability(means[lowest]), format_probability(means[highest])
    elif result.model.glm and result.model.formula.offset:
        low, high = (format_rate(result.model, means[level]) for level in (lowest, highest))
    if result.model.family.name == "binomial":
        low, high = format_probability(means[lowest]), format_probability(means[highest])
    return (
        f"{describe_statistic(result)} {conjugate_verb(result, 'is', 'are')} highest where "
        f"{_describe_value(labels, predictor.column, highest)} ({high}) and lowest where it is "
        f"{lowest} ({low})"
    )


def _describe_turning_points(
    result: ModelResult, predictor: PredictorEffects, segments: list[Effect]
) -> str:
    """A turn is claimed only between segments whose slopes are significant and opposite."""
    labels, estimates = result.model.sample.labels, result.estimator.estimates
    directions = [effect.compute_size(estimates).direction for effect in segments]
    ranges = [
        format_range(labels, predictor.column, float(effect.start), float(effect.end))
        for effect in segments
    ]
    name = labels.get_column_label(predictor.column)
    text = _join_effects(result, list(itertools.compress(segments, directions)))
    if flat := formatting.format_list(
        f"from {low} to {high}"
        for (low, high), direction in zip(ranges, directions, strict=True)
        if not direction
    ):
        text += f", with no clear change {flat}"
    turns = formatting.format_list(
        ranges[index][1]
        for index, (before, after) in enumerate(itertools.pairwise(directions))
        if before * after < 0
    )
    return f"the trend turns where {name} is about {turns}: {text}" if turns else text


def _describe_bounds(result: ModelResult, predictor: PredictorEffects) -> str:
    """The interval of a non-significant predictor's effect that reaches furthest from zero."""
    if result.model.fit.is_perfect:
        return ""
    estimates = result.estimator.estimates
    effects = predictor.average_effects or predictor.effects
    pairs = zip(effects, compute_sizes(effects, estimates), strict=True)
    effect, size = max(pairs, key=lambda pair: max(abs(pair[1].low), abs(pair[1].high)))
    clause = describe_effect(result, effect, estimates)
    if size.direction:
        if len(effects) == 1:  # the test is on the model scale, the interval in original units
            return f", though it is a close call: {clause}"
        return f" overall, though one comparison stands out, perhaps by chance: {clause}"
    return f", though the data leave room for one: {clause}"


def describe_finding(result: ModelResult, predictor: PredictorEffects) -> str:
    """A few words, for a chart's title or a subject line."""
    labels = result.model.sample.labels
    name, response = (describe_column(labels, predictor.column), describe_response(result.model))
    directions = [
        size.direction for size in compute_sizes(predictor.effects, result.estimator.estimates)
    ]
    if predictor.p >= ALPHA:
        return f"No clear link between {name} and {response}"
    differs = f"{describe_central_value(result)} {conjugate_verb(result, 'differs', 'differ')}"
    if _is_threshold(predictor.effects[0]):
        return f"{differs} where {_describe_value(labels, predictor.column, 1)}"
    if predictor.effects[0].kind == "level":
        return f"{differs} by {name}"
    if (predictor.effects[0].start, predictor.effects[0].end) == (0, 1) and (
        result.model.sample.count_distinct(predictor.column) == 2
    ):
        return f"{differs} by {name}"
    verbs = {
        1: conjugate_verb(result, "rises", "rise"),
        -1: conjugate_verb(result, "falls", "fall"),
    }
    trends = [verbs[d] for d in directions if d]
    if predictor.turning_points and len(set(trends)) > 1:
        return f"{describe_central_value(result)} {', then '.join(trends)} as {name} grows"
    condition = predictor.effects[-1].condition
    if condition and (len(set(trends)) > 1 or not directions[0]):
        return (
            f"The link of {response} with {name} depends on {describe_column(labels, condition[0])}"
        )
    verb = trends[0] if len(set(trends)) == 1 else conjugate_verb(result, "varies", "vary")
    return f"{describe_central_value(result)} {verb} with {name}"


def _is_threshold(effect: Effect) -> bool:
    is_indicator = (effect.start, effect.end) in ((0, 1), ("0", "1"))
    return is_indicator and bool(_COMPARISON_PATTERN.fullmatch(effect.column))


def format_range(labels: Labels, column: str, low: float, high: float) -> tuple[str, str]:
    """`low` and `high`, with enough digits to differ."""
    digits = (
        formatting.get_magnitude(max(abs(low), abs(high)))
        - formatting.get_magnitude(high - low)
        + 2
    )
    digits = min(max(digits, 3), formatting.FLOAT_DIGITS)
    return labels.format_value(low, column, digits), labels.format_value(high, column, digits)
