"""Detection of expressions, such as a/b or x > 10, that act as single predictors.

Varying the operands of a ratio independently would extrapolate far beyond its observed range.
"""

from copy import replace

import numpy as np

from reportgen.core.arrays import Array, Columns
from reportgen.core.errors import InputError
from reportgen.formula.evaluate import evaluate_numeric
from reportgen.formula.functions import ELEMENTWISE
from reportgen.formula.tree import (
    CONNECTIVES,
    Call,
    Column,
    Derived,
    Expression,
    Formula,
    Operation,
    StringLiteral,
    find_columns,
    is_logical,
    walk_expression,
)


def mark_derived_predictors(formula: Formula) -> Formula:
    standalone_columns = {
        columns[0] for v in formula.variables if len(columns := find_columns(v)) == 1
    }
    marked = {
        variable: _mark_derived(variable, standalone_columns) for variable in formula.variables
    }
    return replace(formula, terms=tuple(tuple(marked[v] for v in term) for term in formula.terms))


def evaluate_derived_column(column: Derived, columns: Columns) -> Array:
    with np.errstate(all="ignore"):
        return evaluate_numeric(column.expression, columns, {})


def _mark_derived(expression: Expression, standalone_columns: set[Column]) -> Expression:
    if isinstance(expression, Call) and expression.function != "!":
        return replace(expression, argument=_mark_derived(expression.argument, standalone_columns))
    if not isinstance(expression, Operation | Call) or not (columns := find_columns(expression)):
        return expression
    if isinstance(expression, Operation) and not is_logical(expression):
        left, right = expression.left, expression.right
        if (
            set(columns) <= standalone_columns
        ):  # one column; or, as in a + b + I(a*b), an interaction
            return _mark_conditions(expression)
        if not (find_columns(left) and find_columns(right)):
            return replace(
                expression,
                left=_mark_derived(left, standalone_columns),
                right=_mark_derived(right, standalone_columns),
            )
    calls = (part for part in walk_expression(expression) if isinstance(part, Call))
    if any(call.function not in ELEMENTWISE for call in calls):  # a stateful transform
        return _mark_conditions(expression)
    return Derived(str(expression), expression=expression)


def _mark_conditions(expression: Expression) -> Expression:
    """Mark each subexpression that may read a factor, so that the remainder is numeric."""
    match expression:
        case Operation(_, _, StringLiteral()):
            return Derived(str(expression), expression=expression)
        case Call("!" as operator) | Operation(operator) if operator in ("!", *CONNECTIVES):
            for part in walk_expression(expression):
                if isinstance(part, Call) and part.function not in ELEMENTWISE:
                    raise InputError(
                        f"{part} is not allowed in an operand of {operator!r}; "
                        "compare the column itself with a threshold"
                    )
            return Derived(str(expression), expression=expression)
        case Call():
            return replace(expression, argument=_mark_conditions(expression.argument))
        case Operation(operator, left, right):
            return Operation(operator, _mark_conditions(left), _mark_conditions(right))
    return expression
