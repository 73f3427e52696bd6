"""Intermediate representations of the input, before conversion to a `Table`."""

from collections.abc import Mapping, Sequence
from copy import replace
from datetime import tzinfo
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, field

from reportgen.data.column_format import ColumnFormat
from reportgen.data.notes import DroppedRows, Note

type FloatArray = npt.NDArray[np.float64]
type Mask = npt.NDArray[np.bool_]
type Indices = npt.NDArray[np.intp]
type DecimalMark = Literal["point", "comma"]
type DateOrder = Literal["dmy", "mdy"]


class ReadOptions(Struct, frozen=True):
    expected_columns: Sequence[str] = ()
    sheet: str | None = None
    encoding: str | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    missing: Sequence[str] = ()
    # Formats of the training columns, by normalized name; set when reading new rows.
    fitted_formats: Mapping[str, ColumnFormat] = field(default_factory=dict)
    redact: bool = False
    keep_all_rows: bool = False  # for prediction, where each input row needs an output row


class TextColumn(Struct, frozen=True):
    """A column whose type is not yet known. Blank cells are null."""

    cells: pa.Array
    is_stored_number: Mask | None = None  # cells stored as numbers, whose format is unambiguous
    levels: Sequence[str] | None = None  # set if the source declares a factor

    @classmethod
    def from_strings(cls, cells: pa.Array) -> TextColumn:
        return cls(set_null(cells, pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells))))

    @classmethod
    def from_objects(cls, objects: npt.NDArray[np.object_]) -> TextColumn:
        """Build a column from mixed numbers, strings and dates."""
        type_codes, types = pd.factorize(np.fromiter(map(type, objects), object, len(objects)))
        is_number = [
            issubclass(kind, float | np.floating | Decimal | int | np.integer) and kind is not bool
            for kind in types
        ]
        is_float = np.array([kind is float for kind in types], dtype=bool)[type_codes]
        is_other = ~is_float & ~pd.isna(objects)
        floats = np.full(len(objects), np.nan)
        floats[is_float] = objects[is_float]
        cells = pc.replace_with_mask(
            pa.array(floats, from_pandas=True).cast(pa.string()),
            pa.array(is_other),
            pa.array(
                [str(cell).encode(errors="replace") for cell in objects[is_other]], pa.string()
            ),
        )
        return cls(cls.from_strings(cells).cells, np.array(is_number, dtype=bool)[type_codes])

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, indices: Indices) -> TextColumn:
        """Return the cells at `indices`, which must be increasing."""
        if len(indices) and indices[-1] - indices[0] == len(indices) - 1:
            cells = self.cells.slice(int(indices[0]), len(indices))  # no copy
        else:
            cells = self.cells.take(indices)
        return TextColumn(
            cells,
            None if self.is_stored_number is None else self.is_stored_number[indices],
            self.levels,
        )

    def get_strings(self, indices: Indices) -> list[str]:
        return [cell or "" for cell in self.take(indices).cells.to_pylist()]

    def get_valid_mask(self) -> Mask:
        return to_mask(self.cells.is_valid())


type RawColumn = TextColumn | npt.NDArray[Any]  # arrays are float64 or datetime64


class Grid(Struct, frozen=True):
    """All cells of a sheet or a text file, including titles and footnotes."""

    columns: list[TextColumn]
    first_row: int = 1  # 1-based coordinates of the top left cell
    first_column: int = 1
    separator: str | None = None  # this field and the following ones apply to text files only
    widths: Indices | None = None  # the number of fields in each row; see `read_delimited`
    is_quoted: bool = False  # the data rows start with a quotation mark

    def get_rows(self, indices: Indices) -> list[list[str]]:
        return [
            list(row) for row in zip(*(c.get_strings(indices) for c in self.columns), strict=True)
        ]

    def get_row_numbers(self, indices: Indices) -> tuple[int, ...]:
        return tuple((indices + self.first_row).tolist())


class RawTable(Struct, frozen=True):
    """Named, unconverted columns, with one row per observation or aggregate."""

    names: list[str]
    columns: list[RawColumn]
    index: pd.Index
    notes: tuple[Note, ...] = ()
    dropped_rows: tuple[DroppedRows, ...] = ()
    separator: str | None = None
    sheet: str | None = None
    column_indices: Sequence[int] = ()  # each column's index in the grid
    # For each column index, the row numbers of formulas that have no stored result.
    uncomputed_rows: Mapping[int, Indices] = field(default_factory=dict)
    time_zones: Mapping[int, tzinfo] = field(default_factory=dict)  # by column; values are UTC

    def take(self, indices: Indices) -> RawTable:
        return replace(
            self, columns=[c.take(indices) for c in self.columns], index=self.index[indices]
        )


def to_mask(flags: pa.Array) -> Mask:
    return np.array(flags.fill_null(False) if flags.null_count else flags, dtype=bool)


def match_regex(cells: pa.Array, pattern: str) -> Mask:
    return to_mask(pc.match_substring_regex(cells, pattern))


def set_null(cells: pa.Array, mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, None, cells) if pc.any(mask).as_py() else cells


def encode_dictionary(cells: pa.Array) -> tuple[Indices, pa.Array]:
    """Return each cell's dictionary index (-1 if null) and the dictionary."""
    encoded = (cells.combine_chunks() if hasattr(cells, "chunks") else cells).dictionary_encode()
    return np.array(encoded.indices.fill_null(-1), dtype=np.intp), encoded.dictionary


def sample_cells(cells: pa.Array, size: int = 60) -> list[str]:
    """Return up to `size` non-null cells from the whole column, for a cheap type test."""
    filled = cells.drop_null() if cells.null_count else cells
    if len(filled) > size:
        # A fixed stride can alias with periodic rows; a golden-ratio sequence does not.
        filled = filled.take((np.arange(size) * 0.6180339887 % 1 * len(filled)).astype(np.intp))
    return list(filled.to_pylist())
