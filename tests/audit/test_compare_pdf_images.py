"""PDF images are compared by their pixels, independently of their encoding."""

import io

import pytest
from PIL import Image, ImageDraw
from pypdf import PdfWriter

from reportgen.audit.compare_pdf import compare_pdf
from reportgen.audit.saved import SavedReport


def build_image_pdf(encoding, x=30, blue=133):
    image = Image.new("RGB", (90, 60), "white")
    ImageDraw.Draw(image).ellipse((x, 20, x + 8, 28), (31, 90, blue))
    options = {"quality": 95} if encoding == "/DCTDecode" else {}
    image = image.quantize() if encoding == "/Indexed" else image
    image.save(pdf := io.BytesIO(), "PDF", creationDate=None, modDate=None, **options)
    PdfWriter(clone_from=pdf).write(strictly_valid := io.BytesIO())
    assert encoding.encode() in strictly_valid.getvalue()
    return strictly_valid.getvalue()


@pytest.mark.parametrize("encoding", ["/DCTDecode", "/Indexed"])
@pytest.mark.parametrize(
    ("change", "is_detected"), [({"blue": 136}, False), ({"blue": 20}, True), ({"x": 36}, True)]
)
def test_only_visible_image_changes_are_detected(encoding, change, is_detected):
    changed = build_image_pdf(encoding, **change)
    assert changed != build_image_pdf(encoding)
    changes = compare_pdf(SavedReport("a.pdf", "pdf", changed, {}), build_image_pdf(encoding))
    assert changes.drawing == ["a picture is not the one that the data give"] * is_detected
