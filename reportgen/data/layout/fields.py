"""Validation that the fields of each row in a text file align with the header."""

import re

import numpy as np

from reportgen.core.errors import InputError
from reportgen.data.formatting import format_count
from reportgen.data.layout.header import NUMERIC_PATTERN, Header, has_split_number
from reportgen.data.layout.notes import LayoutNote
from reportgen.data.notes import Note
from reportgen.data.raw import Grid, Indices, Mask

_SAMPLE_SIZE = 300


def check_fields(grid: Grid, name: str, header: Header, rows: Indices, filled: Mask) -> None:
    """Raise InputError if a value in `rows` cannot be assigned to a column."""
    if grid.widths is None:
        return
    overflow_rows = rows[filled[header.width :, rows].any(axis=0)]
    has_comment = [_has_trailing_comment(row, header) for row in grid.get_rows(overflow_rows)]
    invalid_rows = overflow_rows[~np.array(has_comment, dtype=bool)]
    if grid.separator and grid.separator.isspace() and grid.separator != "\t":
        # Spaces cannot delimit an empty field, so a short row is ambiguous too.
        is_short = (grid.widths[rows] < header.width) & filled[:, rows].any(axis=0)
        invalid_rows = np.union1d(invalid_rows, rows[is_short])
    if len(invalid_rows):
        subject = f"row {invalid_rows[0] + grid.first_row} of {name}"
        other_count = len(invalid_rows) - 1
        subject += f" and {format_count(other_count, 'other')} do" if other_count else " does"
        raise InputError(
            f"{subject} not have the header's {header.width} fields; name every column, write NA "
            'for a missing value, and put quotes around values such as "1,234" or "New York" '
            "that hold the separator (a decimal comma, for example)"
        )
    if grid.separator == "," and (row := _find_split_row(grid, header, rows, filled)) is not None:
        raise InputError(
            f"row {row + grid.first_row} of {name} has a value in a column without a name, so a "
            "decimal or thousands comma may have split a number in two; put quotes around such "
            'numbers ("2,7") or separate the columns with semicolons, or else name that column'
        )


def note_ragged_rows(grid: Grid, header: Header, rows: Indices) -> list[Note]:
    """Return a warning for rows whose field count is neither the header's nor the modal one."""
    if grid.widths is None:
        return []
    widths = grid.widths[rows]
    is_ragged = (widths != np.bincount(widths).argmax()) & (widths != header.width)
    numbers = grid.get_row_numbers(rows[is_ragged])
    return [Note(LayoutNote.RAGGED_ROWS, warning=True, rows=numbers)] if numbers else []


def _is_numeric(cell: str) -> bool:
    return bool(re.match(NUMERIC_PATTERN, cell))


def _has_trailing_comment(row: list[str], header: Header) -> bool:
    """Test whether the extra fields are text that follows correctly aligned numeric fields."""
    is_numeric = header.is_numeric_column[: header.width]
    return (
        bool(is_numeric[-1])
        and not any(map(_is_numeric, row[header.width :]))
        and all(_is_numeric(row[j]) for j in np.flatnonzero(is_numeric))
    )


def _find_split_row(grid: Grid, header: Header, rows: Indices, filled: Mask) -> int | None:
    """Find a row in which a comma inside a number shifted a value into an unnamed column."""
    names = header.names[: header.width]
    for j in range(1, len(names)):
        if names[j] or not names[j - 1] or not filled[j, rows].any():
            continue
        shifted_rows = rows[filled[j, rows]][:_SAMPLE_SIZE]
        shifted = grid.get_rows(shifted_rows)
        fields = slice(j - 1, j + 1) if any(names[j:]) else slice(None)
        if not all(has_split_number(row[fields]) for row in shifted):
            continue
        if any(re.fullmatch(r"-?\d{0,2}\.\d+", row[j]) for row in shifted):
            continue  # a value with a decimal point is a complete number
        # A trailing comment leaves the type of the preceding field unchanged.
        unshifted = grid.columns[j - 1].get_strings(rows[~filled[j, rows]][:_SAMPLE_SIZE])
        unshifted_types = set(map(_is_numeric, filter(None, unshifted)))
        if any(
            _is_numeric(row[j]) or _is_numeric(row[j - 1]) not in unshifted_types for row in shifted
        ):
            return int(shifted_rows[0])
    return None
