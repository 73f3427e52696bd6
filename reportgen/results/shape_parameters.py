"""The shape parameters of a model's curves, and the slopes and limits that they imply."""

import itertools
from copy import replace

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array
from reportgen.formula.design import build_term_columns
from reportgen.formula.evaluate import evaluate_numeric
from reportgen.formula.shapes import (
    LOCATION_PARAMETERS,
    SHAPES,
    find_shape_calls,
    is_parameter_identified,
)
from reportgen.formula.tree import Call
from reportgen.model.covariance import Estimates
from reportgen.record.model import ShapeParameter
from reportgen.results.effects import Effect, build_effect
from reportgen.results.reference_grid import ReferenceGrid
from reportgen.results.result import ModelResult

_MAX_LOG_MARGIN = 50


class FittedParameter(Struct, frozen=True):
    call: Call
    record: ShapeParameter
    is_identified: bool


def compute_shape_parameters(result: ModelResult) -> list[FittedParameter]:
    """Wald intervals, on the log scale for a positive parameter."""
    model, estimates = result.model, result.estimator.estimates
    indices = {
        (str(gradient.call), gradient.parameter_index): int(index)
        for column, gradient in model.design.gradients.items()
        for index in model.get_coefficient_indices(slice(column, column + 1))
    }
    parameters, state = [], model.design.state
    for call in find_shape_calls(model.formula):
        entry, x = state[str(call)], evaluate_numeric(call.argument, model.sample.columns, state)
        for i, name in enumerate(SHAPES[call.function].parameters):
            record, is_identified = ShapeParameter(str(call), name, entry["shape"][i]), False
            if (index := indices.get((entry["shared_with"] or str(call), i))) is not None:
                contrast = np.eye(model.fit.rank)[index] * (not model.fit.is_perfect)
                se, margin = estimates.compute_se(contrast), estimates.compute_margin(contrast)
                value, sides = record.estimate, np.array([-margin, margin])
                limits = value + sides
                if name not in LOCATION_PARAMETERS:
                    limits = value * np.exp(np.minimum(sides / value, _MAX_LOG_MARGIN))
                record = ShapeParameter(str(call), name, value, float(se), *limits.tolist())
                is_identified = bool(is_parameter_identified(name, value, margin, x, 1))
            parameters.append(FittedParameter(call, record, is_identified))
    return parameters


def compute_segment_slopes(
    grid: ReferenceGrid, name: str, breakpoints: list[float]
) -> list[Effect | None] | None:
    """The effect of one step on each side of each breakpoint, or None for a flat segment.

    Returns None unless that effect is constant within every segment.
    """
    transform, step = grid.model.transform, grid.choose_step(name)
    if not (transform.is_multiplicative or transform.form == "none"):
        return None
    values = grid.model.numeric_predictors[name]
    slopes: list[Effect | None] = []
    for low, high in itertools.pairwise([values.min(), *breakpoints, values.max()]):
        points = np.linspace(low, high, 5)[1:4]
        design = grid.average_design({name: points})
        first, second = np.diff(design.rows, axis=0)
        if not np.allclose(first, second, rtol=1e-6, atol=0):
            return None
        rows = np.array([np.zeros_like(first), first * step / (points[1] - points[0])])
        effect = replace(build_effect(grid, name, "step", (0.0, step), design), rows=rows)
        slopes.append(effect if first.any() else None)
    return slopes


def estimate_limit(grid: ReferenceGrid, estimates: Estimates, call: Call, value: float) -> Array:
    """The response, with its 95% limits, where `call` equals `value` and the rest are average."""
    model, rows = grid.model, grid.model.sample.subsample_indices
    columns, design = model.sample.take_rows(rows), model.design
    x = design.build_matrix(columns)
    for block in (block for block in design.blocks if call in block.term):
        matrix = build_term_columns(block, columns, design.state, {call: np.full(len(x), value)})
        x[:, block.start : block.start + matrix.shape[1]] = matrix
    x[:, [column for column, gradient in design.gradients.items() if gradient.call == call]] = 0
    contrast = x.mean(axis=0)[model.fit.qr.independent_columns]
    centre = contrast @ estimates.coefficients + grid.row_offsets[rows].mean()
    margin = estimates.compute_margin(contrast) * (not model.fit.is_perfect)
    estimate, *limits = model.transform.invert(centre + np.array([0, -margin, margin]))
    return np.array([estimate, *sorted(limits)])
