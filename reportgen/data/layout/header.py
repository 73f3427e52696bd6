"""Detection of the header row among titles and comments, and derivation of column names."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct

from reportgen.data.layout.notes import LayoutNote
from reportgen.data.layout.subheadings import is_subheading
from reportgen.data.names import count_expected_columns, normalize_column_name, normalize_whitespace
from reportgen.data.notes import Note
from reportgen.data.raw import Grid, Indices, Mask, ReadOptions
from reportgen.data.values.missing import is_missing_marker

HEAD_ROW_COUNT = 300
# Looser than the number parser: matches any number, date or time.
NUMERIC_PATTERN = (
    "^[-+−–(<>~$€£¥₹ \xa0.,']*([A-Z]{1,3}[$ ]|(S?Fr|Rs|kr)\\.? ?)?"
    "[0-9][-+0-9.,:/'’ \xa0\u202feETZ]*[^0-9]{0,4}$"
)
COMMENT_PATTERN = r"^\s*(#(\s|#|$)|// )"
_THOUSANDS = r"(?!000$)[^\d.,]*000\D*$"  # '000 and £000 are units
_SPLIT_NUMBER = re.compile(r"[^\w.,]*\d+,(\d+|\d{3}\.\d+)[^\d.,]{0,4}")
_match_numeric = re.compile(f"(?!{_THOUSANDS}){NUMERIC_PATTERN}").match


class Header(Struct, frozen=True):
    names: list[str]  # empty where a column has none
    row: int | None  # index in the grid
    body_start: int  # index of the first row below the header and its units
    is_numeric_column: Mask  # by majority of the sampled data rows
    width: int  # in a text file, the number of fields that the header accounts for
    notes: list[Note]


class _HeadRows:
    """The first non-empty rows of a grid, classified by cell type."""

    def __init__(self, grid: Grid, indices: Indices):
        self.indices = indices
        self.rows = grid.get_rows(indices)
        self.filled = np.array([[bool(cell) for cell in row] for row in self.rows])
        self.is_numeric = np.array(
            [[bool(_match_numeric(cell)) for cell in row] for row in self.rows]
        )
        self.is_comment = np.array([bool(re.match(COMMENT_PATTERN, row[0])) for row in self.rows])
        cell_counts = self.filled.sum(axis=1)
        has_numbers = self.is_numeric.any(axis=1) & ~self.is_comment
        is_body = has_numbers if has_numbers.any() else cell_counts > 0
        self.is_wide = cell_counts > np.median(cell_counts[is_body]) / 2
        self.is_numeric_column = (
            self.is_numeric[is_body].sum(axis=0) > self.filled[is_body].sum(axis=0) / 2
        )
        number_counts = self.is_numeric[:, self.is_numeric_column].sum(axis=1)
        word_counts = self.filled[:, self.is_numeric_column].sum(axis=1) - number_counts
        self.is_data = (
            has_numbers & self.is_wide & (number_counts > 0) & (number_counts >= word_counts)
        )
        first_full = int((cell_counts >= np.median(cell_counts[is_body])).argmax())
        if not has_numbers[first_full]:  # "Year, 2024" above a wider header is a preamble
            self.is_data[:first_full] = False

    def find_next_data_row(self, start: int) -> int | None:
        later = np.flatnonzero(self.is_data[start:])
        return start + int(later[0]) if len(later) else None

    def has_group_row_above(self, i: int) -> bool:
        """Test whether row `i - 1` could label column groups, unlike a title."""
        is_adjacent = i > 0 and self.indices[i - 1] == self.indices[i] - 1
        return bool(is_adjacent and self.filled[i - 1, 1:].any() and not self.is_comment[i - 1])

    def is_heading(self, i: int) -> bool:
        """Test whether row `i` has only text, such as units, in the numeric columns."""
        if (
            not 0 <= i < len(self.rows)
            or self.is_comment[i]
            or self.is_numeric[i, self.is_numeric_column].any()
        ):
            return False
        return self.has_words(i)

    def continues_header(self, i: int, keep_all_rows: bool) -> bool:
        """Test whether row `i` belongs to the header directly above it."""
        if i >= len(self.rows) or self.indices[i] != self.indices[i - 1] + 1:
            return False
        if not self.is_heading(i):
            below = [self.rows[j] for j in np.flatnonzero(self.is_data) if j > i + 1]
            return not keep_all_rows and is_subheading(self.rows[i], below, self.is_numeric_column)
        # A single word is a section heading in the first column, else a missing value.
        is_unit = any(re.match(rf"\s*[(\[]|{_THOUSANDS}", cell) for cell in self.rows[i])
        if (
            keep_all_rows
            and len({self.rows[i][j] for j in np.flatnonzero(self.is_numeric_column)}) < 2
        ):
            return is_unit
        return is_unit or bool(
            (self.filled[i] & self.is_numeric_column).sum() >= self.is_numeric_column.sum() / 2
        )

    def has_words(self, i: int) -> bool:
        cells = [
            self.rows[i][j] for j in np.flatnonzero(self.is_numeric_column & ~self.is_numeric[i])
        ]
        return any(not is_missing_marker(cell) for cell in cells)


def find_header(grid: Grid, filled_rows: Indices, options: ReadOptions) -> Header:
    expected_columns = options.expected_columns
    head = _HeadRows(grid, filled_rows[:HEAD_ROW_COUNT])
    i = _find_header_row(head, expected_columns)
    if i is None:
        first = int(head.indices[head.find_next_data_row(0)])
        width = (
            len(grid.columns) if grid.widths is None else int(np.median(grid.widths[head.indices]))
        )
        note = Note(LayoutNote.NO_HEADER, warning=True)
        return Header(
            [f"V{j + 1}" for j in range(width)], None, first, head.is_numeric_column, width, [note]
        )

    names, width, notes = _align_names(grid, head, i, expected_columns)
    row, last = int(head.indices[i]), i
    while last - i < 3 and head.continues_header(last + 1, options.keep_all_rows):
        last += 1
    if last > i:
        below = grid.get_row_numbers(head.indices[i + 1 : last + 1])
        notes.append(Note(LayoutNote.SUBHEADER, detail=below))
        names = _merge_header_rows(names, head.rows[i + 1], preferred=names)
    elif head.has_group_row_above(i) and (grid.widths is None or grid.widths[row - 1] >= width - 1):
        names = _merge_header_rows(head.rows[i - 1], names, preferred=names)
    if i:
        skips_data = bool(head.is_data[:i].sum() > 2)
        notes.append(
            Note(LayoutNote.HEADER_ROW, values=(row + grid.first_row,), warning=skips_data)
        )
    return Header(names, row, int(head.indices[last]) + 1, head.is_numeric_column, width, notes)


def _find_header_row(head: _HeadRows, expected_columns: Sequence[str]) -> int | None:
    first_data = head.find_next_data_row(0)
    match_counts = np.zeros(len(head.rows), dtype=int)
    for i, row in enumerate(head.rows):
        # A data row may contain a cell, such as "y", that equals an expected name.
        if not head.is_data[i] or (
            i == first_data and (not head.is_wide[:i].any() or _is_numeric_header(row))
        ):
            match_counts[i] = count_expected_columns(row, expected_columns)
    start = int(match_counts.argmax())
    stop = head.find_next_data_row(start + 1 if match_counts[start] else 0)
    if stop is None:
        stop = start + int(head.is_wide[start:].argmax()) + 1

    def score_row(i: int) -> tuple[int | np.integer | np.bool, ...]:
        no_gap_below = i + 1 < len(head.indices) and head.indices[i + 1] == head.indices[i] + 1
        return (
            head.is_wide[i],
            match_counts[i],
            not head.is_comment[i],
            head.filled[i].sum(),
            no_gap_below,
        )

    best = max(range(start, stop), key=score_row, default=None)
    if first_data is None or (best is not None and (head.is_wide[best] or match_counts[best])):
        return best
    if _is_numeric_header(head.rows[first_data]) or head.has_words(first_data):
        return first_data
    # A title fills only the first cell; a header may leave most columns unnamed.
    return best if best is not None and head.filled[best, 1:].any() else None


def has_split_number(row: list[str]) -> bool:
    """Test whether two adjacent fields could be one number that contains a comma."""
    return any(_SPLIT_NUMBER.fullmatch(f"{left},{right}") for left, right in pairwise(row))


def _is_numeric_header(row: list[str]) -> bool:
    """Test whether a numeric row is a header: increasing years, or pandas' 0, 1, 2."""
    numbers = [cell.strip() for cell in row if _match_numeric(cell)]
    if len(numbers) < 2 or not all(re.fullmatch(r"(19|20)\d\d", cell) for cell in numbers):
        return len(numbers) > 1 and numbers == [str(j) for j in range(len(numbers))]
    return all(a < b for a, b in pairwise(numbers))


