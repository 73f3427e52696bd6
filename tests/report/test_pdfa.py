"""PDF/A-3b conformance."""

import base64
import io
import re
from datetime import UTC, datetime

import pytest
from PIL import Image
from pypdf import PdfReader

from reportgen import InputError, analyze
from reportgen.report.document import Document
from reportgen.report.page_layout import PrintMarkup
from reportgen.report.pdf import make_pdf
from tests.support import simulate_line


@pytest.fixture(scope="module")
def pdf():
    document = Document(analyze(simulate_line(40), "y ~ x").result)
    return PdfReader(io.BytesIO(document.pdf), strict=True)


def test_metadata_declares_pdfa_3b_and_output_intent(pdf):
    xmp = pdf.root_object["/Metadata"].get_data().decode()
    assert re.search(r'pdfaid:part(="|>)3', xmp)
    assert re.search(r'pdfaid:conformance(="|>)B', xmp)
    (intent,) = pdf.root_object["/OutputIntents"]
    assert intent["/S"] == "/GTS_PDFA1"
    assert intent["/DestOutputProfile"].get_data()[36:40] == b"acsp"  # the ICC profile signature
    assert "/ID" in pdf.trailer


def test_record_is_associated_file(pdf):
    file = pdf.root_object["/AF"][0]
    assert (file["/UF"], file["/AFRelationship"]) == ("record.json", "/Source")
    assert file["/EF"]["/F"]["/Subtype"] == "/application/json"
    assert "/ModDate" in file["/EF"]["/F"]["/Params"]


def test_fonts_are_embedded(pdf):
    fonts = [font for page in pdf.pages for font in page["/Resources"]["/Font"].values()]
    descriptors = [font["/DescendantFonts"][0]["/FontDescriptor"] for font in fonts]
    assert descriptors
    assert all({"/FontFile2", "/FontFile3"} & descriptor.keys() for descriptor in descriptors)


def test_title_and_language_are_set(pdf):
    assert pdf.metadata.title in pdf.pages[0].extract_text()
    assert list(pdf.xmp_metadata.dc_title.values()) == [pdf.metadata.title]
    assert pdf.root_object["/Lang"] == "en"


def encode_image(mode, colour, image_format):
    Image.new(mode, (8, 8), colour).save(output := io.BytesIO(), image_format)
    return f"data:image/{image_format};base64,{base64.b64encode(output.getvalue()).decode()}"


def render_pdf(body):
    html = f"<html lang=en><title>Test</title>{body}"
    markup = PrintMarkup(html, {})
    return PdfReader(io.BytesIO(make_pdf(markup, markup, "{}", datetime(2026, 1, 1, tzinfo=UTC))))


def get_images(pdf):
    return [image for page in pdf.pages for image in page.images]


def test_images_are_not_interpolated(pdf):
    objects = [item.get_object() for item in pdf.pages[0]["/Resources"]["/XObject"].values()]
    flags = [item["/Interpolate"].value for item in objects if item["/Subtype"] == "/Image"]
    assert flags
    assert not any(flags)


@pytest.mark.parametrize(
    "template",
    ['<img src="{}">', '<svg width="8" height="8"><image width="8" height="8" href="{}"/></svg>'],
)
def test_cmyk_image_is_converted_to_rgb(template):
    pdf = render_pdf(template.format(encode_image("CMYK", (0, 255, 255, 0), "jpeg")))
    (image,) = get_images(pdf)
    stream = image.indirect_reference.get_object()
    assert (stream["/ColorSpace"], stream["/Interpolate"].value) == ("/DeviceRGB", False)
    assert image.image.getpixel((4, 4)) == pytest.approx((255, 0, 0), abs=3)


def test_alpha_mask_is_kept_and_not_interpolated():
    (image,) = get_images(render_pdf(f'<img src="{encode_image("RGBA", (9, 9, 9, 99), "png")}">'))
    assert image.indirect_reference.get_object()["/SMask"]["/Interpolate"].value is False


def test_cmyk_colour_is_rejected():
    with pytest.raises(InputError, match="device-cmyk"):
        render_pdf('<p style="color: device-cmyk(0 1 1 0)">text')


@pytest.mark.parametrize("template", ["<p>{}", '<svg><text y="20">{}</text></svg>'])
def test_missing_glyph_is_rejected(template):
    with pytest.raises(InputError, match=r"no installed font has .*U\+0378.*Install a font"):
        render_pdf(template.format("a\u0378"))  # an unassigned code point
    assert "é" in render_pdf(template.format("é")).pages[0].extract_text()


def test_unicode_separators_render_as_spaces():
    assert render_pdf("<p>a\u2028b\u2029c").pages[0].extract_text().split() == ["a", "b", "c"]
