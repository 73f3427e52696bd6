"""Reading of a file or a DataFrame into a typed table with its read log."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from copy import replace

import numpy as np
import pandas as pd

from reportgen.core.errors import InputError
from reportgen.data.column_format import ColumnFormat
from reportgen.data.formatting import quote_value, quote_values
from reportgen.data.layout.aggregate_rows import find_aggregate_rows
from reportgen.data.layout.extract import extract_table
from reportgen.data.layout.notes import LayoutNote
from reportgen.data.limits import UNCOMPUTED_MESSAGE
from reportgen.data.names import deduplicate_names, normalize_column_name
from reportgen.data.notes import DroppedRows, DropReason, Note
from reportgen.data.raw import DateOrder, DecimalMark, RawTable, ReadOptions
from reportgen.data.readers.delimited import read_delimited
from reportgen.data.readers.files import load_source, unpack_archive
from reportgen.data.readers.frames import (
    ArrowStream,
    compute_fingerprint,
    convert_to_pandas,
    read_frame,
)
from reportgen.data.readers.typed_formats import read_typed_format
from reportgen.data.table import Table
from reportgen.data.values.convert import ConvertedColumn, convert_columns
lazy from reportgen.data.readers.workbook import read_workbook

Source = str | os.PathLike[str] | pd.DataFrame | ArrowStream


def read_table(
    source: Source,
    *,
    expected_columns: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: DecimalMark | None = None,
    date_order: DateOrder | None = None,
    missing: Sequence[str] = (),
    fitted: Mapping[str, ColumnFormat] | None = None,
    redact: bool = False,
    keep_all_rows: bool = False,
) -> Table:
    """Read every column of a table. The path "-" is standard input.

    `expected_columns` holds user-supplied names, used to locate the sheet and the header.
    `missing` holds additional missing-value markers, such as "-999".
    `fitted` holds the column formats of the training data, when reading new rows.
    `keep_all_rows` retains totals and empty rows, so that the result aligns with the input.
    """
    fitted_formats = {normalize_column_name(name): value for name, value in (fitted or {}).items()}
    options = ReadOptions(
        expected_columns,
        sheet,
        encoding,
        decimal,
        date_order,
        missing,
        fitted_formats,
        redact,
        keep_all_rows,
    )
    if isinstance(source, pd.DataFrame | ArrowStream):
        raw = read_frame(convert_to_pandas(source), "DataFrame")
        return _build_table(raw, "DataFrame", compute_fingerprint(raw), options)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"the data must be a path or a pandas or polars DataFrame, not {type(source).__name__}"
        )

    data, name = load_source(source)
    sha256 = hashlib.sha256(data).hexdigest()
    data, format_name = unpack_archive(data, name)
    if format_name == "workbook":
        return read_workbook(
            data, name, options, lambda raw: _build_table(raw, name, sha256, options)
        )
    if format_name == "text":
        grid, notes = read_delimited(data, name, options)
        del data
        raw = extract_table(grid, name, options)
        raw = replace(raw, notes=(*notes, *raw.notes))
    else:
        raw = read_typed_format(data, name, format_name, encoding)
    return _build_table(raw, name, sha256, options)


def _build_table(raw: RawTable, name: str, sha256: str, options: ReadOptions) -> Table:
    headers = raw.names
    raw = replace(raw, names=deduplicate_names(headers))
    columns = convert_columns(raw, options)
    is_aggregate, notes = np.zeros(len(raw.index), dtype=bool), list[Note]()
    if raw.column_indices and not options.keep_all_rows:  # only a text file or a sheet has a layout
        is_aggregate, notes = find_aggregate_rows(raw, columns, name)
    dropped_rows = raw.dropped_rows
    if is_aggregate.all():
        raise InputError(f"{name} has only totals and other summaries, and no rows of data")
    if rows := tuple(raw.index[is_aggregate]):
        dropped_rows += (DroppedRows(rows, DropReason.AGGREGATE),)
        notes.insert(0, Note(LayoutNote.AGGREGATES, detail=rows))
        raw = raw.take(np.flatnonzero(~is_aggregate))
        columns = convert_columns(raw, options)  # aggregate rows must not affect type inference

    by_name = dict(zip(raw.names, columns, strict=True))
    values = {name: column.values for name, column in by_name.items()}
    return Table(
        frame=pd.DataFrame(values, index=raw.index, copy=False),
        name=name,
        sha256=sha256,
        sheet=raw.sheet,
        dropped_rows=dropped_rows,
        notes=(*raw.notes, *notes, *(note for column in columns for note in column.notes)),
        missing_settings={
            name: c.missing_setting for name, c in by_name.items() if c.missing_setting
        },
        column_errors={name: column.error for name, column in by_name.items() if column.error}
        | _describe_uncomputed(raw, aggregate_rows=rows)
        | _describe_duplicate_headers(headers, by_name),
        source_text={
            name: pd.Series(column.source_text, index=raw.index, copy=False)
            for name, column in by_name.items()
            if column.source_text is not None
        },
        column_formats={
            name: column.column_format for name, column in by_name.items() if column.column_format
        },
        utc_offsets={
            name: pd.Series(column.utc_offsets, index=raw.index)
            for name, column in by_name.items()
            if column.utc_offsets is not None
        },
        source=(raw, options),
    )


def _describe_uncomputed(raw: RawTable, aggregate_rows: tuple[int, ...]) -> dict[str, str]:
    """Return error messages for columns in which a data row has a formula without a result."""
    errors = {}
    for index, rows in raw.uncomputed_rows.items():
        in_table = rows[(rows >= raw.index[0]) & (rows <= raw.index[-1])]
        if len(np.setdiff1d(in_table, aggregate_rows)):
            errors[raw.names[index]] = (
                f"column {quote_value(raw.names[index])} {UNCOMPUTED_MESSAGE}"
            )
    return errors


def _describe_duplicate_headers(
    headers: list[str], columns: dict[str, ConvertedColumn]
) -> dict[str, str]:
    """Return error messages for headers shared by columns with different values."""
    names_by_header: dict[str, list[str]] = {}
    for header, name in zip(headers, columns, strict=True):
        names_by_header.setdefault(header, []).append(name)
    return {
        header: f"{len(names)} different columns are headed {quote_value(header)}; rename them, "
        f"or for the later ones use {quote_values(names[1:])}"
        for header, names in names_by_header.items()
        if any(
            not pd.Series(columns[header].values).equals(pd.Series(columns[name].values))
            for name in names[1:]
        )
    }
