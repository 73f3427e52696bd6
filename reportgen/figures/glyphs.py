"""The error for characters that no installed font has."""

from collections.abc import Collection

from reportgen.core.errors import InputError

_MAX_LISTED = 12


def require_glyphs(missing_characters: Collection[str]) -> None:
    if not missing_characters:
        return
    labels = [f"{c!r} (U+{ord(c):04X})" for c in sorted(missing_characters)[:_MAX_LISTED]]
    if len(missing_characters) > _MAX_LISTED:
        labels.append(f"{len(missing_characters) - _MAX_LISTED:,} more")
    raise InputError(
        f"no installed font has {', '.join(labels)}, so the PDF would show boxes. Install a font "
        "with these characters (on Debian or Ubuntu: apt install fonts-noto-core fonts-noto-cjk "
        "fonts-symbola), replace them in the input, or write .html instead"
    )
