"""Calendar periods: the unit of a series of dates, and the name of one period."""

from typing import Literal

import numpy as np

from reportgen.core.arrays import Array

type PeriodUnit = Literal["year", "quarter", "month", "week", "day", "time"]

_MONTH_COUNTS = {"year": 12, "quarter": 3, "month": 1}
_INTERVALS: dict[PeriodUnit, tuple[float, float]] = {  # in days
    "year": (360, np.inf),
    "quarter": (88, 94),
    "month": (27.5, 33),
    "week": (6.5, 7.5),
    "time": (0, 0.9),
}
_MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)


def convert_years(years: Array) -> Array:
    """Whole or decimal years as days since 1970, at the start of the nearest month."""
    return np.round((years - 1970) * 12).astype(int).astype("M8[M]").astype("M8[D]").astype(float)


def infer_unit(days: Array) -> PeriodUnit:
    """The unit that the median interval suggests; "day" for irregular dates."""
    intervals = np.diff(np.unique(days))
    interval = np.quantile(intervals, 0.5, method="lower") if len(intervals) else 1
    units = (unit for unit, (low, high) in _INTERVALS.items() if low <= interval <= high)
    return next(units, "day")


def number_periods(days: Array, unit: PeriodUnit) -> Array:
    """Consecutive periods get consecutive integers. The unit "time" counts minutes."""
    if unit in _MONTH_COUNTS:
        months = np.floor(days).astype(int).astype("M8[D]").astype("M8[M]").astype(int)
        return np.asarray(months // _MONTH_COUNTS[unit])
    return np.asarray(np.round(days * 1440) if unit == "time" else np.floor(days), dtype=int)


def format_period(number: int, unit: PeriodUnit) -> str:
    """`number` is from `number_periods`; a week is numbered by its day."""
    if unit in _MONTH_COUNTS:
        year, month = divmod(number * _MONTH_COUNTS[unit] + 1970 * 12, 12)
        prefix = {"year": "", "quarter": f"Q{month // 3 + 1} ", "month": f"{_MONTH_NAMES[month]} "}
        return f"{prefix[unit]}{year}"
    date, _, time = str(np.datetime64(number, "m" if unit == "time" else "D")).partition("T")
    year_text, month_text, day = date.rsplit("-", 2)
    text = f"{int(day)} {_MONTH_NAMES[int(month_text) - 1]} {year_text} {time}".strip()
    return f"the week of {text}" if unit == "week" else text
