"""Fits the curves with shape parameters that compete with a predictor's other forms."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array, compute_column_norms
from reportgen.formula.bases import build_nonlinear_spline_basis, choose_spline_knots
from reportgen.formula.evaluate import evaluate_numeric
from reportgen.formula.shapes import is_parameter_identified
from reportgen.formula.tree import Call, Expression
from reportgen.model.qr import compute_residuals, orthonormalize_columns
from reportgen.model.shape_profile import ShapeProfile, build_curves
from reportgen.search.forms import ARGUMENT, CURVE_FORMS, SPLINE, Form, select_forms_in_domain

_GRID_SIZE = 10
_MIN_ROWS_PER_PARAMETER = 4
_MARGIN_MULTIPLE = 3  # of the standard error; stricter than the 95% margin in the report
_MIN_SPLINE_GAIN = 0.04  # relative, in RSS: under half of what a flexible form must gain
# On each side of a breakpoint or midpoint, so that no curve merely fits the last few rows.
_MIN_SIDE_SHARE = 0.05


class CurveInput(Struct, frozen=True):
    x: Array  # the predictor, or the expression that the formula has in its place
    multipliers: Array  # the weighted columns of its terms at x = 1
    min_side_count: int  # of rows on each side of a breakpoint or midpoint


class CurveFit(Struct, frozen=True):
    form: Form
    residuals: Array
    columns: Array  # whitened, with the gradients


def fit_curve_forms(
    data: CurveInput,
    whiten: Callable[[Array], Array],
    partial_out: Callable[[Array], Array],
    y: Array,
    simple_rss: float,
    can_fit_spline: bool,
) -> Iterator[CurveFit]:
    """Yield each curve that the data identify. `y` is whitened and partialled.

    A spline in a flexible curve's argument approximates it. The curve is omitted where that spline
    does not improve on `simple_rss`, or on a simple curve.
    """
    distinct_count = len(np.unique(data.x))

    @cache
    def compute_spline_rss(argument: Expression) -> float:
        x = evaluate_numeric(argument, {"x": data.x}, {})
        knots = choose_spline_knots(x, SPLINE.column_count - 1)
        basis = np.vstack([x - x.mean(), build_nonlinear_spline_basis(x, knots).T])
        columns = whiten((basis[:, None] * data.multipliers.T).reshape(-1, len(x)).T)
        columns /= np.maximum(compute_column_norms(columns), 1e-150)
        residuals = compute_residuals(orthonormalize_columns(partial_out(columns)), y)
        return float(residuals @ residuals)

    for form in select_forms_in_domain(CURVE_FORMS, data.x):
        calls = [v for v in form.build_variables(ARGUMENT) if isinstance(v, Call)]
        if (
            distinct_count < form.column_count + 3
            or len(y) < _MIN_ROWS_PER_PARAMETER * form.column_count
            or (
                can_fit_spline
                and not form.is_simple
                and simple_rss < compute_spline_rss(calls[0].argument) * (1 + _MIN_SPLINE_GAIN)
            )
        ):
            continue
        x = evaluate_numeric(calls[0].argument, {"x": data.x}, {})
        profile, solution = ShapeProfile(
            build_curves([(call.function, x) for call in calls], _GRID_SIZE),
            [([index], data.multipliers) for index in range(len(calls))],
            lambda columns: partial_out(whiten(columns)),
            y,
            [(0, 1)] * (len(calls) - 1),
        ).minimize_rss(start_count=1)
        indices = list({i for c in profile.curves for i in range(c.start_index, c.indices.stop)})
        names = [name for curve in profile.curves for name in curve.shape.parameters]
        jacobian = profile.compute_jacobian(solution)[0][:, indices]
        norms = np.maximum(np.linalg.norm(jacobian, axis=0), 1e-150)
        inverse = np.linalg.inv(
            (jacobian / norms).T @ (jacobian / norms) + 1e-12 * np.eye(len(norms))
        )
        margins = _MARGIN_MULTIPLE * np.sqrt(np.diag(inverse) * solution.rss / len(y)) / norms
        low, high = profile.bounds
        side_count = max(data.min_side_count, _MIN_SIDE_SHARE * len(x))
        if solution.is_converged and all(
            low[i] < solution.values[i] < high[i]
            and is_parameter_identified(names[i], solution.values[i], margin, x, side_count)
            for i, margin in zip(indices, margins, strict=True)
        ):
            columns = np.column_stack([whiten(profile.build_columns(solution.values)), jacobian])
            simple_rss = min(simple_rss, solution.rss) if form.is_simple else simple_rss
            yield CurveFit(form, solution.residuals, columns)
