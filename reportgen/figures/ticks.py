"""Axis limits, tick positions and tick labels."""

from functools import cache
from itertools import compress
from typing import Any

import numpy as np
from matplotlib import ticker
from msgspec import Struct

from reportgen.core import formatting
from reportgen.core.arrays import Array
from reportgen.figures.chart import Axis

_UNITS = ((1e12, " tn"), (1e9, " bn"), (1e6, " M"))
_DECIMAL_STEPS = (1, 2, 5, 10)


class AxisScale(Struct, frozen=True):
    axis: Axis
    low: float
    high: float

    def normalize_values(self, values: Any) -> Array:
        """Map the axis limits to 0 and 1."""
        fractions = (_transform_values(self.axis, values) - self.low) / (self.high - self.low)
        return np.asarray(np.minimum(np.maximum(fractions, -50), 50))

    def compute_ticks(self, max_count: int) -> list[tuple[float, str]]:
        if self.axis.categories:
            return list(enumerate(self.axis.categories))
        if self.axis.kind == "date":
            ticks = _compute_date_ticks(self.low, self.high, max_count)
        elif self.axis.kind == "log":
            ticks = _compute_log_ticks(self.low, self.high, max_count)
        else:
            locator = _get_locator(max_count, _DECIMAL_STEPS, self.axis.kind != "number")
            values = np.asarray(locator.tick_values(self.low, self.high))
            step = values[1] - values[0]
            is_year, largest = self.axis.kind == "year", np.abs(values).max()
            ticks = [(v, f"{v:g}" if is_year else _format_tick(v, step, largest)) for v in values]
        fractions = self.normalize_values([value for value, _ in ticks])
        return list(compress(ticks, (fractions >= -1e-9) & (fractions <= 1)))


def build_axis_scale(axis: Axis, extents: list[Array]) -> AxisScale:
    if axis.categories:
        return AxisScale(axis, -0.5, len(axis.categories) - 0.5)
    limits = [
        _transform_values(axis, _compute_finite_range(values, axis.kind == "log"))
        for values in extents
    ]
    finite_values = np.concatenate([np.empty(0), *limits])
    low, high = (
        (float(finite_values.min()), float(finite_values.max()))
        if len(finite_values)
        else (0.0, 1.0)
    )
    if high - low <= 1e-12 * abs(high):
        low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
    pad = 0.04 * (high - low)
    return AxisScale(axis, low - pad if axis.start is None else axis.start, high + pad)


@cache
def _get_locator(max_count: int, steps: tuple[int, ...], is_integer: bool) -> ticker.MaxNLocator:
    return ticker.MaxNLocator(max_count, steps=steps, integer=is_integer)


def _compute_finite_range(values: Array, positive_only: bool) -> Array:
    values = np.asarray(values, dtype=float)
    limits = np.array([values.min(initial=np.inf), values.max(initial=-np.inf)])
    if np.isfinite(limits).all() and (limits[0] > 0 or not positive_only):
        return limits
    finite_values = values[np.isfinite(values) & ((values > 0) | (not positive_only))]
    return (
        np.array([finite_values.min(), finite_values.max()])
        if len(finite_values)
        else finite_values
    )


def _transform_values(axis: Axis, values: Any) -> Array:
    values = np.asarray(values, dtype=float)
    return np.asarray(np.log10(np.maximum(values, 1e-300)) if axis.kind == "log" else values)


def _format_tick(value: float, step: float, largest: float) -> str:
    if abs(value) < step / 1e6:
        return "0"
    if largest >= 1e15 or step < 1e-5:
        digits = max(
            formatting.get_magnitude(value) - formatting.get_magnitude(step * 1.001) + 1, 1
        )
        return formatting.format_number(value, digits)
    unit, suffix = next(
        ((u, s) for u, s in _UNITS if largest >= 2 * u and step >= u / 100), (1, "")
    )
    decimals = max(-formatting.get_magnitude(step / unit * 1.001), 0)
    return f"{value / unit:,.{decimals}f}".replace("-", "−") + suffix


def _compute_log_ticks(low: float, high: float, max_count: int) -> list[tuple[float, str]]:
    powers = np.arange(np.floor(low), np.ceil(high) + 1)
    mantissas = (
        (1, 2, 5) if high - low < max_count / 3 else (1, 3) if high - low < max_count / 2 else (1,)
    )
    values = [
        mantissa * 10**power
        for power in powers[:: int((high - low) // max_count) + 1]
        for mantissa in mantissas
    ]
    return [(value, _format_tick(value, value, 2 * value)) for value in values]


def _compute_date_ticks(low: float, high: float, max_count: int) -> list[tuple[float, str]]:
    """Days since 1970, ticked at the coarsest calendar unit that gives enough ticks."""
    start, end = (np.datetime64(round(days * 86400), "s") for days in (low, high))
    units = {"Y": 365.25, "M": 30.4, "D": 1, "h": 1 / 24}
    unit = next((u for u, days in units.items() if high - low > 2.5 * days), "m")
    first, last = (int(timestamp.astype(f"M8[{unit}]").astype(int)) for timestamp in (start, end))
    steps = {"M": (1, 2, 3, 6, 10), "h": (1, 3, 6, 10)}.get(unit, _DECIMAL_STEPS)
    locator = _get_locator(max_count if unit == "Y" else max_count - 2, steps, True)
    timestamps = np.asarray(locator.tick_values(first, last + 1)).astype(int).astype(f"M8[{unit}]")
    texts = (
        str(timestamp)[5:].replace("T", " ") + ":00" * (unit == "h")
        if unit in "hm"
        else str(timestamp)
        for timestamp in timestamps
    )
    return list(zip(timestamps.astype("M8[s]").astype(float) / 86400, texts, strict=True))
