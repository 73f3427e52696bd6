"""Detection of numeric columns that hold category codes."""

import re

from reportgen.data.names import QUANTITY_NAME
from reportgen.data.raw import TextColumn, match_regex

_CODE_NAME = re.compile(r"code|[\W_]id$", re.I)
_POSTAL_NAME = re.compile(r"(^|[\W_])(zip([\W_]?code)?|post(al)?[\W_]?code|plz|fips)$", re.I)


def is_postal_name(name: str) -> bool:
    return bool(_POSTAL_NAME.search(name))


def has_leading_zeros(name: str, text: TextColumn) -> bool:
    """Return whether a column holds zero-padded codes, and not padded hours or ages."""
    return (
        (not QUANTITY_NAME.search(name) or bool(_CODE_NAME.search(name)))
        and bool(match_regex(text.cells, r"^\s*'?0\d+\s*$").any())
        and not match_regex(text.cells, r"\d[.,]\d|^\s*[-+]\d").any()
    )
