"""The chart specification. The render process imports it, so it must not import pandas."""

from collections.abc import Hashable
from typing import Literal

from msgspec import Struct

from reportgen.core.arrays import Array

# Okabe and Ito's colours, which stay distinct under colour blindness.
BLUE, ORANGE = "#0072b2", "#d55e00"
SERIES = (BLUE, ORANGE, "#009e73", "#cc79a7", "#56b4e9", "#e69f00")
INK, GREY, SLATE = "#1f2933", "#7b8794", "#52708a"
_PIXELS = {"half": (640, 400), "wide": (1320, 470), "spark": (200, 40)}


class Points(Struct, frozen=True):
    x: Array
    y: Array
    colour: str = SLATE
    is_aggregate: bool = False  # aggregates: drawn large, and exempt from redaction


class Line(Struct, frozen=True):
    x: Array
    y: Array
    colour: str = BLUE
    dashed: bool = False
    label: str = ""
    is_guide: bool = False  # thin, and excluded from the axis limits


class Band(Struct, frozen=True):
    x: Array
    low: Array
    high: Array
    colour: str = BLUE
    opacity: float = 0.15
    label: str = ""


class Boxes(Struct, frozen=True):
    left: Array
    right: Array
    bottom: Array
    top: Array
    colour: str = SLATE
    opacity: float | Array = 0.55


class Annotations(Struct, frozen=True):
    """Labels next to highlighted points or, if `centred`, labels without markers."""

    x: Array
    y: Array
    texts: tuple[str, ...]
    centred: bool = False


type Layer = Points | Line | Band | Boxes | Annotations


class Axis(Struct, frozen=True):
    label: str = ""
    kind: Literal["number", "integer", "year", "date", "log"] = "number"
    categories: tuple[str, ...] = ()  # at 0, 1, 2, …
    start: float | None = None


class Chart(Struct, frozen=True, eq=False):
    title: str
    alt: str
    x: Axis
    y: Axis
    layers: tuple[Layer, ...]
    size: Literal["half", "wide", "spark"] = "half"
    note: str = ""
    height: int | None = None  # in pixels; overrides the height of `size`
    name: str = ""  # for `Analysis.plot`

    @property
    def image_key(self) -> Hashable:
        """Equal for copies that differ only in their captions."""
        return id(self.layers), self.x, self.y, self.size, self.height

    @property
    def pixels(self) -> tuple[int, int]:
        width, height = _PIXELS[self.size]
        return width, self.height or height
