"""The scale-location plot, and residuals against the variance covariate."""

from collections.abc import Iterator

import numpy as np

from reportgen.checks.assessment import Assessment
from reportgen.core.arrays import Factor, to_factor
from reportgen.figures.axes import build_chart, build_column_axis
from reportgen.figures.chart import ORANGE, Axis, Band, Chart, Points
from reportgen.figures.families import build_frequency_chart
from reportgen.figures.layers import build_reference_line, build_strip_plot, fit_loess
from reportgen.model.variance import FITTED_COVARIATE
from reportgen.text.charts import describe_scale_location_plot, describe_variance_plot


def generate_charts(assessment: Assessment, all_plots: bool) -> Iterator[Chart]:
    model, p = assessment.model, assessment.tests["white_fitted"].p
    sample, residuals = model.sample, model.fit.normalized_residuals
    if model.glm and model.glm.solution.is_bernoulli:
        return
    if model.glm and model.family.name != "binomial":
        yield build_frequency_chart(assessment, model.glm.solution)
    scale = np.sqrt(np.abs(residuals if model.glm else model.fit.standardized_residuals))
    yield build_chart(
        describe_scale_location_plot(assessment, is_visible=p is not None and p < 0.05),
        Points(model.fitted, scale),
        fit_loess(model.fitted, scale),
        y=Axis(start=0),
    )
    if model.glm:
        return

    finding = assessment.diagnosis.heteroscedasticity
    covariate = finding.covariate if finding else next(iter(model.formula.terms_by_predictor))
    x = (
        model.fitted
        if covariate == FITTED_COVARIATE
        else sample.columns.get(covariate, sample.order.times)
    )
    assert x is not None
    if isinstance(x, Factor) or covariate in model.factors:
        axis, points, _ = build_strip_plot(to_factor(x), residuals)
        text = describe_variance_plot(assessment, covariate, is_categorical=True)
        yield build_chart(text, points, y=axis)
        return
    smooth = fit_loess(x, np.abs(residuals) * 2.5)  # 2 sigma = 2.5 E|e| for normal errors
    half_width = np.maximum(smooth.y, 0)
    yield build_chart(
        describe_variance_plot(assessment, covariate, is_categorical=False),
        build_reference_line(),
        Band(smooth.x, -half_width, half_width, ORANGE, 0.13),
        Points(x, residuals),
        x=build_column_axis(sample.labels, covariate),
    )
