"""Compares a saved HTML report with a re-rendered one.

Any markup can change the display, so all of it must match, not only the text.
"""

import base64
import html
import io
import re

from PIL import Image

from reportgen.audit.saved import RECORD_ELEMENT
from reportgen.audit.visual_diff import VisualDiff, are_images_similar, diff_words, quote_excerpt

_FIGURE = re.compile(r"(?<=data:image/png;base64,)[A-Za-z0-9+/=]+")
# Used only to describe a detected difference, so it need not be a conforming HTML parser.
_NOT_TEXT = re.compile(r"<(style|script)\b.*?(</\1>|\Z)|<[^<>]*>", re.DOTALL)


def compare_html(content: bytes, expected_page: str) -> VisualDiff:
    actual_page = content.decode(errors="replace")
    actual, expected = _normalize_markup(actual_page), _normalize_markup(expected_page)
    diff = VisualDiff()
    if actual != expected:
        diff.text.extend(diff_words(_extract_text(actual), _extract_text(expected)))
        if not diff.text:
            offset = max(_count_common_prefix(actual, expected) - 30, 0)
            excerpt = quote_excerpt(" ".join(actual[offset : offset + 120].split()))
            diff.drawing.append(f"the page's markup or styles were changed, near {excerpt}")
    # A different figure count is detected as a markup difference.
    pairs = zip(_extract_figures(actual_page), _extract_figures(expected_page), strict=False)
    diff.drawing.extend(
        f"picture {number} is not the one that the data give"
        for number, (actual_png, expected_png) in enumerate(pairs, 1)
        if actual_png != expected_png and not _are_pngs_similar(actual_png, expected_png)
    )
    return diff


def _count_common_prefix(first: str, second: str) -> int:
    mismatches = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(mismatches, min(len(first), len(second)))


def _normalize_markup(page: str) -> str:
    """Remove the record and the images, and normalize line endings, which mail rewrites."""
    page = RECORD_ELEMENT.sub("<script>record</script>", page.replace("\r\n", "\n"))
    return _FIGURE.sub("", page).rstrip("\n")


def _extract_figures(page: str) -> list[str]:
    return _FIGURE.findall(RECORD_ELEMENT.sub("", page))


def _extract_text(markup: str) -> str:
    return html.unescape(_NOT_TEXT.sub(" ", markup))


def _are_pngs_similar(actual_png: str, expected_png: str) -> bool:
    try:
        actual, expected = (
            Image.open(io.BytesIO(base64.b64decode(text, validate=True)), formats=["PNG"])
            for text in (actual_png, expected_png)
        )
        # `info` holds animation, transparency and colour profiles, which alter what is shown.
        return are_images_similar(actual, expected) and actual.info == expected.info
    except OSError, ValueError, SyntaxError, Image.DecompressionBombError:
        return False
