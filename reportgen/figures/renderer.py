"""Chart layout and rasterization."""

from typing import Any

import numpy as np
from matplotlib.transforms import Bbox
from msgspec import Struct

from reportgen.core.arrays import Array
from reportgen.figures.canvas import Canvas
from reportgen.figures.chart import (
    INK,
    ORANGE,
    SLATE,
    Annotations,
    Band,
    Boxes,
    Chart,
    Layer,
    Line,
    Points,
)
from reportgen.figures.text_outlines import build_outline, wrap_text
from reportgen.figures.ticks import AxisScale, build_axis_scale

_FONT_SIZE = 21.0
_LINE_HEIGHT = 1.15 * _FONT_SIZE
_MUTED, _GRID, _AXIS = "#52606d", "#e8ebee", "#9aa5b1"
_MISSING_GLYPH_NOTE = "Boxes: no installed font had these characters"
_MAX_MARKER_COUNT = 4000
_CELL_SIZE = 3  # pixels
_CHUNK_SIZE = 30_000  # points, so that the temporary arrays stay in the CPU cache


class PlotArea(Struct, frozen=True):
    x: AxisScale
    y: AxisScale
    left: float
    right: float
    bottom: float
    top: float

    def to_pixel_x(self, values: Any) -> Array:
        return self.left + self.x.normalize_values(values) * (self.right - self.left)

    def to_pixel_y(self, values: Any) -> Array:
        return self.bottom + self.y.normalize_values(values) * (self.top - self.bottom)


def render_chart(chart: Chart) -> bytes:
    canvas = draw_chart(chart)
    if canvas.missing_characters:
        canvas.draw_text(_MISSING_GLYPH_NOTE, 4, 8, 0.65 * _FONT_SIZE, _MUTED, align=0)
    return canvas.encode_png()


def draw_chart(chart: Chart) -> Canvas:
    canvas = Canvas(*chart.pixels)
    xs, ys = collect_extents(chart.layers)
    x, y = build_axis_scale(chart.x, xs), build_axis_scale(chart.y, ys)
    if chart.size == "spark":
        area = PlotArea(x, y, 0, canvas.width, 0, canvas.height)
    else:
        area = _draw_axes(canvas, x, y, _draw_legend(canvas, chart.layers))
    canvas.clip = Bbox.from_extents(area.left, area.bottom, area.right, area.top)
    for layer in chart.layers:
        _draw_layer(canvas, area, layer)
    return canvas


def collect_extents(layers: tuple[Layer, ...]) -> tuple[list[Array], list[Array]]:
    """The values that set the axis limits. Curves can diverge, so they count only without data."""
    xs: list[Array] = []
    ys: list[Array] = []
    has_points = any(isinstance(layer, Points) and not layer.is_aggregate for layer in layers)
    for layer in layers:
        match layer:
            case Points(x, y):
                xs, ys = [*xs, x], [*ys, y]
            case Line(x, y, is_guide=False) if not has_points:
                xs, ys = [*xs, x], [*ys, y]
            case Band(x, low, high) if not has_points:
                xs, ys = [*xs, x], [*ys, low, high]
            case Boxes(left, right, bottom, top):
                xs, ys = [*xs, left, right], [*ys, bottom, top]
    return xs, ys


def _draw_legend(canvas: Canvas, layers: tuple[Layer, ...]) -> float:
    """Return the top of the plot area, in pixels."""
    entries = [layer for layer in layers if isinstance(layer, Line | Band) and layer.label]
    x, y = 8.0, canvas.height - _LINE_HEIGHT / 2 - 2
    for entry in entries:
        text = wrap_text(entry.label, 0.42 * canvas.width / _FONT_SIZE, 1)[0]
        width = 62 + build_outline(text)[1] * _FONT_SIZE
        if x + width > canvas.width + 20:
            x, y = 8.0, y - _LINE_HEIGHT
        if isinstance(entry, Band):
            canvas.fill_rectangles(x, x + 28, y - 7, y + 7, entry.colour, entry.opacity * 1.3)
        else:
            canvas.draw_line([x, x + 28], [y, y], entry.colour, 3, entry.dashed)
        canvas.draw_text(text, x + 36, y, _FONT_SIZE, _MUTED, align=0)
        x += width
    return y - _LINE_HEIGHT if entries else canvas.height - 12


