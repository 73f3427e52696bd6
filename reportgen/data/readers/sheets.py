"""Reading of one sheet, with percentage formats applied and merged labels filled down."""

from copy import replace
from typing import Any

import numpy as np
import numpy.typing as npt
from python_calamine import CalamineSheet

from reportgen.core.errors import InputError
from reportgen.data.layout.extract import extract_table
from reportgen.data.layout.notes import LayoutNote
from reportgen.data.limits import UNCOMPUTED_MESSAGE
from reportgen.data.notes import Note
from reportgen.data.raw import Grid, RawTable, ReadOptions, TextColumn
from reportgen.data.readers.cell_formats import CellRange, WorkbookInspector


def read_sheet(
    sheet: CalamineSheet, inspector: WorkbookInspector, name: str, options: ReadOptions
) -> RawTable:
    assert sheet.start is not None
    top, left = sheet.start
    cells = np.array(sheet.to_python(empty_as_none=True), dtype=object)
    formats = inspector.read_formats(sheet.name)

    def build_mask(coordinates: set[tuple[int, int]]) -> npt.NDArray[np.bool_]:
        mask = np.zeros(cells.shape, dtype=bool)
        for i, j in coordinates:
            if 0 <= i - top < len(mask) and 0 <= j - left < sheet.width:
                mask[i - top, j - left] = True
        return mask

    columns = [*map(_build_column, cells.T, build_mask(formats.percentages).T, strict=False)]
    try:
        raw = extract_table(Grid(columns, top + 1, left + 1), name, options)
    except InputError:
        if formats.formulas:
            raise InputError(f"{name} {UNCOMPUTED_MESSAGE}") from None
        raise
    is_formula = build_mask(formats.formulas)
    uncomputed_rows = {
        i: np.flatnonzero(is_formula[:, j] & ~columns[j].get_valid_mask()) + top + 1
        for i, j in enumerate(raw.column_indices)
    }
    raw = replace(raw, uncomputed_rows=uncomputed_rows, sheet=sheet.name)
    if not inspector.may_have_merges:
        return raw
    return _fill_merged_cells(
        raw, formats.merged_ranges if inspector.is_ods else sheet.merged_cell_ranges, left
    )


def _build_column(cells: npt.NDArray[Any], is_percentage: npt.NDArray[np.bool_]) -> TextColumn:
    """Build a column in which percentage cells are formatted as in a CSV export."""
    text = TextColumn.from_objects(cells)
    if not is_percentage.any():
        return text
    assert text.is_stored_number is not None
    is_scaled = text.is_stored_number & is_percentage
    cells = cells.copy()
    cells[is_scaled] = [f"{100 * value:.15g}%" for value in cells[is_scaled]]
    return replace(TextColumn.from_objects(cells), is_stored_number=text.is_stored_number)


def _fill_merged_cells(raw: RawTable, ranges: list[CellRange], first_column: int) -> RawTable:
    """Copy each vertically merged label to all rows of its range."""
    rows = raw.index.to_numpy() - 1
    spans: dict[int, list[slice]] = {}
    for (top, left), (bottom, _) in ranges:
        start, stop = np.searchsorted(rows, [top, bottom + 1])
        if stop - start > 1 and rows[start] == top:
            spans.setdefault(left - first_column, []).append(slice(start, stop))

    columns, notes = list(raw.columns), []
    for i, (column_index, text) in enumerate(zip(raw.column_indices, raw.columns, strict=True)):
        assert isinstance(text, TextColumn) and text.is_stored_number is not None
        # A merged number in a leading column (a year) is a label; elsewhere, one measurement.
        is_leading = all(earlier in spans for earlier in raw.column_indices[:i])
        if label_spans := [
            s
            for s in spans.get(column_index, ())
            if is_leading or not text.is_stored_number[s.start]
        ]:
            source_rows = np.arange(len(rows))
            for span in label_spans:
                source_rows[span] = span.start
            columns[i] = TextColumn(
                text.cells.take(source_rows), text.is_stored_number[source_rows]
            )
            notes.append(Note(LayoutNote.MERGED_CELLS, raw.names[i]))
    return replace(raw, columns=columns, notes=(*raw.notes, *notes))
