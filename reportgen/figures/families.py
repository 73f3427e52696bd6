"""Charts of a binomial or count model: calibration, binned residuals and count frequencies."""

from copy import replace

import numpy as np

from reportgen.checks.assessment import Assessment
from reportgen.core.arrays import Array
from reportgen.core.disclosure import MIN_ROW_COUNT
from reportgen.figures.axes import build_chart, build_column_axis
from reportgen.figures.chart import GREY, INK, ORANGE, Axis, Band, Boxes, Chart, Layer, Line, Points
from reportgen.figures.layers import build_reference_line
from reportgen.model.irls import Solution
from reportgen.model.model import Model
from reportgen.text import family_charts as text

_BIN_COUNT = 12
_MIN_BERNOULLI_BIN_SIZE = 15
_MAX_PLOTTED_COUNT = 40


def build_calibration_chart(assessment: Assessment, solution: Solution) -> Chart:
    """Observed against predicted percentages, with the binomial 95% range about the diagonal."""
    weights, mean = solution.response.weights, solution.mean
    bins = _assign_bins(mean, assessment.model)
    totals = np.bincount(bins, weights)
    predicted, observed, variance = (
        np.bincount(bins, weights * values) / totals
        for values in (mean, solution.response.y, mean * (1 - mean))
    )
    margin = 1.96 * np.sqrt(variance / totals)
    low, high = np.clip([predicted - margin, predicted + margin], 0, 1)
    return build_chart(
        text.describe_calibration_plot(assessment),
        Band(100 * predicted, 100 * low, 100 * high),
        Line(100 * predicted, 100 * predicted, GREY, dashed=True),
        Points(100 * predicted, 100 * observed, INK, is_aggregate=True),
    )


def build_binned_residual_chart(model: Model, name: str, is_nonlinear: bool) -> Chart:
    """Each bin's residual sum in standard errors (Gelman and Hill 2007)."""
    x, root_weights = model.numeric_predictors[name], model.root_weights
    bins = _assign_bins(x, model)
    centres = np.bincount(bins, x) / np.bincount(bins)
    z = np.bincount(bins, root_weights * model.fit.residuals) / np.sqrt(
        np.bincount(bins, root_weights**2)
    )
    limit = np.full(2, 1.96 * model.fit.residual_scale)
    return build_chart(
        text.describe_binned_residual_plot(model, name, is_nonlinear),
        Band(centres[[0, -1]], -limit, limit),
        build_reference_line(),
        Points(centres, z, INK, is_aggregate=True),
        x=build_column_axis(model.sample.labels, name),
    )


def build_frequency_chart(assessment: Assessment, solution: Solution) -> Chart:
    """Observed and expected shares of each count, in at most _MAX_PLOTTED_COUNT classes."""
    sample = assessment.model.sample
    rows = sample.subsample_indices
    y, weights = solution.response.y[rows], solution.response.case_weights[rows]
    maximum = np.sort(y)[-max(len(y) // 50, MIN_ROW_COUNT * sample.labels.redact, 1) :][0] + 1
    width = np.ceil(maximum / _MAX_PLOTTED_COUNT)
    upper = np.arange(width - 1, maximum + width, width)
    cdf = [weights @ solution.family.compute_cdf(k, solution.mean[rows], 1.0) for k in upper]
    classes = np.minimum(y // width, len(upper)).astype(int)
    observed, row_counts = (
        np.bincount(classes, w, len(upper))[: len(upper)] for w in (weights, None)
    )
    if sample.labels.redact:
        observed = observed * (row_counts >= MIN_ROW_COUNT)
    scale, left = 100 / weights.sum(), upper - width + 0.5
    return build_chart(
        text.describe_frequency_plot(assessment),
        Boxes(left, left + width, 0 * left, observed * scale, opacity=0.35),
        Line(left + width / 2, np.diff(cdf, prepend=0) * scale, ORANGE, label=text.EXPECTED_LEGEND),
        x=Axis(kind="integer"),
        y=Axis(start=0),
    )


def adapt_probability_chart(chart: Chart, model: Model, name: str) -> Chart:
    """Convert an effect chart to percentages, and replace its rows of 0 and 1 with bin means."""
    is_factor, layers = name in model.factors, list[Layer]()
    for layer in chart.layers:
        match layer:
            case Points(x, y, colour, is_aggregate=False):
                if not is_factor and len(x) >= MIN_ROW_COUNT:
                    bins = _assign_bins(x, model)
                    x, y = (np.bincount(bins, values) / np.bincount(bins) for values in (x, y))
                    layers.append(Points(x, 100 * y.clip(0, 1), colour, is_aggregate=True))
            case Points(x):
                layers.append(replace(layer, x=100 * x))
            case Boxes(left, right):
                layers.append(replace(layer, left=100 * left, right=100 * right))
            case Line(_, y):
                layers.append(replace(layer, y=100 * y))
            case Band(_, low, high):
                layers.append(replace(layer, low=100 * low, high=100 * high))
    axis = Axis(text.format_probability_label(model), start=0)
    chart = replace(chart, layers=tuple(layers), note=text.describe_probability_plot(model, name))
    return replace(chart, x=axis) if is_factor else replace(chart, y=axis)


def _assign_bins(x: Array, model: Model) -> Array:
    """Number bins of about equal size in ascending order; tied values share a bin."""
    min_size = MIN_ROW_COUNT if model.sample.labels.redact else 1
    if model.glm and model.glm.solution.is_bernoulli:
        min_size = max(min(_MIN_BERNOULLI_BIN_SIZE, len(x) // 4), MIN_ROW_COUNT)
    ordered = np.sort(x[:: len(x) // 20_000 + 1])
    size = max(min_size, len(ordered) // _BIN_COUNT)
    edges, start = [], 0
    while start + 2 * size <= len(ordered):
        start = int(np.searchsorted(ordered, ordered[start + size - 1], side="right"))
        if start + min_size <= len(ordered):
            edges.append(ordered[start])
    return np.searchsorted(edges, x, side="right")
