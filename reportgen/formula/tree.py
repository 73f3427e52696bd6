"""The syntax tree of a formula. `str` of a node parses back to the same node."""

import re
from collections.abc import Iterator
from copy import replace
from functools import cached_property, lru_cache

from msgspec import Struct

NAME_PATTERN = r"(?:[^\W\d]|\.(?=[^\W\d]))[\w.]*"
_is_plain_name = re.compile(NAME_PATTERN).fullmatch
COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")
CONNECTIVES = ("&", "|")
PRECEDENCE = {
    "|": 1,
    "&": 2,
    **dict.fromkeys(COMPARISONS, 4),
    **dict.fromkeys("+-", 5),
    **dict.fromkeys("*/", 6),
    "^": 9,
}
NOT_PRECEDENCE = 3  # !x > 1 is !(x > 1)
IN_PRECEDENCE = 7
SIGN_PRECEDENCE = 8  # -x^2 is -(x^2)

type Option = bool | float | str | tuple[float, ...]


class Number(Struct, frozen=True):
    value: float

    def __str__(self) -> str:
        return _format_literal(self.value)


class StringLiteral(Struct, frozen=True):
    """A string literal: a level or an ISO date, as the right operand of a comparison."""

    value: str

    def __str__(self) -> str:
        return _format_literal(self.value)


class Column(Struct, frozen=True):
    name: str
    lag: int = 0

    @property
    def key(self) -> str:
        """The key of its values in a sample, where each lag is a separate column."""
        return f"lag({self.name}, {self.lag})" if self.lag else self.name

    def __str__(self) -> str:
        name = self.name if _is_plain_name(self.name) else _quote_text(self.name, "`")
        return f"lag({name}, {self.lag})" if self.lag else name


class Derived(Column, frozen=True, kw_only=True):
    """An expression, such as a ratio or a threshold, that is treated as a single predictor."""

    expression: Operation | Call

    def __str__(self) -> str:
        return self.name


class Call(Struct, frozen=True):
    function: str
    argument: Expression
    options: tuple[tuple[str, Option], ...] = ()

    def __str__(self) -> str:
        if self.function == "!":
            return f"!{_format_operand(self.argument, SIGN_PRECEDENCE)}"
        options = "".join(
            f", {'' if (self.function, name) == ('poly', 'degree') else f'{name} = '}"
            + _format_literal(value)
            for name, value in self.options
        )
        return f"{self.function}({self.argument}{options})"


class Operation(Struct, frozen=True):
    operator: str
    left: Expression
    right: Expression

    def __str__(self) -> str:
        precedence = PRECEDENCE[self.operator]
        left = _format_operand(self.left, precedence + (self.operator == "^"))
        space = " " if precedence < PRECEDENCE["*"] else ""
        right = (
            self.right
            if isinstance(self.right, Number)
            else _format_operand(self.right, precedence + 1)
        )
        return f"{left}{space}{self.operator}{space}{right}"


class Proportion(Operation, frozen=True):
    """`cbind(successes, failures)`, which evaluates as successes / (successes + failures)."""

    right: Operation  # the trial count

    def __str__(self) -> str:
        return f"cbind({self.left}, {self.right.right})"


type Expression = Number | StringLiteral | Column | Call | Operation
type Term = tuple[Expression, ...]  # the product of its variables


class Formula(Struct, frozen=True, dict=True):
    response: Expression
    terms: tuple[Term, ...]
    intercept: bool = True
    offset: Expression | None = None  # added to the linear predictor with coefficient 1

    def __str__(self) -> str:
        terms = [*([] if self.intercept else ["0"]), *map(format_term, self.terms)]
        terms += [f"offset({self.offset})"] if self.offset else []
        return f"{self.response} ~ {' + '.join(terms) or '1'}"

    @cached_property
    def variables(self) -> tuple[Expression, ...]:
        return tuple(dict.fromkeys(variable for term in self.terms for variable in term))

    @cached_property
    def predictors(self) -> tuple[Column, ...]:
        return find_columns(*self.variables)

    @cached_property
    def inputs(self) -> tuple[Column, ...]:
        """The table columns that the predictors and the offset depend on."""
        return find_columns(*map(_unwrap_derived, self.predictors), *self.offset_columns)

    @property
    def offset_columns(self) -> tuple[Column, ...]:
        return find_columns(self.offset) if self.offset else ()

    @cached_property
    def names(self) -> frozenset[str]:
        """The names of all table columns that the formula reads."""
        return frozenset(column.name for column in (*find_columns(self.response), *self.inputs))

    @cached_property
    def terms_by_predictor(self) -> dict[str, list[Term]]:
        """The terms that contain each predictor."""
        terms: dict[str, list[Term]] = {column.key: [] for column in self.predictors}
        for term in self.terms:
            for column in find_columns(*term):
                terms[column.key].append(term)
        return terms


def format_term(term: Term) -> str:
    return ":".join(map(str, term))


def walk_expression(expression: Expression) -> Iterator[Expression]:
    """Yield every node in post-order."""
    if isinstance(expression, Call):
        yield from walk_expression(expression.argument)
    elif isinstance(expression, Operation):
        yield from walk_expression(expression.left)
        yield from walk_expression(expression.right)
    yield expression


@lru_cache(maxsize=4096)
def find_columns(*expressions: Expression) -> tuple[Column, ...]:
    parts = (part for expression in expressions for part in walk_expression(expression))
    return tuple(dict.fromkeys(part for part in parts if isinstance(part, Column)))


def is_logical(expression: Expression) -> bool:
    """Return whether R would give the expression the type logical."""
    match _unwrap_derived(expression):
        case Call("I", argument):
            return is_logical(argument)
        case Call(function):
            return function == "!"
        case Operation(operator):
            return operator in COMPARISONS + CONNECTIVES
    return False


def apply_lag(expression: Expression, steps: int) -> Expression:
    match expression:
        case Column(name, lag):
            return Column(name, lag + steps)
        case Call():
            return replace(expression, argument=apply_lag(expression.argument, steps))
        case Operation(operator, left, right):
            return Operation(operator, apply_lag(left, steps), apply_lag(right, steps))
    return expression


def _unwrap_derived(expression: Expression) -> Expression:
    return expression.expression if isinstance(expression, Derived) else expression


def _format_operand(expression: Expression, precedence: int) -> str:
    expression = _unwrap_derived(expression)
    needs_parentheses = (
        isinstance(expression, Operation) and PRECEDENCE[expression.operator] < precedence
    )
    is_negative_base = (
        isinstance(expression, Number) and expression.value < 0 and precedence > PRECEDENCE["^"]
    )
    is_negation = isinstance(expression, Call) and expression.function == "!"
    needs_parentheses |= is_negation and precedence > NOT_PRECEDENCE
    return f"({expression})" if needs_parentheses or is_negative_base else str(expression)


def _quote_text(text: str, delimiter: str) -> str:
    return delimiter + text.replace("\\", "\\\\").replace(delimiter, "\\" + delimiter) + delimiter


def _format_literal(value: Option) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, str):
        return _quote_text(value, '"')
    if isinstance(value, tuple):
        return f"c({', '.join(map(_format_literal, value))})"
    return repr(float(value)).removesuffix(".0")
