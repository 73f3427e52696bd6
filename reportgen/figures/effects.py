"""Effect plots (Fox and Weisberg 2018): fitted values and partial residuals, in original units."""

import numpy as np

from reportgen.core.arrays import Array, compute_quantiles
from reportgen.core.disclosure import compute_inner_range, compute_rounded_range
from reportgen.figures.axes import build_chart, build_column_axis, needs_log_scale
from reportgen.figures.chart import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    SERIES,
    Axis,
    Band,
    Boxes,
    Chart,
    Layer,
    Line,
    Points,
)
from reportgen.figures.density import redact_chart
from reportgen.figures.families import adapt_probability_chart
from reportgen.figures.layers import MAX_CATEGORY_COUNT, annotate_rows, build_strip_plot
from reportgen.formula.tree import Column
from reportgen.model.row_expressions import evaluate_weights
from reportgen.results.adjusted_means import predict_average, select_clearest_differences
from reportgen.results.averaging import Settings, apply_transform
from reportgen.results.effects import Condition
from reportgen.results.result import ModelResult
from reportgen.text import charts as text

_GRID_SIZE = 80


def build_effect_chart(
    result: ModelResult, name: str, title: str, baseline: ModelResult | None = None
) -> Chart:
    """The curve of `baseline` is added for comparison if the model has one predictor."""
    model, labels = result.model, result.model.sample.labels
    predictor_count, is_factor = len(model.formula.terms_by_predictor), name in model.factors
    predictor = next((each for each in result.predictor_effects if each.column == name), None)
    conditions = (predictor and predictor.conditions) or [None]
    moderator = conditions[0] and conditions[0][0]
    is_grouped = bool(moderator and result.reference_grid.get_levels(moderator))
    if is_factor and not is_grouped:
        conditions = [None]
    is_adjusted = predictor_count > 1 + is_grouped or bool(model.formula.offset)
    y = model.observed
    if is_adjusted:
        y = _compute_partial_residuals(result, name, conditions if is_grouped else [None])
    is_log_response = needs_log_scale(y) and model.transform.is_multiplicative
    response_axis = build_column_axis(labels, model.response, is_log_response)
    if is_factor:
        x_axis, (y_axis, layers) = response_axis, _build_factor_layers(result, name, y, conditions)
        is_truncated = len(y_axis.categories) < len(result.reference_grid.factors[name].levels)
    else:
        x, is_truncated = model.numeric_predictors[name], False
        # On a logarithmic axis, a straight line would look like a curve.
        is_line = model.formula.terms == ((Column(name),),) and not model.transform.steps
        is_log = needs_log_scale(x) and name not in labels.dates and not is_line
        x_axis, y_axis = build_column_axis(labels, name, is_log), response_axis
        # `redact_chart` limits curves to the range of row-level points; a binomial chart has none.
        is_trimmed = labels.redact and model.family.name == "binomial"
        low, high = compute_inner_range(x) if is_trimmed else (x.min(), x.max())
        grid = (np.geomspace if is_log else np.linspace)(low, high, _GRID_SIZE)
        layers = _build_curve_layers(result, name, grid, y, conditions)
        if baseline and predictor_count == 1:
            fitted = _predict_with_interval(baseline, {name: grid})[0]
            layers.append(Line(grid, fitted, GREY, True, text.SPECIFIED_MODEL_LEGEND))
        if not is_adjusted:
            layers.append(annotate_rows(labels, result.verdicts["influence"].rows[:3], x, y))
    chart_text = text.describe_effect_plot(model, name, title, is_adjusted, is_truncated)
    chart = build_chart(chart_text, *layers, x=x_axis, y=y_axis)
    if model.family.name == "binomial":
        chart = adapt_probability_chart(chart, model, name)
    return redact_chart(chart) if labels.redact else chart


