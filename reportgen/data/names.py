"""Normalization and deduplication of column names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

QUANTITY_NAME = re.compile(
    r"^[tx]\d?$|dose|time|trend|year|quarter|month|week|day|hour|period|^age|size|level|temp|conc",
    re.IGNORECASE,
)


def normalize_column_name(name: str) -> str:
    """Return a comparison key that ignores case, whitespace and Unicode normalization form."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def normalize_whitespace(name: str) -> str:
    return " ".join(name.replace("\ufeff", "").replace("\u200b", "").split())


def count_expected_columns(cells: Iterable[str], expected_names: Iterable[str]) -> int:
    return len(
        {normalize_column_name(cell) for cell in cells}
        & {normalize_column_name(name) for name in expected_names} - {""}
    )


def deduplicate_names(names: Sequence[str]) -> list[str]:
    """Suffix duplicates, as in x, x_2, x_3, without colliding with existing names."""
    used_names = set(names)
    last_suffix: dict[str, int] = {}
    unique_names = []
    for name in names:
        candidate = name
        while name in last_suffix and candidate in used_names:
            last_suffix[name] += 1
            candidate = f"{name}_{last_suffix[name]}"
        last_suffix.setdefault(name, 1)
        used_names.add(candidate)
        unique_names.append(candidate)
    return unique_names
