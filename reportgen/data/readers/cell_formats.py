"""Cell metadata: percentage formats, uncomputed formulas and .ods merged ranges.

Calamine returns only values, so slower libraries parse a sheet whose XML has any of these.
"""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import product
from xml.etree.ElementTree import iterparse

from msgspec import Struct, field
lazy from openpyxl import load_workbook
lazy from xlrd import open_workbook

Coordinates = tuple[int, int]  # row and column, from 0
type CellRange = tuple[Coordinates, Coordinates]  # top left and bottom right, inclusive

_PERCENT_STYLE = re.compile(rb"numFmtId=[\"'](9|10)[\"']|formatCode=(\"[^\"]*|'[^']*)%")
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')  # in 0"%" the sign is a literal
_NO_RESULT = re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


class CellFormats(Struct, frozen=True):
    percentages: set[Coordinates] = field(default_factory=set)
    formulas: set[Coordinates] = field(default_factory=set)  # collected only if some lack a result
    merged_ranges: list[CellRange] = field(default_factory=list)  # only for .ods


class WorkbookInspector:
    """Access to the cell metadata of a workbook file."""

    def __init__(self, data: bytes):
        self.data = data
        self.archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        self.members = self.archive.namelist() if self.archive else []
        self.is_ods = "content.xml" in self.members

    @property
    def may_have_merges(self) -> bool:
        return self.archive is None or "merges" in self._features

    def read_formats(self, sheet: str) -> CellFormats:
        if self.archive is None:
            return CellFormats(set(_find_xls_percentages(self.data, sheet)))
        if self.is_ods and self._features:
            return _read_ods_formats(self.archive, sheet)
        if self._features & {"percentages", "formulas"}:
            return _read_xlsx_formats(self.data, sheet, "formulas" in self._features)
        return CellFormats()

    @cached_property
    def _features(self) -> set[str]:
        assert self.archive is not None
        if self.is_ods:
            content = self.archive.read("content.xml")
            markers = {"percentages": b'"percentage"', "merges": b"number-rows-spanned"}
            return {feature for feature, marker in markers.items() if marker in content}
        features = set()
        for member in self.members:
            if member.endswith("styles.xml") and _PERCENT_STYLE.search(self.archive.read(member)):
                features.add("percentages")
            elif member.startswith("xl/worksheets/"):
                xml = self.archive.read(member)
                if b"mergeCell" in xml:
                    features.add("merges")
                ends = (match.start() for match in _NO_RESULT.finditer(xml))
                # A formula whose result is "" has the type of text.
                if any(b't="str"' not in xml[xml.rfind(b"<c ", 0, end) : end] for end in ends):
                    features.add("formulas")
        return features


@cache
def _is_percentage(number_format: str | None) -> bool:
    return "%" in _LITERAL.sub("", number_format or "")


def _read_xlsx_formats(data: bytes, sheet: str, with_formulas: bool) -> CellFormats:
    formats = CellFormats()
    with warnings.catch_warnings(action="ignore"):  # about features lost on saving
        book = load_workbook(io.BytesIO(data), read_only=True, keep_links=False)
        book[sheet].reset_dimensions()  # some writers store wrong dimensions
        for i, row in enumerate(book[sheet].iter_rows()):
            for j, cell in enumerate(row):
                if _is_percentage(cell.number_format):
                    formats.percentages.add((i, j))
                if with_formulas and cell.data_type == "f":
                    formats.formulas.add((i, j))
        book.close()
    return formats


def _find_xls_percentages(data: bytes, sheet: str) -> Iterator[Coordinates]:
    log_file = io.StringIO()
    with open_workbook(
        None, log_file, file_contents=data, formatting_info=True, on_demand=True
    ) as book:
        styles = [_is_percentage(book.format_map[xf.format_key].format_str) for xf in book.xf_list]
        cells = book.sheet_by_name(sheet)
        for i in range(cells.nrows):
            yield from ((i, j) for j in range(cells.ncols) if styles[cells.cell_xf_index(i, j)])


def _read_ods_formats(archive: zipfile.ZipFile, sheet: str) -> CellFormats:
    formats, top, current_sheet = CellFormats(), 0, None
    with archive.open("content.xml") as file:
        for event, element in iterparse(file, ("start", "end")):
            if element.tag == f"{_TABLE}table" and event == "start":
                current_sheet = element.get(f"{_TABLE}name")
            if element.tag != f"{_TABLE}table-row" or event == "start":
                continue
            if current_sheet == sheet:
                left, bottom = 0, top + int(element.get(f"{_TABLE}number-rows-repeated", 1))
                for cell in element:
                    right = left + int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                    if cell.get(_VALUE_TYPE) == "percentage":
                        formats.percentages.update(product(range(top, bottom), range(left, right)))
                    if (span := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                        formats.merged_ranges.append(((top, left), (top + span - 1, left)))
                    left = right
                top = bottom
            element.clear()
    return formats
