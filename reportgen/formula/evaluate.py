"""Evaluation of expressions. Levels, knots and centres are fitted once and kept in a state."""

from collections.abc import Callable
from typing import Any

import numpy as np

from reportgen.core import limits
from reportgen.core.arrays import Array, Columns, Factor, Values, to_factor
from reportgen.core.errors import InputError
from reportgen.core.formatting import format_list
from reportgen.formula import bases
from reportgen.formula.comparisons import compare_with_text
from reportgen.formula.functions import ELEMENTWISE
from reportgen.formula.shapes import SHAPES, evaluate_shape
from reportgen.formula.tree import (
    CONNECTIVES,
    Call,
    Column,
    Expression,
    Number,
    Operation,
    StringLiteral,
)

type State = dict[str, Any]  # plain data, keyed by the expression's text

_OPERATORS: dict[str, Callable[[Array, Array], Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}


def evaluate_variable(expression: Expression, columns: Columns, state: State) -> Values:
    """Return a factor, a vector or a matrix. Undefined values are NaN or infinite."""
    match expression:
        case Column() if isinstance(values := columns[expression.key], Factor):
            return _apply_levels(expression, values, None, state)
        case Call("factor", argument, options):
            values = to_factor(evaluate_variable(argument, columns, state))
            return _apply_levels(expression, values, dict(options).get("ref"), state)
    with np.errstate(all="ignore"):
        return evaluate_numeric(expression, columns, state)


def evaluate_numeric(expression: Expression, columns: Columns, state: State) -> Array:
    match expression:
        case Number(value):
            return np.asarray(value, dtype=float)
        case Column():
            values = columns[expression.key]
            if isinstance(values, Factor):
                raise InputError(
                    f"{expression.name!r} holds text, so the formula cannot compute with it; "
                    "use it as it is, or choose a numeric column"
                )
            return values
        case Operation(operator, Column() as column, StringLiteral() as literal):
            return compare_with_text(operator, column, columns[column.key], literal)
        case Operation(operator, left, right):
            a, b = (_evaluate_operand(operator, side, columns, state) for side in (left, right))
            result = np.asarray(_OPERATORS[operator](a, b), dtype=float)
            # Comparisons and powers would otherwise turn a missing operand into 0 or 1.
            for operand in () if operator in "+-*/" else (a, b):
                np.copyto(result, np.nan, where=np.isnan(operand))
            return result
        case Call(function, argument):
            x = _evaluate_operand(function, argument, columns, state)
            if function in ELEMENTWISE:
                return ELEMENTWISE[function](x)
            if str(expression) not in state:
                state[str(expression)] = _fit_transform_parameters(expression, x)
            return _apply_transform(expression, x, state[str(expression)])
    raise InputError(f"the string {expression} is allowed only in a comparison with a column")


def _evaluate_operand(operator: str, operand: Expression, columns: Columns, state: State) -> Array:
    """Logical operators also accept a Boolean column, which is stored as a factor."""
    if operator in ("!", *CONNECTIVES) and isinstance(operand, Column):
        values = columns[operand.key]
        if isinstance(values, Factor) and set(values.levels) <= {"False", "True"}:
            return compare_with_text("==", operand, values, StringLiteral("True"))
    return evaluate_numeric(operand, columns, state)


def _fit_transform_parameters(call: Call, x: Array) -> dict[str, Any]:
    options: dict[str, Any] = dict(call.options)
    degree = int(options.get("degree", 3 if call.function == "bs" else 1))
    if call.function == "factor":
        raise InputError(f"{call} is not numeric, so it cannot be the response")
    if call.function in SHAPES:  # `model.shape_fit` has written the entry of every term
        raise InputError(f"{call} is allowed only as a term, on the right side of '~'")
    if call.function == "center":
        return {"centre": float(x.mean()), "spread": 1.0}
    if call.function == "scale":
        return {"centre": float(x.mean()), "spread": float(x.std(ddof=1)) or 1.0}
    if options.get("raw"):
        return {}
    if len(np.unique(x)) <= (degree if call.function == "poly" else 1):
        raise InputError(f"{call} needs more distinct values than the column has; simplify it")
    if call.function == "poly":
        return bases.fit_polynomial_recurrence(x, degree)
    if "knots" not in options:
        interior_count = max(int(options.get("df", degree)) - degree, 0)
        return {"knots": bases.choose_quantile_knots(x, interior_count), "degree": degree}
    knots = [float(x.min()), *sorted(options["knots"]), float(x.max())]
    if knots[1] <= knots[0] or knots[-2] >= knots[-1]:
        raise InputError(f"the knots of {call} must lie inside the range of the data")
    return {"knots": knots, "degree": degree}


def _apply_transform(call: Call, x: Array, parameters: dict[str, Any]) -> Array:
    if call.function in SHAPES:
        return evaluate_shape(call, x, parameters)
    if call.function == "ns":
        return bases.build_natural_spline_basis(x, parameters["knots"])
    if call.function == "bs":
        return bases.build_b_spline_basis(x, parameters["knots"], parameters["degree"])
    if call.function != "poly":
        return np.asarray((x - parameters["centre"]) / parameters["spread"])
    options: dict[str, Any] = dict(call.options)
    if options.get("raw"):
        return np.array([x**power for power in range(1, int(options.get("degree", 1)) + 1)]).T
    return bases.build_polynomial_basis(x, parameters["centres"], parameters["norms"])


def _apply_levels(
    expression: Expression, factor: Factor, reference: object, state: State
) -> Factor:
    key = str(expression)
    if key not in state:
        levels = list(factor.levels)
        if len(levels) > limits.FACTOR_LEVELS:
            raise InputError(
                f"{key} has {len(levels):,} categories, above the limit of "
                f"{limits.FACTOR_LEVELS:,}; group them, or leave the column out"
            )
        if reference is not None:
            reference_level = (
                f"{reference:.15g}" if isinstance(reference, float) else str(reference)
            )
            if reference_level not in levels:
                raise InputError(f"{key}: no such level; choose {format_list(levels, last='or')}")
            levels.sort(key=lambda level: level != reference_level)
        state[key] = {"levels": levels}
    return factor.recode_levels(tuple(state[key]["levels"]))
