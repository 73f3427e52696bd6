"""Chart axes and their labels."""

from copy import replace

import numpy as np

from reportgen.core.arrays import Array
from reportgen.core.labels import Labels
from reportgen.figures.chart import Axis, Chart, Layer
from reportgen.text.charts import ChartText, format_axis_label

_NUMERIC_AXIS = Axis()


def build_chart(
    text: ChartText, *layers: Layer, x: Axis = _NUMERIC_AXIS, y: Axis = _NUMERIC_AXIS
) -> Chart:
    """An axis label in `text` overrides the label of `x` or `y`."""
    x, y = replace(x, label=text.x_label or x.label), replace(y, label=text.y_label or y.label)
    return Chart(text.title, text.alt, x, y, layers, note=text.note, name=text.name)


def build_column_axis(labels: Labels, column: str, is_log: bool = False) -> Axis:
    label = format_axis_label(labels, column, is_log)
    if column in labels.dates or column in labels.years:
        return Axis(label, "date" if column in labels.dates else "year")
    return Axis(label, "log" if is_log else "number")


def needs_log_scale(values: Array) -> bool:
    """Whether `values` are positive and too right-skewed for a linear axis."""
    low, high = values.min(), values.max()
    return bool(
        low > 0 and high > 30 * low and np.median(values[:: len(values) // 5000 + 1]) < high / 12
    )
