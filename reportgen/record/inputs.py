"""The record of the inputs: their hashes, and how the data were read."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from reportgen.record.model import RowLabel

type Sha256 = Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]


class FileRecord(Struct, frozen=True):
    """`name` is the base name, "standard input" or "DataFrame"."""

    name: str
    sha256: Sha256
    sheet: str | None


class GroupRecord(Struct, frozen=True):
    """One value of a batch's --by column."""

    column: str
    value: str


class DroppedRowRecord(Struct, frozen=True):
    """A row that is excluded from the fit."""

    row: RowLabel
    reason: str


class ColumnFormatRecord(Struct, frozen=True):
    """`span` is the minimum and maximum, with dates as days since 1970; null under --redact."""

    kind: str
    decimal: Literal["point", "comma"] | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    span: tuple[float, float] | None


class DataRecord(FileRecord, frozen=True):
    """`notes` lists each interpretation made while reading. `time` is the column that orders the
    rows. `readings` has the format of each numeric or date column, for parsing new rows.
    `group_sha256` is the hash of the group's own rows, whatever the rest of the table holds.
    """

    group: GroupRecord | None
    rows_read: int
    rows_used: int
    dropped: list[DroppedRowRecord]
    notes: list[str]
    time: str | None
    readings: dict[str, ColumnFormatRecord] = {}
    group_sha256: Sha256 | None = None


class InputsRecord(Struct, frozen=True):
    """Every input except the data. Templates are hashed as UTF-8 with line feeds."""

    test: FileRecord | None
    predict: FileRecord | None
    templates: dict[str, Sha256]
    logo: Sha256 | None
    previous: Sha256 | None = None
