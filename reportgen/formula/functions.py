"""The functions that a formula may call, and the options that each takes."""

import difflib
from collections.abc import Callable, Sequence

import numpy as np

from reportgen.core.arrays import Array
from reportgen.core.errors import InputError
from reportgen.formula.shapes import SHAPES
from reportgen.formula.tree import (
    Call,
    Expression,
    Number,
    Operation,
    Option,
    apply_lag,
    find_columns,
    walk_expression,
)

ELEMENTWISE: dict[str, Callable[[Array], Array]] = {
    "I": np.asarray,
    "log": np.log,
    "log10": np.log10,
    "log2": np.log2,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
    "!": lambda x: np.where(np.isnan(x), np.nan, x == 0),
}
# These give a factor, several columns or a fitted curve, so no arithmetic can follow them.
_TERM_FUNCTIONS = ("factor", "poly", "ns", "bs", *SHAPES)
_OPTIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys([*filter(str.isidentifier, ELEMENTWISE), "scale", "center", "square"], ()),
    "factor": ("ref",),
    "poly": ("degree", "raw"),
    "ns": ("df", "knots"),
    "bs": ("df", "knots", "degree"),
    "cr": ("df",),
    "lag": ("k",),
    "power": ("exponent",),
    **dict.fromkeys(SHAPES, ()),
}
_ALIASES = {
    "C": "factor",
    "as.factor": "factor",
    "relevel": "factor",
    "standardize": "scale",
    "ln": "log",
}
_MAX_OPTION_VALUES = {"degree": 20, "df": 50, "k": 10_000}


def resolve_function_name(identifier: str) -> str:
    name = identifier.removeprefix("np.").removeprefix("numpy.").removeprefix("splines::")
    name = _ALIASES.get(name, name)
    if name not in _OPTIONS:
        suggestions = difflib.get_close_matches(name.lower(), _OPTIONS, n=1)
        hint = f"did you mean {suggestions[0]!r}?" if suggestions else f"use {', '.join(_OPTIONS)}"
        raise InputError(f"the function {identifier[:40]!r} is not allowed in a formula; {hint}")
    return name


def make_call(
    function: str, argument: Expression, arguments: Sequence[tuple[str | None, Option]]
) -> Expression:
    if not find_columns(argument):
        if function in ELEMENTWISE and not arguments:
            return Call(function, argument)
        raise InputError(f"{function}() needs a column as its first argument")
    if function == "factor" and isinstance(argument, Call) and argument.function == "factor":
        argument = argument.argument
    for part in walk_expression(argument):
        if isinstance(part, Call) and part.function in _TERM_FUNCTIONS:
            raise InputError(f"{part} is not allowed inside {function}(); make it a whole term")
    options = _bind_options(function, arguments)
    match function:
        case "lag":
            return apply_lag(argument, int(options.get("k", 1)))  # type: ignore[arg-type]
        case "square" | "power":
            exponent = float(options.get("exponent", 2))  # type: ignore[arg-type]
            return Call("I", Operation("^", argument, Number(exponent)))
        case "cr":  # statsmodels' natural spline counts the constant among its columns
            df = max(float(options.get("df", 4)) - 1, 1)  # type: ignore[arg-type]
            return Call("ns", argument, (("df", df),))
    return Call(function, argument, tuple(options.items()))


def _bind_options(
    function: str, arguments: Sequence[tuple[str | None, Option]]
) -> dict[str, Option]:
    names = _OPTIONS.get(function, ())
    options: dict[str, Option] = {}
    for index, (keyword, value) in enumerate(arguments):
        name = keyword or (names[index] if index < len(names) else None)
        if name is None or name not in names:
            signature = f"a column and {', '.join(names)}" if names else "one column and no option"
            raise InputError(
                f"option {keyword or index + 1} is not allowed: {function}() takes {signature}"
            )
        if name == "knots" and isinstance(value, float):
            value = (value,)
        if requirement := _find_unmet_requirement(name, value):
            raise InputError(f"{name} in {function}() must be {requirement}")
        options[name] = value
    return {name: options[name] for name in names if name in options}


def _find_unmet_requirement(name: str, value: Option) -> str | None:
    """Return the requirement on option `name` that `value` violates, if any."""
    if maximum := _MAX_OPTION_VALUES.get(name):
        is_valid = isinstance(value, float) and value.is_integer() and 1 <= value <= maximum
        return None if is_valid else f"an integer from 1 to {maximum:,}"
    if name == "knots":
        is_valid = isinstance(value, tuple) and len(value) <= _MAX_OPTION_VALUES["df"]
        return None if is_valid else f"at most {_MAX_OPTION_VALUES['df']} numbers, as in c(10, 20)"
    if name == "raw":
        return None if isinstance(value, bool) else "TRUE or FALSE"
    if name == "exponent":
        return None if isinstance(value, float) else "a number"
    return "a level" if isinstance(value, tuple) else None