def _align_names(
    grid: Grid, head: _HeadRows, i: int, expected_columns: Sequence[str]
) -> tuple[list[str], int, list[Note]]:
    """Return the names in row `i` aligned with the data fields, their count, and notes."""
    names = [normalize_whitespace(cell) for cell in head.rows[i]]
    if grid.widths is None:
        return names, len(names), []
    width = int(grid.widths[head.indices[i]])
    data_rows = [j for j in range(i + 1, len(head.rows)) if head.is_data[j]]
    body_width = int(np.median(grid.widths[head.indices[data_rows]])) if data_rows else width
    if names[0] == "#" and body_width == width - 1:  # NumPy writes its header as a comment
        return [*names[1:], ""], body_width, []
    if count_expected_columns([names[0].lstrip("#")], expected_columns):
        names[0] = names[0].lstrip("# ")
    first_cells = [head.rows[j][0] for j in data_rows]
    # An unquoted comma in a number also adds one field to every row.
    may_be_split = not all(map(str.isdigit, first_cells)) and all(
        has_split_number(head.rows[j]) for j in data_rows
    )
    if (
        body_width == width + 1
        and head.filled[data_rows, width].mean() > 0.5
        and len(set(first_cells)) == len(first_cells)
        and not any(re.fullmatch(r"-?\d*[.,]\d+", cell) for cell in first_cells)
        and (grid.separator != "," or (grid.is_quoted and not may_be_split))
    ):
        return ["", *names[:-1]], body_width, [Note(LayoutNote.ROW_NAMES)]
    return names, width, []


def _merge_header_rows(upper: list[str], lower: list[str], preferred: list[str]) -> list[str]:
    """Join two header rows in the columns where the `preferred` name is empty or duplicated."""
    keys = [normalize_column_name(name) for name in preferred]
    names, group = [], ""
    for name, above, below in zip(preferred, upper, lower, strict=True):
        group = above or (group if below else "")  # a merged cell spans the columns to its right
        names.append(
            name
            if name and keys.count(normalize_column_name(name)) == 1
            else normalize_whitespace(f"{group} {below}")
        )
    return names
