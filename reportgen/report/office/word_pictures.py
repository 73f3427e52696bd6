"""Adds charts and the logo to a Word document's package."""

import io
import itertools
import re

from docx.document import Document
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.shared import Pt, Twips
from msgspec import Struct
from PIL import Image, ImageOps

from reportgen.core.errors import InputError
from reportgen.figures.chart import Chart
from reportgen.report import render_process

_MAX_LOGO_WIDTH, _MAX_LOGO_HEIGHT = Pt(86), Pt(30)
_FIRST_ID = 1000  # above the IDs of the drawings in a template's headers


class Picture(Struct, frozen=True):
    id: int
    width: int  # in English Metric Units
    height: int
    image_id: str  # a relationship ID
    is_svg: bool = False


class PictureStore:
    def __init__(self, word: Document) -> None:
        self._part = word.part
        self._ids = itertools.count(_FIRST_ID)

    def add_chart(self, chart: Chart, width_twips: int) -> Picture:
        image_id, _ = self._part.get_or_add_image(io.BytesIO(render_process.render_chart(chart)))
        (width, height), extent = chart.pixels, Twips(width_twips)
        return Picture(next(self._ids), extent, extent * height // width, image_id)

    def add_logo(self, content: bytes, file_name: str) -> Picture:
        """An SVG has no raster fallback, so it needs Word 2016 or later, or LibreOffice."""
        is_svg = file_name.lower().endswith(".svg")
        try:
            image_id, (width, height) = (self._add_svg if is_svg else self._add_raster)(content)
        except OSError, SyntaxError, ValueError, Image.DecompressionBombError:
            raise InputError(f"--logo {file_name} is not a valid image") from None
        scale = min(_MAX_LOGO_WIDTH / width, _MAX_LOGO_HEIGHT / height)
        return Picture(
            next(self._ids), round(width * scale), round(height * scale), image_id, is_svg
        )

    def _add_raster(self, content: bytes) -> tuple[str, tuple[float, float]]:
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGBA")
        image.save(file := io.BytesIO(), "png")  # python-docx refuses some valid JPEG files
        return self._part.get_or_add_image(file)[0], image.size

    def _add_svg(self, content: bytes) -> tuple[str, tuple[float, float]]:
        name = self._part.package.next_partname("/word/media/logo%d.svg")
        part = Part(name, "image/svg+xml", content)
        return self._part.relate_to(part, RELATIONSHIP_TYPE.IMAGE), _read_svg_size(content)


def _read_svg_size(content: bytes) -> tuple[float, float]:
    """In arbitrary units; square if the file declares no size."""
    root = parse_xml(content)
    text = root.get("viewBox") or f"{root.get('width')} {root.get('height')}"
    *_, width, height = 1.0, 1.0, *map(float, re.findall(r"\d*\.?\d+(?:[eE][-+]?\d+)?", text))
    return width or 1, height or 1
