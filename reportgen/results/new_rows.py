"""Matches a table of new rows to the columns that a model was fitted on."""

import numpy as np
from msgspec import Struct

from reportgen.core import formatting
from reportgen.core.arrays import Array, Factor, Values, to_factor
from reportgen.core.errors import InputError
from reportgen.data.columns import find_column, get_column_labels, has_column
from reportgen.data.names import normalize_column_name
from reportgen.data.table import Table
from reportgen.formula.derived import evaluate_derived_column
from reportgen.formula.tree import Column, Derived, Formula, find_columns
from reportgen.model.order import convert_to_utc, sort_by_time
from reportgen.model.row_expressions import evaluate_row_expression, parse_row_expression
from reportgen.model.sample import get_column_values, is_missing
from reportgen.record.predictor import ColumnLayout
from reportgen.results.prediction_notes import PredictionNote


class NewRows(Struct, frozen=True):
    columns: dict[str, Values]
    weights: Array | float
    is_incomplete: Array  # a value is missing, or a level is unseen
    # Each note has a row mask. A later note overrides an earlier one.
    range_notes: list[tuple[Array, PredictionNote]]
    missing_notes: list[tuple[Array, PredictionNote]]


def read_new_rows(
    table: Table, formula: Formula, layout: ColumnLayout, skip_unseen: bool = False
) -> NewRows:
    is_incomplete = np.zeros(len(table.frame), dtype=bool)
    range_notes, missing_notes = [], []
    columns: dict[str, Values] = {}
    # Text inputs come first, so that a condition such as g == "b" sees the matched levels.
    text_inputs = [column for column in formula.inputs if column.key in layout.levels]
    for column in dict.fromkeys([*text_inputs, *formula.predictors, *formula.offset_columns]):
        name = column.key
        if isinstance(column, Derived):
            parts = [part for part in find_columns(column.expression) if part.key not in columns]
            values: Values = evaluate_derived_column(
                column, columns | {part.key: read_new_column(table, part, layout) for part in parts}
            )
        else:
            values = read_new_column(table, column, layout)
        is_absent = is_missing(values)
        missing_notes.append((is_absent & ~is_incomplete, PredictionNote("missing", name)))
        is_incomplete |= is_absent
        if fitted_levels := layout.levels.get(name) or layout.numeric_levels.get(name):
            factor = to_factor(values)
            matched = match_levels(factor, fitted_levels)
            if (is_unseen := (matched.codes < 0) & ~is_absent).any():
                note = PredictionNote(
                    "unseen_level", name, factor[is_unseen].drop_unused_levels().levels
                )
                if not skip_unseen:
                    unseen = formatting.format_list(map(repr, note.levels))
                    choices = formatting.format_list(map(repr, fitted_levels), most=12)
                    raise InputError(
                        f"{name} has {unseen}, which the model never saw; its levels are "
                        f"{choices}. Correct or remove those rows"
                    )
                missing_notes.append((is_unseen, note))
                is_incomplete |= is_unseen
            values = matched if name in layout.levels else values
        elif name in layout.ranges and not isinstance(values, Factor):
            low, high = layout.ranges[name]
            is_outside = (values < low) | (values > high)
            range_notes.append((is_outside, PredictionNote("out_of_range", name)))
        columns[name] = values
    if layout.time and layout.time not in columns and layout.latest is not None:
        columns[layout.time] = _read_optional_column(table, layout.time, layout.latest)
    weights = read_new_weights(table, layout) if layout.weights else 1.0
    weights = np.where(np.isfinite(weights) & (weights > 0), weights, layout.typical_weight)
    return NewRows(columns, weights, is_incomplete, range_notes, missing_notes)


def read_new_weights(table: Table, layout: ColumnLayout) -> Array:
    """NaN where `table` lacks a value that the weights need."""
    text = str(layout.weights)
    expression = parse_row_expression(text) if layout.is_weight_expression else Column(text)
    columns = {
        c.key: _read_optional_column(table, c.name, np.nan) for c in find_columns(expression)
    }
    return evaluate_row_expression(expression, columns)


def read_new_column(table: Table, column: Column, layout: ColumnLayout) -> Values:
    """Read a lag from the column named `column.key` if present, otherwise from earlier rows."""
    lag = 0 if has_column(table, column.key) else column.lag
    name = find_column(table, column.name if lag else column.key)
    series = table.frame[name]
    if column.key in layout.levels:
        series = get_column_labels(table, name).astype("category")
    elif series.notna().any():
        expected_kind = "M" if column.name in layout.dates else "f"
        if series.dtype.kind != expected_kind:
            kind = "dates" if expected_kind == "M" else "numbers"
            raise InputError(f"{name!r} in {table.name} must hold {kind}, as it did in the fit")
    if not lag:
        return get_column_values(series, np.arange(len(series)))
    by = find_column(table, layout.series) if layout.series else None
    time = find_column(table, str(layout.time))
    # Local times repeat an hour at the end of daylight saving, so sort in UTC.
    positions, order = sort_by_time(convert_to_utc(table), time, by, table.frame[time])
    if len(positions) < len(series):
        raise InputError(f"lag() needs a value of {layout.time!r} in every row of {table.name}")
    return get_column_values(series, positions, order.steps, lag)[np.argsort(positions)]


def match_levels(factor: Factor, fitted_levels: tuple[str, ...]) -> Factor:
    canonical_levels = {normalize_column_name(level): level for level in fitted_levels} | {
        level: level for level in fitted_levels
    }
    levels = tuple(
        canonical_levels.get(level) or canonical_levels.get(normalize_column_name(level), level)
        for level in factor.levels
    )
    return Factor(factor.codes, levels).recode_levels(fitted_levels)


def _read_optional_column(table: Table, name: str, default: float) -> Array:
    """Read a column that affects only the intervals; `default` replaces missing values."""
    rows = np.arange(len(table.frame))
    values = (
        get_column_values(table.frame[find_column(table, name)], rows)
        if has_column(table, name)
        else None
    )
    if values is None or isinstance(values, Factor):
        return np.full(len(rows), default)
    return np.where(np.isnan(values), default, values)
