"""Estimates a formula's shape parameters, and writes them to the design's state."""

import itertools
import math
from collections.abc import Callable
from copy import replace

import numpy as np

from reportgen.core.arrays import Array, estimate_median
from reportgen.formula.design import Design, build_term_columns, plan_design
from reportgen.formula.evaluate import State, evaluate_numeric
from reportgen.formula.shapes import SHAPES, find_shape_calls
from reportgen.formula.tree import Call, Expression, Formula, format_term
from reportgen.model.qr import compute_residuals, decompose_qr
from reportgen.model.sample import Sample
from reportgen.model.shape_profile import ShapeProfile, Solution, build_curves
from reportgen.model.validation import FitError

_GRID_SIZE = 24
_START_COUNT = 3
_MAX_EXPONENT = 50  # of exp(-rate * x) at the smallest x; beyond it, x is measured from an origin


def initialize_shapes(formula: Formula, sample: Sample, state: State) -> None:
    """Validate each curve's argument, and add starting parameters to `state`."""
    for call in find_shape_calls(formula):
        shape, x = SHAPES[call.function], evaluate_numeric(call.argument, sample.columns, state)
        min_count = len(shape.parameters) + 1 + formula.intercept
        if len(np.unique(x[sample.subsample_indices])) < min_count:
            raise FitError(
                f"{call} needs at least {min_count} distinct values of {call.argument}; "
                "use a linear term or factor()",
                "too_few_rows",
            )
        if shape.needs_non_negative and x.min() < 0:
            raise FitError(
                f"{call} is undefined in {sample.labels.format_rows(np.flatnonzero(x < 0))}: "
                f"{call.argument} must be zero or positive",
                "undefined",
            )
        (curve,) = build_curves([(call.function, x)], _GRID_SIZE)
        state[str(call)] = {
            "shape": [axis[len(axis) // 2] for axis in curve.grid],
            "origin": curve.origin,
        }


def estimate_shapes(design: Design, sample: Sample, y: Array, root_weights: Array) -> Design:
    """Return `design` at the least-squares shape parameters, with their gradient columns.

    `y` and `root_weights` may be the working response and weights of an IRLS iteration.
    """
    calls = find_shape_calls(design.formula)
    curves = build_curves(
        [(c.function, evaluate_numeric(c.argument, sample.columns, design.state)) for c in calls],
        _GRID_SIZE,
    )
    ordered_pairs = [
        (i, calls.index(upper))
        for i, call in enumerate(calls)
        if call.function == "hinge_below" and (upper := Call("hinge_above", call.argument)) in calls
    ]
    rows = sample.subsample_indices
    curves_of_rows = [replace(curve, x=curve.x[rows]) for curve in curves]
    profile = ShapeProfile(
        curves_of_rows, *_partition_design(design, sample, y, root_weights, rows), ordered_pairs
    )
    profile, solution = profile.minimize_rss(_START_COUNT)
    if len(rows) < len(sample):
        curves = [replace(c, x=full.x) for c, full in zip(profile.curves, curves, strict=True)]
        parts = _partition_design(design, sample, y, root_weights, slice(None))
        profile = ShapeProfile(curves, *parts, profile.ordered_pairs)
    solution = profile.refine_solution(profile.solve_linear(solution.values), is_final=True)
    state = design.state | _build_state(design, profile, solution)
    return plan_design(design.formula, sample.columns, state)


def _partition_design(
    design: Design, sample: Sample, y: Array, root_weights: Array, rows: Array | slice
) -> tuple[list[tuple[list[int], Array]], Callable[[Array], Array], Array]:
    """Return the `terms`, `project` and `y` of a ShapeProfile."""
    calls, columns = find_shape_calls(design.formula), sample.take_rows(rows)
    weights, y = root_weights[rows, None], y[rows]
    ones: dict[Expression, Array] = dict.fromkeys(calls, np.ones(len(y)))
    terms, linear = [], [np.empty((len(y), 0))]
    for block in design.blocks:
        matrix = build_term_columns(block, columns, design.state, ones)
        if indices := [i for i, call in enumerate(calls) if call in block.term]:
            terms.append((indices, matrix))
        else:
            is_centred = design.formula.intercept and block.term
            linear.append(matrix - estimate_median(matrix) if is_centred else matrix)
    q = np.column_stack(linear) * weights
    q = decompose_qr(q).q if q.size else q

    def project_columns(matrix: Array) -> Array:
        return compute_residuals(q, matrix * weights)

    y = y - estimate_median(y) if design.formula.intercept else y
    return terms, project_columns, project_columns(y[:, None])[:, 0]


def _build_state(design: Design, profile: ShapeProfile, solution: Solution) -> State:
    """Return each curve's entry.

    `estimated` indexes the parameters that have a gradient column: not those at a bound, nor a
    breakpoint `shared_with` another hinge. `slopes` has the coefficients of the curve's terms.
    """
    calls, (low, high) = find_shape_calls(design.formula), profile.bounds
    _, left_weights, _ = profile.compute_jacobian(solution)
    is_interior = (low < solution.values) & (solution.values < high) & solution.is_converged
    blocks = [block for block in design.blocks if set(block.term) & set(calls)]
    splits = list(itertools.accumulate(factors.shape[1] for _, factors in profile.terms))
    slopes = dict(zip(blocks, np.split(solution.coefficients, splits[:-1]), strict=True))
    state: State = {}
    leaders: dict[int, Call] = {}
    for call, curve in zip(calls, profile.curves, strict=True):
        values, leader = solution.values[curve.indices], leaders.setdefault(curve.start_index, call)
        origin, stored_origin = curve.origin, 0.0
        if abs(origin * values[0]) > _MAX_EXPONENT:
            stored_origin = round(origin, math.ceil(math.log10(values[0])))
        for block in (block for block in blocks if origin and call in block.term):
            slopes[block] = slopes[block] * math.exp(values[0] * (origin - stored_origin))
        state[str(call)] = {
            "shape": values.tolist(),
            "origin": stored_origin,
            "left_weight": float(left_weights[curve.start_index]) * curve.shape.has_kink,
            "estimated": np.flatnonzero(is_interior[curve.indices] & (leader == call)).tolist(),
            "shared_with": None if leader == call else str(leader),
        }
    for call in calls:
        state[str(call)]["slopes"] = {
            format_term(block.term): slopes[block].tolist()
            for block in blocks
            if call in block.term
        }
    return state
