"""A typed table with its read log."""

from collections.abc import Mapping

import pandas as pd
from msgspec import Struct, field

from reportgen.data.column_format import ColumnFormat
from reportgen.data.notes import DroppedRows, Note
from reportgen.data.raw import RawTable, ReadOptions


class Table(Struct, frozen=True):
    """Columns are float64 (finite or NaN), category (text levels) or naive datetime64.

    The index holds the file's row numbers, or a DataFrame's labels, which may repeat.
    """

    frame: pd.DataFrame
    name: str
    sha256: str
    sheet: str | None = None
    dropped_rows: tuple[DroppedRows, ...] = ()  # rows that are not observations, such as totals
    notes: tuple[Note, ...] = ()
    column_errors: Mapping[str, str] = field(default_factory=dict)  # column: error raised on use
    missing_settings: Mapping[str, str] = field(default_factory=dict)  # that resolve those errors
    # The source text ("007", "north ") of the columns for which `frame` may not preserve it.
    source_text: Mapping[str, pd.Series] = field(default_factory=dict)
    column_formats: Mapping[str, ColumnFormat] = field(default_factory=dict)  # of numbers and dates
    # For timezone-aware columns, whose `frame` values are local time: local time minus UTC.
    utc_offsets: Mapping[str, pd.Series] = field(default_factory=dict)
    # By `Column.key`, in a subset whose lags refer to rows that it does not contain.
    lagged_columns: Mapping[str, pd.Series] = field(default_factory=dict)
    source: tuple[RawTable, ReadOptions] | None = None  # for reconverting a subset

    @property
    def rows_read(self) -> int:
        return len(self.frame) + sum(len(dropped.rows) for dropped in self.dropped_rows)
