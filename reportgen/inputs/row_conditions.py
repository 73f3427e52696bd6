"""Splits one table into fitted, test and excluded rows, by --where and --test-where."""

from copy import replace

import numpy as np
import pandas as pd

from reportgen.core.arrays import Array, Columns, Factor
from reportgen.core.errors import InputError
from reportgen.core.settings import Settings
from reportgen.data.columns import find_column
from reportgen.data.names import normalize_column_name
from reportgen.data.notes import DroppedRows, DropReason
from reportgen.data.table import Table
from reportgen.formula.parser import parse_formula
from reportgen.formula.tree import (
    CONNECTIVES,
    Call,
    Column,
    Expression,
    Operation,
    StringLiteral,
    find_columns,
    is_logical,
    walk_expression,
)
from reportgen.inputs.load import Inputs
from reportgen.inputs.subsets import SubsetReader
from reportgen.model.order import convert_to_utc, sort_by_time
from reportgen.model.row_expressions import (
    evaluate_row_expression,
    parse_row_expression,
    prefix_errors,
)
from reportgen.model.sample import get_column_values

# Three-valued logic (Kleene), as in R and SQL: & is the minimum, | the maximum, ! the complement.
_FALSE, _UNKNOWN, _TRUE = 0.0, 0.5, 1.0


def apply_row_conditions(inputs: Inputs) -> Inputs:
    """Narrow `table` to the fitted rows, with the others in its `dropped_rows`, and set `test`."""
    table, settings = inputs.table, inputs.settings
    where, test_where = settings.where, settings.test_where
    if test_where and inputs.test:
        raise InputError("give either --test or --test-where, not both")
    row_count = len(table.frame)
    selection = _evaluate_option(table, "--where", where) if where else np.ones(row_count)
    test_selection = np.zeros(row_count)
    if test_where:
        test_selection = _evaluate_option(table, "--test-where", test_where)
    is_test, is_selected = test_selection == _TRUE, selection == _TRUE
    if (is_test & is_selected).any() and (is_test & ~is_selected).any():
        raise InputError(
            f"--where {where!r} excludes some rows of --test-where {test_where!r}, but not all; "
            "add the exclusion to --test-where with &, or make the two conditions disjoint"
        )
    is_fitted = is_selected & (test_selection == _FALSE)
    if not is_fitted.any():
        raise InputError(f"--test-where {test_where!r} leaves no row to fit")
    exclusions = (
        (is_test, DropReason.TEST_ROW, test_where),
        (~is_test & (selection == _FALSE), DropReason.UNMET_CONDITION, where),
        (~is_test & (selection == _UNKNOWN), DropReason.UNKNOWN_CONDITION, where),
        (is_selected & (test_selection == _UNKNOWN), DropReason.UNKNOWN_CONDITION, test_where),
    )
    dropped = (
        DroppedRows(tuple(table.frame.index[mask]), reason, condition)
        for mask, reason, condition in exclusions
        if mask.any()
    )
    reader, lags = SubsetReader(table), _compute_lagged_columns(table, settings)
    fitted = reader.read_subset(np.flatnonzero(is_fitted))
    # Unlike a group's report, this one covers the file, so it keeps the notes on unread rows.
    file_notes = (n for n in table.notes if not (n.column or n.rows or n in fitted.notes))
    fitted = replace(
        fitted,
        dropped_rows=(*table.dropped_rows, *dropped),
        notes=(*file_notes, *fitted.notes),
        lagged_columns={key: values[is_fitted] for key, values in lags.items()},
    )
    if not test_where:
        return replace(inputs, table=fitted)
    test = reader.read_subset(np.flatnonzero(is_test))
    frame = test.frame.assign(**{key: values[is_test].array for key, values in lags.items()})
    return replace(inputs, table=fitted, test=replace(test, frame=frame))


def _evaluate_option(table: Table, option: str, text: str) -> Array:
    with prefix_errors(option, text):
        condition, rows = parse_row_expression(text, table), np.arange(len(table.frame))
        columns = {
            c.key: get_column_values(table.frame[c.name], rows) for c in find_columns(condition)
        }
        _reject_misspelled_levels(condition, columns)
        truth_values = _evaluate_condition(condition, columns)
        if not (truth_values == _TRUE).any():
            raise InputError(f"no row of {table.name} meets the condition")
    return truth_values


def _evaluate_condition(condition: Expression, columns: Columns) -> Array:
    match condition:
        case Operation(operator, left, right) if operator in CONNECTIVES:
            operands = (_evaluate_condition(side, columns) for side in (left, right))
            return np.asarray((np.minimum if operator == "&" else np.maximum)(*operands))
        case Call("!", argument):
            return _TRUE - _evaluate_condition(argument, columns)
        case Column(name) if isinstance(values := columns[name], Factor) and {*values.levels} <= {
            "False",
            "True",
        }:
            condition = Operation("==", condition, StringLiteral("True"))
    if not is_logical(condition):
        raise InputError(
            f'{condition} is not a condition; write one as in x > 0 or site == "North"'
        )
    return np.nan_to_num(evaluate_row_expression(condition, columns), nan=_UNKNOWN)


def _reject_misspelled_levels(condition: Expression, columns: Columns) -> None:
    """Otherwise `site != "north"` would exclude nothing from a column that has "North"."""
    for part in walk_expression(condition):
        match part:
            case Operation(_, Column(name), StringLiteral(text)) if (
                isinstance(values := columns[name], Factor) and text not in values.levels
            ):
                for level in values.levels:
                    if normalize_column_name(level) == normalize_column_name(text):
                        raise InputError(f"{name!r} has no level {text!r}; did you mean {level!r}?")


def _compute_lagged_columns(table: Table, settings: Settings) -> dict[str, pd.Series]:
    """Lags refer to the whole table, as with the `subset` argument of R's `lm`."""
    if not (settings.formula and settings.time):
        return {}
    formula = parse_formula(settings.formula, lambda name: find_column(table, name))
    lagged = [c for c in (*find_columns(formula.response), *formula.inputs) if c.lag]
    if not lagged:
        return {}
    frame, time = table.frame, find_column(table, settings.time)
    cluster = find_column(table, settings.cluster) if settings.cluster else None
    row_indices, order = sort_by_time(convert_to_utc(table), time, cluster, frame[time])
    if order.has_ties:
        return {}  # `select_sample` rejects the ties that remain among the fitted rows
    columns = {}
    for column in lagged:
        lag, sources = column.lag, np.full(len(frame), -1)
        is_available = order.steps[lag:] - order.steps[:-lag] == lag
        sources[row_indices[lag:][is_available]] = row_indices[:-lag][is_available]
        columns[column.key] = pd.Series(frame[column.name].array.take(sources, allow_fill=True))
    return columns
