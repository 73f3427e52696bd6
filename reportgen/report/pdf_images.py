"""Charts as lossless PDF images, rasterized only when the PDF is written."""

from typing import Any

import pydyf
from isal import isal_zlib
from weasyprint.images import RasterImage

from reportgen.figures.chart import Chart
from reportgen.figures.glyphs import require_glyphs
from reportgen.figures.renderer import draw_chart


class ChartImage(RasterImage):  # type: ignore[misc]
    """An entry for WeasyPrint's image cache.

    The base class decodes and re-encodes a PNG, which takes several times as long as this.
    """

    def __init__(self, image_id: str, chart: Chart) -> None:
        self.id, self.chart = image_id, chart
        self.width, self.height = chart.pixels
        self.ratio = self.width / self.height

    def draw(self, stream: Any, concrete_width: float, concrete_height: float, style: Any) -> None:
        name = stream.add_image(self, False, 1)
        stream.transform(concrete_width, 0, 0, -concrete_height, 0, concrete_height)
        stream.draw_x_object(name)

    def get_x_object(self, interpolate: bool, dpi_ratio: float) -> Any:
        canvas = draw_chart(self.chart)
        require_glyphs(canvas.missing_characters)  # the PDF's font check does not cover images
        return pydyf.Stream(
            [isal_zlib.compress(canvas.encode_rgb())],
            {
                "Type": "/XObject",
                "Subtype": "/Image",
                "Width": self.width,
                "Height": self.height,
                "ColorSpace": "/DeviceRGB",
                "BitsPerComponent": 8,
                "Interpolate": "false",
                "Filter": "/FlateDecode",
            },
        )
