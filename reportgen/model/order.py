"""Row order: detection of the time column, panel series, gaps and seasonal cycles."""

import re
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from msgspec import Struct

from reportgen.core.arrays import Array, Factor
from reportgen.core.errors import InputError
from reportgen.data.table import Table

_YEAR_NAME_PATTERN = re.compile(
    r"year|^(period|month|quarter)$|^yr|yr$|^fy|date|^time$|season|jahr|ann[eé]e|^a[ñn]n?o$", re.I
)
_COUNTER_NAME_PATTERN = re.compile(
    r"t|(time|trend|period|hour|day|week|month|quarter|year)([ _.]?(no|number|index|id))?", re.I
)
# Dates that describe a row's subject, and not when it was observed.
_ATTRIBUTE_NAME_PATTERN = re.compile(
    r"birth|born|\b(d ?o ?b|yob|bdate|bday)\b|geb(urt|oren|\b)|naiss|nacim|nascita"
    r"|\bhir(e|ing)|join|employ|eintritt|embauche"
    r"|built|build|baujahr|construct|renovat|remod|found(ed|ing|ation)"
    r"|establish|incorporat|graduat|marri|death|died|retire|terminat|expir|matur|\bdue\b"
    r"|vintage|\bmodel|manufact|install|sign ?up|regist|member|since"
)
_OBSERVATION_NAME_PATTERN = re.compile(
    r"^(date|time|date ?time|day|week|month|quarter|year|period|index|datum|fecha|ds|dt|ts)$|stamp"
    r"|order|sale|sold|visit|sampl|obs|measur|record|transact|invoice|creat|read|trad|event|collect"
)
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_DAYS_PER_YEAR = 365.25
_MIN_SERIES_LENGTH = 4
_MAX_HOLIDAY_DAYS = 5


class Season(Struct, frozen=True):
    unit: str
    row_levels: Factor
    lag: int  # rows per cycle


class RowOrder(Struct, frozen=True):
    steps: Array  # rows k apart in one series differ by k
    time_column: str | None = None
    times: Array | None = None
    series_column: str | None = None  # the column that identifies the series of a panel
    seasons: tuple[Season, ...] = ()
    has_ties: bool = False  # some rows of one series have the same time


