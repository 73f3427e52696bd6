"""Redacted figures: binned densities on a round grid, without bins of under MIN_ROW_COUNT rows."""

import itertools
from collections.abc import Iterator
from copy import replace

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array
from reportgen.core.disclosure import MIN_ROW_COUNT, compute_bin_width, compute_inner_range
from reportgen.figures.chart import Annotations, Axis, Band, Boxes, Chart, Layer, Line, Points
from reportgen.text.charts import describe_redacted_cells

_MAX_BIN_COUNT = 30
_MAX_BIN_INDEX = 100  # from the median's bin; bounds the size of the count array


class _Bins(Struct, frozen=True):
    """Bins along one axis. They have equal widths, after log10 if `is_log`."""

    width: float
    origin: float  # the centre of the median's bin, in widths
    is_log: bool = False

    def to_indices(self, values: Array) -> Array:
        """From 0. Values out of range get the first or the last index, which are never drawn."""
        scaled = np.log10(np.maximum(values, 1e-300)) if self.is_log else values
        offsets = np.floor(scaled / self.width - self.origin + 0.5)
        return np.asarray(offsets.clip(-_MAX_BIN_INDEX, _MAX_BIN_INDEX) + _MAX_BIN_INDEX, dtype=int)

    def to_values(self, indices: Array) -> Array:
        scaled = (indices - _MAX_BIN_INDEX + self.origin) * self.width
        return np.asarray(10**scaled if self.is_log else scaled)


class _Cells(Struct, frozen=True):
    x_indices: Array
    y_indices: Array
    counts: Array


def redact_chart(chart: Chart) -> Chart:
    """Replace the points of single rows with densities. Points with `is_aggregate` stay."""
    scatters = {
        index: replace(layer, x=layer.x[is_finite], y=layer.y[is_finite])
        for index, layer in enumerate(chart.layers)
        if isinstance(layer, Points) and not layer.is_aggregate
        if (is_finite := np.isfinite(layer.x) & np.isfinite(layer.y)).any()
    }
    if not scatters:
        return chart
    x = np.concatenate([points.x for points in scatters.values()])
    y = np.concatenate([points.y for points in scatters.values()])
    if len(scatters) > 1 and not chart.y.categories:  # overlapping colours would be unreadable
        scatters = {min(scatters): Points(x, y)}
    x_bins, y_bins = _choose_bins(chart.x, chart.y, list(scatters.values()))
    cells = {index: _count_cells(points, x_bins, y_bins) for index, points in scatters.items()}
    counts = np.concatenate([group.counts for group in cells.values()])
    x_indices = np.concatenate([group.x_indices for group in cells.values()])
    curve_x = _make_curve_grid(x_bins, x_indices, x)
    # An empty scatter makes the renderer take the axis limits from the boxes, not from the curves.
    layers: list[Layer] = [Points(x[:0], y[:0])]
    for index, layer in enumerate(chart.layers):
        if index in scatters:
            points, layer_cells = scatters[index], cells[index]
            edges = (
                *_compute_edges(chart.x, x_bins, layer_cells.x_indices, points.x),
                *_compute_edges(chart.y, y_bins, layer_cells.y_indices, points.y),
            )
            opacity = 0.1 + 0.5 * layer_cells.counts / counts.max(initial=1)
            layers.append(Boxes(*edges, points.colour, opacity))
        elif isinstance(layer, Line | Band) and len(layer.x) and np.isfinite(layer.x).all():
            layers += _resample_curve(layer, curve_x)
        elif not isinstance(layer, Annotations | Points) or (
            isinstance(layer, Points) and layer.is_aggregate
        ):
            layers.append(layer)
    layers += _make_margin(layers)
    note = describe_redacted_cells(1 - counts.sum() / len(x), chart.note)
    return replace(chart, layers=tuple(layers), note=note)


def make_redacted_histogram(values: Array, max_bin_count: int, density: bool = False) -> Boxes:
    points = Points(values, np.zeros(len(values)))
    bins, y_bins = _choose_bins(Axis(), Axis(categories=("",)), [points], max_bin_count)
    cells = _count_cells(points, bins, y_bins)
    heights = cells.counts / (len(values) * bins.width if density else 1)
    left, right = (bins.to_values(cells.x_indices + side) for side in (-0.5, 0.5))
    return Boxes(left, right, 0 * heights, heights)


