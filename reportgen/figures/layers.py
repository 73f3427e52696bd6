"""Layers that several charts share: LOESS curves, histograms, annotations and strip plots."""

from collections.abc import Iterable

import numpy as np

from reportgen.core.arrays import Array, Factor, compute_quantiles, find_largest_indices
from reportgen.core.labels import Labels
from reportgen.figures.chart import GREY, ORANGE, Annotations, Axis, Boxes, Line, Points
from reportgen.text.charts import format_row_annotation

MAX_CATEGORY_COUNT = 14
_LOESS_BIN_COUNT = 200


def fit_loess(x: Array, y: Array, label: str = "") -> Line:
    """Local linear regression (Cleveland 1979) with span 0.6, on bin means for large samples."""
    stride = max(len(x) // 20_000, 1)
    # Round, so that rounding error does not decide the bin of tied fitted values.
    order = np.argsort(((x[::stride] - x.min()) / (np.ptp(x) or 1)).round(7), kind="stable")
    x, y = x[::stride][order], y[::stride][order]
    if len(x) > _LOESS_BIN_COUNT:
        starts = np.linspace(0, len(x), _LOESS_BIN_COUNT + 1).astype(int)
        x, y = (np.add.reduceat(values, starts[:-1]) / np.diff(starts) for values in (x, y))
    if len(x) < 8 or np.count_nonzero(np.diff(x) > 1e-9 * np.ptp(x)) < 2:
        return Line(x[:0], y[:0])
    grid = np.union1d(np.linspace(x[0], x[-1], 24), compute_quantiles(x, np.linspace(0, 1, 24)))
    offsets = (x - grid[:, None]) / np.ptp(x)
    distances = np.abs(offsets)
    bandwidth = (
        np.partition(distances, int(0.6 * len(x)), axis=1)[:, int(0.6 * len(x))] * 1.05 + 1e-9
    )
    u = np.minimum(distances / bandwidth[:, None], 1)
    weights = 1 - u * u * u
    weights *= weights * weights
    weights /= weights.sum(axis=1, keepdims=True)
    centre = (weights * offsets).sum(axis=1)
    leverage = weights * (offsets - centre[:, None])
    slope = leverage @ y / ((leverage * offsets).sum(axis=1) + 1e-9)
    return Line(grid, weights @ y - slope * centre, ORANGE, label=label)


def build_reference_line(y: float = 0.0) -> Line:
    return Line(np.array([-np.inf, np.inf]), np.array([y, y]), GREY, dashed=True, is_guide=True)


def build_histogram(values: Array, max_bin_count: int, density: bool = False) -> Boxes:
    low, high = values.min(), values.max()
    bin_count = int(np.clip(len(values) ** 0.5, 5, max_bin_count))
    if high - low <= max_bin_count and (values[:1000] == values[:1000].round()).all():
        low, high, bin_count = low - 0.5, high + 0.5, int(high - low) + 1
    counts = np.bincount(
        np.minimum((values - low) / ((high - low) or 1) * bin_count, bin_count - 1).astype(int),
        minlength=bin_count,
    )
    edges = np.linspace(low, high, bin_count + 1)
    heights = (
        counts / (len(values) * ((high - low) or 1) / bin_count)
        if density
        else counts.astype(float)
    )
    return Boxes(edges[:-1], edges[1:], np.zeros(bin_count), heights)


def annotate_rows(labels: Labels, rows: Iterable[int], x: Array, y: Array) -> Annotations:
    indices = list(rows)
    return Annotations(
        x[indices], y[indices], tuple(format_row_annotation(labels, row) for row in indices)
    )


def build_strip_plot(
    factor: Factor, values: Array, level_codes: Array | None = None
) -> tuple[Axis, Points, Array]:
    """Return the axis, points and y positions of `level_codes` (default: the most frequent)."""
    if level_codes is None:
        level_codes = np.sort(find_largest_indices(factor.count_levels(), MAX_CATEGORY_COUNT))
    heights = np.full(len(factor.levels), np.nan)
    heights[level_codes] = np.arange(len(level_codes))[::-1]
    jitter = compute_jitter(len(values), 0.5)
    mask = ~np.isnan(heights[factor.codes])
    axis = Axis(categories=tuple(factor.levels[code] for code in level_codes[::-1]))
    return axis, Points(values[mask], (heights[factor.codes] + jitter)[mask]), heights[level_codes]


def compute_jitter(count: int, width: float) -> Array:
    """Deterministic offsets from the golden-ratio sequence, independent of the data."""
    return (np.arange(count) * 0.618 % 1 - 0.5) * width
