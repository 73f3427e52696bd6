"""The options that are evaluated row by row: --weights, --where and --test-where."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from reportgen.core.arrays import Array, Columns, Factor
from reportgen.core.errors import InputError
from reportgen.data.columns import find_column, has_column
from reportgen.data.table import Table
from reportgen.formula.comparisons import validate_comparisons
from reportgen.formula.evaluate import evaluate_numeric
from reportgen.formula.expressions import ExpressionParser
from reportgen.formula.functions import ELEMENTWISE
from reportgen.formula.tokens import END, TokenStream
from reportgen.formula.tree import (
    Call,
    Column,
    Expression,
    Formula,
    StringLiteral,
    find_columns,
    walk_expression,
)

_OPERATOR_CHARACTERS = frozenset("+-*/^(`")


def parse_row_expression(text: str, table: Table | None = None) -> Expression:
    """With `table`, resolve the column names and check the types."""
    tokens = TokenStream(text)
    parser = ExpressionParser(tokens, lambda name: find_column(table, name) if table else name)
    expression = parser.parse_expression()
    if tokens.peek_token() is not END:
        tokens.raise_syntax_error("compare with ==, quote text and dates, and join with & or |")
    if not find_columns(expression):
        raise InputError("it names no column")
    for part in walk_expression(expression):
        is_stateful = isinstance(part, Call) and part.function not in ELEMENTWISE
        if is_stateful or (isinstance(part, Column) and part.lag):
            raise InputError(f"{part} depends on other rows; add it to the table as a column")
    if table:
        dtype_kinds = {str(name): dtype.kind for name, dtype in table.frame.dtypes.items()}
        validate_comparisons(Formula(expression, (), True), dtype_kinds)
    return expression


def evaluate_row_expression(expression: Expression, columns: Columns) -> Array:
    with np.errstate(all="ignore"):
        return evaluate_numeric(expression, columns, {})


def resolve_weights(table: Table, text: str | None) -> Expression | None:
    """A column name takes precedence over an expression with the same text."""
    if not text:
        return None
    if has_column(table, text) or _OPERATOR_CHARACTERS.isdisjoint(text):
        return Column(find_column(table, text))
    with prefix_errors("--weights", text):
        expression = parse_row_expression(text, table)
        if any(table.frame[c.name].dtype.kind == "O" for c in find_columns(expression)):
            raise InputError("a column in it has text; use numeric columns")
        if any(isinstance(part, StringLiteral) for part in walk_expression(expression)):
            raise InputError("it compares a date; add the weights to the table as a column")
    return expression


def list_expression_columns(*texts: str | None) -> list[str]:
    """The unresolved names in `texts`. Syntax errors are raised later, against the table."""
    names: list[str] = []
    for text in filter(None, texts):
        with suppress(InputError):
            names += [column.name for column in find_columns(parse_row_expression(text))]
    return names


def evaluate_weights(expression: Expression, columns: Columns) -> Array:
    if isinstance(expression, Column) and isinstance(columns[expression.key], Factor):
        raise InputError(f"--weights needs positive numbers, but {expression.name!r} has text")
    return evaluate_row_expression(expression, columns)


@contextmanager
def prefix_errors(option: str, text: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{option} {text[:80]!r}: {error}") from None
