"""The text of a table, without its layout."""

from collections.abc import Sequence

from msgspec import Struct

MAX_TABLE_ROW_COUNT = 60
MODEL_HEADINGS = {"specified": "As asked", "recommended": "Recommended"}


class TableText(Struct, frozen=True):
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def describe_truncation(row_count: int, table_note: str) -> str:
    note = f"The first {MAX_TABLE_ROW_COUNT} of {row_count:,} rows; the record has more."
    return f"{note} {table_note}".strip()
