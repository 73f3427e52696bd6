"""The chart of "Since last time": actual values against the earlier model's predictions."""

import numpy as np

from reportgen.figures.axes import build_chart, build_column_axis
from reportgen.figures.chart import BLUE, GREY, ORANGE, Axis, Boxes, Chart, Layer, Line, Points
from reportgen.model.model import Model
from reportgen.results.changes.compare import Changes
from reportgen.text.findings import changes as text

_MAX_CONNECTED_ROW_COUNT = 400


def build_changes_chart(changes: Changes, model: Model) -> Chart | None:
    rows, level, sample = changes.rows, changes.record.level, model.sample
    if rows is None or level is None:
        return None
    order = sample.order
    is_series = not (order.series_column or order.has_ties)
    times = order.times if is_series and len(rows.indices) <= _MAX_CONNECTED_ROW_COUNT else None
    chart_text = text.describe_changes_chart(changes, model, times is not None)
    if sample.labels.redact:
        left, right, low, high = np.array([[-0.05], [0.05], [level.low], [level.high]])
        return build_chart(
            chart_text,
            Boxes(left, right, low, high, BLUE, 0.3),
            Points(np.zeros(1), np.array([level.expected]), BLUE, is_aggregate=True),
            Points(np.ones(1), np.array([level.actual]), ORANGE, is_aggregate=True),
            x=Axis(categories=text.LEVEL_CATEGORIES),
        )
    if times is None:
        x, axis = rows.expected, Axis()
        line_x = line_y = np.array([x.min(), x.max()])
    else:
        x, axis = times[rows.indices], build_column_axis(sample.labels, str(order.time_column))
        line_x, line_y = x, rows.expected
    layers: list[Layer] = [
        Points(x[mask], rows.actual[mask], colour)
        for mask, colour in ((~rows.is_new, GREY), (rows.is_new, ORANGE))
        if mask.any()
    ]
    line = Line(line_x, line_y, BLUE, label=text.EXPECTED_LEGEND)
    return build_chart(chart_text, line, *layers, x=axis)
