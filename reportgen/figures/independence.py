"""Residual sequence plot, lag plot, correlogram and seasonal plot."""

from collections.abc import Iterator

import numpy as np

from reportgen.checks.assessment import Assessment
from reportgen.checks.serial_tests import compute_autocorrelations
from reportgen.core.disclosure import MIN_ROW_COUNT
from reportgen.figures.axes import build_chart, build_column_axis
from reportgen.figures.chart import ORANGE, SLATE, Axis, Band, Boxes, Chart, Layer, Line, Points
from reportgen.figures.layers import build_reference_line, compute_jitter
from reportgen.text import charts as text

_MAX_CONNECTED_ROW_COUNT = 400


def generate_charts(assessment: Assessment, all_plots: bool) -> Iterator[Chart]:
    yield _build_sequence_plot(assessment)
    model = assessment.model
    e, n = model.fit.normalized_residuals, model.fit.n
    seasonal_lags = [season.lag + 2 for season in model.sample.order.seasons if season.lag < 60]
    lag_count = int(min(max([15, *seasonal_lags]), n // 3 + 1, n - 1))
    acf, lags = compute_autocorrelations(e, lag_count), np.arange(1.0, lag_count + 1)
    yield build_chart(
        text.describe_lag_plot(model, acf[0]), build_reference_line(), Points(e[:-1], e[1:])
    )
    limit = np.full(2, 1.96 / n**0.5)
    yield build_chart(
        text.describe_correlogram(int(np.count_nonzero(np.abs(acf) > limit[0])), lag_count),
        Band(np.array([0.3, lag_count + 0.7]), -limit, limit),
        Boxes(lags - 0.25, lags + 0.25, 0 * lags, acf, SLATE, 0.9),
        x=Axis(kind="integer"),
    )
    yield from _generate_seasonal_plot(assessment)


def _build_sequence_plot(assessment: Assessment) -> Chart:
    sample, e = assessment.model.sample, assessment.model.fit.normalized_residuals
    order, x, axis = sample.order, np.arange(1.0, len(e) + 1), Axis(kind="integer")
    if order.time_column and order.times is not None:
        x, axis = order.times, build_column_axis(sample.labels, order.time_column)
    layers: list[Layer] = [build_reference_line(), Points(x, e)]
    if len(e) <= _MAX_CONNECTED_ROW_COUNT and order.time_column and not sample.labels.redact:
        breaks = np.flatnonzero(np.diff(x) < 0) + 1  # the first row of each series of a panel
        line_x, line_y = (np.insert(values, breaks, np.nan) for values in (x, e))
        layers.insert(0, Line(line_x, line_y, "#b8c4ce", is_guide=True))
    return build_chart(text.describe_sequence_plot(assessment, bool(axis.label)), *layers, x=axis)


def _generate_seasonal_plot(assessment: Assessment) -> Iterator[Chart]:
    model, finding = assessment.model, assessment.diagnosis.season
    season = finding.season if finding else next(iter(model.sample.order.seasons), None)
    if not season:
        return
    factor, e = season.row_levels, model.fit.normalized_residuals
    min_count = MIN_ROW_COUNT if model.sample.labels.redact else 1
    codes = np.flatnonzero(factor.count_levels() >= min_count)
    if not len(codes) or (finding and factor.levels.index(finding.extreme_level) not in codes):
        return
    yield build_chart(
        text.describe_seasonal_plot(model, season.unit, finding.extreme_level if finding else None),
        build_reference_line(),
        Points(factor.codes + compute_jitter(len(e), 0.4), e),
        Points(codes, factor.compute_level_means(e)[codes], ORANGE, is_aggregate=True),
        x=Axis(categories=tuple(map(text.abbreviate_season_level, factor.levels))),
    )
