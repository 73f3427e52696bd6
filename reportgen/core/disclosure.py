"""The minimum cell size of `--redact`, and the bounds and bins that respect it."""

import math

import numpy as np

from reportgen.core.arrays import Array

MIN_ROW_COUNT = 5
_MANTISSAS = (1, 2, 3, 4, 5, 6, 8, 10)


def compute_inner_range(values: Array) -> tuple[float, float]:
    """The values at rank MIN_ROW_COUNT from each end, which no smaller set of rows can move out."""
    index = min(MIN_ROW_COUNT - 1, (len(values) - 1) // 2)
    low, high = np.partition(values, [index, -1 - index])[[index, -1 - index]]
    return float(low), float(high)


def compute_bin_width(values: Array, bin_count: float) -> float:
    """A round width that divides the bulk of `values` into about `bin_count` bins."""
    low, high = compute_inner_range(values)
    lower_quartile, upper_quartile = np.quantile(values, [0.25, 0.75])
    spread = max(high - low, 2 * (upper_quartile - lower_quartile)) or abs(high) or 1.0
    width = spread / bin_count
    unit = 10.0 ** math.floor(math.log10(width))
    return unit * next(mantissa for mantissa in _MANTISSAS if mantissa * unit >= width * 0.999)


def compute_rounded_range(values: Array) -> tuple[float, float]:
    """The inner range, rounded outwards so that neither bound is a row's value."""
    low, high = compute_inner_range(values)
    exponent = math.floor(math.log10(compute_bin_width(values, 5)))
    unit = 10.0**exponent
    low, high = math.floor(low / unit) * unit, math.ceil(high / unit) * unit
    return round(low, -exponent), round(high, -exponent)