def build_difference_chart(result: ModelResult, name: str) -> Chart:
    """The pairwise differences of a factor's adjusted means, with simultaneous intervals."""
    differences = select_clearest_differences(result.adjusted_means[name], MAX_CATEGORY_COUNT)[::-1]
    is_binomial = result.model.family.name == "binomial"
    scale = 100 if result.model.transform.is_multiplicative or is_binomial else 1
    estimate, low, high = np.array([size[:3] for _, size in differences]).T * scale
    positions, half_height = np.arange(len(differences), dtype=float), 0.009 * len(differences)
    return build_chart(
        text.describe_difference_plot(result.model, name),
        Line(np.zeros(2), np.array([-1e4, 1e4]), GREY, dashed=True, is_guide=True),
        Boxes(low, high, positions - half_height, positions + half_height, ORANGE, 1.0),
        Boxes(np.zeros(1), np.zeros(1), np.zeros(1), np.zeros(1), GREY, 0.0),  # keeps 0 in range
        Points(estimate, positions, INK, is_aggregate=True),
        y=Axis(categories=tuple(text.format_pair(e.start, e.end) for e, _ in differences)),
    )


def _compute_partial_residuals(
    result: ModelResult, name: str, conditions: list[Condition]
) -> Array:
    """The average prediction at each row's own value of `name`, plus its residual."""
    model, grid = result.model, result.reference_grid
    coefficients, factor = result.estimator.estimates.coefficients, grid.factors.get(name)
    if factor:
        x, nodes, values = factor.codes, np.arange(len(factor.levels)), np.array(factor.levels)
    else:
        x = model.numeric_predictors[name]
        quantiles = compute_quantiles(grid.sorted_values[name], np.linspace(0, 1, _GRID_SIZE))
        nodes = values = np.union1d(quantiles, np.linspace(x.min(), x.max(), _GRID_SIZE))
    fitted = np.empty(len(x))
    for condition in dict.fromkeys([None, *conditions]):
        fixed = dict([condition] if condition else [])
        design = grid.average_design({**fixed, name: values}, coefficients)
        if factor and not condition and not all(map(grid.is_estimable, design.full_rows)):
            return model.observed
        mask = _find_rows(result, condition)
        fitted[mask] = np.interp(x[mask], nodes, design.rows @ coefficients + design.offsets)
    if model.glm:  # the link of an observed zero is infinite
        average, mean = model.transform.invert(fitted), model.glm.solution.mean
        is_binomial = model.family.name == "binomial"
        return average + model.observed - mean if is_binomial else average * model.observed / mean
    return model.transform.invert(fitted + model.fit.residuals / model.root_weights)


def _find_rows(result: ModelResult, condition: Condition) -> Array:
    """A mask of the rows at which a factor or a two-valued predictor meets `condition`."""
    if not condition:
        return np.ones(result.model.fit.n, dtype=bool)
    name, value = condition
    if factor := result.reference_grid.factors.get(name):
        return np.asarray(factor.codes == factor.levels.index(str(value)))
    return np.asarray(result.model.numeric_predictors[name] == value)


def _build_curve_layers(
    result: ModelResult, name: str, grid: Array, y: Array, conditions: list[Condition]
) -> list[Layer]:
    sample, reference, x = (
        result.model.sample,
        result.reference_grid,
        result.model.numeric_predictors[name],
    )
    if conditions[0] is None and result.model.glm:
        fitted, low, high = _predict_with_interval(result, {name: grid})
        line = Line(grid, fitted, BLUE, label=text.FITTED_CURVE_LEGEND)
        return [Points(x, y), Band(grid, low, high, BLUE, 0.25), line]
    if conditions[0] is None:
        columns = reference.build_columns({name: grid}, _GRID_SIZE)
        if (time := sample.order.time_column) and time not in columns:
            columns[time] = np.full(_GRID_SIZE, np.median(sample.order.times))
        design = reference.build_design({name: grid}, _GRID_SIZE)
        weight: Array | float = result.predictor.layout.typical_weight
        if sample.weights and sample.weight_inputs == [name]:
            weight = evaluate_weights(sample.weights, {name: grid})
            weight = np.where(np.isfinite(weight) & (weight > 0), weight, np.nan)
        predictions = result.predictor.predict_design(design, columns, weight)
        fitted, low, high = _predict_with_interval(result, {name: grid})
        # The prediction band is for a typical row, so centre it on the average curve.
        model, coefficients = result.model, result.estimator.estimates.coefficients
        shift = np.nan_to_num(
            apply_transform(model, fitted) - design @ coefficients, posinf=0, neginf=0
        )
        pi_low, pi_high = (
            model.transform.invert(apply_transform(model, predictions[limit]) + shift)
            if len(model.formula.terms_by_predictor) > 1
            else predictions[limit]
            for limit in ("pi_low", "pi_high")
        )
        return [
            Band(grid, pi_low, pi_high, BLUE, 0.09, text.PREDICTION_INTERVAL_LEGEND),
            Points(x, y),
            Band(grid, low, high, BLUE, 0.25),
            Line(grid, fitted, BLUE, label=text.FITTED_CURVE_LEGEND),
        ]
    is_grouped = bool(reference.get_levels(conditions[0][0]))
    layers: list[Layer] = [] if is_grouped else [Points(x, y)]
    for colour, (moderator, value) in zip(SERIES, filter(None, conditions), strict=False):
        curve_x = grid
        if is_grouped:
            mask = _find_rows(result, (moderator, value))
            curve_x = np.clip(grid, *_compute_range(result, x[mask]))
            layers.insert(0, Points(x[mask], y[mask], colour))
        values: dict[str, Array | float | str] = {name: curve_x, moderator: value}
        fitted, low, high = _predict_with_interval(result, values)
        legend = text.format_condition_legend(sample.labels, moderator, value)
        layers += [
            Band(curve_x, low, high, colour),
            Line(curve_x, fitted, colour, colour != BLUE and len(conditions) == 2, legend),
        ]
    return layers


