"""Parsing of delimited and whitespace-separated text into a grid."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
lazy from charset_normalizer import from_bytes

from reportgen.core.concurrency import map_concurrently
from reportgen.core.errors import InputError
from reportgen.data.layout.notes import LayoutNote
from reportgen.data.limits import check_shape, wrap_reader_errors
from reportgen.data.names import count_expected_columns
from reportgen.data.notes import Note
from reportgen.data.raw import Grid, Indices, ReadOptions, TextColumn, to_mask

SAMPLE_ROW_COUNT = 400
ALIGNED, SPACES, NO_SEPARATOR = "  ", " ", "\x1f"
# In order of preference: commas also occur in numbers, and spaces in any text.
SEPARATORS = ("\t", ";", "|", ",", ALIGNED, SPACES)
_has_letter = re.compile(r"[^\W\d]").search
_OTHER_FORMAT = re.compile(rb'\s*+(%PDF|<[?!]|<html|<table|\[?\s*+\{\s*+")', re.IGNORECASE)
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")  # common in binary files, and only there
_WHITESPACE_PATTERNS = {ALIGNED: (rb"[ \t]{2,}", b"\t"), SPACES: (rb"[ \t]{2,}|\t", b" ")}


def read_delimited(data: bytes, name: str, options: ReadOptions) -> tuple[Grid, list[Note]]:
    data, notes = _transcode_to_utf8(data, name, options.encoding)
    data = data.replace(b"\0", b"")  # padding from fixed-width exports
    if not data or data.isspace():
        raise InputError(f"{name} is empty")
    if _OTHER_FORMAT.match(data) or len(_CONTROL.findall(data[:4096])) > 20:
        raise InputError(
            f"{name} is not a table in a format that can be read; save it as CSV or Excel, "
            "or if it is text, give its --encoding"
        )
    # Excel applies and hides a "sep=" line, so it has no row number.
    declared = re.match(rb'"?sep=([\t -~])"?[,;\t]*(\r\n|\r|\n)', data, re.I)
    data = data[declared.end() :] if declared else data
    head = b"".join(data[: 2**18].splitlines(keepends=True)[:SAMPLE_ROW_COUNT])
    with wrap_reader_errors(name, "delimited text"):
        separator = (
            declared[1].decode() if declared else _detect_separator(head, options.expected_columns)
        )
        columns, widths = _parse_columns(
            data, name, separator, _get_modal_width(_split_rows(head, separator))
        )
    if separator not in (",", NO_SEPARATOR):
        notes.append(Note(LayoutNote.SEPARATOR, values=(separator,)))
    if options.keep_all_rows and len(columns) > 1:  # an empty line has 0 fields, unlike ",,"
        lines = io.StringIO(data.decode(errors="ignore"), newline="")
        with wrap_reader_errors(name, "delimited text"):
            records = csv.reader(lines, delimiter=separator[0], skipinitialspace=True)
            is_empty = np.array([not record for record in islice(records, len(widths))])
        widths[np.flatnonzero(is_empty)] = 0
    is_quoted = head.count(b'\n"') > head.count(b"\n") / 2
    grid = Grid(columns, separator=separator, widths=widths, is_quoted=is_quoted)
    if b'"' in data:
        _check_quotes(grid, name)
    return grid, notes


def _transcode_to_utf8(data: bytes, name: str, encoding: str | None) -> tuple[bytes, list[Note]]:
    if encoding is None:
        if data.isascii() and b"\0" not in data:
            return data.rstrip(b"\x1a"), []
        # Unrestricted detection misidentifies small Western European tables.
        detections = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
        # Valid UTF-8 is rarely accidental, but a single "−" can make it rank second.
        is_utf8 = b"\0" not in data[:100] and any(
            detection.encoding == "utf_8" for detection in detections
        )
        best_match = detections["utf_8"] if is_utf8 else detections.best()
        if best_match is None:
            raise InputError(
                f"{name} is not text in UTF-8, UTF-16 or Windows-1252; "
                "give its encoding, as in --encoding shift_jis"
            )
        encoding = best_match.encoding
    try:
        text = data.decode(encoding).lstrip("\ufeff").rstrip("\x1a").encode()
    except LookupError:
        raise InputError(f"--encoding {encoding} is not a known encoding") from None
    except ValueError:
        raise InputError(f"{name} is not {encoding} text; give another --encoding") from None
    encoding_name = encoding.replace("_", "-").upper().replace("CP125", "Windows-125")
    notes = [] if encoding_name == "UTF-8" else [Note(LayoutNote.ENCODING, values=(encoding_name,))]
    return text, notes


def _detect_separator(head: bytes, expected_columns: Sequence[str]) -> str:
    """Select the separator by expected column names matched, then by field-count consistency."""
    present = [s for s in SEPARATORS if s.encode() in head]
    if not re.search(rb"\d", head):  # without digits, spaces only separate words
        present = [s for s in present if s not in _WHITESPACE_PATTERNS]
    splits = {separator: _split_rows(head, separator) for separator in [*present, NO_SEPARATOR]}
    scores = {separator: _score_alignment(rows) for separator, rows in splits.items()}
    candidates = [
        separator for separator in splits if scores[separator] or separator == NO_SEPARATOR
    ]

    def score_separator(separator: str) -> tuple[int, float]:
        rows = splits[separator][:50]
        match_count = (
            count_expected_columns((cell for row in rows for cell in row), expected_columns)
            if expected_columns
            else 0
        )
        # A title splits on spaces into any width, so whitespace is penalized.
        return match_count, scores[separator] * (0.7 if separator in _WHITESPACE_PATTERNS else 1)

    return max(candidates, key=score_separator)


def _score_alignment(rows: list[list[str]]) -> float:
    """Return the fraction of rows with the modal width, penalized if no header has that width."""
    width = _get_modal_width(rows)
    if width == 1:
        return 0
    # A single column of decimal commas also splits evenly, but its header does not.
    text_row_widths = [len(row) for row in rows[:50] if any(map(_has_letter, row))]
    if text_row_widths and max(text_row_widths) == 1:
        return 0
    header_widths = [
        len(row) for row in rows[:50] if all(_has_letter(cell) for cell in row if cell)
    ]
    header_fits = any(max(2, width - 1) <= length <= width + 1 for length in header_widths)
    return sum(len(row) == width for row in rows) / len(rows) * (1 if header_fits else 0.6)


def _get_modal_width(rows: list[list[str]]) -> int:
    width_counts = Counter(map(len, rows))
    # Titles and notes are one field wide, and may outnumber the rows of a small table.
    return max(
        width_counts,
        key=lambda width: (width_counts[width] * (4 if width > 1 else 1), width),
        default=1,
    )


def _split_rows(head: bytes, separator: str) -> list[list[str]]:
    data, delimiter = _normalize_separators(head, separator)
    lines = io.StringIO(data.decode(errors="ignore"), newline="")
    rows = [row for row in islice(csv.reader(lines, delimiter=delimiter), SAMPLE_ROW_COUNT) if row]
    return [row for row in rows if not row[0].startswith("#")] or rows


def _normalize_separators(data: bytes, separator: str) -> tuple[bytes, str]:
    """Return `data` with a single-character delimiter, and that delimiter."""
    if separator in _WHITESPACE_PATTERNS:
        pattern, delimiter = _WHITESPACE_PATTERNS[separator]
        lines = b"\n".join(line.strip() for line in data.splitlines())
        return re.sub(pattern, delimiter, lines), delimiter.decode()
    padded_quote = separator.encode() + b' "'
    if padded_quote in data[: 2**16]:
        data = re.sub(re.escape(padded_quote) + rb'(?=[^"\r\n,;])', separator.encode() + b'"', data)
    return data, separator


def _parse_columns(
    data: bytes, name: str, separator: str, width: int
) -> tuple[list[TextColumn], Indices]:
    check_shape(name, (_count_bytes(data, b"\n") or _count_bytes(data, b"\r")) - 1, width)
    data, delimiter = _normalize_separators(data, separator)
    names = [str(i) for i in range(width)]
    ragged_rows: dict[int, list[str]] = {}

    def collect_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        ragged_rows[row.number - 1] = [row.text]
        return "skip"

    columns = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        # Multithreaded parsing does not report the numbers of ragged rows.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**22),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=b'"' in data,
            ignore_empty_lines=False,
            invalid_row_handler=collect_ragged_row,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    ).columns
    row_count = len(columns[0]) + len(ragged_rows)
    widths = np.full(row_count, width)
    if ragged_rows:
        rows = [next(csv.reader(lines, delimiter=delimiter), []) for lines in ragged_rows.values()]
        widths[list(ragged_rows)] = [len(row) for row in rows]
        check_shape(name, row_count - 1, int(widths.max()))
        columns += [pa.chunked_array([pa.nulls(len(columns[0]), pa.string())])] * (
            int(widths.max()) - width
        )
        order = np.argsort(
            np.concatenate([np.flatnonzero(widths == width), list(ragged_rows)]), stable=True
        )
        for i, column in enumerate(columns):
            extra = pa.array([row[i] if i < len(row) else None for row in rows], pa.string())
            columns[i] = pa.chunked_array([*column.chunks, extra]).take(order)
    return map_concurrently(TextColumn.from_strings, columns, row_count * width), widths


def _count_bytes(data: bytes, byte: bytes) -> int:
    """Several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(byte)))


def _check_quotes(grid: Grid, name: str) -> None:
    """Raise InputError for an unclosed quote, which the parser extends over later rows."""
    assert grid.separator is not None and grid.widths is not None
    delimiter = "\t" if grid.separator == ALIGNED else grid.separator
    separator_count = int(np.median(grid.widths)) - 1
    for column in grid.columns:
        indices = np.flatnonzero(to_mask(pc.match_substring(column.cells, "\n")))
        for row, cell in zip(
            grid.get_row_numbers(indices), column.get_strings(indices), strict=True
        ):
            lines = cell.splitlines()[1:]
            data_row_count = sum(
                line.count(delimiter) == separator_count
                and any(re.fullmatch(r"-?[\d.,]+", field) for field in line.split(delimiter))
                for line in lines
            )
            if data_row_count > len(lines) / 2:
                raise InputError(
                    f'row {row} of {name} opens a quotation mark (") that is not closed '
                    "on that row; close or remove it"
                )
