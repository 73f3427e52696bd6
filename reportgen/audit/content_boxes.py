"""Bounding boxes of the text, images and curves on a PDF page that WeasyPrint wrote."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, product
from typing import Any, NamedTuple

from pypdf import PageObject, Transformation

_DESCENT, _ASCENT = -0.2, 0.8  # in em
_PATH_PAINTING_OPERATORS = {b"S", b"s", b"f", b"F", b"f*", b"B", b"B*", b"b", b"b*"}


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def enclose_points(cls, points: Iterable[Sequence[float]]) -> Box:
        xs, ys = zip(*points, strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys))

    def apply_matrix(self, matrix: Transformation) -> Box:
        corners = product((self.left, self.right), (self.bottom, self.top))
        return Box.enclose_points(map(matrix.apply_on, corners))

    def overlaps(self, other: Box) -> bool:
        overlaps_in_x = self.left < other.right and other.left < self.right
        return overlaps_in_x and self.bottom < other.top and other.bottom < self.top


def find_content_boxes(page: PageObject) -> Iterator[Box]:
    """Yield boxes in page coordinates. Rectangles (`re`) are backgrounds and rules: omitted."""
    resources: Any = page["/Resources"]
    contents = page.get_contents()
    matrix_stack, text_matrix = [Transformation()], Transformation()
    glyph_widths: dict[int, float] = {}
    font_size = text_offset = 0.0
    path_points: list[Sequence[float]] = []
    for operands, operator in () if contents is None else contents.operations:
        matrix = matrix_stack[-1]
        match operator:
            case b"q":
                matrix_stack.append(matrix)
            case b"Q":
                matrix_stack.pop()
            case b"cm":
                matrix_stack[-1] = Transformation(tuple(operands)).transform(matrix)
            case b"Tm":
                text_matrix, text_offset = Transformation(tuple(operands)), 0.0
            case b"Tf":
                glyph_widths = _read_glyph_widths(resources["/Font"][operands[0]])
                font_size = float(operands[1])
            case b"TJ":
                end = text_offset + font_size * _measure_text(operands[0], glyph_widths)
                box = Box(text_offset, _DESCENT * font_size, end, _ASCENT * font_size)
                yield box.apply_matrix(text_matrix.transform(matrix))
                text_offset = end
            case b"Do":  # an image fills the unit square
                xobject = resources["/XObject"][operands[0]]
                yield Box(*xobject.get("/BBox", (0, 0, 1, 1))).apply_matrix(matrix)
            case b"m" | b"l" | b"c" | b"v" | b"y":
                path_points += batched(operands, 2, strict=True)
            case b"n":
                path_points = []
            case _ if operator in _PATH_PAINTING_OPERATORS and path_points:
                yield Box.enclose_points(path_points).apply_matrix(matrix)
                path_points = []


def _read_glyph_widths(font: Any) -> dict[int, float]:
    """Return widths by glyph ID from a /W array of the form [first [w1 w2 ...] ...]."""
    ranges = batched(font["/DescendantFonts"][0].get_object()["/W"], 2, strict=True)
    return {glyph: width for first, widths in ranges for glyph, width in enumerate(widths, first)}


def _measure_text(items: list[Any], glyph_widths: dict[int, float]) -> float:
    """Return the width in em of a TJ array: strings of two-byte glyph IDs, and kerning offsets."""
    width = 0.0
    for item in items:
        if isinstance(item, int | float):
            width -= item
        else:
            glyphs = map(int.from_bytes, batched(item.original_bytes, 2, strict=True))
            width += sum(glyph_widths.get(glyph, 1000) for glyph in glyphs)
    return width / 1000
