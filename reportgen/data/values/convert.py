"""Type conversion of columns, using the whole file to resolve ambiguous formats."""

import re
from copy import replace
from datetime import tzinfo
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, field

from reportgen.core.concurrency import map_concurrently
from reportgen.data.column_format import ColumnFormat
from reportgen.data.formatting import quote_value
from reportgen.data.names import normalize_column_name
from reportgen.data.notes import Note, ValueNote
from reportgen.data.raw import (
    FloatArray,
    Mask,
    RawColumn,
    RawTable,
    ReadOptions,
    TextColumn,
    match_regex,
    set_null,
    to_mask,
)
from reportgen.data.values.ambiguity import AmbiguityError, FileFormat, resolve_number_format
from reportgen.data.values.code_detection import has_leading_zeros, is_postal_name
from reportgen.data.values.date_order import resolve_date_order
from reportgen.data.values.dates import ParsedDates, Times, parse_dates
from reportgen.data.values.levels import parse_factor
from reportgen.data.values.missing import (
    NON_DETECT_MARKERS,
    NUMERIC_MISSING_MARKERS,
    detect_missing_codes,
    parse_numeric_markers,
)
from reportgen.data.values.numbers import ParsedNumbers, parse_numbers, parse_plain_numbers
from reportgen.data.values.periods import parse_clock_times, parse_fiscal_years, parse_year_periods

# Not "sales to date", which holds amounts.
_DATE_NAME = re.compile(r"([a-z]{3,}[ _])?date|datum|fecha|day|week|month", re.IGNORECASE)


class ConvertedColumn(Struct, frozen=True):
    values: npt.NDArray[Any] | pd.Categorical
    notes: list[Note] = field(default_factory=list)
    source_text: Any = None  # the source text, if `values` may not preserve it
    error: str | None = None
    column_format: ColumnFormat | None = None
    utc_offsets: npt.NDArray[np.timedelta64] | None = None
    missing_setting: str | None = None  # the setting that would resolve `error`


class _ParseResult(Struct, frozen=True):
    """The result of parsing a column independently of the others."""

    parsed: ParsedNumbers | ParsedDates | None = None
    markers: tuple[str, ...] = ()  # of missing values


def convert_columns(raw: RawTable, options: ReadOptions) -> list[ConvertedColumn]:
    results = map_concurrently(
        lambda pair: _parse_column(*pair, options),
        zip(raw.names, raw.columns, strict=True),
        len(raw.index) * len(raw.names),
    )
    file_format = FileFormat.infer([result.parsed for result in results], raw.separator)
    is_na_missing_elsewhere = any("NA" in result.markers for result in results)
    time_zones = {raw.names[position]: zone for position, zone in raw.time_zones.items()}

    def resolve_type(name: str, column: RawColumn, result: _ParseResult) -> ConvertedColumn:
        if not isinstance(column, TextColumn):
            if column.dtype.kind == "M":
                return _convert_to_local_time(column, time_zones.get(name))
            return ConvertedColumn(
                column, column_format=ColumnFormat("code" if is_postal_name(name) else "number")
            )
        message = setting = None
        try:
            if result.parsed:
                return _resolve_format(name, column, result, file_format, raw.index, options)
        except AmbiguityError as error:
            message, setting = error.format_message(options.redact), error.setting
        factor, spelling, notes = parse_factor(
            name, column, options.missing, is_na_missing_elsewhere
        )
        return ConvertedColumn(factor, notes, spelling, message, missing_setting=setting)

    def convert_column(name: str, raw_column: RawColumn, result: _ParseResult) -> ConvertedColumn:
        column = _mask_missing_values(
            name, resolve_type(name, raw_column, result), raw.index, options
        )
        column = _convert_year_periods(
            name, raw_column, column, options.fitted_formats.get(normalize_column_name(name))
        )
        return _convert_serial_dates(name, column)

    return list(map(convert_column, raw.names, raw.columns, results, strict=True))


def _convert_to_local_time(times: Times, zone: tzinfo | None) -> ConvertedColumn:
    """`times` are in UTC if `zone` is given."""
    if zone is None:
        return ConvertedColumn(times, column_format=ColumnFormat("date"))
    local = pd.DatetimeIndex(times, tz="UTC").tz_convert(zone).tz_localize(None).to_numpy()
    return ConvertedColumn(local, column_format=ColumnFormat("date"), utc_offsets=local - times)


