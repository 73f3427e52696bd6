"""String formatting shared by the reader's error messages and `text`."""

from collections.abc import Collection, Hashable, Iterable
from itertools import islice

_MAX_LISTED_COUNT = 8


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quote_value(cell: object) -> str:
    text = " ".join(str(cell).split())
    return f"'{text[:59]}…'" if len(text) > 60 else f"'{text}'"


def format_truncated_list(items: Iterable[object], total: int) -> str:
    listed = ", ".join(str(item) for item in islice(items, _MAX_LISTED_COUNT))
    return (
        listed if total <= _MAX_LISTED_COUNT else f"{listed} and {total - _MAX_LISTED_COUNT:,} more"
    )


def quote_values(items: Collection[object]) -> str:
    return format_truncated_list(map(quote_value, items), len(items))


def format_row_numbers(rows: Collection[Hashable]) -> str:
    return f"{'Row' if len(rows) == 1 else 'Rows'} {format_truncated_list(rows, len(rows))}."
