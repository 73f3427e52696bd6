"""Conversion of a DataFrame to raw columns, and its content hash."""

import hashlib
import json
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
import pyarrow as pa

from reportgen.core.errors import InputError
from reportgen.data.layout.notes import LayoutNote
from reportgen.data.limits import check_shape
from reportgen.data.notes import Note
from reportgen.data.raw import RawColumn, RawTable, TextColumn


@runtime_checkable
class ArrowStream(Protocol):
    """A table that exports the Arrow C stream interface, as in polars, pyarrow and DuckDB."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


def convert_to_pandas(source: pd.DataFrame | ArrowStream) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    try:
        frame: pd.DataFrame = pa.table(source).to_pandas(date_as_object=False)
    except pa.ArrowException as error:
        raise InputError(f"cannot read the {type(source).__name__} as a table: {error}") from None
    # An unordered dictionary is in order of appearance, which must not choose the reference level.
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
            frame[name] = frame[name].astype(object)
    return frame


def read_frame(frame: pd.DataFrame, name: str) -> RawTable:
    if not frame.shape[1]:
        raise InputError(f"{name} is empty")
    if not len(frame):
        raise InputError(f"{name} has no rows of data")
    check_shape(name, *frame.shape)
    named_columns: list[tuple[str, pd.Series | pd.Index]] = [
        (_format_column_name(label) or f"Unnamed {i + 1}", column)
        for i, (label, column) in enumerate(frame.items())
    ]
    used_names = {label for label, _ in named_columns}
    for i, label in enumerate(frame.index.names):
        level = frame.index.get_level_values(i)
        if label is None and isinstance(level, pd.DatetimeIndex | pd.PeriodIndex):
            label = "index"
        if label is not None and _format_column_name(label) not in used_names:
            named_columns.append((_format_column_name(label), level))
    notes = [
        Note(LayoutNote.DURATIONS, label)
        for label, column in named_columns
        if column.dtype.kind == "m"
    ]
    columns = [_to_raw_column(column) for _, column in named_columns]
    time_zones = {
        index: time_zone
        for index, (_, column) in enumerate(named_columns)
        if column.dtype.kind == "M" and (time_zone := _to_datetime_index(column).tz)
    }
    names = [label for label, _ in named_columns]
    return RawTable(names, columns, frame.index, tuple(notes), time_zones=time_zones)


def compute_fingerprint(raw: RawTable) -> str:
    """Return the SHA-256 of the values, serialized as specified in docs/data-files.md."""
    digest = hashlib.sha256()
    index = raw.index
    labels = index.to_numpy(np.float64) if index.dtype.kind in "iu" else _format_labels(index)
    columns: list[Any] = [labels, *raw.columns]
    for name, column in zip(["", *raw.names], columns, strict=True):
        if isinstance(column, TextColumn):
            digest.update(_encode_json([name, "text", column.cells.to_pylist(), column.levels]))
        elif isinstance(column, list):
            digest.update(_encode_json([name, "text", column, None]))
        elif column.dtype.kind == "M":
            digest.update(
                _encode_json([name, "time", len(column)]) + column.astype("<i8").tobytes()
            )
        else:
            canonical = np.where(np.isnan(column), np.nan, column).astype("<f8", copy=False)
            digest.update(_encode_json([name, "number", len(column)]) + canonical.tobytes())
    return digest.hexdigest()


def _encode_json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _format_labels(values: pd.Index) -> list[str]:
    return [str(value) for value in values.tolist()]


def _format_column_name(label: object) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return " ".join(str(part) for part in parts if part != "")


def _to_datetime_index(column: pd.Series | pd.Index) -> pd.DatetimeIndex:
    is_arrow = isinstance(column.dtype, pd.ArrowDtype)
    return pd.DatetimeIndex(column.astype(object) if is_arrow else column)


def _to_raw_column(column: pd.Series | pd.Index) -> RawColumn:
    dtype = column.dtype
    if isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
        return _to_raw_column(pa.array(column.array).to_pandas())
    if isinstance(dtype, pd.CategoricalDtype):
        levels = [
            str(level).removesuffix(".0") if isinstance(level, float) else str(level)
            for level in dtype.categories
        ]
        codes = pd.Categorical(column).codes
        cells = pa.array(levels, pa.string()).take(pa.array(codes, mask=codes < 0))
        return TextColumn(cells, levels=levels)
    if isinstance(dtype, pd.PeriodDtype):
        return _to_raw_column(pd.PeriodIndex(column).to_timestamp())
    if dtype.kind in "fiu":
        return column.to_numpy(np.float64, na_value=np.nan, copy=True)
    if dtype.kind == "M":
        # Local times repeat when daylight saving time ends, so only UTC preserves order.
        times = _to_datetime_index(column)
        return (times.tz_convert(None) if times.tz else times).to_numpy("datetime64[us]", copy=True)
    if dtype.kind == "m":
        return pd.TimedeltaIndex(column).total_seconds().to_numpy(np.float64)
    if isinstance(dtype, pd.StringDtype):
        return TextColumn.from_strings(pa.array(column.array).cast(pa.string()))
    return TextColumn.from_objects(column.to_numpy(object))