def to_numeric_array(column: pd.Series) -> Array:
    """Convert to floats; dates become days since 1970, as in R."""
    if column.dtype.kind == "M":
        return np.asarray((column.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D"))
    return column.to_numpy(dtype=float)


def is_year(name: str, values: Array) -> bool:
    if not _YEAR_NAME_PATTERN.search(name) or not len(values):
        return False
    return bool(values.min() >= 1500 and values.max() <= 2200)


def detect_time_columns(frame: pd.DataFrame, exclude: Collection[str]) -> Iterator[str]:
    """Yield the nearly complete date or year columns with one row per time in each series.

    Then yield the columns that number the periods of a single series.
    """
    for label, dtype in frame.dtypes.items():
        name = str(label)
        if name in exclude or not (dtype.kind == "M" or _YEAR_NAME_PATTERN.search(name)):
            continue
        column = frame[name].dropna()
        is_temporal = dtype.kind == "M" or (
            dtype.kind == "f" and is_year(name, to_numeric_array(column))
        )
        if (
            is_temporal
            and len(column) >= 0.8 * len(frame)
            and _is_observation_time(name, column)
            and (_is_single_series(column) or _detect_series_column(frame, name))
        ):
            yield name
    for name, dtype in zip(map(str, frame.columns), frame.dtypes, strict=True):
        if dtype.kind == "f" and name not in exclude and _COUNTER_NAME_PATTERN.fullmatch(name):
            steps = np.diff(np.sort(frame[name].dropna().to_numpy()))
            if (
                len(steps) >= 0.8 * len(frame)
                and steps.all()
                and _estimate_regular_step(steps) == 1
            ):
                yield name


def _is_observation_time(name: str, column: pd.Series) -> bool:
    """Whether the name, the order of the rows or a regular spacing shows a time of observation."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()
    if _ATTRIBUTE_NAME_PATTERN.search(words):
        return False
    times = to_numeric_array(column)
    steps = np.diff(times)
    is_sorted = max((steps >= 0).sum(), (steps <= 0).sum()) >= 0.75 * len(steps)
    return bool(
        _OBSERVATION_NAME_PATTERN.search(words)
        or is_sorted
        or _estimate_regular_step(np.diff(np.unique(times)))
    )


def convert_to_utc(table: Table) -> pd.DataFrame:
    """Return the frame with timezone-aware columns in UTC, in which no hour repeats."""
    frame = table.frame.copy(deep=False)
    for name, offsets in table.utc_offsets.items():
        frame[name] = frame[name].to_numpy() - offsets.to_numpy()
    return frame


def sort_by_time(
    frame: pd.DataFrame, time: str, cluster: str | None, local_times: pd.Series | None = None
) -> tuple[Array, RowOrder]:
    """Return the sorted indices of the rows that have a time, and their `RowOrder`.

    If `frame[time]` is in UTC, `local_times` give the calendar: weekdays, hours and months.
    """
    column = frame[time]
    has_dates = column.dtype.kind == "M"
    if column.dtype.kind not in "fM":
        raise InputError(
            f"--time needs dates or numbers, but {time!r} contains text; "
            "write dates as 2026-03-31, or number the periods"
        )
    times = to_numeric_array(column)
    if has_dates:
        times = times + _count_dst_ends(column) / 24
    series = (
        None
        if _is_single_series(pd.Series(times))
        else cluster or _detect_series_column(frame, time)
    )
    series_codes = pd.factorize(frame[series])[0] if series else np.zeros(len(frame), dtype=int)
    row_indices = np.lexsort((times, series_codes))
    row_indices = row_indices[~np.isnan(times[row_indices])]
    times = times[row_indices]
    breaks = (np.diff(series_codes[row_indices]) != 0) | _detect_gaps(times, has_dates)
    steps = np.arange(len(times))
    steps[1:] += np.cumsum(breaks)
    has_ties = bool(((np.diff(times) == 0) & ~breaks).any())
    times = to_numeric_array(column if local_times is None else local_times)[row_indices]
    if has_dates:
        seasons = _list_seasons(times)
    else:  # decimal years, as R's time series have them; the mid-month offset absorbs rounding
        seasons = (
            _list_seasons((times - 1970) * _DAYS_PER_YEAR + 14.5, only_yearly=True)
            if is_year(time, times)
            else ()
        )
    return row_indices, RowOrder(steps, time, times, series, seasons, has_ties)


def _count_dst_ends(column: pd.Series) -> Array:
    """Count the daylight saving time ends up to each row of a sorted column of local times.

    The count is zero throughout unless those repeated hours are the only steps backwards.
    """
    times = pd.DatetimeIndex(column)
    steps = np.diff(times.to_numpy()) / np.timedelta64(1, "m")
    is_backward_step = np.append(False, steps <= 0)
    is_dst_end = (times.day_of_week == 6) & (times.hour <= 3)
    is_dst_end &= np.append(False, steps == _estimate_regular_step(steps) - 60)
    return np.cumsum(is_backward_step) * bool((is_backward_step == is_dst_end).all())


def _estimate_regular_step(steps: Array) -> float:
    """Return the median positive step if most of `steps` are close to it, or else 0."""
    median_step = float(np.median(steps[steps > 0])) if (steps > 0).any() else 0
    return (
        median_step if median_step and np.mean(np.abs(steps / median_step - 1) < 0.15) >= 0.7 else 0
    )


def _detect_gaps(times: Array, has_dates: bool) -> Array:
    """Flag the intervals in which a regular series skips periods, except weekends and holidays."""
    intervals = np.diff(times)
    if not (median_step := _estimate_regular_step(intervals)):
        return np.zeros(len(intervals), dtype=bool)
    return np.asarray(intervals > max(1.5 * median_step, _MAX_HOLIDAY_DAYS * has_dates))


def _is_single_series(times: pd.Series) -> bool:
    return times.nunique() >= 0.9 * times.count()


def _detect_series_column(frame: pd.DataFrame, time: str) -> str | None:
    """Return the panel identifier, if any: a column whose levels have each time at most once."""
    frame = frame.dropna(subset=time) if frame[time].hasnans else frame
    times, unique_times = pd.factorize(frame[time])
    for name in frame.columns[:50]:
        codes, levels = pd.factorize(frame[name])
        has_enough_rows = len(frame) >= max(_MIN_SERIES_LENGTH, len(unique_times) / 2) * len(levels)
        if name != time and has_enough_rows and pd.Index(codes * len(frame) + times).is_unique:
            return str(name)
    return None


def _list_seasons(days: Array, only_yearly: bool = False) -> tuple[Season, ...]:
    unique_times = np.unique(days)
    if len(unique_times) < 8 or unique_times[0] < -100_000 or unique_times[-1] > 100_000:
        return ()
    interval, span = float(np.median(np.diff(unique_times))), unique_times[-1] - unique_times[0]
    timestamps = pd.DatetimeIndex((days * 86400).round().astype("datetime64[s]"))
    quarters = tuple(f"quarter {q}" for q in range(1, 5))
    hours = tuple(f"{hour:02}:00" for hour in range(24))
    cycles = [  # unit, codes, levels, days per cycle, whether the sampling interval resolves it
        ("quarter", timestamps.quarter - 1, quarters, _DAYS_PER_YEAR, 45 < interval < 100),
        ("month", timestamps.month - 1, _MONTHS, _DAYS_PER_YEAR, interval <= 45),
        ("weekday", timestamps.day_of_week, _WEEKDAYS, 7, interval <= 1.5 and not only_yearly),
        ("hour", timestamps.hour, hours, 1, interval <= 0.3 and not only_yearly),
    ]
    rows_per_day = (len(unique_times) - 1) / span
    return tuple(
        Season(unit, Factor(np.asarray(codes, dtype=int), levels), round(rows_per_day * cycle_days))
        for unit, codes, levels, cycle_days, is_resolved in cycles
        if is_resolved and span + 1.5 * interval >= 2 * cycle_days
    )


def count_gaps(order: RowOrder) -> Array:
    """Count the periods since each row's predecessor; infinite where a series starts."""
    assert order.times is not None
    waits, is_consecutive = np.diff(order.times), np.diff(order.steps) == 1
    step = np.median(waits[waits > 0]) if (waits > 0).any() else 1
    gaps = np.where(waits > 0, np.maximum(np.round(waits / step), 1), np.inf)
    return np.append(np.inf, np.where(is_consecutive, 1, gaps))