def _build_factor_layers(
    result: ModelResult, name: str, y: Array, conditions: list[Condition]
) -> tuple[Axis, list[Layer]]:
    """A strip plot with confidence intervals, dodged by the levels of the moderator."""
    grid, estimates = result.reference_grid, result.estimator.estimates
    factor = grid.factors[name]
    level_count, levels = len(factor.levels), np.array(factor.levels)
    codes = np.arange(level_count)
    if level_count > MAX_CATEGORY_COUNT:
        means = _predict_with_interval(result, {name: levels})[0]
        order, half = np.argsort(-means, kind="stable"), MAX_CATEGORY_COUNT // 2
        codes = np.concatenate([order[:half], order[-half:]])
    axis, points, positions = build_strip_plot(factor, y, codes)
    is_plotted, strips, dodge_count = (
        np.isin(factor.codes, codes),
        points.y.round(),
        len(conditions),
    )
    minimum, maximum = _compute_range(result, y[np.isfinite(y)])
    half_height = 0.009 * len(codes) / dodge_count
    layers: list[Layer] = []
    for index, condition in enumerate(conditions):
        colour, mask = SERIES[index] if condition else ORANGE, _find_rows(result, condition)
        offset = 0.8 * ((dodge_count - 1) / 2 - index) / dodge_count
        if condition:
            legend = text.format_condition_legend(result.model.sample.labels, *condition)
            layers.append(Line(y[:0], y[:0], colour, label=legend))
        rows, heights = mask[is_plotted], strips + offset + (points.y - strips) / dodge_count
        layers.insert(
            0, Points(points.x[rows], heights[rows], colour if condition else points.colour)
        )
        design = grid.average_design(
            dict([condition] if condition else []) | {name: levels[codes]}, estimates.coefficients
        )
        is_observed = factor[mask].count_levels()[codes] > 0
        is_observed &= [grid.is_estimable(row) for row in design.full_rows]
        fitted, *bounds = (each[is_observed] for each in predict_average(grid, design, estimates))
        low, high = np.clip(bounds, 2 * minimum - maximum, 2 * maximum - minimum)
        centres = positions[is_observed] + offset
        layers += [
            Boxes(low, high, centres - half_height, centres + half_height, colour, 1.0),
            Points(fitted, centres, colour if condition else INK, is_aggregate=True),
        ]
    return axis, layers


def _compute_range(result: ModelResult, values: Array) -> tuple[float, float]:
    if result.model.sample.labels.redact:
        return compute_rounded_range(values)
    return float(values.min()), float(values.max())


def _predict_with_interval(result: ModelResult, values: Settings) -> tuple[Array, Array, Array]:
    estimates, transform = result.estimator.estimates, result.model.transform
    rows, offsets, _ = result.reference_grid.average_design(values, estimates.coefficients)
    fitted, margin = rows @ estimates.coefficients + offsets, estimates.compute_margin(rows)
    return transform.invert(fitted), *transform.invert_interval(fitted - margin, fitted + margin)
