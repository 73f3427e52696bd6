"""Residuals against leverage, and added-variable plots (Mosteller and Tukey 1977)."""

from collections.abc import Iterator

import numpy as np

from reportgen.checks.assessment import Assessment
from reportgen.core.arrays import find_largest_indices
from reportgen.figures.axes import build_chart
from reportgen.figures.chart import GREY, Axis, Chart, Line, Points
from reportgen.figures.layers import annotate_rows
from reportgen.text.charts import describe_added_variable_plot, describe_leverage_plot

_MAX_TERM_COUNT = 50


def select_annotated_rows(assessment: Assessment) -> list[int]:
    """The rows of the influence verdict, or else those with the largest Cook's distance."""
    rows = assessment.verdicts["influence"].rows
    return list(rows[:4] or find_largest_indices(assessment.model.fit.cooks_distance, 2))


def generate_charts(assessment: Assessment, all_plots: bool) -> Iterator[Chart]:
    model, verdict = assessment.model, assessment.verdicts["influence"]
    fit, labels, rows = model.fit, model.sample.labels, select_annotated_rows(assessment)
    leverage, z = fit.qr.leverage, fit.standardized_residuals
    grid = np.linspace(1e-3, min(leverage.max() * 1.1, 1), 60)
    contours = (
        Line(
            grid, sign * np.sqrt(cooks_d * fit.rank * (1 - grid) / grid), GREY, True, is_guide=True
        )
        for cooks_d in (0.5, 1)
        for sign in (-1, 1)
    )
    has_contours = np.abs(z).max() ** 2 * grid[-1] > 0.5 * fit.rank * (1 - grid[-1])
    yield build_chart(
        describe_leverage_plot(verdict.status == "ok", len(rows), has_contours),
        *contours,
        Points(leverage, z),
        annotate_rows(labels, rows, leverage, z),
        x=Axis(start=0),
    )

    r_inverse, offset = fit.qr.r_inverse, int(model.formula.intercept)
    influence = np.abs(fit.qr.q[rows] @ r_inverse.T).max(axis=0) / np.linalg.norm(r_inverse, axis=1)
    term_count = _MAX_TERM_COUNT if all_plots else 2
    for term in offset + find_largest_indices(influence[offset:].round(9), term_count):
        x = fit.qr.q @ r_inverse[term] / (r_inverse[term] @ r_inverse[term])
        y, x_range = fit.residuals + fit.coefficients[term] * x, np.array([x.min(), x.max()])
        yield build_chart(
            describe_added_variable_plot(model, model.coefficient_names[term], verdict.is_flagged),
            Points(x, y),
            Line(x_range, fit.coefficients[term] * x_range),
            annotate_rows(labels, rows, x, y),
        )
