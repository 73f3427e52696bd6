"""Converts a chart to a matplotlib Figure whose artists a user can edit."""

import io
import textwrap
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from reportgen.core.arrays import Array
from reportgen.figures.chart import ORANGE, Annotations, Band, Boxes, Chart, Layer, Line, Points
from reportgen.figures.renderer import collect_extents
from reportgen.figures.ticks import AxisScale, build_axis_scale

_SIZE = 7.0, 4.5  # inches
_TITLE_WIDTH = 75  # characters
_MAX_VECTOR_MARKER_COUNT = 4000


class NotebookFigure(Figure):
    """Displays itself in a notebook. A plain Figure does so only once pyplot is initialized."""

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png")
        return file.getvalue()


def build_figure(chart: Chart) -> Figure:
    """The figure is not registered with pyplot, so no global state changes."""
    figure = NotebookFigure(figsize=_SIZE, layout="constrained")
    axes = figure.add_subplot()
    xs, ys = collect_extents(chart.layers)
    axes.set_xlim(_configure_axis(axes, "x", build_axis_scale(chart.x, xs)))
    axes.set_ylim(_configure_axis(axes, "y", build_axis_scale(chart.y, ys)))
    for order, layer in enumerate(chart.layers):
        _draw_layer(axes, layer, zorder=2 + order / len(chart.layers))
    axes.set_title(_escape_text(textwrap.fill(chart.title, _TITLE_WIDTH)), fontsize="medium")
    axes.spines[["top", "right"]].set_visible(False)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False, fontsize="small")
    return figure


def _escape_text(text: str) -> str:
    """matplotlib parses text between two dollar signs as mathematics."""
    return text.replace("$", r"\$")


def _configure_axis(axes: Axes, name: str, scale: AxisScale) -> tuple[float, float]:
    """Return the limits, in data units."""
    axis, spec = getattr(axes, f"{name}axis"), scale.axis
    axis.set_label_text(_escape_text(spec.label))
    if spec.categories:
        axis.set_ticks(range(len(spec.categories)), list(map(_escape_text, spec.categories)))
    elif spec.kind == "log":
        axes.set(**{f"{name}scale": "log"})
        return 10**scale.low, 10**scale.high
    elif spec.kind == "date":  # days since 1970, which is also matplotlib's default epoch
        axis.axis_date()
        axis.set_major_formatter(dates.ConciseDateFormatter(axis.get_major_locator()))  # type: ignore[no-untyped-call]
    elif spec.kind != "number":
        axis.set_major_locator(ticker.MaxNLocator(integer=True))
    return scale.low, scale.high


def _draw_layer(axes: Axes, layer: Layer, **style: Any) -> None:
    if isinstance(layer, Line | Band) and layer.label:
        style["label"] = _escape_text(layer.label)
    match layer:
        case Points(x, y, colour):
            is_dense = len(x) > _MAX_VECTOR_MARKER_COUNT
            size, alpha = (40, 1) if layer.is_aggregate else (4, 0.3) if is_dense else (18, 0.6)
            axes.scatter(x, y, size, color=colour, alpha=alpha, lw=0, rasterized=is_dense, **style)
        case Line(x, y, colour):
            x, y = _replace_infinities(x, axes.get_xlim()), _replace_infinities(y, axes.get_ylim())
            line_style, width = "--" if layer.dashed else "-", 1 if layer.is_guide else 1.8
            axes.plot(x, y, color=colour, linestyle=line_style, linewidth=width, **style)
        case Band(x, low, high, colour):
            low, high = (_replace_infinities(bound, axes.get_ylim()) for bound in (low, high))
            axes.fill_between(x, low, high, color=colour, alpha=layer.opacity, lw=0, **style)
        case Boxes(left, right, bottom, top, colour):
            colours = [to_rgba(colour, a) for a in np.broadcast_to(layer.opacity, len(left))]
            axes.bar(left, top - bottom, right - left, bottom, align="edge", color=colours, **style)
        case Annotations(x, y, texts):
            if layer.centred:
                style |= {"xytext": (0, 0), "ha": "center"}
            else:
                axes.scatter(x, y, 24, color=ORANGE, **style)
                style["xytext"] = 5, 0
            for text, point in zip(texts, zip(x, y, strict=True), strict=True):
                axes.annotate(
                    _escape_text(text), point, textcoords="offset points", va="center", **style
                )


def _replace_infinities(values: Array, limits: tuple[float, float]) -> Array:
    """An infinite coordinate stands for the edge of the axes."""
    return np.nan_to_num(values, nan=np.nan, neginf=limits[0], posinf=limits[1])
