"""Fiscal years, year.month periods and clock times, which enter a model as numbers."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen.data.column_format import ColumnFormat, ColumnKind
from reportgen.data.notes import NumberFeature
from reportgen.data.raw import FloatArray, TextColumn, encode_dictionary, match_regex, sample_cells
from reportgen.data.values.numbers import ParsedNumbers

_FISCAL = (
    r"(?i)^(?:[a-z]y ?)?(?P<first>(?:1[89]|20)\d\d) ?[-–/] ?(?P<second>\d\d|\d{4})"
    r"(?:\*+| ?[(\[]\w[)\]])?$"
)
# Days come first in a workbook's durations, as Python prints them.
_CLOCK = (
    r"(?i)^(?P<minus>-?)(?:(?P<days>\d+) days?, )?(?P<hours>\d{1,5}):"
    r"(?P<minutes>[0-5]\d(?:\.\d+)?)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)?$"
)
_MAX_TIME_LABEL_COUNT = 10
_MIN_PERIOD_COUNT = 8
_PERIODS_PER_YEAR: dict[ColumnKind, int] = {"year.month": 12, "year.quarter": 4}


def parse_fiscal_years(text: TextColumn, fitted: ColumnFormat | None) -> ParsedNumbers | None:
    """Parse 2010/11 as 2010, if every such cell names two consecutive years."""
    if (fitted and fitted.kind == "date") or not (parts := _extract_groups(text, _FISCAL)):
        return None
    first, second = (_parse_group(parts, name) for name in ("first", "second"))
    is_parsed = ~np.isnan(first)
    if not ((second == first + 1) | (second == (first + 1) % 100))[is_parsed].all():
        return None
    # On its own, 2010-11 is November.
    if np.ptp(first[is_parsed]) == 0 and 0 < second[is_parsed][0] <= 12 and not fitted:
        return None
    feature = NumberFeature.FISCAL_YEARS
    return ParsedNumbers(
        first, unparsed=text.get_valid_mask() & ~is_parsed, features=(feature,), kind="fiscal year"
    )


def parse_year_periods(
    values: FloatArray, fitted: ColumnFormat | None, has_explicit_october: bool
) -> tuple[FloatArray, ColumnKind] | None:
    """Convert 2021.1 to 2021.12 (or quarters) to decimal years, with NaN for ambiguous values."""
    if not 1800 < np.fmin.reduce(values) <= np.fmax.reduce(values) < 2200:
        return None
    is_parsed = ~np.isnan(values)
    hundredths = np.round(values[is_parsed] * 100)
    if np.abs(values[is_parsed] * 100 - hundredths).max() > 0.02:  # float32 is inexact
        return None
    years, suffixes = np.divmod(hundredths, 100)
    distinct_suffixes = set(np.unique(suffixes).tolist())
    is_quarterly, is_padded = (
        distinct_suffixes <= {10, 20, 30, 40},
        distinct_suffixes <= set(range(1, 13)),
    )
    if not is_padded and not distinct_suffixes <= {*range(10, 100, 10), 11, 12}:
        return None
    kind: ColumnKind = "year.quarter" if is_quarterly else "year.month"
    if fitted:
        kind = fitted.kind
        if kind not in _PERIODS_PER_YEAR or (kind == "year.quarter" and not is_quarterly):
            return None
    elif (
        len(np.unique(hundredths)) < _MIN_PERIOD_COUNT
        or (is_quarterly and len(distinct_suffixes) < 4)
        # Without November or December these may be decimal years, or a measurement.
        or not (is_quarterly or distinct_suffixes & {11, 12})
        or (is_padded and np.ptp(years) == 0)
    ):
        return None
    is_padded = is_padded and (has_explicit_october or min(distinct_suffixes) < 10)
    periods = suffixes if is_padded else np.where(suffixes % 10, suffixes, suffixes / 10)
    result = values.copy()
    result[is_parsed] = years + (periods - 1) / _PERIODS_PER_YEAR[kind]
    if kind == "year.month" and not is_padded:
        result[is_parsed] = _resolve_octobers(years * 12 + periods - 1) / 12
    return result, kind


def _resolve_octobers(months: FloatArray) -> FloatArray:
    """Distinguish 2021.10 from 2021.1, which are equal as floats, by adjacent sorted rows."""
    is_first = np.diff(months, prepend=np.nan) != 0
    runs = months[is_first]
    neighbours = np.array([np.append(np.nan, runs[:-1]), np.append(runs[1:], np.nan)])
    is_january, is_october = ((np.abs(neighbours - runs - k) == 1).any(axis=0) for k in (0, 9))
    # A sort by value puts both before November, so that neighbour proves nothing alone.
    is_october &= (neighbours == runs + 8).any(axis=0) | np.isnan(neighbours).any(axis=0)
    is_sorted = (np.abs(np.diff(runs)) == 1).sum() >= 0.5 * (len(runs) - 3)
    resolved = np.where(is_sorted & (is_january != is_october), runs + 9 * is_october, np.nan)
    return np.where(runs % 12 == 0, resolved, runs)[np.cumsum(is_first) - 1]


def parse_clock_times(text: TextColumn, fitted: ColumnFormat | None) -> ParsedNumbers | None:
    """Parse 1:30 as 1.5, which is valid for both hours:minutes and minutes:seconds."""
    if not (parts := _extract_groups(text, _CLOCK)):
        return None
    hours = _parse_group(parts, "hours")
    is_parsed = ~np.isnan(hours)
    distinct_count = len(encode_dictionary(text.cells)[1])
    is_categorical = distinct_count <= min(_MAX_TIME_LABEL_COUNT, is_parsed.sum() / 2) and not (
        fitted and fitted.kind == "time"
    )
    if (
        is_categorical or match_regex(text.cells, r"^\d+:\d{3}").any()
    ):  # shifts, or ratios such as 1:100
        return None
    days, minutes, seconds = (_parse_group(parts, name) for name in ("days", "minutes", "seconds"))
    has_seconds = ~np.isnan(seconds)
    if has_seconds.any() and (is_parsed & ~has_seconds).any():  # 59:30 beside 1:02:10
        return None
    meridiem = pc.utf8_lower(pc.struct_field(parts, "half"))
    hours = np.where(
        match_regex(meridiem, "m"), hours % 12 + 12 * match_regex(meridiem, "p"), hours
    )
    sign = np.where(match_regex(pc.struct_field(parts, "minus"), "-"), -1, 1)
    hours += minutes / 60 + np.nan_to_num(seconds) / 3600
    values = np.where(np.isnan(days), sign * hours, sign * 24 * days + hours)
    feature = (
        NumberFeature.TIME_WITH_SECONDS if has_seconds.any() else NumberFeature.TIME_WITHOUT_SECONDS
    )
    return ParsedNumbers(
        values, unparsed=text.get_valid_mask() & ~is_parsed, features=(feature,), kind="time"
    )


def _extract_groups(text: TextColumn, pattern: str) -> pa.Array | None:
    """Return the groups of `pattern` for each cell, or None if too many cells do not match."""
    sampled_cells = sample_cells(text.cells)
    if sum(bool(re.match(pattern, cell)) for cell in sampled_cells) <= len(sampled_cells) / 2:
        return None
    parts = pc.extract_regex(text.cells, pattern)
    unparsed_count = parts.null_count - text.cells.null_count
    return parts if unparsed_count <= max(1, text.get_valid_mask().sum() / 5) else None


def _parse_group(parts: pa.Array, name: str) -> FloatArray:
    cells = TextColumn.from_strings(pc.struct_field(parts, name)).cells
    return np.array(cells.cast(pa.float64()), dtype=float)
