"""Residual plots, partial residual plots and the Box-Cox profile likelihood."""

from collections.abc import Iterator

import numpy as np

from reportgen.checks.assessment import Assessment
from reportgen.checks.power_transforms import BoxCox
from reportgen.core.arrays import Array, standardize_columns
from reportgen.figures.axes import build_chart, build_column_axis
from reportgen.figures.chart import BLUE, GREY, Chart, Layer, Line, Points
from reportgen.figures.families import build_binned_residual_chart, build_calibration_chart
from reportgen.figures.influence import select_annotated_rows
from reportgen.figures.layers import annotate_rows, build_reference_line, fit_loess
from reportgen.formula.bases import build_nonlinear_spline_basis, choose_spline_knots
from reportgen.model.distributions import compute_f_p_value
from reportgen.model.model import Model
from reportgen.model.qr import compute_residuals, orthonormalize_columns
from reportgen.text import charts as text

_DEFAULT_PREDICTOR_COUNT, _MAX_PREDICTOR_COUNT = 3, 50
_MIN_NONLINEAR_SHARE = 0.1


def generate_charts(assessment: Assessment, all_plots: bool) -> Iterator[Chart]:
    model, p = assessment.model, assessment.tests["reset"].p
    sample, fitted, residuals = model.sample, model.fitted, model.fit.normalized_residuals
    if model.glm and model.family.name == "binomial":
        yield build_calibration_chart(assessment, model.glm.solution)
    yield build_chart(
        text.describe_residual_plot(assessment, is_visible=p is not None and p < 0.05),
        build_reference_line(),
        Points(fitted, residuals),
        fit_loess(fitted, residuals),
        annotate_rows(sample.labels, select_annotated_rows(assessment)[:1], fitted, residuals),
    )
    flagged = [
        name
        for name in assessment.verdicts["linearity"].columns
        if name in model.numeric_predictors
    ]
    others = [
        n for n in model.numeric_predictors if n not in flagged and sample.count_distinct(n) > 2
    ]
    columns = [*flagged, *others] if all_plots else (flagged or others)[:_DEFAULT_PREDICTOR_COUNT]
    for name in columns[:_MAX_PREDICTOR_COUNT]:
        is_nonlinear = name in flagged and any(
            list(finding.predictors) == [name] for finding in assessment.diagnosis.nonlinearities
        )
        if model.glm:
            yield build_binned_residual_chart(model, name, is_nonlinear)
            continue
        yield _build_scatter_plot(model, name, is_nonlinear)
        if len(model.formula.terms_by_predictor) > 1:
            yield _build_partial_residual_plot(model, name, is_nonlinear)


def build_box_cox_chart(model: Model, box_cox: BoxCox) -> Chart:
    return build_chart(
        text.describe_box_cox_plot(model, box_cox.power),
        build_reference_line(-1.92),  # half the 95% quantile of chi-squared(1)
        Line(np.full(2, box_cox.power), np.array([-np.inf, 0]), GREY, is_guide=True),
        Line(box_cox.powers, np.maximum(box_cox.profile, -30)),
    )


def _build_scatter_plot(model: Model, name: str, is_nonlinear: bool) -> Chart:
    x, y = model.numeric_predictors[name], model.fit.y / model.root_weights
    r = float(standardize_columns(x) @ standardize_columns(y) / len(x))
    return build_chart(
        text.describe_scatter_plot(model, name, r, is_nonlinear),
        *_build_scatter_layers(x, y),
        x=build_column_axis(model.sample.labels, name),
    )


def _build_partial_residual_plot(model: Model, name: str, is_nonlinear: bool) -> Chart:
    """Component plus residual, or CERES (Cook 1993) if other terms are nonlinear in `name`."""
    sample, fit = model.sample, model.fit
    main_effects = (
        model.get_coefficient_indices(block.columns)
        for block in model.design.blocks
        if block.term in model.formula.terms_by_predictor[name] and len(block.term) == 1
    )
    term_indices = np.concatenate([np.empty(0, dtype=int), *main_effects])
    rows, x = sample.subsample_indices, model.numeric_predictors[name]
    design = model.design.build_matrix(sample.take_rows(rows))
    others = standardize_columns(design[:, np.delete(fit.qr.independent_columns, term_indices)])
    linear_basis = orthonormalize_columns(
        np.column_stack([np.ones(len(rows)), standardize_columns(x[rows])])
    )
    spline = build_nonlinear_spline_basis(x[rows], choose_spline_knots(x[rows], 2))
    spline = orthonormalize_columns(compute_residuals(linear_basis, spline))
    shares = np.sum((spline.T @ others) ** 2, axis=0) / len(rows)
    coefficients = fit.coefficients.copy()
    if is_ceres := bool(shares.max(initial=0) > max(_MIN_NONLINEAR_SHARE, 12 / len(rows))):
        conditional_means = spline @ (spline.T @ others) * model.root_weights[rows, None]
        augmented = np.column_stack([fit.qr.q[rows], conditional_means / np.sqrt(len(rows))])
        solution = np.linalg.lstsq(augmented, fit.residuals[rows], rcond=1e-8)[0]
        coefficients += fit.qr.r_inverse @ solution[: fit.rank]
    coefficients[term_indices] = 0
    y = (fit.y - fit.qr.q @ (fit.qr.r @ coefficients)) / model.root_weights
    y -= y.mean()

    # The verdict tests the corrected fit and this plot shows the raw one, so they can disagree.
    residuals = compute_residuals(linear_basis, y[rows])
    explained, total = np.sum((spline.T @ residuals) ** 2), residuals @ residuals
    p = compute_f_p_value(explained, total, max(spline.shape[1], 1), len(rows) - 2)
    is_strong = p < 0.001 and explained > _MIN_NONLINEAR_SHARE * total
    chart_text = text.describe_partial_residual_plot(
        sample.labels.get_column_label(name),
        is_ceres=is_ceres,
        is_nonlinear=is_nonlinear,
        is_visible=bool(p < 0.05 if is_nonlinear else is_strong),
    )
    axis = build_column_axis(sample.labels, name)
    return build_chart(chart_text, *_build_scatter_layers(x, y), x=axis)


def _build_scatter_layers(x: Array, y: Array) -> tuple[Layer, ...]:
    """The points, the least-squares line and a LOESS curve."""
    x_range, centred = np.array([x.min(), x.max()]), x - x.mean()
    slope = centred @ y / (centred @ centred or 1)
    return (
        Points(x, y),
        Line(x_range, y.mean() + slope * (x_range - x.mean()), BLUE, True, text.LINEAR_FIT_LEGEND),
        fit_loess(x, y, text.LOESS_LEGEND),
    )
