"""Actual against expected values over time."""

import math

import numpy as np

from reportgen.core.arrays import Array
from reportgen.core.disclosure import MIN_ROW_COUNT
from reportgen.figures.axes import build_chart, build_column_axis
from reportgen.figures.chart import BLUE, GREY, ORANGE, Axis, Chart, Layer, Line, Points
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.holdout_gate import predict_holdout_rows
from reportgen.results.totals import Totals, read_times
from reportgen.text import totals as text

_MAX_POINT_COUNT = 60


def build_totals_chart(analysis: AnalysisResult, totals: Totals) -> Chart:
    """The fitted rows are drawn too if they precede the test rows."""
    result, sample = analysis.reported, analysis.reported.model.sample
    times, axis = np.arange(1.0, len(totals.actual) + 1), Axis(kind="integer")
    if totals.times is not None:
        times, axis = totals.times, build_column_axis(sample.labels, str(sample.order.time_column))
    periods = [(times, totals.actual, totals.expected, ORANGE, text.ACTUAL_LEGEND)]
    if totals.follows_fit:
        rows = predict_holdout_rows(result.predictor, analysis.inputs.table)
        means = rows.expected
        mask = np.isin(np.arange(len(means)), sample.row_indices) & np.isfinite(means)
        if (fitted_times := read_times(result.model, analysis.inputs.table, mask)) is not None:
            periods.append((fitted_times, rows.actual[mask], means[mask], GREY, text.FITTED_LEGEND))
    bin_size = math.ceil(max(len(np.unique(period[0])) for period in periods) / _MAX_POINT_COUNT)
    bin_size = max(bin_size, MIN_ROW_COUNT if sample.labels.redact else 1)
    layers: list[Layer] = []
    for period_times, actual, expected, colour, legend in periods:
        bins = _assign_bins(period_times, bin_size)
        x, y, fit = (
            np.bincount(bins, v) / np.bincount(bins) for v in (period_times, actual, expected)
        )
        layers.append(Line(x, fit, BLUE, dashed=True, label="" if layers else text.EXPECTED_LEGEND))
        layers.append(Line(x, y, colour, label=legend))
        if len(x) == 1:
            layers += [Points(x, fit, BLUE, True), Points(x, y, colour, True)]
    is_averaged = bin_size > 1 or len(np.unique(times)) < len(times)
    return build_chart(text.describe_totals_chart(analysis, totals, is_averaged), *layers, x=axis)


def _assign_bins(times: Array, bin_size: int) -> Array:
    """Bins of `bin_size` consecutive distinct times; the last also takes the remainder."""
    ranks = np.unique(times, return_inverse=True)[1]
    return np.asarray(np.minimum(ranks // bin_size, max((ranks.max() + 1) // bin_size - 1, 0)))