def _choose_bins(
    x_axis: Axis, y_axis: Axis, scatters: list[Points], max_bin_count: int = _MAX_BIN_COUNT
) -> tuple[_Bins, _Bins]:
    """The finest grid that suppresses few rows. The tolerated share falls with the row count."""
    x = np.concatenate([points.x for points in scatters])
    y = np.concatenate([points.y for points in scatters])
    max_suppressed_count = max(min(0.25 * len(x), 1.8 * len(x) ** 0.5), 0.03 * len(x))
    if y_axis.categories:
        max_suppressed_count /= 2
    bin_count = min(len(x) ** 0.5, max_bin_count)
    while True:
        visible_counts = {
            grid: sum(_count_cells(points, *grid).counts.sum() for points in scatters)
            for grid in itertools.product(
                _generate_bins(x_axis, x, bin_count), _generate_bins(y_axis, y, bin_count)
            )
        }
        best = max(visible_counts, key=visible_counts.__getitem__)
        if len(x) - visible_counts[best] <= max_suppressed_count or bin_count < 1:
            return best
        bin_count /= 1.2


def _generate_bins(axis: Axis, values: Array, bin_count: float) -> Iterator[_Bins]:
    """Bins centred on round values and, for continuous values, bins with round edges."""
    if axis.categories:
        yield _Bins(1.0, 0)
        return
    is_log = axis.kind == "log"
    values = np.log10(values[values > 0]) if is_log else values
    width = compute_bin_width(values, bin_count)
    is_discrete = width <= 1 and bool((values == values.round()).all())
    width = 1.0 if is_discrete else width
    origin = float(round(np.median(values) / width))
    for shift in (0,) if is_discrete else (0, 0.5):
        yield _Bins(width, origin + shift, is_log)


def _count_cells(points: Points, x_bins: _Bins, y_bins: _Bins) -> _Cells:
    size = 2 * _MAX_BIN_INDEX + 1
    flat_indices = x_bins.to_indices(points.x) * size + y_bins.to_indices(points.y)
    counts = np.bincount(flat_indices, minlength=size**2).reshape(size, size)
    counts[[0, -1]] = counts[:, [0, -1]] = 0
    x_indices, y_indices = np.nonzero(counts >= MIN_ROW_COUNT)
    return _Cells(x_indices, y_indices, counts[x_indices, y_indices])


def _compute_edges(axis: Axis, bins: _Bins, indices: Array, values: Array) -> tuple[Array, Array]:
    """On a categorical axis a cell spans the jitter, which does not depend on the data."""
    offsets = values - values.round() if axis.categories else np.array([-0.5, 0.5])
    return bins.to_values(indices + offsets.min()), bins.to_values(indices + offsets.max())


def _make_curve_grid(bins: _Bins, visible_indices: Array, x: Array) -> Array:
    """Grid positions inside the inner range, since a curve's own vertices are rows' x values."""
    if not len(visible_indices):
        return x[:0]
    indices = np.arange(visible_indices.min() - 0.5, visible_indices.max() + 0.51, 1 / 16)
    grid, (low, high) = bins.to_values(indices), compute_inner_range(x)
    return np.asarray(grid[(low <= grid) & (grid <= high)])


def _resample_curve(curve: Line | Band, grid: Array) -> list[Layer]:
    x = grid[(curve.x.min() <= grid) & (grid <= curve.x.max())]
    if len(x) < 2:
        return []
    if isinstance(curve, Line):
        return [replace(curve, x=x, y=np.interp(x, curve.x, curve.y))]
    low, high = (np.interp(x, curve.x, edge) for edge in (curve.low, curve.high))
    return [replace(curve, x=x, low=low, high=high)]


def _make_margin(layers: list[Layer]) -> list[Layer]:
    """A transparent box that extends the y axis over the bands, by at most half its length."""
    boxes = next((layer for layer in layers if isinstance(layer, Boxes) and len(layer.top)), None)
    bands = [layer for layer in layers if isinstance(layer, Band)]
    if not boxes or not bands:
        return []
    bottom, top = boxes.bottom.min(), boxes.top.max()
    edges = np.concatenate([edge for band in bands for edge in (band.low, band.high)])
    edges = np.nan_to_num(edges, nan=top).clip(1.5 * bottom - top / 2, 1.5 * top - bottom / 2)
    x = boxes.left[:1]
    return [Boxes(x, x, edges.min(keepdims=True), edges.max(keepdims=True), opacity=0.0)]
