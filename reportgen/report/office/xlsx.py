"""Encodes DataFrames as an Excel workbook. No cell is ever a formula.

The cells are serialized by column with Arrow. openpyxl is about ten times slower, and it rounds
numbers to 16 significant digits, whereas a double needs up to 17.
"""

import itertools
import math
import numbers
import re
from collections.abc import Iterator, Sequence
from copy import replace
from enum import IntEnum
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pyarrow as pa
from msgspec import Struct
from pyarrow import compute

from reportgen.core.settings import Settings
from reportgen.report.office.package import INVALID_XML_CHARACTERS, write_package
from reportgen.report.templating import render_template

MAX_ROW_COUNT = 1_048_575  # Excel's limit, less the header
_MAX_TEXT_LENGTH, _MAX_NAME_LENGTH = 32_767, 31  # in UTF-16 code units
_MAX_COLUMN_WIDTH = 70  # characters
_LINE_HEIGHT, _MAX_ROW_HEIGHT = 13, 409  # points
_CHUNK_CELL_COUNT = 200_000
_EPOCH, _FIRST_DATE = pd.Timestamp("1899-12-30"), pd.Timestamp("1900-03-01")
_ESCAPED_CHARACTERS = re.compile(rf"{INVALID_XML_CHARACTERS}|\r|_(?=x[0-9A-Fa-f]{{4}}_)")
_EMPTY_CELL = "<c/>"


class _Style(IntEnum):
    """Indices into `cellXfs` of templates/excel/styles.xml."""

    INTEGER = 1
    TEXT = 2
    TEXT_HEADER = 3
    NUMBER_HEADER = 4
    SMALL_NUMBER = 5
    LARGE_NUMBER = 6
    SCIENTIFIC = 7
    DATE = 8
    TIMESTAMP = 9
    BOOLEAN = 10


class Sheet(Struct, frozen=True):
    name: str
    frame: pd.DataFrame  # the index is not written


def encode_workbook(sheets: Sequence[Sheet], settings: Settings) -> bytes:
    """A frame with more than `MAX_ROW_COUNT` rows continues on further sheets."""
    sheets = [
        replace(sheet, frame=pd.DataFrame(sheet.frame.iloc[start : start + MAX_ROW_COUNT]))
        for sheet in sheets
        for start in range(0, max(len(sheet.frame), 1), MAX_ROW_COUNT)
    ]
    names = _make_sheet_names([sheet.name for sheet in sheets])

    def render_part(template: str, **context: Any) -> bytes:
        context |= {"names": names, "settings": settings}
        return render_template(f"excel/{template}.xml", {}, **context).encode()

    parts = {
        "[Content_Types].xml": render_part("content-types"),
        "_rels/.rels": render_part("relationships", targets=[("officeDocument", "xl/workbook")]),
        "xl/workbook.xml": render_part("workbook"),
        "xl/styles.xml": render_part("styles"),
    }
    targets = []
    for number, sheet in enumerate(sheets, 1):
        widths = [_compute_width(str(name), column) for name, column in sheet.frame.items()]
        shell = render_part("sheet", widths=widths, last_cell=_format_last_cell(sheet.frame))
        head, tail = shell.split(b"<!-- rows -->")
        targets.append(("worksheet", f"worksheets/sheet{number}"))
        parts[f"xl/{targets[-1][1]}.xml"] = b"".join(
            [head, *_encode_rows(sheet.frame, widths), tail]
        )
    parts["xl/_rels/workbook.xml.rels"] = render_part(
        "relationships", targets=[*targets, ("styles", "styles")]
    )
    return write_package(parts)


def _make_sheet_names(titles: Sequence[str]) -> list[str]:
    """Valid names, unique regardless of case. Excel reserves "History"."""
    names, used = [], {"history"}
    for title in titles:
        stem = " ".join(re.sub(rf"{INVALID_XML_CHARACTERS}|[][:*?/\\']", " ", title).split())
        suffixes = itertools.chain([""], (f" {number}" for number in itertools.count(2)))
        candidates = (
            _truncate_text(stem or "Sheet", _MAX_NAME_LENGTH - len(suffix)) + suffix
            for suffix in suffixes
        )
        names.append(next(name for name in candidates if name.casefold() not in used))
        used.add(names[-1].casefold())
    return names


def _truncate_text(text: str, max_length: int) -> str:
    return text.encode("utf-16-le", "replace")[: 2 * max_length].decode("utf-16-le", "ignore")


def _format_last_cell(frame: pd.DataFrame) -> str:
    """The A1 reference of the bottom right cell."""
    letters, number = "", frame.shape[1]
    while number:
        number, index = divmod(number - 1, 26)
        letters = chr(ord("A") + index) + letters
    return f"{letters}{len(frame) + 1}"


