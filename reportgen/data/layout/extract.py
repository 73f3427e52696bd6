"""Extraction of the table from a grid that may also contain titles, notes and side tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from reportgen.core.errors import InputError
from reportgen.data.layout.body import RowSelector
from reportgen.data.layout.fields import check_fields, note_ragged_rows
from reportgen.data.layout.header import Header, find_header
from reportgen.data.layout.notes import LayoutNote
from reportgen.data.limits import check_shape
from reportgen.data.names import count_expected_columns
from reportgen.data.notes import Note
from reportgen.data.raw import Grid, Mask, RawTable, ReadOptions


def extract_table(grid: Grid, name: str, options: ReadOptions) -> RawTable:
    filled = np.array([column.get_valid_mask() for column in grid.columns])  # column by row
    if not filled.any():
        raise InputError(f"{name} is empty")
    header = find_header(grid, np.flatnonzero(filled.any(axis=0)), options)
    filled[:, : header.body_start] = False
    names = header.names + [""] * (len(grid.columns) - len(header.names))
    table_columns, ignored_columns = _select_columns(
        header, names, filled, options.expected_columns
    )
    selector = RowSelector(grid, name, header, table_columns, filled)
    rows = selector.select_rows(options.keep_all_rows)
    check_fields(grid, name, header, rows, filled)
    notes = [*header.notes, *selector.notes, *note_ragged_rows(grid, header, rows)]
    check_shape(name, len(rows), len(table_columns))
    if ignored_columns := [j for j in ignored_columns if j < header.width]:
        letters = tuple(_format_column_letters(grid, j) for j in ignored_columns)
        notes.append(Note(LayoutNote.IGNORED_COLUMNS, values=letters))
    return RawTable(
        names=[names[j] or f"Unnamed {_format_column_letters(grid, j)}" for j in table_columns],
        columns=[grid.columns[j].take(rows) for j in table_columns],
        index=pd.Index(rows + grid.first_row),
        notes=tuple(notes),
        dropped_rows=tuple(selector.dropped_rows),
        separator=grid.separator,
        column_indices=table_columns,
    )


def _select_columns(
    header: Header, names: list[str], filled: Mask, expected_columns: Sequence[str]
) -> tuple[list[int], list[int]]:
    """Return the indices of the table's columns and of the other non-empty columns."""
    cell_counts = filled.sum(axis=1)
    used_columns = [
        j for j, name in enumerate(names) if (name or cell_counts[j]) and j < header.width
    ]
    blocks = [
        b.tolist() for b in np.split(used_columns, np.flatnonzero(np.diff(used_columns) > 1) + 1)
    ]

    def count_matches(block: list[int]) -> int:
        return count_expected_columns((names[j] for j in block), expected_columns)

    main = max(blocks, key=lambda block: (count_matches(block), cell_counts[block].sum()))
    in_main = filled[main].any(axis=0)
    selected = list(main)
    for block in blocks:
        if block is main:
            continue
        # An empty column is only a spacer if the same rows are filled on both sides.
        in_block = filled[block].any(axis=0)
        has_same_rows = (in_block & in_main).sum() >= 0.8 * (in_block | in_main).sum()
        if count_matches(main + block) > count_matches(main) or (
            has_same_rows and any(names[j] for j in block)
        ):
            selected += block
    table_columns = (
        sorted(j for j in selected if names[j] or cell_counts[j] > in_main.sum() / 2) or main
    )
    return table_columns, sorted(
        j for j in set(used_columns) - set(table_columns) if cell_counts[j]
    )


def _format_column_letters(grid: Grid, index: int) -> str:
    """Return the spreadsheet label of a column index: A to Z, then AA."""
    number, letters = index + grid.first_column, ""
    while number:
        number, letter = divmod(number - 1, 26)
        letters = chr(65 + letter) + letters
    return letters
