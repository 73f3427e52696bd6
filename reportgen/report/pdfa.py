"""The rules of PDF/A-3b (ISO 19005-3) that WeasyPrint leaves to its caller."""

import io
from contextlib import suppress
from typing import Any

from PIL import Image, ImageCms, ImageOps

from reportgen.core.errors import InputError
from reportgen.figures.glyphs import require_glyphs

_CMYK_OPERATORS = (b"/DeviceCMYK cs", b"/DeviceCMYK CS")


def convert_cmyk_image(content: bytes) -> bytes:
    """The output intent is sRGB, which excludes DeviceCMYK (6.2.4.3)."""
    with suppress(OSError):  # not a raster image
        image = Image.open(io.BytesIO(content))
        if image.mode == "CMYK":
            output = io.BytesIO()
            _convert_to_srgb(ImageOps.exif_transpose(image)).save(output, "png", icc_profile=None)
            return output.getvalue()
    return content


def enforce_pdfa(document: Any, pdf: Any) -> None:
    """A WeasyPrint finisher, so that it also covers users' templates and SVG images."""
    # 6.2.11.8 forbids the .notdef glyph.
    require_glyphs({chr(code) for font in document.fonts.values() for code in font.missing})
    for item in pdf.objects:
        if "Interpolate" in getattr(item, "extra", ()):
            item.extra["Interpolate"] = "false"  # 6.2.8
        elif any(operator in _CMYK_OPERATORS for operator in getattr(item, "stream", ())):
            raise InputError(
                "PDF/A with an sRGB output intent cannot contain device-cmyk() colours; "
                "use RGB colours in the templates and the logo"
            )


def _convert_to_srgb(image: Image.Image) -> Image.Image:
    if profile := image.info.get("icc_profile"):
        with suppress(ImageCms.PyCMSError):  # viewers also ignore an invalid profile
            source, target = io.BytesIO(profile), ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, source, target, outputMode="RGB") or image
    return image.convert("RGB")
