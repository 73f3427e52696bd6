"""Text as vector paths. Input is never parsed as mathtext, and each string is shaped only once."""

import textwrap
import unicodedata
import warnings
from functools import cache, lru_cache

import numpy as np
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from reportgen.core.arrays import Array
from reportgen.core.assets import TEMPLATES

_FONT_PATH = TEMPLATES / "fonts" / "SourceSans3-Regular.ttf"
_GLYPH_OUTLINES: dict[str, tuple[Array, Array]] = {}  # vertices and codes, which matplotlib adds


@lru_cache(maxsize=4096)
def build_outline(text: str) -> tuple[Path, float]:
    """The outline at a font size of 1, and its width."""
    text = _normalize_text(text)
    paths = [str(_FONT_PATH)]
    paths += filter(None, dict.fromkeys(_find_fallback_font(c) for c in text if not c.isascii()))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # see find_missing_characters
        glyphs, _, _ = text_to_path.get_glyphs_with_font(
            _load_font_stack(tuple(paths)), text, _GLYPH_OUTLINES
        )
    vertices = [_GLYPH_OUTLINES[name][0] + (x, y) for name, x, y, _ in glyphs]
    points = np.concatenate([np.empty((0, 2)), *vertices]) / text_to_path.FONT_SCALE
    codes = np.concatenate([np.empty(0, np.uint8), *(_GLYPH_OUTLINES[g[0]][1] for g in glyphs)])
    return Path(points, codes), float(points[:, 0].max(initial=0))


@lru_cache(maxsize=4096)
def find_missing_characters(text: str) -> frozenset[str]:
    """The characters that `build_outline` draws as boxes."""
    return frozenset(
        character
        for character in _normalize_text(text)
        if unicodedata.category(character) != "Cf"  # zero-width
        and not _load_font(str(_FONT_PATH)).get_char_index(ord(character))
        and not _find_fallback_font(character)
    )


def wrap_text(text: str, width: float, max_line_count: int) -> list[str]:
    """Wrap to `width` ems, and truncate with an ellipsis after `max_line_count` lines."""
    text = text[:300]
    lines, line_length = [text], len(text)
    while line_length > 2 and (line_width := max(build_outline(line)[1] for line in lines)) > width:
        line_length = max(min(line_length - 1, int(max(map(len, lines)) * width / line_width)), 2)
        lines = textwrap.wrap(text, line_length) or [""]
        if len(lines) > max_line_count:
            overflow = " ".join(lines[max_line_count - 1 :])
            lines[max_line_count - 1 :] = [overflow[: line_length - 1] + "…"]
    return lines


def _normalize_text(text: str) -> str:
    """Drops control characters and variation selectors, which have no glyph."""
    return "".join(
        character
        for character in " ".join(text.split())
        if unicodedata.category(character) != "Cc" and not "\ufe00" <= character <= "\ufe0f"
    )


@cache
def _find_fallback_font(character: str) -> str | None:
    if _load_font(str(_FONT_PATH)).get_char_index(ord(character)):
        return None
    for path in _list_system_fonts():
        try:
            if _load_font(path).get_char_index(ord(character)):
                return path
        except RuntimeError, OSError, NotImplementedError:  # a bitmap or a damaged font
            continue
    return None


@cache
def _list_system_fonts() -> list[str]:
    def rank_font(path: str) -> tuple[bool, bool, str]:
        name = path.lower()
        is_styled = any(
            word in name for word in ("bold", "italic", "oblique", "mono", "light", "thin")
        )
        return is_styled, "sans" not in name, path

    return sorted(font_manager.findSystemFonts(), key=rank_font)


@lru_cache(maxsize=8)
def _load_font(path: str) -> FT2Font:
    return FT2Font(path)


def _load_font_stack(paths: tuple[str, ...]) -> FT2Font:
    """The first font, with the others as fallbacks. matplotlib caches it, and others resize it."""
    font = font_manager.get_font(paths)
    font.set_size(text_to_path.FONT_SCALE, text_to_path.DPI)
    return font
