"""Selects the complete cases that every model of one analysis is fitted to."""

from collections.abc import Iterable, Sequence
from copy import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct, field

from reportgen.core import formatting
from reportgen.core.arrays import Array, Factor, Values, to_factor
from reportgen.core.errors import InputError
from reportgen.core.labels import Labels
from reportgen.core.periods import convert_years
from reportgen.core.settings import Settings
from reportgen.data.codes import has_colliding_codes
from reportgen.data.columns import find_column, get_column_labels, has_column
from reportgen.data.notes import DroppedRows, DropReason
from reportgen.data.table import Table
from reportgen.data.values.validation import reject_censored_values, reject_missing_value_codes
from reportgen.formula.derived import evaluate_derived_column
from reportgen.formula.evaluate import evaluate_numeric
from reportgen.formula.tree import Column, Derived, Expression, Formula, Proportion, find_columns
from reportgen.model.order import (
    RowOrder,
    convert_to_utc,
    detect_time_columns,
    is_year,
    sort_by_time,
    to_numeric_array,
)
from reportgen.model.row_expressions import (
    evaluate_weights,
    list_expression_columns,
    resolve_weights,
)
from reportgen.model.specify import find_numeric_columns

# Verdicts on a large table depend on effect sizes, which this many rows estimate precisely.
SUBSAMPLE_SIZE = 10_000
_MIN_ROW_COUNT = 3
_MIN_CURVE_CLUSTER_COUNT = 20
_BLOCK_LENGTH = 20  # consecutive rows are sampled together, to preserve serial correlation


class Sample(Struct, frozen=True, dict=True):
    columns: dict[str, Values]
    row_indices: Array  # in the table
    labels: Labels
    order: RowOrder
    root_weights: Array  # all 1 in an unweighted fit
    weights: Expression | None
    cluster_column: str | None  # from --cluster, or detected
    clusters: Factor | None  # of that column, or the series of a panel
    dropped: tuple[DroppedRows, ...]
    errors: str = "auto"  # the inference method that was requested
    cache: dict[Any, Any] = field(default_factory=dict)  # shared by the candidates

    @property
    def weights_column(self) -> str | None:
        """The name of the weights' column, or the text of their expression."""
        weights = self.weights
        return weights.name if isinstance(weights, Column) else str(weights) if weights else None

    @property
    def weight_inputs(self) -> list[str]:
        return [column.name for column in find_columns(self.weights)] if self.weights else []

    def __len__(self) -> int:
        return len(self.row_indices)

    @cached_property
    def subsample_indices(self) -> Array:
        """Every row, or a fixed random sample of a large table."""
        if len(self) <= SUBSAMPLE_SIZE:
            return np.arange(len(self))
        # RandomState's stream is frozen, so a report verifies under later versions of numpy.
        blocks = np.random.RandomState(0).permutation(len(self) // _BLOCK_LENGTH)[
            : SUBSAMPLE_SIZE // _BLOCK_LENGTH
        ]
        return np.asarray(
            (np.sort(blocks)[:, None] * _BLOCK_LENGTH + np.arange(_BLOCK_LENGTH)).ravel()
        )

    @property
    def is_subsampled(self) -> bool:
        return len(self) > SUBSAMPLE_SIZE

    def take_rows(self, rows: Array | slice) -> dict[str, Values]:
        return {name: values[rows] for name, values in self.columns.items()}

    def can_estimate_curve(self, name: str) -> bool:
        """Whether a numeric column has enough independent values to show curvature.

        A curve in a property of a few clusters would only fit their random intercepts.
        """
        if (
            self.cluster_column
            and self.clusters
            and len(self.clusters.levels) < _MIN_CURVE_CLUSTER_COUNT
        ):
            rows = self.subsample_indices
            values, clusters = np.asarray(self.columns[name][rows]), self.clusters[rows]
            by_cluster = np.zeros(len(clusters.levels))
            by_cluster[clusters.codes] = values
            if name != self.cluster_column and (by_cluster[clusters.codes] == values).all():
                return False
        return self.count_distinct(name) > 2

    def count_distinct(self, name: str) -> int:
        """Count the distinct values of column `name` in the subsample."""
        if ("distinct", name) not in self.cache:
            values = self.columns[name][self.subsample_indices]
            count = len(np.unique(values.codes if isinstance(values, Factor) else values))
            self.cache["distinct", name] = count
        return int(self.cache["distinct", name])


