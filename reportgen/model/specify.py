"""Resolves the formula settings against the columns of a table, and validates them."""

from collections.abc import Iterable
from copy import replace

import pandas as pd

from reportgen.core import formatting
from reportgen.core.errors import InputError
from reportgen.core.settings import Settings
from reportgen.data.codes import is_code_column
from reportgen.data.columns import (
    find_column,
    format_exclusions,
    has_column,
    is_named_identifier,
    select_usable_predictors,
)
from reportgen.data.formatting import quote_value
from reportgen.data.notes import Note
from reportgen.data.table import Table
from reportgen.formula.parser import parse_formula
from reportgen.formula.tree import Call, Column, Derived, Expression, Formula, find_columns
from reportgen.model.row_expressions import list_expression_columns


def get_formula_text(settings: Settings) -> str:
    if settings.formula and (settings.y or settings.x):
        raise InputError("give either a formula (-f) or -y and -x, not both")
    if settings.formula:
        return settings.formula
    if not settings.y:
        raise InputError("no response is specified; pass -f 'salary ~ years', or -y salary")
    return f"{Column(settings.y)} ~ {' + '.join(str(Column(x)) for x in settings.x) or '.'}"


def specify_formula(table: Table, settings: Settings) -> tuple[Formula, list[Note]]:
    """Return the formula, and a note for each column that `.` excludes."""
    notes: list[Note] = []

    def expand_dot(response: list[str]) -> list[str]:
        reserved_columns = [settings.time, settings.weights, settings.cluster, settings.id]
        usable, notes[:] = select_usable_predictors(
            table, [*response, *filter(None, reserved_columns)]
        )
        return usable

    def resolve_name(name: str) -> str:
        return find_column(table, name)

    # -x a,b is a list, unless a column has exactly that name.
    name_lists = [[x] if has_column(table, x) else x.split(",") for x in settings.x]
    predictors = tuple(name.strip() for names in name_lists for name in names if name.strip())
    text = get_formula_text(Settings(formula=settings.formula, y=settings.y, x=predictors))
    dtype_kinds = {str(name): dtype.kind for name, dtype in table.frame.dtypes.items()}
    formula = parse_formula(text, resolve_name, expand_dot, dtype_kinds)
    # As in R, the response is removed from the predictors.
    formula = replace(formula, terms=tuple(t for t in formula.terms if t != (formula.response,)))
    if not formula.predictors:
        reasons = format_exclusions(notes[:5])
        raise InputError(
            f"the model has no predictor; name one, as in 'y ~ x' or with -x.{reasons}"
        )
    for column in find_columns(formula.response):
        if table.frame[column.name].dtype.kind == "M":
            raise InputError(f"the response {column.name!r} contains dates; it must be numeric")
    _reject_unparsed_numbers(table, formula, settings.redact)
    _reject_unique_codes(table, formula)
    return formula, notes


def find_categorical_columns(table: Table, formula: Formula, settings: Settings) -> list[str]:
    """Return the columns used only as categories: in `factor()`, or as clusters."""
    names = [column.name for column in formula.inputs]
    names += [find_column(table, settings.cluster)] if settings.cluster else []
    # A code column is categorical without factor() too; I(code) makes it numeric.
    variables = [
        v for v in formula.variables if not (type(v) is Column and is_code_column(table, v.name))
    ]
    numeric_names = find_numeric_columns(formula, variables, settings)
    numeric = {find_column(table, name) for name in numeric_names if has_column(table, name)}
    return [name for name in dict.fromkeys(names) if name not in numeric]


def find_numeric_columns(
    formula: Formula, variables: Iterable[Expression], settings: Settings
) -> list[str]:
    """Return the columns used as numbers: the response, time, weights and non-factor variables."""
    expressions = filter(None, (formula.response, *variables, formula.offset))
    computed = [v for v in expressions if not _is_factor_of_column(v)]
    names = [name for column in find_columns(*computed) for name in _list_source_columns(column)]
    return [
        *names,
        *filter(None, [settings.time, settings.weights]),
        *list_expression_columns(settings.weights),
    ]


def _is_factor_of_column(variable: Expression) -> bool:
    return (
        isinstance(variable, Call)
        and variable.function == "factor"
        and type(variable.argument) is Column
    )


def _reject_unparsed_numbers(table: Table, formula: Formula, redact: bool) -> None:
    """Reject a text response, and a predictor whose many levels look like unparsed numbers."""
    for variable in (formula.response, *formula.variables):
        if type(variable) is not Column or table.frame[variable.name].dtype != "category":
            continue
        cells = table.frame[variable.name].dropna()
        levels = cells.cat.categories
        if cells.empty or list(levels) == ["False", "True"]:
            continue
        if variable == formula.response and cells.nunique() == 2:  # a binomial response
            continue
        looks_numeric = levels.str.match(r"\W*\d").mean() > 0.5
        example = _describe_first_text_cell(cells, redact)
        fix = "write each cell as a plain number, in one unit"
        if variable == formula.response:
            raise InputError(
                f"the response {variable} is not numeric: {example}; "
                + (fix if looks_numeric else "choose a column of numbers or of two levels")
            )
        if (
            looks_numeric
            and len(levels) > max(10, len(cells) / 2)
            and not is_named_identifier(variable.name)
        ):
            raise InputError(
                f"{variable.name!r} cannot be read as numbers: {example}; "
                f"{fix}, or use factor({variable}) if these are categories"
            )


def _reject_unique_codes(table: Table, formula: Formula) -> None:
    """Zero-padded numbers that mostly differ may be identifiers or a fixed-width measurement."""
    for variable in formula.variables:
        if type(variable) is not Column or not is_code_column(table, variable.name):
            continue
        column = table.frame[variable.name]
        if column.nunique() > max(10, column.count() / 2):
            raise InputError(
                f"{variable.name!r} contains postal or zero-padded codes that mostly differ; "
                f"use factor({variable}) if they are categories, or I({variable}) if numbers"
            )


def _describe_first_text_cell(cells: pd.Series, redact: bool) -> str:
    if redact:
        return "it holds text"
    is_number = pd.to_numeric(cells.cat.categories.to_series(), errors="coerce").notna().to_numpy()
    index = int(is_number[cells.cat.codes].argmin())
    return f"row {cells.index[index]} holds {quote_value(cells.iloc[index])}"


def resolve_focus(table: Table, formula: Formula, settings: Settings) -> str | None:
    """Resolve `settings.focus` to the key of a predictor."""
    if not settings.focus or settings.focus in formula.terms_by_predictor:
        return settings.focus
    name = find_column(table, settings.focus)
    keys = [column.key for column in formula.predictors if name in _list_source_columns(column)]
    if not keys:
        choices = formatting.format_list(map(repr, formula.terms_by_predictor), last="or")
        raise InputError(f"--focus {name!r} is not a predictor in the formula; choose {choices}")
    return keys[0]


def _list_source_columns(column: Column) -> list[str]:
    parts = find_columns(column.expression) if isinstance(column, Derived) else [column]
    return [part.name for part in parts]
