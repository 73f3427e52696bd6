"""The format in which a column was parsed."""

from typing import Literal

from msgspec import Struct

ColumnKind = Literal[
    "number", "percent", "code", "fiscal year", "year.month", "year.quarter", "time", "date"
]


class ColumnFormat(Struct, frozen=True):
    """A fitted column's format resolves the ambiguities in new rows of that column."""

    kind: ColumnKind = "number"
    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    span: tuple[float, float] | None = None  # minimum and maximum; dates as days since 1970
