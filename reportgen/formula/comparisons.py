"""Comparisons of a column with a quoted level or ISO date, and their type checks."""

import re
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from reportgen.core.arrays import Array, Factor, Values
from reportgen.core.errors import InputError
from reportgen.formula.tree import (
    Column,
    Formula,
    Operation,
    StringLiteral,
    is_logical,
    walk_expression,
)


def compare_with_text(
    operator: str, column: Column, values: Values, literal: StringLiteral
) -> Array:
    """Return 1, 0, or NaN if missing. A date or month literal denotes its whole period."""
    if isinstance(values, Factor):
        if operator not in ("==", "!="):
            raise InputError(
                f"{column.name!r} holds text, which {operator!r} cannot order; use == or !="
            )
        is_equal = values.recode_levels((literal.value,)).codes == 0
        return np.where(values.codes < 0, np.nan, is_equal == (operator == "=="))
    start, end = _parse_period(column, literal)
    before, after = values < start, values >= end
    outcomes = {
        "<": before,
        ">=": ~before,
        ">": after,
        "<=": ~after,
        "!=": before | after,
        "==": ~(before | after),
    }
    return np.where(np.isnan(values), np.nan, outcomes[operator])


def validate_comparisons(formula: Formula, dtype_kinds: Mapping[str, str]) -> None:
    """Reject comparisons that would evaluate without error to an unintended result."""
    for expression in (formula.response, *formula.variables):
        for part in walk_expression(expression):
            match part:
                case Operation(_, Column(name), StringLiteral()) if dtype_kinds[name] not in "OM":
                    raise InputError(
                        f"{part} compares the numeric column {name!r} with text; "
                        "compare it with an unquoted number"
                    )
                case Operation("<" | ">" | "<=" | ">=", left, right) if is_logical(
                    left
                ) != is_logical(right):
                    raise InputError(
                        f"the chained comparison {part} is not supported; "
                        "join two comparisons with &, as in I(x > 1 & x < 5)"
                    )
                case Operation(_, Column(name), right) if (
                    is_logical(part)
                    and dtype_kinds[name] == "M"
                    and isinstance(right, Operation)
                    and re.fullmatch(r"\d{4}( - \d\d?){1,2}", str(right))
                ):
                    raise InputError(
                        f"{right} in {part} is a subtraction; "
                        f'quote the date, as in {part.left} {part.operator} "2026-01-31"'
                    )


def _parse_period(column: Column, literal: StringLiteral) -> tuple[int, int]:
    """Return the half-open interval of an ISO date or month, in days since 1970."""
    if re.fullmatch(r"[0-9]{4}(-[0-9]{2}){1,2}", literal.value):
        with suppress(ValueError):
            start = np.datetime64(literal.value)
            end = start + np.timedelta64(1, "M" if literal.value.count("-") == 1 else "D")
            days = np.array([start, end]).astype("datetime64[D]").astype(int)
            return int(days[0]), int(days[1])
    raise InputError(
        f"{column.name!r} cannot be compared with {literal}; "
        'a date column takes an ISO date or month, as in "2026-01-31" or "2026-01"'
    )
