"""Word and image comparison, shared by the HTML and PDF comparisons."""

from difflib import SequenceMatcher

import numpy as np
from msgspec import Struct, field
from PIL import Image, ImageFilter

_CONTEXT_WORD_COUNT = 5  # words on each side of a change
_MAX_EXCERPT_LENGTH = 160
_INTENSITY_TOLERANCE = 12  # on a scale of 0 to 255
_JPEG_INTENSITY_TOLERANCE = 40  # a small change affects its whole DCT block


class VisualDiff(Struct, frozen=True):
    text: list[str] = field(default_factory=list)
    drawing: list[str] = field(default_factory=list)  # every visible difference except text
    has_font_difference: bool = False  # installed fonts and libraries can cause one


def diff_words(actual: str, expected: str) -> list[str]:
    expected_words, actual_words = expected.split(), actual.split()
    return [
        f"the report says {_quote_in_context(actual_words, j1, j2)} "
        f"where it should say {_quote_in_context(expected_words, i1, i2)}"
        for opcode, i1, i2, j1, j2 in SequenceMatcher(
            None, expected_words, actual_words
        ).get_opcodes()
        if opcode != "equal"
    ]


def _quote_in_context(words: list[str], start: int, stop: int) -> str:
    return quote_excerpt(
        " ".join(words[max(start - _CONTEXT_WORD_COUNT, 0) : stop + _CONTEXT_WORD_COUNT])
    )


def quote_excerpt(text: str) -> str:
    return f'"{text[:_MAX_EXCERPT_LENGTH]}{"…" * (len(text) > _MAX_EXCERPT_LENGTH)}"'


def are_images_similar(actual: Image.Image, expected: Image.Image, is_jpeg: bool = False) -> bool:
    """Tolerate rounding: different antialiasing, or a shift of one pixel."""
    if actual.size != expected.size:
        return False
    actual, expected = actual.convert("RGBA"), expected.convert("RGBA")  # palettes may differ
    tolerance = _JPEG_INTENSITY_TOLERANCE if is_jpeg else _INTENSITY_TOLERANCE
    return _is_within_neighbourhood_range(
        actual, expected, tolerance
    ) and _is_within_neighbourhood_range(expected, actual, tolerance)


def _is_within_neighbourhood_range(image: Image.Image, other: Image.Image, tolerance: int) -> bool:
    intensities = np.asarray(image, dtype=np.int16)
    if np.abs(intensities - np.asarray(other)).max() <= tolerance:
        return True
    local_min = np.asarray(other.filter(ImageFilter.MinFilter(3)))
    local_max = np.asarray(other.filter(ImageFilter.MaxFilter(3)))
    return bool(
        ((intensities + tolerance >= local_min) & (intensities - tolerance <= local_max)).all()
    )