def select_sample(table: Table, formula: Formula, settings: Settings) -> Sample:
    frame = table.frame
    weights = resolve_weights(table, settings.weights)
    cluster, time = (
        find_column(table, name) if name else None for name in (settings.cluster, settings.time)
    )
    response = find_columns(formula.response)
    required_columns = dict.fromkeys([*response, *formula.inputs])
    has_lags = any(column.lag for column in required_columns)
    if not time and has_lags:
        raise InputError("lag() requires a row order; add --time COLUMN")
    reject_biasing_values(table, formula, settings)
    utc_frame = convert_to_utc(table)
    time = time or _detect_complete_time_column(utc_frame, formula)
    if time and has_colliding_codes(table, time) and table.column_formats[time].kind == "number":
        raise InputError(
            f"the periods in {time!r} differ in a trailing zero, as 2021.1 and 2021.10 do, so as "
            "numbers they are out of order; write them as dates, or pad them as in 2021.01"
        )
    row_indices, order = np.arange(len(frame)), RowOrder(np.arange(len(frame)))
    dropped = []
    if time:
        row_indices, order = sort_by_time(utc_frame, time, cluster, frame[time])
        if rows_without_time := tuple(frame.index[frame[time].isna().to_numpy()]):
            dropped.append(DroppedRows(rows_without_time, DropReason.MISSING_VALUE, time))
    if has_lags and order.has_ties:
        raise InputError(
            f"lag() is ambiguous, because values of {time!r} repeat; "
            "pass the column that identifies the series to --cluster"
        )
    required_columns |= dict.fromkeys(find_columns(weights) if weights else ())
    required_columns |= dict.fromkeys([Column(cluster)] if cluster else ())
    columns = {
        c.key: get_column_values(table.lagged_columns[c.key], row_indices)
        if c.key in table.lagged_columns
        else get_column_values(frame[c.name], row_indices, order.steps, c.lag)
        for c in required_columns
    }

    exclusions = [(DropReason.MISSING_VALUE, name, is_missing(v)) for name, v in columns.items()]
    if weights:
        is_zero = evaluate_weights(weights, columns) == 0
        exclusions.append((DropReason.ZERO_WEIGHT, str(weights).strip("`"), is_zero))
    if isinstance(formula.response, Proportion):
        trials = formula.response.right
        is_empty = evaluate_numeric(trials, columns, {}) == 0
        exclusions.append((DropReason.ZERO_WEIGHT, str(trials), is_empty))
    is_complete = np.ones(len(row_indices), dtype=bool)
    for reason, name, mask in exclusions:
        if (is_dropped := mask & is_complete).any():
            rows = tuple(frame.index[np.sort(row_indices[is_dropped])])
            dropped.append(DroppedRows(rows, reason, name))
            is_complete &= ~is_dropped
    row_count = int(is_complete.sum())
    if row_count < _MIN_ROW_COUNT:
        raise InputError(
            format_too_few_rows_error(row_count, f"at least {_MIN_ROW_COUNT}", dropped)
        )

    selection = slice(None) if is_complete.all() else is_complete
    row_indices, order = row_indices[selection], _subset_order(order, selection, row_count)
    columns = {name: _drop_unused_levels(values[selection]) for name, values in columns.items()}
    columns |= {
        c.key: evaluate_derived_column(c, columns)
        for c in formula.predictors
        if isinstance(c, Derived)
    }
    root_weights = np.ones(row_count)
    if weights:
        root_weights = np.sqrt(_require_valid_weights(weights, columns))
    clusters = None
    if group_column := cluster or order.series_column:
        clusters = to_factor(
            _drop_unused_levels(get_column_values(frame[group_column], row_indices))
        )
        if cluster and len(clusters.levels) < 2:
            raise InputError(f"--cluster needs at least two groups, but {cluster!r} has one value")
    labels = _build_labels(table, row_indices, columns, order, settings)
    return Sample(
        columns,
        row_indices,
        labels,
        order,
        root_weights,
        weights,
        cluster,
        clusters,
        tuple(dropped),
        settings.errors,
    )


def reject_biasing_values(table: Table, formula: Formula, settings: Settings) -> None:
    """Raise for censored cells and missing-value codes in the model's columns that `table` has."""

    def resolve_names(names: Iterable[str | None]) -> list[str]:
        return [find_column(table, name) for name in names if name and has_column(table, name)]

    names = resolve_names(
        [
            *formula.names,
            *list_expression_columns(settings.weights),
            settings.weights,
            settings.time,
        ]
    )
    reject_censored_values(table, names, settings)
    # In a factor, a code is a separate level and biases no slope.
    numeric = resolve_names(find_numeric_columns(formula, formula.variables, settings))
    reject_missing_value_codes(table, numeric, settings)


