"""Sentences for the notes on a file's format and layout."""

from enum import Enum

from reportgen.data.formatting import (
    format_count,
    format_row_numbers,
    format_truncated_list,
    quote_value,
    quote_values,
)
from reportgen.data.layout.notes import LayoutNote
from reportgen.data.notes import Note

_MAX_LABELS_LENGTH = 300
_SEPARATOR_NAMES = {
    "\t": "tabs",
    ";": "semicolons",
    "|": "vertical bars",
    "  ": "runs of spaces",
    " ": "white space",
}
_SKIPPED_ROWS: dict[Enum, str] = {
    LayoutNote.EMPTY_ROWS: "with nothing in the table",
    LayoutNote.COMMENT_ROWS: "of comments",
    LayoutNote.REPEATED_HEADERS: "repeating the header",
    LayoutNote.SECTION_HEADINGS: "of headings or notes",
    LayoutNote.FOOTNOTES: "of notes below the table",
}
_TEMPLATES: dict[Enum, str] = {
    LayoutNote.ENCODING: "The text was read as {}.",
    LayoutNote.MERGED_CELLS: "In {column}, a cell merged over several rows applies to each.",
    LayoutNote.DURATIONS: "The durations in {column} were read as seconds.",
    LayoutNote.VALUE_LABELS: "{column} is a factor, by its value labels.",
    LayoutNote.PARTIAL_VALUE_LABELS: (
        "Only some values of {column} have labels, so its codes were used."
    ),
    LayoutNote.NO_HEADER: "No header was found, so the columns are named V1, V2 and so on.",
    LayoutNote.HEADER_ROW: "The header is row {}; what stands above it was not read.",
    LayoutNote.SUBHEADER: (
        "Cells under the header were read as units or subheadings, not as an observation."
    ),
    LayoutNote.ROW_NAMES: (
        "The header is one name short, so the first column was read as row names, as in R."
    ),
    LayoutNote.RAGGED_ROWS: (
        "Some rows have more or fewer fields than the rest; they were read from the left."
    ),
    LayoutNote.SECOND_TABLE: (
        "Another table, with another header, stands below the first and was not read."
    ),
    LayoutNote.AGGREGATES: "Totals and other summaries were left out.",
    LayoutNote.UNLABELLED_AGGREGATES: (
        "Rows that are the sums or averages of other rows were left out as totals."
    ),
    LayoutNote.UNCONFIRMED_AGGREGATES: (
        "A row named like a total or an average was kept, because its figures do not follow "
        "from the other rows. If it is a summary, delete it."
    ),
}


def describe_layout_note(note: Note) -> str:
    """Format the part of `note` that is never redacted."""
    if isinstance(note.kind, str):
        return note.kind
    values = note.values
    match note.kind:
        case LayoutNote.SEPARATOR:
            return f"Columns are separated by {_SEPARATOR_NAMES.get(values[0], values[0])}."
        case LayoutNote.IGNORED_COLUMNS:
            return (
                "Cells beside the table were not read (column "
                f"{format_truncated_list(values, len(values))})."
            )
        case LayoutNote.SELECTED_SHEET:
            sheet_count, sheet, *duplicates = values
            suffix = f" The same values are on {quote_values(duplicates)}." if duplicates else ""
            return f"Of the workbook's {sheet_count} sheets, {quote_value(sheet)} was read.{suffix}"
        case kind if kind in _SKIPPED_ROWS:
            return f"Skipped {format_count(values[0], 'row')} {_SKIPPED_ROWS[kind]}."
    return _TEMPLATES[note.kind].format(*values, column=quote_value(note.column))


def describe_layout_detail(note: Note) -> str:
    """Format `note.detail`, which is not empty."""
    match note.kind:
        case LayoutNote.PARTIAL_VALUE_LABELS:
            labels = "; ".join(f"{code} is {quote_value(label)}" for code, label in note.detail)
            return f"{labels[:_MAX_LABELS_LENGTH]}."
        case LayoutNote.SUBHEADER:
            return f"Row {' and '.join(map(str, note.detail))}."
    return note.detail if isinstance(note.detail, str) else format_row_numbers(note.detail)