def _compute_width(name: str, column: pd.Series) -> int:
    if column.dtype.kind in "fiu":
        length = 12 if column.dtype.kind == "f" else len(str(column.abs().max()))
    else:
        length = max((len(str(value)) for value in column.dropna().unique()), default=0)
    return min(round(1.1 * max(length, len(name), 5)) + 3, _MAX_COLUMN_WIDTH)


def _count_lines(frame: pd.DataFrame, widths: Sequence[int]) -> np.ndarray:
    """Estimated for each row, because LibreOffice does not fit a row to its wrapped text."""
    counts = np.ones(len(frame))
    for (_, column), width in zip(frame.items(), widths, strict=True):
        if width == _MAX_COLUMN_WIDTH:
            lengths = column.astype("string[python]").str.len().to_numpy(float, na_value=0)
            counts = np.maximum(counts, np.ceil(lengths / (0.85 * width)))
    return counts


def _encode_rows(frame: pd.DataFrame, widths: Sequence[int]) -> Iterator[bytes]:
    headers = (
        _encode_text(
            str(name), _Style.NUMBER_HEADER if dtype.kind in "fiubM" else _Style.TEXT_HEADER
        )
        for name, dtype in frame.dtypes.items()
    )
    yield f'<row r="1">{"".join(headers)}</row>'.encode()
    chunk_size = max(_CHUNK_CELL_COUNT // frame.shape[1], 1)
    for start in range(0, len(frame), chunk_size):
        chunk = pd.DataFrame(frame.iloc[start : start + chunk_size])
        row_numbers = pa.array(np.arange(len(chunk)) + start + 2).cast(pa.string())
        heights = np.minimum(_count_lines(chunk, widths) * _LINE_HEIGHT + 3, _MAX_ROW_HEIGHT)
        cells = (_encode_column(column) for _, column in chunk.items())
        rows = compute.binary_join_element_wise(
            '<row r="',
            row_numbers,
            '" customHeight="1" ht="',
            pa.array(heights).cast(pa.string()),
            '">',
            *cells,
            "</row>",
            "",
        )
        yield "".join(rows.to_pylist()).encode()


def _encode_column(column: pd.Series) -> pa.Array:
    if column.dtype.kind in "fiu":
        return _encode_numbers(column.to_numpy(float, na_value=np.nan))
    if column.dtype.kind == "M" and not (column := column.dt.tz_localize(None)).min() < _FIRST_DATE:
        days = ((column - _EPOCH) / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)
        return _encode_numbers(days, _Style.TIMESTAMP if (days % 1 > 0).any() else _Style.DATE)
    if column.dtype == object:  # not factorized, because True == 1
        return pa.array(map(_encode_value, column), pa.string())
    codes, values = pd.factorize(column)
    return pa.array([_EMPTY_CELL, *map(_encode_value, values)], pa.string()).take(codes + 1)


def _encode_numbers(values: np.ndarray, style: _Style | None = None) -> pa.Array:
    """Arrow prints the shortest decimal that parses to the same double."""
    size = np.abs(values)
    is_integer = (size < 1e11) & (values == np.round(values))
    styles = np.select(
        [is_integer, (size < 1e-3) | (size >= 1e9), size < 1e4],
        [_Style.INTEGER, _Style.SCIENTIFIC, _Style.SMALL_NUMBER],
        _Style.LARGE_NUMBER,
    )
    tags = pa.array([f'<c s="{index}"><v>' for index in range(max(_Style) + 1)])
    cells = compute.binary_join_element_wise(
        tags[style] if style else tags.take(styles),
        pa.array(values, from_pandas=True).cast(pa.string()),
        "</v></c>",
        "",
    )
    for limit, text in ((math.inf, "∞"), (-math.inf, "−∞")):  # Excel has no infinity
        if (mask := values == limit).any():
            cells = compute.if_else(mask, _encode_text(text), cells)
    return cells.fill_null(_EMPTY_CELL)


def _encode_value(value: Any) -> str:
    if isinstance(value, bool | np.bool):
        return f'<c s="{_Style.BOOLEAN}" t="b"><v>{int(value)}</v></c>'
    if isinstance(value, numbers.Real):
        return str(_encode_numbers(np.array([float(value)]))[0])
    return _EMPTY_CELL if pd.isna(value) or value == "" else _encode_text(str(value))


def _encode_text(text: str, style: _Style = _Style.TEXT) -> str:
    text = _truncate_text(text, _MAX_TEXT_LENGTH)
    text = escape(_ESCAPED_CHARACTERS.sub(lambda match: f"_x{ord(match[0]):04X}_", text))
    return f'<c s="{style}" t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'
