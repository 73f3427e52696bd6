"""The correlation matrix of the numeric predictors."""

from collections.abc import Iterator
from copy import replace

import numpy as np

from reportgen.checks.assessment import Assessment
from reportgen.checks.collinearity import compute_predictor_vif
from reportgen.core.formatting import format_fixed
from reportgen.figures.axes import build_chart
from reportgen.figures.chart import BLUE, ORANGE, Annotations, Axis, Boxes, Chart
from reportgen.results.statistics import compute_correlations
from reportgen.text.charts import describe_correlation_matrix

_MAX_PREDICTOR_COUNT = 8
_ROW_HEIGHT = 80  # pixels; the axis takes about one row


def generate_charts(assessment: Assessment, all_plots: bool) -> Iterator[Chart]:
    model, vif = assessment.model, compute_predictor_vif(assessment.model)
    ranked = sorted(model.numeric_predictors, key=lambda name: -round(vif.get(name, 1e300), 6))
    columns = [name for name in model.numeric_predictors if name in ranked[:_MAX_PREDICTOR_COUNT]]
    if (count := len(columns)) < 2:
        return
    labels = [model.sample.labels.get_column_label(name) for name in columns]
    row, x = np.tril_indices(count, -1)
    r, y = compute_correlations(model, columns)[1:, 1:][row, x], count - 1.0 - row
    max_index = int(np.abs(r).round(9).argmax())
    pair, opacity = (labels[x[max_index]], labels[row[max_index]]), 0.04 + 0.55 * np.abs(r)
    cells = (
        Boxes(x[mask] - 0.5, x[mask] + 0.5, y[mask] - 0.47, y[mask] + 0.47, colour, opacity[mask])
        for mask, colour in ((r >= 0, BLUE), (r < 0, ORANGE))
    )
    chart = build_chart(
        describe_correlation_matrix(pair, r[max_index], count, len(ranked)),
        *cells,
        Annotations(x, y, tuple(map(format_fixed, r)), centred=True),
        x=Axis(categories=tuple(labels[:-1])),
        y=Axis(categories=tuple(labels[:0:-1])),
    )
    yield replace(chart, height=min(_ROW_HEIGHT * count, chart.pixels[1]))
