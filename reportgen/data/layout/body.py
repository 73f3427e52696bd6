"""Separation of data rows from comments, repeated headers, headings and footnotes."""

import re

import numpy as np
import pyarrow.compute as pc

from reportgen.core.errors import InputError
from reportgen.data.layout.header import COMMENT_PATTERN, NUMERIC_PATTERN, Header
from reportgen.data.layout.notes import LayoutNote
from reportgen.data.names import normalize_column_name
from reportgen.data.notes import DroppedRows, DropReason, Note
from reportgen.data.raw import Grid, Indices, Mask, match_regex, to_mask
from reportgen.data.values.missing import is_missing_marker

MAX_FOOTER_ROW_COUNT = 40
_TOTAL = re.compile(r"\s*(grand )?totals?\W*", re.IGNORECASE)  # handled by `find_aggregate_rows`
_FOOTNOTE = re.compile(
    r"\s*((data )?(sources?|notes?|quelle|fuente|fonte)\s*:|[*†‡©]+\s|\(\d+ rows?\b"
    r"|(generated|exported|printed|downloaded|prepared|updated|created) (on|by|at|from)\b)",
    re.IGNORECASE,
)


class RowSelector:
    """Selects the data rows of a grid, and logs all others in `notes` and `dropped_rows`."""

    def __init__(self, grid: Grid, name: str, header: Header, columns: list[int], filled: Mask):
        self.grid, self.name, self.header, self.columns = grid, name, header, columns
        self.numeric_columns = [j for j in columns if header.is_numeric_column[j]]
        self.filled = filled[columns]
        self.is_nonempty: Mask = np.logical_or.reduce(self.filled)
        self.is_selected = self.is_nonempty.copy()
        self.notes: list[Note] = []
        self.dropped_rows: list[DroppedRows] = []

    def select_rows(self, keep_all_rows: bool) -> Indices:
        """Return the indices of the data rows."""
        grid, header, is_selected = self.grid, self.header, self.is_selected
        first, last = self._require_rows()[[0, -1]]
        if not keep_all_rows:
            gaps = first + np.flatnonzero(~self.is_nonempty[first:last])
            self._skip_rows(gaps, LayoutNote.EMPTY_ROWS)
        self._skip_rows(self._find_comments(), LayoutNote.COMMENT_ROWS)
        self._skip_rows(self._find_repeated_headers(), LayoutNote.REPEATED_HEADERS)
        text_rows = self._find_text_rows()
        if (next_table := self._find_next_table(text_rows)) is not None:
            row_numbers = grid.get_row_numbers(
                next_table + np.flatnonzero(is_selected[next_table:])
            )
            is_selected[next_table:] = False
            self.dropped_rows.append(DroppedRows(row_numbers, DropReason.SECOND_TABLE))
            self.notes.append(Note(LayoutNote.SECOND_TABLE, detail=row_numbers, warning=True))
        if not keep_all_rows:
            headings = self._find_section_headings(text_rows[is_selected[text_rows]])
            self._skip_rows(headings, LayoutNote.SECTION_HEADINGS)
        footnotes = self._find_footnotes(keep_all_rows)
        self._skip_rows(footnotes, LayoutNote.FOOTNOTES)
        if keep_all_rows:
            is_empty_row = ~self.is_nonempty
            if grid.widths is None or len(grid.columns) == 1:
                is_empty_row[last:] = False
            else:
                is_empty_row &= grid.widths >= header.width
            if next_table is not None or len(footnotes):
                is_empty_row[np.flatnonzero(is_selected).max(initial=0) :] = False
            is_selected[header.body_start :] |= is_empty_row[header.body_start :]
        return self._require_rows()

    def _require_rows(self) -> Indices:
        if not self.is_selected.any():
            raise InputError(f"{self.name} has a header but no rows of data")
        return np.flatnonzero(self.is_selected)

    def _skip_rows(self, indices: Indices, kind: LayoutNote) -> None:
        if row_numbers := self.grid.get_row_numbers(indices):
            self.is_selected[indices] = False
            self.notes.append(Note(kind, values=(len(indices),), detail=row_numbers))

    def _has_number(self, row: list[str]) -> bool:
        return any(re.match(NUMERIC_PATTERN, row[j]) for j in self.numeric_columns)

    def _find_comments(self) -> Indices:
        first = self.grid.columns[0]
        has_prefix = pc.or_(pc.starts_with(first.cells, "#"), pc.starts_with(first.cells, "//"))
        indices = np.flatnonzero(self.is_selected & to_mask(has_prefix))
        if len(indices):
            indices = indices[match_regex(first.take(indices).cells, COMMENT_PATTERN)]
        if not self.header.is_numeric_column[0]:  # "# of visits" can be a label
            indices = indices[[not self._has_number(row) for row in self.grid.get_rows(indices)]]
        # If every row has the prefix, as in "# 1", "# 2", the cells are labels.
        return indices if len(indices) < self.is_selected.sum() else indices[:0]

    def _find_repeated_headers(self) -> Indices:
        """Find repeats of the header and unit rows, as in paginated or concatenated files."""
        grid, header = self.grid, self.header
        is_repeat = np.zeros_like(self.is_selected)
        start = header.body_start if header.row is None else header.row
        for names in grid.get_rows(np.arange(start, header.body_start)):
            named_columns = [j for j in self.columns if names[j]]
            if len(named_columns) < min(2, len(self.columns)):
                continue
            *others, last = named_columns
            is_equal = to_mask(pc.equal(grid.columns[last].cells, names[last]))
            indices = np.flatnonzero(self.is_selected & is_equal)
            for j in others if len(indices) else ():
                key = normalize_column_name(names[j])
                cells = (cell.lstrip("\ufeff") for cell in grid.columns[j].get_strings(indices))
                indices = indices[[normalize_column_name(cell) == key for cell in cells]]
            is_repeat[indices] = True
        return np.flatnonzero(is_repeat)

    def _find_text_rows(self) -> Indices:
        """Find the rows that have no number in any numeric column."""
        indices = np.flatnonzero(self.is_selected & bool(self.numeric_columns))
        for j in self.numeric_columns:
            if len(indices):
                cells = self.grid.columns[j].take(indices).cells
                indices = indices[~match_regex(cells, NUMERIC_PATTERN)]
        return indices

    def _find_next_table(self, text_rows: Indices) -> int | None:
        """Return the row index of the header of a second table, if there is one."""
        names = [normalize_column_name(self.header.names[j]) for j in self.columns]
        for index, row in zip(text_rows, self.grid.get_rows(text_rows), strict=True):
            cells = [normalize_column_name(row[j]) for j in self.columns]
            words = {
                normalize_column_name(row[j])
                for j in self.numeric_columns
                if not is_missing_marker(row[j])
            }
            above = self.is_nonempty[self.header.body_start : index]
            if cells == names or not words or not above.any():
                continue
            if len(set(cells) & set(names) - {""}) >= max(2, len(names) / 2):
                raise InputError(
                    f"row {index + self.grid.first_row} of {self.name} repeats the header with "
                    "other columns or in another order; use the same columns throughout, or one "
                    "table per file"
                )
            has_distinct_words = len(words) >= min(2, len(self.numeric_columns))
            is_after_gap = not above[-2:].all() and above[:-3].sum() >= 0.75 * len(above[:-3])
            if has_distinct_words and sum(map(bool, cells)) > 1 and is_after_gap:
                return int(index)
        return None

    def _find_section_headings(self, text_rows: Indices) -> Indices:
        """Find rows with a single text cell, except labels of observations with missing values."""
        candidates = text_rows[self.filled[:, text_rows].sum(axis=0) == 1]
        is_numeric_row = self.is_selected.copy()
        is_numeric_row[text_rows] = False
        last = len(is_numeric_row) - 1 - int(is_numeric_row[::-1].argmax())
        headings = []
        for index, row in zip(candidates, self.grid.get_rows(candidates), strict=True):
            j = next(j for j in self.columns if row[j])
            if len(self.columns) == 1:
                is_heading = index > last and not self.is_selected[last:index].all()
            else:
                is_isolated = index > last or not self.is_selected[index - 1 : index + 2].all()
                is_heading = is_isolated or j in self.numeric_columns
            if is_heading and not is_missing_marker(row[j]):
                headings.append(index)
        return np.array(headings, dtype=np.intp)

    def _find_footnotes(self, keep_all_rows: bool) -> Indices:
        """Find trailing notes that span cells or contain numbers, such as "Source: ONS, 2024"."""
        grid, indices = self.grid, np.flatnonzero(self.is_selected)
        tail = indices[-MAX_FOOTER_ROW_COUNT:]
        gaps = np.flatnonzero(np.diff(indices) > 1)
        # The first gap separates a footer only if it is in the last third of the rows.
        has_footer = len(gaps) > 0 and len(indices) - gaps[0] - 1 <= len(indices) / 3
        footer_start = int(indices[gaps[0] + 1]) if has_footer else len(self.is_selected)
        median_count = np.median(self.filled[:, indices[:200]].sum(axis=0)) if len(indices) else 0
        footnotes = []
        for index, row in zip(tail[::-1], grid.get_rows(tail)[::-1], strict=True):
            first, *others = (j for j in self.columns if row[j])
            label, cell_count = row[first], 1 + len(others)
            has_number, is_in_numeric_column = self._has_number(row), first in self.numeric_columns
            is_ragged = grid.widths is not None and grid.widths[index] != self.header.width
            is_value = re.match(NUMERIC_PATTERN, label) or is_missing_marker(label)
            is_text = not (is_value or _TOTAL.fullmatch(label))
            is_sparse = cell_count < median_count and cell_count <= max(2, median_count / 2)
            is_malformed = is_sparse or (is_in_numeric_column and cell_count <= 2)
            is_in_footer = index >= footer_start
            is_prose = is_text and not has_number and bool(self.numeric_columns)
            if _FOOTNOTE.match(label):
                # A space after the separator marks a sentence that the separator split.
                is_sentence = bool(others) and all(row[j].startswith(" ") for j in others)
                is_note = is_prose or is_ragged or is_in_footer or is_in_numeric_column
                is_note |= cell_count == 1 < median_count
                is_note |= ":" in label and (is_sparse or is_sentence)
            elif keep_all_rows:
                is_note = is_prose and is_sparse and is_in_footer
            else:
                is_note = is_text and is_malformed and (is_in_footer or label.endswith(":"))
                is_note |= is_prose and is_ragged
            if is_note and not (has_number and cell_count >= max(3, median_count)):
                footnotes.append(index)
            elif not is_in_footer:
                break
        return np.array(footnotes[::-1], dtype=np.intp)
