"""Drawing primitives in pixel coordinates, drawn by matplotlib's Agg renderer.

Calling the renderer directly is several times faster than building an Axes for each figure,
and it does not modify the caller's figures or rcParams.
"""

from typing import Any

import numpy as np
from matplotlib.backend_bases import GraphicsContextBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox
from PIL import Image

from reportgen.core.arrays import Array
from reportgen.figures.png import encode_png
from reportgen.figures.text_outlines import build_outline, find_missing_characters

_IDENTITY = Affine2D()
_DPI = 72  # so that a point is a pixel


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self._renderer: Any = RendererAgg(width, height, _DPI)  # type: ignore[no-untyped-call]
        self.clip: Bbox | None = None
        self.missing_characters: set[str] = set()
        self._texts: dict[str, list[tuple[Array, Any]]] = {}  # vertices and codes, by colour
        pixels = self._renderer.buffer_rgba()  # type: ignore[no-untyped-call]
        np.asarray(pixels).fill(255)  # opaque white

    def draw_line(self, x: Any, y: Any, colour: str, width: float, dashed: bool = False) -> None:
        self._stroke_path(Path(np.array([x, y]).T), colour, width, dashed)

    def draw_rules(self, left: Any, right: Any, bottom: Any, top: Any, colour: str) -> None:
        """Draw thin, separate segments. The coordinates are broadcast."""
        self._stroke_path(_join_polylines([(left, bottom), (right, top)]), colour, 1)

    def fill_polygon(self, x: Any, y: Any, colour: str, opacity: float = 1) -> None:
        self._fill_path(Path(np.array([x, y]).T), colour, opacity)

    def fill_rectangles(
        self, left: Any, right: Any, bottom: Any, top: Any, colour: str, opacity: float = 1
    ) -> None:
        """The coordinates are broadcast."""
        corners = [(left, bottom), (right, bottom), (right, top), (left, top)]
        self._fill_path(_join_polylines(corners), colour, opacity)

    def draw_markers(self, x: Array, y: Array, radius: float, colour: str, opacity: float) -> None:
        self._renderer.draw_markers(
            self._make_context(0),
            Path.unit_circle(),
            Affine2D().scale(radius),
            Path(np.array([x, y]).T),
            _IDENTITY,
            to_rgba(colour, opacity),
        )

    def draw_text(
        self,
        text: str,
        x: float,
        y: float,
        size: float,
        colour: str,
        align: float = 0.5,
        horizontal: bool = True,
    ) -> None:
        """`align` is the fraction of the text's width before `x`; `y` is at half the cap height.

        Text is drawn last, unclipped, and in one path for each colour.
        """
        path, width = build_outline(text)
        self.missing_characters |= find_missing_characters(text)
        x_offset, y_offset = -align * width * size, -0.33 * size
        # As complex numbers, so that one product scales and rotates them.
        vertices = np.asarray(path.vertices).view(complex) * (size if horizontal else size * 1j)
        if horizontal:
            vertices += complex(x + x_offset, round(y + y_offset))
        else:
            vertices += complex(round(x - y_offset), y + x_offset)
        self._texts.setdefault(colour, []).append((vertices.view(float), path.codes))

    def encode_png(self) -> bytes:
        return encode_png(self._get_image())

    def encode_rgb(self) -> bytes:
        """Three bytes per pixel, from the top row down."""
        return self._get_image().tobytes("raw", "RGB")

    def _stroke_path(self, path: Path, colour: str, width: float, dashed: bool = False) -> None:
        context = self._make_context(width)
        context.set_foreground(to_rgba(colour), isRGBA=True)
        context.set_joinstyle("round")
        if dashed:
            context.set_dashes(0, [8, 6])
        self._renderer.draw_path(context, path, _IDENTITY)

    def _fill_path(self, path: Path, colour: str, opacity: float) -> None:
        self._renderer.draw_path(self._make_context(0), path, _IDENTITY, to_rgba(colour, opacity))

    def _get_image(self) -> Image.Image:
        context = GraphicsContextBase()
        context.set_linewidth(0)
        context.set_snap(False)
        for colour, outlines in self._texts.items():
            path = Path(*map(np.concatenate, zip(*outlines, strict=True)))
            self._renderer.draw_path(context, path, _IDENTITY, to_rgba(colour))
        self._texts.clear()
        pixels = self._renderer.buffer_rgba()
        return Image.frombuffer("RGBX", (self.width, self.height), pixels, "raw", "RGBX", 0, 1)

    def _make_context(self, width: float) -> GraphicsContextBase:
        context = GraphicsContextBase()
        context.set_linewidth(width)
        context.set_clip_rectangle(self.clip)
        return context


def _join_polylines(vertices: list[tuple[Any, Any]]) -> Path:
    """One path is several times faster to draw than one for each polyline."""
    coordinates = [value for vertex in vertices for value in vertex]
    points = np.empty((np.broadcast(*coordinates).size, len(coordinates)))
    for index, values in enumerate(coordinates):
        points[:, index] = values
    codes = np.full((len(points), len(vertices)), Path.LINETO)
    codes[:, 0] = Path.MOVETO
    return Path(points.reshape(-1, 2), codes.ravel())