def _detect_complete_time_column(frame: pd.DataFrame, formula: Formula) -> str | None:
    """Return the first detected time column that is present in every complete case."""
    response = [column.name for column in find_columns(formula.response)]
    required_columns = list(formula.names)
    for name in detect_time_columns(frame, response):
        if frame.loc[frame[name].isna().to_numpy(), required_columns].isna().any(axis=1).all():
            return name
    return None


def get_column_values(
    column: pd.Series, row_indices: Array, steps: Array | None = None, lag: int = 0
) -> Values:
    """Return the values at `row_indices`, or those `lag` steps earlier in the same series."""
    is_unavailable = None
    if lag and steps is not None:
        lagged = np.maximum(np.arange(len(steps)) - lag, 0)
        row_indices, is_unavailable = row_indices[lagged], steps - steps[lagged] != lag
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()[row_indices].astype(np.int32)
        levels = tuple(column.cat.categories)
        return Factor(
            codes if is_unavailable is None else np.where(is_unavailable, -1, codes), levels
        )
    numbers = to_numeric_array(column)
    if len(row_indices) != len(numbers) or (row_indices[1:] <= row_indices[:-1]).any():
        numbers = numbers[row_indices]  # otherwise the sample shares the table's memory
    return numbers if is_unavailable is None else np.where(is_unavailable, np.nan, numbers)


def is_missing(values: Values) -> Array:
    return values.codes < 0 if isinstance(values, Factor) else np.asarray(np.isnan(values))


def format_too_few_rows_error(
    row_count: int, requirement: str, dropped: Sequence[DroppedRows]
) -> str:
    counts = formatting.format_list(
        f"{len(d.rows):,} with "
        f"{'a weight of zero in' if d.reason is DropReason.ZERO_WEIGHT else 'no value for'} "
        f"{d.column}"
        for d in dropped
    )
    cause = f" after dropping {counts}" if dropped else ""
    return (
        f"too few rows: {row_count:,} usable{cause}, and the model needs {requirement}; "
        "add rows, or use fewer columns"
    )


def _drop_unused_levels(values: Values) -> Values:
    return values.drop_unused_levels() if isinstance(values, Factor) else values


def _require_valid_weights(expression: Expression, columns: dict[str, Values]) -> Array:
    weights = evaluate_weights(expression, columns)
    if invalid_count := int(np.sum(~np.isfinite(weights) | (weights < 0))):
        raise InputError(
            f"--weights needs positive numbers, but {str(expression)!r} is negative, infinite or "
            f"undefined in {formatting.format_count(invalid_count, 'row')}; change the weights, or "
            "exclude those rows with --where"
        )
    return weights


def _subset_order(order: RowOrder, selection: Array | slice, row_count: int) -> RowOrder:
    if order.times is None:
        return RowOrder(np.arange(row_count))
    seasons = tuple(
        replace(season, row_levels=season.row_levels[selection]) for season in order.seasons
    )
    return replace(
        order, steps=order.steps[selection], times=order.times[selection], seasons=seasons
    )


def _build_labels(
    table: Table,
    row_indices: Array,
    columns: dict[str, Values],
    order: RowOrder,
    settings: Settings,
) -> Labels:
    def resolve_keys(mapping: dict[str, str]) -> dict[str, str]:
        # One settings file serves many tables, so names absent from `table` are ignored.
        return {find_column(table, k): v for k, v in mapping.items() if has_column(table, k)}

    numeric = {name: values for name, values in columns.items() if not isinstance(values, Factor)}
    if order.time_column and order.times is not None:
        numeric[order.time_column] = order.times
    return Labels(
        rows=table.frame.index[row_indices],
        ids=get_column_labels(table, settings.id).iloc[row_indices] if settings.id else None,
        labels=resolve_keys(settings.labels),
        units=resolve_keys(settings.units),
        dates=frozenset(str(name) for name, t in table.frame.dtypes.items() if t.kind == "M"),
        years=frozenset(name for name, values in numeric.items() if is_year(name, values)),
        redact=settings.redact,
        days=_get_row_days(table, order),
    )


def _get_row_days(table: Table, order: RowOrder) -> Array | None:
    name, times = order.time_column, order.times
    if name is None or times is None or table.frame[name].dtype.kind == "M":
        return times
    return convert_years(times) if is_year(name, times) else None