def _draw_axes(canvas: Canvas, x: AxisScale, y: AxisScale, top: float) -> PlotArea:
    y_title = wrap_text(y.axis.label, (top - 20) / _FONT_SIZE, 2) if y.axis.label else []
    x_title = wrap_text(x.axis.label, 0.8 * canvas.width / _FONT_SIZE, 2) if x.axis.label else []
    bottom = 14 + _LINE_HEIGHT * (1 + len(x_title))
    y_ticks = y.compute_ticks(6)
    y_size = min(_FONT_SIZE, (top - bottom) / max(len(y_ticks), 1))
    max_line_count = 2 if len(y_ticks) <= 5 else 1
    y_texts = [wrap_text(text, 0.28 * canvas.width / y_size, max_line_count) for _, text in y_ticks]
    label_width = (
        max((build_outline(line)[1] for text in y_texts for line in text), default=0) * y_size
    )
    area = PlotArea(
        x,
        y,
        round(20 + _LINE_HEIGHT * len(y_title) + label_width),
        canvas.width - 14,
        round(bottom),
        top,
    )

    positions = area.to_pixel_y([value for value, _ in y_ticks])
    canvas.draw_rules(area.left, area.right, positions, positions, _GRID)
    for position, text in zip(positions.tolist(), y_texts, strict=True):
        for i, line in enumerate(text):
            canvas.draw_text(
                line,
                area.left - 9,
                position + y_size * ((len(text) - 1) / 2 - i),
                y_size,
                _MUTED,
                1,
            )
    x_ticks = x.compute_ticks(9 if canvas.width > 1000 else 6)
    tick_spacing = (area.right - area.left) / max(len(x_ticks), 1) / _FONT_SIZE
    if x.axis.categories:
        x_ticks = [
            (value, wrap_text(text, max(tick_spacing - 0.2, 2.4), 1)[0]) for value, text in x_ticks
        ]
    stride = (
        int(max((build_outline(text)[1] + 0.2 for _, text in x_ticks), default=0) / tick_spacing)
        + 1
    )
    positions = area.to_pixel_x([value for value, _ in x_ticks[::stride]])
    canvas.draw_rules(positions, positions, area.bottom - 5, area.bottom, _AXIS)
    for position, (_, label) in zip(positions.tolist(), x_ticks[::stride], strict=True):
        half_width = build_outline(label)[1] * _FONT_SIZE / 2
        canvas.draw_text(
            label,
            min(position, canvas.width - half_width - 1),
            area.bottom - 19,
            _FONT_SIZE,
            _MUTED,
        )
    canvas.draw_line([area.left, area.right], [area.bottom] * 2, _AXIS, 1)
    for i, line in enumerate(reversed(x_title)):
        canvas.draw_text(
            line, (area.left + area.right) / 2, _LINE_HEIGHT * (i + 0.55), _FONT_SIZE, INK
        )
    for i, line in enumerate(y_title):
        middle = max((area.bottom + top) / 2, build_outline(line)[1] * _FONT_SIZE / 2)
        canvas.draw_text(
            line,
            _LINE_HEIGHT * (i + 0.45),
            min(middle, top - build_outline(line)[1] * _FONT_SIZE / 2 + 10),
            _FONT_SIZE,
            INK,
            horizontal=False,
        )
    return area


