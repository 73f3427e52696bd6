"""The array types that the statistics pass around."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

type Array = NDArray[Any]

# Variation below this fraction of a value's magnitude is treated as float64 rounding error.
RELATIVE_ROUNDING = 2e-15


class Factor(Struct, frozen=True):
    """A categorical column. Code -1 is a missing or unknown level."""

    codes: Array
    levels: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> Factor:
        return Factor(self.codes[rows], self.levels)

    def count_levels(self) -> Array:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.levels))

    def compute_level_means(self, values: Array) -> Array:
        sums = np.bincount(self.codes, values, len(self.levels))
        return np.asarray(sums / np.maximum(self.count_levels(), 1))

    def build_indicators(self) -> Array:
        indicators = np.zeros((len(self), len(self.levels) + 1), order="F")  # and one for code -1
        indicators[np.arange(len(self)), self.codes] = 1
        return indicators[:, :-1]

    def recode_levels(self, levels: tuple[str, ...]) -> Factor:
        if levels == self.levels:
            return self
        code = {level: index for index, level in enumerate(levels)}
        table = np.array([*(code.get(level, -1) for level in self.levels), -1])
        return Factor(table[self.codes], levels)

    def drop_unused_levels(self) -> Factor:
        return self.recode_levels(
            tuple(self.levels[i] for i in np.flatnonzero(self.count_levels()))
        )


type Values = Array | Factor
type Columns = Mapping[str, Values]


def to_factor(values: Values) -> Factor:
    if isinstance(values, Factor):
        return values
    distinct, codes = np.unique(values, return_inverse=True)
    return Factor(codes, tuple(f"{value:.15g}" for value in distinct))


def find_largest_indices(values: Array, count: int) -> Array:
    """Indices of the largest values, largest first."""
    with np.errstate(over="ignore"):
        values = values.astype(np.float32)  # so that noise breaks no tie
    if (stride := min(len(values) // (20 * (count + 1)), 100)) > 1:
        # Those of a subsample bound the cutoff. Every tie is kept, so the result is reproducible.
        cutoff = np.sort(-values[::stride])[count]
        top = np.flatnonzero(~(-values > cutoff))
        return top[np.argsort(-values[top], kind="stable")[:count]]
    return np.argsort(-values, kind="stable")[:count]


def compute_quantiles(sorted_values: Array, probabilities: Any) -> Array:
    """Quantiles of sorted values, by R's default method (type 7)."""
    ranks = np.asarray(probabilities) * (len(sorted_values) - 1)
    lower = ranks.astype(int)
    upper = np.minimum(lower + 1, len(sorted_values) - 1)
    return np.asarray(
        sorted_values[lower] + (ranks - lower) * (sorted_values[upper] - sorted_values[lower])
    )


def compute_mid_ranks(values: Array) -> Array:
    """Mid-ranks between 0 and 1; ties share one."""
    order, count = values.argsort(), len(values)
    ordered, is_boundary = values[order], np.ones(count + 1, dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_boundary[1:-1])
    boundaries = is_boundary.nonzero()[0]
    starts, stops, ranks = boundaries[:-1], boundaries[1:], np.empty(count)
    ranks[order] = ((starts + stops) / (2 * count)).repeat(stops - starts)
    return ranks


def estimate_median(values: Array) -> Array:
    """Each column's median over about 100 evenly spaced rows: an origin robust to outliers."""
    ordered = np.sort(values[:: len(values) // 100 + 1], axis=0)  # several times np.median's speed
    low, high = ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2]
    return np.asarray(np.where(np.isnan(ordered[-1]), np.nan, low / 2 + high / 2))


def standardize_columns(values: Array) -> Array:
    """Each column with mean 0 and variance 1; a constant column becomes 0."""
    # Exact under a large offset, which the mean is not. Column-major order sums faster.
    centred = np.subtract(values, values[0], order="F", dtype=float)
    centred -= centred.sum(axis=0) / len(values)
    sd = compute_column_norms(centred) / len(values) ** 0.5
    is_varying = sd > RELATIVE_ROUNDING * abs(values[0])
    centred *= is_varying / (sd + ~is_varying)
    return centred


def compute_column_norms(values: Array) -> Array:
    """Unlike np.linalg.norm, it allocates no array of squares."""
    return np.sqrt(np.vecdot(values.T, values.T).T)
