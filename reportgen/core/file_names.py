"""File names made from users' text, safe on Linux, macOS and Windows."""

import re
import unicodedata
from collections.abc import Iterator

from reportgen.core.hashing import compute_digest

_MAX_STEM_LENGTH = 100  # bytes
_RESERVED = re.compile(r"index|summary|con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def sanitize_stem(text: str) -> str:
    """Letters and digits of any script, joined by hyphens."""
    characters = (
        c if unicodedata.category(c)[0] in "LMN" or c == "_" else " "
        for c in unicodedata.normalize("NFKC", text)
    )
    stem = "-".join("".join(characters).split())
    return stem.encode()[:_MAX_STEM_LENGTH].decode(errors="ignore") or "report"


def generate_stems(text: str) -> Iterator[str]:
    """Yield the sanitized stem, then variants with a hash suffix that resolve a collision."""
    stem = sanitize_stem(text)
    if not _RESERVED.fullmatch(stem):
        yield stem
    yield from (f"{stem}-{compute_digest(text)[:length]}" for length in range(6, 65))
