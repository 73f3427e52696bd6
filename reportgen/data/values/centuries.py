"""The century of two-digit years. It is independent of the current date, for reproducibility."""

import re

import numpy as np

from reportgen.data.column_format import ColumnFormat
from reportgen.data.notes import Note, ValueNote
from reportgen.data.raw import Mask
from reportgen.data.values.dates import Times

# The default and the maximum pivot, which is the last year of the 100-year window.
_PIVOTS, _BIRTH_PIVOTS = (2040, 2068), (2029, 2029)
_BIRTH_NAME = re.compile(r"born|birth|(?<![a-z])dob(?![a-z])|geb|naiss|nacim", re.IGNORECASE)


def resolve_century(
    name: str, times: Times, is_short: Mask, fitted: ColumnFormat | None
) -> tuple[Times, list[Note]]:
    """Return `times` with the years marked by `is_short` moved to the inferred century."""
    is_short = is_short & ~np.isnat(times)
    if not is_short.any():
        return times, []
    parsed_years = times[is_short].astype("M8[Y]").astype(int) + 1970
    if fitted and fitted.kind == "date" and fitted.span:
        pivot = 1970 + round(sum(fitted.span) / 2 / 365.25) + 50
    else:
        pivot = _choose_pivot_year(
            np.unique(parsed_years), *_BIRTH_PIVOTS if _BIRTH_NAME.search(name) else _PIVOTS
        )
    years = pivot - (pivot - parsed_years) % 100
    months, times = times[is_short].astype("M8[M]"), times.copy()
    times[is_short] = (
        months + (12 * (years - parsed_years)).astype("m8[M]") + (times[is_short] - months)
    )
    centuries, year_range = tuple(np.unique(years // 100)), (years.min(), years.max())
    return times, [Note(ValueNote.TWO_DIGIT_YEARS, name, values=centuries, detail=year_range)]


def _choose_pivot_year(years: np.ndarray, default_pivot: int, max_pivot: int) -> int:
    """Return `default_pivot`, unless it would split a contiguous range of `years`."""
    gaps = {pivot: 100 - np.ptp((pivot - years) % 100) for pivot in range(2000, max_pivot + 1)}
    widest = max(gaps, key=lambda pivot: (gaps[pivot], -abs(pivot - default_pivot)))
    return widest if gaps[widest] > 3 * gaps[default_pivot] else default_pivot