def _parse_column(name: str, column: RawColumn, options: ReadOptions) -> _ParseResult:
    if not isinstance(column, TextColumn) or column.levels is not None:
        return _ParseResult()
    if not options.missing and (numbers := parse_plain_numbers(column)):
        return _ParseResult(numbers)
    cells = pc.utf8_trim_whitespace(column.cells)
    markers = pa.array(
        [*NUMERIC_MISSING_MARKERS, *(marker.strip().lower() for marker in options.missing)]
    )
    is_marker = pc.is_in(pc.ascii_lower(cells), markers)
    present_markers = tuple(sorted(pc.unique(cells.filter(is_marker)).to_pylist()))
    text = replace(column, cells=set_null(cells, is_marker))
    if present_markers and text.cells.null_count == len(text):  # "None" alone may be a level
        return _ParseResult()
    fitted = options.fitted_formats.get(normalize_column_name(name))
    parsed = (
        parse_plain_numbers(text)
        or parse_fiscal_years(text, fitted)
        or parse_dates(text, fitted)
        or parse_clock_times(text, fitted)
        or parse_numbers(text)
    )
    return _ParseResult(parsed, present_markers if parsed else ())


def _resolve_format(
    name: str,
    text: TextColumn,
    result: _ParseResult,
    file_format: FileFormat,
    index: pd.Index,
    options: ReadOptions,
) -> ConvertedColumn:
    parsed, spelling, fitted = (
        result.parsed,
        None,
        options.fitted_formats.get(normalize_column_name(name)),
    )
    values: npt.NDArray[Any]
    if isinstance(parsed, ParsedNumbers):
        values, notes, column_format = resolve_number_format(
            name, text, parsed, file_format, index, options.decimal, fitted
        )
        has_label = ~np.isnan(values)
        if parsed.unparsed is not None:
            has_label |= parsed.unparsed
        undeclared = NON_DETECT_MARKERS - {marker.strip().lower() for marker in options.missing}
        non_detects = [marker for marker in result.markers if marker.lower() in undeclared]
        if non_detects:
            has_label |= to_mask(
                pc.is_in(pc.utf8_trim_whitespace(text.cells), pa.array(non_detects))
            )
        if fitted or non_detects or not parsed.is_plain or not _is_measurement(values, text):
            if column_format.kind == "number" and (
                is_postal_name(name) or has_leading_zeros(name, text)
            ):
                column_format = replace(column_format, kind="code")
            spelling = pd.array(set_null(text.cells, pa.array(~has_label)), dtype="str")
    else:
        assert parsed is not None
        values, notes, column_format = resolve_date_order(
            name, text, parsed, file_format, index, options.date_order, fitted
        )
        has_label = ~np.isnat(values) | parsed.unparsed
        spelling = pd.array(set_null(text.cells, pa.array(~has_label)), dtype="str")
    if result.markers:
        notes.append(Note(ValueNote.MISSING_MARKERS, name, values=result.markers))
    if parsed.unparsed is not None and parsed.unparsed.any():
        indices = np.flatnonzero(parsed.unparsed)
        is_numeric = isinstance(parsed, ParsedNumbers)
        kind = ValueNote.UNPARSED_NUMBERS if is_numeric else ValueNote.UNPARSED_DATES
        cells = tuple(text.get_strings(indices))
        notes.append(Note(kind, name, detail=cells, warning=True, rows=tuple(index[indices])))
    utc_offsets = parsed.utc_offsets if isinstance(parsed, ParsedDates) else None
    return ConvertedColumn(
        values, notes, spelling, column_format=column_format, utc_offsets=utc_offsets
    )


def _is_measurement(values: FloatArray, text: TextColumn) -> bool:
    """Mostly distinct non-integers are not labels, so their source text need not be kept."""
    head, cells = values[:200], text.cells.slice(0, 1000)
    if match_regex(cells, r"\.\d$").any() and match_regex(cells, r"\.\d+0$").any():  # 1.1 and 1.10
        return False
    return bool((head != np.floor(head)).mean() > 0.5 and len(set(head.tolist())) > len(head) / 2)


