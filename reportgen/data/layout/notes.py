"""Kinds of note on a file's format and layout."""

from enum import Enum, auto


class LayoutNote(Enum):
    """A comment lists `Note.values`. Unless it says otherwise, `Note.detail` holds row numbers."""

    ENCODING = auto()  # the encoding
    SEPARATOR = auto()  # the separator
    SELECTED_SHEET = auto()  # the sheet count, the sheet, then any sheets with the same values
    MERGED_CELLS = auto()
    DURATIONS = auto()
    VALUE_LABELS = auto()
    PARTIAL_VALUE_LABELS = auto()  # detail: (code, label) pairs
    NO_HEADER = auto()
    HEADER_ROW = auto()  # the row number
    SUBHEADER = auto()
    ROW_NAMES = auto()
    IGNORED_COLUMNS = auto()  # the column letters
    RAGGED_ROWS = auto()
    EMPTY_ROWS = auto()  # the row count, here and in the next four
    COMMENT_ROWS = auto()
    REPEATED_HEADERS = auto()
    SECTION_HEADINGS = auto()
    FOOTNOTES = auto()
    SECOND_TABLE = auto()
    AGGREGATES = auto()
    UNLABELLED_AGGREGATES = auto()
    UNCONFIRMED_AGGREGATES = auto()
