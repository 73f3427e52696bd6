"""Parsing of dates in common formats, in every component order that fits the whole column."""

import re

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from reportgen.data.column_format import ColumnFormat
from reportgen.data.raw import (
    FloatArray,
    Mask,
    TextColumn,
    encode_dictionary,
    match_regex,
    sample_cells,
)

type Times = npt.NDArray[np.datetime64]
type Offsets = npt.NDArray[np.timedelta64]

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"\b({'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b"
_DATE_LIKE = re.compile(
    rf"\d[-/.]\d\d?[-/.]\d|^\d{{4}}[-/ ]?q[1-4]$|^q[1-4].\d{{4}}$|^\d{{4}}[-/m]\d\d$"
    rf"|^\d\d?/\d{{4}}$|\d年|({'|'.join(_MONTHS)}).*\d\d|\d{{4}}.({'|'.join(_MONTHS)})"
)
_ISO = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?$"
_INTERVAL = (
    r"(?i)^(.*?\d[-/. ]\w+[-/., ]+\d.*?)(?: +(?:-|to|bis) +| *[–—] *)\w.*\d.*$"
    r"|^(\d{4}-\d\d-\d\d[^/]*)/\d.*$"
)
_ZONED = (
    r"(?i)^(?P<local>.*?\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?) ?(?:z|utc|gmt)?"
    r"(?:(?P<hours>[-+]\d\d?):?(?P<minutes>\d\d)?)?$"
)
_MAX_PERIOD_LABEL_COUNT = 10
_CLOCK = (
    r"^(?P<day>.*?)(?:(?:,? +|t)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r"\s*(?P<half>[ap]m)?)?$"
)
# Rewritten to numbers between single spaces, with month names and quarters as m1 to m12.
_REWRITES = [
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", ""),
    (r"(\d)(st|nd|rd|th)\b( of)?", r"\1"),
    (r"(\d)([a-z])", r"\1 \2"),
    (r"([a-z])(\d)", r"\1 \2"),
    (r"\bm (\d\d)$", r"m\1"),
    *((rf"\bq {quarter + 1}\b", f"m{3 * quarter + 1}") for quarter in range(4)),
    (_MONTH, r"\1"),
    *((rf"\b{month}\b", f"m{i + 1}") for i, month in enumerate(_MONTHS)),
    (r"[-/.,\s年月日]+", " "),
]
_UNAMBIGUOUS_FORMATS = [
    *("%Y %m %d", "%Y m%m %d", "%d m%m %Y", "m%m %d %Y", "%d m%m %y", "m%m %d %y"),
    *("%Y %m", "%m %Y", "%Y m%m", "m%m %Y", "m%m %y"),
]
_FORMATS = {"dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"], "ymd": ["%y %m %d"]}


class ParsedDates(Struct, frozen=True):
    candidates: dict[str, Times]  # by order; "" if no cell depends on the order
    unparsed: Mask
    has_short_year: Mask  # two-digit years, whose century is unresolved
    utc_offsets: Offsets | None = None  # `candidates` are in local time
    are_intervals: bool = False  # `candidates` hold the start of each


def parse_dates(text: TextColumn, fitted: ColumnFormat | None = None) -> ParsedDates | None:
    sampled_cells = sample_cells(text.cells)
    if (
        sum(bool(_DATE_LIKE.search(cell.lower())) for cell in sampled_cells)
        <= len(sampled_cells) / 2
    ):
        return None
    codes, distinct = encode_dictionary(text.cells)
    # A few recurring intervals, such as the phases of a trial, are a factor.
    are_intervals = bool(match_regex(distinct, _INTERVAL).mean() > 0.5) and (
        len(distinct) > min(_MAX_PERIOD_LABEL_COUNT, len(codes) / 2)
        or (fitted is not None and fitted.kind == "date")
    )
    if are_intervals:
        distinct = pc.replace_substring_regex(distinct, _INTERVAL, r"\1\2")
    distinct, offsets = _split_utc_offsets(distinct)
    candidates = {
        order: _expand_codes(times, codes) for order, times in _parse_candidates(distinct).items()
    }
    unparsed = text.get_valid_mask()
    for times in candidates.values():
        unparsed &= np.isnat(times)
    filled = int(text.get_valid_mask().sum())
    if unparsed.sum() > max(filled / 5, min(1, filled - 2)):
        return None
    has_short_year = np.append(~match_regex(distinct, r"^[^:]*\d{4}"), False)[codes]
    utc_offsets = offsets[codes] if offsets.any() else None
    return ParsedDates(candidates, unparsed, has_short_year, utc_offsets, are_intervals)


