"""Row subsets of a table whose notes, errors and level names derive from their own cells.

Types and values stay those of the whole table, which has the most evidence on the file's format,
except in a column that other rows made unreadable.
"""

from copy import replace

import numpy as np
import pandas as pd

from reportgen.data.columns import take_rows
from reportgen.data.names import normalize_column_name
from reportgen.data.notes import Note
from reportgen.data.raw import Indices, RawTable
from reportgen.data.table import Table
from reportgen.data.values.convert import ConvertedColumn, convert_columns

_MAX_CODE_COUNT = 10


class SubsetReader:
    def __init__(self, table: Table) -> None:
        self._table = table
        names = table.frame.columns
        annotated = {note.column for note in table.notes} | table.column_errors.keys()
        factors = set(table.frame.select_dtypes("category"))
        self._names = [name for name in names if name in annotated or name in factors]
        ambiguous_names = [name for name in names if name in table.column_errors]
        columns = self._convert_cells(ambiguous_names, np.arange(len(table.frame)), redact=True)
        # Excludes layout errors, such as a duplicate header, which quote no cell.
        self._cell_errors = {name: c.error for name, c in columns.items() if c.error}

    def read_subset(self, positions: Indices) -> Table:
        subset = take_rows(self._table, positions)
        frame, ambiguous = subset.frame, dict(subset.column_errors)
        spellings, column_formats = dict(subset.source_text), dict(subset.column_formats)
        notes: list[Note] = []
        reconverted = set()
        for name, column in self._convert_cells(self._names, positions).items():
            values = pd.Series(column.values, index=frame.index)
            error = self._cell_errors.get(name)
            if error:
                del ambiguous[name]
                # An ambiguous format concerns every row.
                if column.error or name in self._table.missing_settings:
                    ambiguous[name] = column.error or error
            if error or (frame[name].dtype == "category" and _is_quantity(values)):
                spellings.pop(name, None)
                if column.source_text is not None:
                    spellings[name] = pd.Series(column.source_text, index=frame.index)
                column_formats |= {name: column.column_format} if column.column_format else {}
                frame[name] = values
            elif frame[name].dtype == "category":
                frame[name] = _rename_levels(frame[name], values, spellings.get(name))
            if _is_equal(frame[name], values):
                notes += column.notes
                reconverted.add(name)
        notes = [*self._select_notes(subset, reconverted), *notes]
        return replace(
            subset,
            notes=tuple(notes),
            column_errors=ambiguous,
            source_text=spellings,
            column_formats=column_formats,
            source=None,
        )

    def _select_notes(self, subset: Table, reconverted: set[str]) -> list[Note]:
        """The whole table's notes on the file itself, or on rows of `subset`."""
        layout_notes = self._table.source[0].notes if self._table.source else ()
        notes = []
        for note in subset.notes:
            if note.rows:
                if note.column not in reconverted and self._table.frame.index.is_unique:
                    notes.append(replace(note, detail=()))
            elif note.column is None:
                notes += [] if is_unassigned(note) else [note]
            elif note in layout_notes:
                notes.append(replace(note, detail=()))
        return notes

    def _convert_cells(
        self, names: list[str], positions: Indices, redact: bool = False
    ) -> dict[str, ConvertedColumn]:
        if not names or self._table.source is None:
            return {}
        raw, options = self._table.source
        cells = [raw.columns[raw.names.index(name)].take(positions) for name in names]
        column_formats = {
            normalize_column_name(name): column_format
            for name, column_format in self._table.column_formats.items()
        }
        options = replace(
            options,
            fitted_formats=column_formats | dict(options.fitted_formats),
            redact=redact or options.redact,
        )
        subset = RawTable(names, cells, raw.index[positions], separator=raw.separator)
        return dict(zip(names, convert_columns(subset, options), strict=True))


def is_unassigned(note: Note) -> bool:
    """Whether `note` concerns rows that were not read, and whose group is therefore unknown."""
    return note.column is None and bool(note.detail) and not note.rows


def _rename_levels(
    factor: pd.Series, subset_values: pd.Series, spelling: pd.Series | None
) -> pd.Series:
    """Name each level by the subset's own spelling, where several were merged into it."""
    names = subset_values if subset_values.dtype == "category" else spelling
    if names is None:
        return factor
    codes, first_positions = np.unique(factor.cat.codes, return_index=True)
    levels = pd.Index(names.iloc[first_positions[codes >= 0]].astype("str"))
    return (
        factor.cat.rename_categories(levels) if levels.is_unique and not levels.hasnans else factor
    )


def _is_quantity(values: pd.Series) -> bool:
    """Too many distinct numbers to be codes: text in other rows must not make them a factor."""
    return values.dtype.kind == "f" and values.nunique() > _MAX_CODE_COUNT


def _is_equal(first: pd.Series, second: pd.Series) -> bool:
    if first.dtype == "category" == second.dtype:
        return first.astype("str").equals(second.astype("str"))
    return first.equals(second)