def _draw_layer(canvas: Canvas, area: PlotArea, layer: Layer) -> None:
    match layer:
        case Points():
            _draw_points(canvas, area, layer)
        case Line():
            x = area.to_pixel_x(layer.x)
            canvas.draw_line(
                x,
                area.to_pixel_y(layer.y),
                layer.colour,
                1.5 if layer.is_guide else 3,
                layer.dashed,
            )
        case Band():
            x, y = (
                area.to_pixel_x(np.append(layer.x, layer.x[::-1])),
                area.to_pixel_y(np.append(layer.low, layer.high[::-1])),
            )
            canvas.fill_polygon(x, y, layer.colour, layer.opacity)
        case Boxes():
            left, right = area.to_pixel_x([layer.left, layer.right])
            bottom, top = area.to_pixel_y([layer.bottom, layer.top])
            sides = np.array([left, np.maximum(right - 1, left + 1), bottom, top])
            opacities = np.broadcast_to(layer.opacity, len(left))
            for opacity in np.unique(opacities):
                left, right, bottom, top = sides[:, opacities == opacity]
                canvas.fill_rectangles(left, right, bottom, top, layer.colour, opacity)
        case Annotations():
            _draw_annotations(canvas, area, layer)


def _draw_points(canvas: Canvas, area: PlotArea, layer: Points) -> None:
    count = len(layer.x)
    if count > _MAX_MARKER_COUNT and not layer.is_aggregate:
        _draw_density(canvas, area, layer)
        return
    radius, opacity = (5, 0.7) if count <= 60 else (4, 0.55) if count <= 500 else (2.8, 0.35)
    if layer.is_aggregate:
        radius, opacity = 7, 1
    x, y = area.to_pixel_x(layer.x), area.to_pixel_y(layer.y)
    canvas.draw_markers(x, y, radius, layer.colour, opacity)


def _draw_density(canvas: Canvas, area: PlotArea, layer: Points) -> None:
    """One marker per occupied cell, shaded by count, so that outliers stay visible."""
    row_count = canvas.height // _CELL_SIZE + 1
    counts = np.zeros((canvas.width // _CELL_SIZE + 1) * row_count, dtype=int)
    for start in range(0, len(layer.x), _CHUNK_SIZE):
        chunk = slice(start, start + _CHUNK_SIZE)
        x, y = area.to_pixel_x(layer.x[chunk]), area.to_pixel_y(layer.y[chunk])
        is_visible = (x >= 0) & (x < canvas.width) & (y >= 0) & (y < canvas.height)
        cells = np.floor(x / _CELL_SIZE) * row_count + np.floor(y / _CELL_SIZE)
        counts += np.bincount(cells[is_visible].astype(int), minlength=len(counts))
    occupied = np.flatnonzero(counts)
    shades = (5.99 * np.log(counts[occupied]) / np.log(counts.max(initial=20))).astype(int)
    for shade in np.unique(shades):
        columns, rows = np.divmod(occupied[shades == shade], row_count)
        colour = INK if shade >= 4 and layer.colour == SLATE else layer.colour
        opacity = (0.3, 0.35, 0.5, 0.75, 0.45, 0.75)[shade]
        canvas.draw_markers(
            (columns + 0.5) * _CELL_SIZE, (rows + 0.5) * _CELL_SIZE, 2.3, colour, opacity
        )


def _draw_annotations(canvas: Canvas, area: PlotArea, annotations: Annotations) -> None:
    xs, ys = area.to_pixel_x(annotations.x), area.to_pixel_y(annotations.y)
    canvas.clip = None
    if annotations.centred:
        size = min(_FONT_SIZE, (area.right - area.left) / len(annotations.texts) ** 0.5 / 2.6)
        for x, y, text in zip(xs, ys, annotations.texts, strict=True):
            canvas.draw_text(text, x, y, size, INK)
        return
    canvas.draw_markers(xs, ys, 5.5, ORANGE, 1)
    label_positions: list[tuple[float, float]] = []
    for x, y, text in zip(xs, ys, annotations.texts, strict=True):
        if (
            text
            and np.isfinite([x, y]).all()
            and not any(abs(x - a) < 130 and abs(y - b) < _FONT_SIZE for a, b in label_positions)
        ):
            is_right_aligned = bool(x > (area.left + area.right) / 2)
            canvas.draw_text(
                wrap_text(text, 10, 1)[0],
                x + (-10 if is_right_aligned else 10),
                y,
                _FONT_SIZE,
                INK,
                is_right_aligned,
            )
            label_positions.append((x, y))
