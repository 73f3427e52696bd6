"""The typed entries of the read log. `text.data_notes` formats them as sentences."""

from collections.abc import Hashable
from copy import replace
from enum import Enum, auto
from typing import Any

import pandas as pd
from msgspec import Struct


class DropReason(Enum):
    AGGREGATE = auto()
    SECOND_TABLE = auto()
    MISSING_VALUE = auto()  # in `DroppedRows.column`
    ZERO_WEIGHT = auto()  # in `DroppedRows.column`
    UNMET_CONDITION = auto()  # for this and the next two, `DroppedRows.column` is the condition
    UNKNOWN_CONDITION = auto()
    TEST_ROW = auto()


class DroppedRows(Struct, frozen=True):
    rows: tuple[Hashable, ...]
    reason: DropReason
    column: str | None = None


class ValueNote(Enum):
    """Kinds of note on type conversion. A comment lists `Note.values`, then `Note.detail`."""

    MISSING_MARKERS = auto()  # the markers
    DECLARED_MISSING = auto()
    INFINITE_VALUES = auto()
    SUSPECTED_MISSING_CODE = auto()  # detail: the code
    MOSTLY_MISSING = auto()  # the missing count and the row count
    UNPARSED_NUMBERS = auto()  # detail: the cells
    UNPARSED_DATES = auto()  # detail: the cells
    NUMBER_FORMAT = auto()  # `NumberFeature` members, and units as strings
    YEAR_PERIODS = auto()  # the `ColumnKind`
    SERIAL_DATES = auto()
    DATE_ORDER = auto()  # the order
    DATE_ORDER_MISMATCH = auto()  # detail: the cells
    DATE_INTERVALS = auto()
    SWAPPED_DAY_AND_MONTH = auto()
    TWO_DIGIT_YEARS = auto()  # the centuries; detail: the minimum and maximum year
    NA_IS_LEVEL = auto()
    CASE_SENSITIVE_LEVELS = auto()  # detail: the levels
    MERGED_LEVELS = auto()  # detail: the variants of each level
    TRIMMED_LEVELS = auto()
    CATEGORY_CODES = auto()
    COLLIDING_CODES = auto()


class NumberFeature(Enum):
    """Features of a column's number format."""

    COMMA_THOUSANDS = auto()
    POINT_THOUSANDS = auto()
    DECIMAL_COMMA = auto()
    MIXED_DECIMAL_MARKS = auto()
    PARENTHESES = auto()
    DASH_FOR_CENTS = auto()
    FOOTNOTES = auto()
    MULTIPLIERS = auto()
    PERCENT = auto()
    PERCENT_AS_FRACTION = auto()
    FISCAL_YEARS = auto()
    TIME_WITH_SECONDS = auto()
    TIME_WITHOUT_SECONDS = auto()


class UsageNote(Enum):
    """Kinds of note on how a model uses a column. `Note.values` starts with the column name."""

    EXPLICIT_TIME = auto()  # then the series column or None
    DETECTED_TIME = auto()  # then the series column or None
    INCOMPLETE_TIME = auto()
    AMBIGUOUS_TIME = auto()
    WEIGHTS = auto()
    DATE_PREDICTOR = auto()


class Exclusion(Enum):
    """Why a column is not a default predictor. `Note.values` starts with the column name."""

    AMBIGUOUS = auto()
    EMPTY = auto()
    MOSTLY_MISSING = auto()  # then the missing fraction
    TOO_FEW_COMPLETE_ROWS = auto()
    DATES = auto()
    CONSTANT = auto()
    IDENTIFIER = auto()
    TOO_MANY_LEVELS = auto()  # then the level count


class Note(Struct, frozen=True):
    """One interpretation of the data."""

    kind: Enum
    column: str | None = None  # if set, the note is shown only if the analysis uses this column
    detail: Any = ()  # arguments that `--redact` omits, such as cells
    warning: bool = False  # can change the result, so the summary repeats it
    rows: tuple[Hashable, ...] = ()  # the affected observations; empty for the whole table
    code: float | None = None  # the suspected missing-value code
    values: tuple[Any, ...] = ()  # arguments that are never redacted

    def restrict_rows(self, index: pd.Index) -> Note | None:
        """Return the note for the rows in `index`, or None if it affects none of them."""
        if not self.rows:
            return self
        rows = tuple(index.intersection(list(self.rows)))
        if len(rows) == len(self.rows):
            return self
        detail = () if self.code is None else self.detail
        return replace(self, rows=rows, detail=detail) if rows else None