def _mask_missing_values(
    name: str, column: ConvertedColumn, index: pd.Index, options: ReadOptions
) -> ConvertedColumn:
    """Replace infinite and declared missing values with NaN, and detect sentinel codes."""
    values, notes = column.values, list(column.notes)
    if not isinstance(values, np.ndarray) or values.dtype.kind != "f":
        return replace(
            column, notes=notes + _check_missing_fraction(name, np.asarray(pd.isna(values)))
        )

    declared_codes = parse_numeric_markers(options.missing)
    if declared_codes and (is_declared := np.isin(values, declared_codes)).any():
        notes.append(Note(ValueNote.DECLARED_MISSING, name, rows=tuple(index[is_declared])))
        values = np.where(is_declared, np.nan, values)
    low, high = float(values.min()), float(values.max())
    if not (np.isfinite(low) and np.isfinite(high)):
        if (infinite := np.isinf(values)).any():
            notes.append(
                Note(ValueNote.INFINITE_VALUES, name, warning=True, rows=tuple(index[infinite]))
            )
            values = np.where(infinite, np.nan, values)
        notes += _check_missing_fraction(name, np.isnan(values))
        low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    for code in detect_missing_codes(values, low, high):
        # A fit rejects the code unless --not-missing lists it, so only new rows need the warning.
        kind, rows = ValueNote.SUSPECTED_MISSING_CODE, tuple(index[values == code])
        notes.append(
            Note(
                kind,
                name,
                detail=(code,),
                warning=bool(options.fitted_formats),
                rows=rows,
                code=code,
            )
        )
    spelling = column.source_text
    if spelling is not None and values is not column.values:
        spelling = spelling.copy()
        spelling[np.isnan(values) & ~np.isnan(column.values)] = None
    return replace(column, values=values, notes=notes, source_text=spelling)


def _convert_year_periods(
    name: str, raw: RawColumn, column: ConvertedColumn, fitted: ColumnFormat | None
) -> ConvertedColumn:
    values, column_format = column.values, column.column_format
    if not isinstance(values, np.ndarray) or not column_format or column_format.kind != "number":
        return column
    numbers, has_explicit_october = values, False
    # Text with both 2021.10 and 2021.2 distinguishes January from October: rewrite it as 2021.01.
    if isinstance(raw, TextColumn) and 1800 < np.fmin.reduce(values) < 2200:
        has_explicit_october = bool(match_regex(raw.cells, r"[.,]10\s*$").any())
        is_short = match_regex(raw.cells, r"^\s*\d{4}[.,]\d\s*$")
        if has_explicit_october:
            numbers = np.where(is_short, np.floor(values) + values % 1 / 10, values)
    if not (periods := parse_year_periods(numbers, fitted, has_explicit_october)):
        return column
    years, kind = periods
    if np.isnan(years).sum() > np.isnan(values).sum():
        message = (
            f"column {quote_value(name)} holds year.month numbers, in which January (2021.1) and "
            "October (2021.10) are the same number; write the months as text: 2021.01, 2021.10"
        )
        return replace(column, error=message)
    return replace(
        column,
        values=years,
        notes=[*column.notes, Note(ValueNote.YEAR_PERIODS, name, values=(kind,))],
        source_text=pd.array(values, dtype="str")
        if column.source_text is None
        else column.source_text,
        column_format=replace(column_format, kind=kind),
    )


def _convert_serial_dates(name: str, column: ConvertedColumn) -> ConvertedColumn:
    """Convert spreadsheet serial dates, in which 45292 is 1 January 2024."""
    days = column.values
    if not _DATE_NAME.fullmatch(name) or not isinstance(days, np.ndarray) or days.dtype.kind != "f":
        return column
    if not 25_000 < np.fmin.reduce(days) <= np.fmax.reduce(days) < 55_000:  # 1968 to 2050
        return column
    times = np.datetime64("1899-12-30", "us") + np.round(days * 86400).astype("m8[s]")
    note = Note(ValueNote.SERIAL_DATES, name)
    return replace(
        column, values=times, notes=[*column.notes, note], column_format=ColumnFormat("date")
    )


def _check_missing_fraction(name: str, is_missing: Mask) -> list[Note]:
    if is_missing.mean() < 0.5:
        return []
    counts = (int(is_missing.sum()), len(is_missing))
    return [Note(ValueNote.MOSTLY_MISSING, name, values=counts, warning=True)]
