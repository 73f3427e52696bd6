"""Files that declare their own types: Parquet, Stata, SPSS and SAS."""

import io
from copy import replace
from typing import Any

import pandas as pd
import pyarrow as pa
lazy import pyreadstat
lazy from pyarrow.parquet import ParquetFile

from reportgen.core import limits
from reportgen.core.errors import InputError
from reportgen.data.layout.notes import LayoutNote
from reportgen.data.limits import check_shape, check_unpacked, wrap_reader_errors
from reportgen.data.notes import Note
from reportgen.data.raw import RawTable
from reportgen.data.readers.frames import read_frame

_SAS_CHUNK_ROW_COUNT = 50_000
_READSTAT_FUNCTIONS = {
    "Stata": "read_dta",
    "SPSS": "read_sav",
    "SPSS portable": "read_por",
    "SAS transport": "read_xport",
}


def read_typed_format(data: bytes, name: str, format_name: str, encoding: str | None) -> RawTable:
    with wrap_reader_errors(name, f"a {format_name} file"):
        if format_name == "Parquet":
            frame, notes = _read_parquet(data, name), list[Note]()
        elif format_name == "SAS":
            frame, notes = _read_sas(data, name, encoding), []
        else:
            frame, notes = _read_with_value_labels(data, name, format_name, encoding)
    raw = read_frame(frame, name)
    # These programs number the observations from 1, with no row for the header.
    return replace(raw, index=pd.RangeIndex(1, len(frame) + 1), notes=(*raw.notes, *notes))


def _read_parquet(data: bytes, name: str) -> pd.DataFrame:
    file = ParquetFile(pa.BufferReader(data))
    metadata = file.metadata
    check_shape(name, metadata.num_rows, metadata.num_columns)
    size = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
    check_unpacked(name, size, limits.UNPACKED_BYTES)
    frame: pd.DataFrame = file.read().to_pandas()
    return frame


def _read_sas(data: bytes, name: str, encoding: str | None) -> pd.DataFrame:
    """Read a .sas7bdat file with pandas, because pyreadstat rejects SAS releases 7 and 8."""
    chunks = []
    with pd.read_sas(
        io.BytesIO(data),
        format="sas7bdat",
        encoding=encoding or "infer",
        chunksize=_SAS_CHUNK_ROW_COUNT,
    ) as reader:
        for chunk in reader:
            if "" in chunk.columns:  # pandas would misassign the values of unnamed columns
                raise InputError(
                    f"the column names in {name} cannot be read; save it as .xpt or CSV"
                )
            chunks.append(chunk)
            check_shape(name, sum(map(len, chunks)), chunk.shape[1])
    return pd.concat(chunks) if chunks else pd.DataFrame()


def _read_with_value_labels(
    data: bytes, name: str, format_name: str, encoding: str | None
) -> tuple[pd.DataFrame, list[Note]]:
    read = getattr(pyreadstat, _READSTAT_FUNCTIONS[format_name])
    settings = {"encoding": encoding} if encoding else {}
    _, metadata = read(io.BytesIO(data), metadataonly=True, **settings)
    check_shape(name, metadata.number_rows or 0, metadata.number_columns)
    frame, metadata = read(io.BytesIO(data), **settings)
    notes = []
    for column, labels in metadata.variable_value_labels.items():
        codes = set(frame[column].dropna())
        used_labels: dict[Any, str] = {code: labels[code] for code in sorted(codes & labels.keys())}
        if all(label.strip().replace(".", "", 1).isdigit() for label in used_labels.values()):
            continue  # numeric labels such as "8" and "12" denote a quantity
        if len(used_labels) == len(codes):
            levels = list(dict.fromkeys(used_labels.values()))
            frame[column] = pd.Categorical(frame[column].map(used_labels), levels)
            notes.append(Note(LayoutNote.VALUE_LABELS, column))
        else:
            detail = tuple(used_labels.items())
            notes.append(Note(LayoutNote.PARTIAL_VALUE_LABELS, column, detail, warning=True))
    return frame, notes