def _split_utc_offsets(cells: pa.Array) -> tuple[pa.Array, Offsets]:
    """Return the cells without their UTC offsets, and the offsets (zero where absent)."""
    minutes = np.zeros(len(cells))
    if match_regex(cells, r"(?i)(z|utc|gmt|:\d\d.*[-+][\d:]+)$").any():
        parts = pc.extract_regex(cells, _ZONED)
        sign = np.where(match_regex(pc.struct_field(parts, "hours"), "-"), -1, 1)
        minutes = sign * (60 * _parse_group(parts, "hours") + _parse_group(parts, "minutes"))
        cells = pc.coalesce(pc.struct_field(parts, "local"), cells)
    if minutes.min() < -12 * 60:  # no timezone: 13:00-14:00 is an interval
        minutes[:] = 0
    return cells, minutes.astype("m8[m]").astype("m8[us]")


def _parse_group(parts: pa.Array, name: str) -> FloatArray:
    """Return a regex group's unsigned values, with 0 where it did not match."""
    digits = pc.utf8_ltrim(pc.struct_field(parts, name).fill_null(""), "+-")
    return np.array(pc.utf8_lpad(digits, 1, "0").cast("float64"))


def _parse_candidates(cells: pa.Array) -> dict[str, Times]:
    is_iso = match_regex(cells, _ISO)
    unambiguous = _parse_format(cells, "ISO8601", is_iso)
    if is_iso.all():
        return {"": unambiguous}
    parts = pc.extract_regex(pc.utf8_lower(cells.filter(~is_iso)), _CLOCK)
    codes, days = encode_dictionary(pc.struct_field(parts, "day"))
    is_dotted = match_regex(days, r"^\d+\.\d+\.\d+$").all()
    for pattern, replacement in _REWRITES:
        days = pc.replace_substring_regex(days, pattern, replacement)
    days, time_of_day = pc.utf8_trim_whitespace(days), _parse_time_of_day(parts)

    def apply_formats(parsed: Times, formats: list[str]) -> Times:
        times = np.full(len(days), np.datetime64("NaT", "us"))
        for date_format in formats:
            times = np.where(
                np.isnat(times), _parse_format(days, date_format, np.isnat(times)), times
            )
        result = parsed.copy()
        result[~is_iso] = np.where(
            np.isnat(parsed[~is_iso]), _expand_codes(times, codes) + time_of_day, parsed[~is_iso]
        )
        return result

    unambiguous = apply_formats(unambiguous, _UNAMBIGUOUS_FORMATS)
    candidates = {order: apply_formats(unambiguous, formats) for order, formats in _FORMATS.items()}
    unparsed = {order: np.isnat(times).sum() for order, times in candidates.items()}
    if min(unparsed.values()) == np.isnat(unambiguous).sum():
        return {"": unambiguous}
    # Nearly any dd/mm/yy is also a yy/mm/dd, so that order must bring the dates closer together.
    alternatives = [order for order in ("dmy", "mdy") if unparsed[order] <= unparsed["ymd"]]
    if any(
        _compute_range(candidates[order]) <= _compute_range(candidates["ymd"])
        for order in alternatives
    ):
        del candidates["ymd"], unparsed["ymd"]
    if is_dotted and unparsed["dmy"] == min(unparsed.values()):  # month.day.year is not in use
        return {"dmy": candidates["dmy"]}
    # Discard an order only if another parses a strict superset of its cells.
    is_unparsed = {order: np.isnat(times) for order, times in candidates.items()}
    return {
        order: times
        for order, times in candidates.items()
        if not any(
            unparsed[o] < unparsed[order] and (is_unparsed[o] <= is_unparsed[order]).all()
            for o in candidates
        )
    }


def _parse_format(cells: pa.Array, date_format: str, mask: Mask) -> Times:
    times = np.full(len(cells), np.datetime64("NaT", "us"))
    if mask.any():
        strings = cells.filter(mask).to_numpy(zero_copy_only=False)
        parsed = pd.to_datetime(strings, format=date_format, errors="coerce", utc=True)
        times[mask] = parsed.tz_localize(None).to_numpy()
    return times


def _parse_time_of_day(parts: pa.Array) -> npt.NDArray[np.timedelta64]:
    hour, minute, second = (_parse_group(parts, name) for name in ("hour", "minute", "second"))
    meridiem = pc.struct_field(parts, "half")
    hour = np.where(match_regex(meridiem, "m"), hour % 12 + 12 * match_regex(meridiem, "p"), hour)
    return np.asarray(np.round((hour * 3600 + minute * 60 + second) * 1e6), "timedelta64[us]")


def _expand_codes(times: Times, codes: npt.NDArray[np.intp]) -> Times:
    return np.asarray(np.append(times, np.datetime64("NaT", "us"))[codes])


def _compute_range(times: Times) -> int:
    parsed = times[~np.isnat(times)].astype(np.int64)
    return int(np.ptp(parsed)) if len(parsed) else 0
