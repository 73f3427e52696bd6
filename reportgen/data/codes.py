"""Conversion of numeric category codes to factors: 007, postal codes, and 1.1 versus 1.10."""

from collections.abc import Collection
from copy import replace

import pandas as pd
import pyarrow as pa

from reportgen.data.notes import Note, ValueNote
from reportgen.data.raw import TextColumn
from reportgen.data.table import Table
from reportgen.data.values.levels import parse_factor
from reportgen.data.values.validation import find_inexact_cells


def is_code_column(table: Table, name: str) -> bool:
    """Return whether a numeric column is nominal."""
    return table.frame[name].dtype.kind == "f" and (
        name in table.column_formats and table.column_formats[name].kind == "code"
    )


def has_colliding_codes(table: Table, name: str) -> bool:
    """Return whether distinct cells, such as 1.1 and 1.10, were parsed to the same number."""
    if name not in table.source_text or table.frame[name].dtype.kind != "f":
        return False
    distinct = _get_source_text(table, name).dropna().drop_duplicates()
    decimals = distinct[distinct.str.fullmatch(r"\D*\d+[.,]0*[1-9]\d*")]
    # 2.5 and 2.50 are more likely one value in two formats.
    return not decimals[~decimals.str.fullmatch(r".*[.,](5|25|75)0*")].str.rstrip("0").is_unique


def restore_codes(table: Table, names: Collection[str]) -> Table:
    """Return `table` with the code columns among `names` converted to factors."""
    for name in names:
        if is_code_column(table, name) or not find_inexact_cells(table, name).empty:
            note = Note(ValueNote.CATEGORY_CODES, name)
        elif has_colliding_codes(table, name):
            note = Note(ValueNote.COLLIDING_CODES, name, warning=True)
        else:
            continue
        cells = TextColumn(pa.array(_get_source_text(table, name)).cast(pa.string()))
        frame = table.frame.copy(deep=False)
        frame[name], _, _ = parse_factor(name, cells, (), False)
        # Discard the notes on unparsed cells that have become levels.
        notes = (
            previous
            for previous in table.notes
            if previous.column != name
            or not previous.rows
            or frame[name].loc[pd.Index(list(previous.rows))].hasnans
        )
        table = replace(table, frame=frame, notes=(*notes, note))
    return table


def _get_source_text(table: Table, name: str) -> pd.Series:
    text = table.source_text.get(name, table.frame[name]).astype("str").str.strip()
    if find_inexact_cells(table, name).empty:
        text = text.where(table.frame[name].notna())
    return text.str.removesuffix(".0") if is_code_column(table, name) else text
