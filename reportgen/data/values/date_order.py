"""Resolution of the order in 03/04/2026 from the column, `--date-order` or the rest of the file."""

from typing import Any

import numpy as np
import pandas as pd

from reportgen.data.column_format import ColumnFormat
from reportgen.data.formatting import quote_value
from reportgen.data.notes import Note, ValueNote
from reportgen.data.raw import DateOrder, Mask, TextColumn, match_regex
from reportgen.data.values.ambiguity import (
    AmbiguityError,
    FileFormat,
    format_first_cell,
    get_single_item,
)
from reportgen.data.values.centuries import resolve_century
from reportgen.data.values.dates import ParsedDates, Times

_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_MIN_SWAPPED_COUNT = 3


def resolve_date_order(
    name: str,
    text: TextColumn,
    dates: ParsedDates,
    file_format: FileFormat,
    index: pd.Index,
    option: DateOrder | None,
    fitted: ColumnFormat | None,
) -> tuple[Times, list[Note], ColumnFormat]:
    candidates = dates.candidates
    first, *others = candidates.values()
    is_ambiguous = np.zeros(len(first), dtype=bool)
    for other in others:
        is_ambiguous |= first.view(np.int64) != other.view(np.int64)
    file_order: Any = get_single_item(file_format.date_orders)
    fitted_order = fitted and fitted.date_order
    order: Any = next(iter(candidates))
    if is_ambiguous.any():
        order = option or file_order or _find_monthly_order(candidates) or fitted_order
    if order not in candidates:
        raise AmbiguityError(
            f"the dates in column {quote_value(name)} may be "
            f"{' or '.join(_ORDER_NAMES[order] for order in candidates)}; add --date-order dmy or "
            "--date-order mdy, or write the dates as 2026-04-03",
            format_first_cell(text, is_ambiguous, index),
            "date_order",
        )
    values, notes = resolve_century(name, candidates[order], dates.has_short_year, fitted)
    if order:
        notes.insert(0, Note(ValueNote.DATE_ORDER, name, values=(order,)))
    if dates.are_intervals:
        notes.append(Note(ValueNote.DATE_INTERVALS, name))
    if order and (swapped := _detect_swapped_dates(text, values)).any():
        values = values.copy()
        values[swapped] = _swap_day_and_month(values[swapped])
        notes.append(
            Note(ValueNote.SWAPPED_DAY_AND_MONTH, name, warning=True, rows=tuple(index[swapped]))
        )
    mismatches = np.flatnonzero(
        np.isnat(values) & ~np.logical_and.reduce([np.isnat(r) for r in candidates.values()])
    )
    if len(mismatches):
        rows, cells = tuple(index[mismatches]), tuple(text.get_strings(mismatches))
        notes.append(
            Note(ValueNote.DATE_ORDER_MISMATCH, name, detail=cells, warning=True, rows=rows)
        )
    is_determined = order and (is_ambiguous.any() or len(candidates) == 1)  # 01/01 fits both
    return values, notes, ColumnFormat("date", date_order=order if is_determined else file_order)


def _find_monthly_order(candidates: dict[str, Times]) -> str | None:
    """Return the order that yields more than 12 consecutive month starts, if any."""
    for order, times in candidates.items():
        days = np.unique(times[~np.isnat(times)])
        months = days.astype("M8[M]")
        if len(days) > 12 and (days == months).all() and (np.diff(months).astype(int) == 1).all():
            return order
    return None


def _detect_swapped_dates(text: TextColumn, times: Times) -> Mask:
    """A spreadsheet in the opposite locale converts 03/04 wrongly, and leaves 13/04 as text.

    Then every converted date has a day from 1 to 12, and every text date a later one.
    """
    is_converted, days = match_regex(text.cells, r"^\d{4}-"), pd.DatetimeIndex(times).day.to_numpy()
    is_early, is_late = days <= 12, days > 12
    has_pattern = not (is_converted & is_late).any() and not (~is_converted & is_early).any()
    return is_early & bool(has_pattern and min(is_early.sum(), is_late.sum()) >= _MIN_SWAPPED_COUNT)


def _swap_day_and_month(times: Times) -> Times:
    """Exchange day and month, preserving the time of day."""
    dates = pd.DatetimeIndex(times)
    months = times.astype("M8[Y]") + (dates.day.to_numpy() - 1).astype("m8[M]")
    days = months + (dates.month.to_numpy() - 1).astype("m8[D]")
    return np.asarray(days + (times - times.astype("M8[D]")))
