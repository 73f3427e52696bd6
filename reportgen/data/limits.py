"""Size limits on input, and conversion of reader exceptions to InputError."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

from reportgen.core import limits
from reportgen.core.errors import InputError

UNCOMPUTED_MESSAGE = "holds formulas without their results; open the workbook in Excel and save it"
_MIN_UNPACKED_LIMIT = 100 * 1024**2


@contextmanager
def wrap_reader_errors(name: str, format_name: str) -> Iterator[None]:
    """Re-raise any exception from a format library as InputError."""
    try:
        yield
    except InputError, KeyboardInterrupt, SystemExit, MemoryError:
        raise
    except BaseException as error:  # a Rust panic does not derive from `Exception`
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{name} cannot be read as {format_name} ({cause}); if it is corrupt or has a "
            "password, save it again without one"
        ) from error


def check_shape(name: str, row_count: int, column_count: int) -> None:
    for size, limit, unit in [
        (column_count, limits.COLUMNS, "columns"),
        (row_count, limits.ROWS, "rows"),
        (row_count * column_count, limits.CELLS, "cells"),
    ]:
        if size > limit:
            raise InputError(
                f"{name} has {size:,} {unit}, over the limit of {limit:,}; "
                "keep only the rows and columns that the model needs"
            )


def check_bytes(name: str, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise InputError(
            f"{name} is over the limit of {limits.FILE_BYTES:,} bytes; "
            "keep only the rows and columns that the model needs"
        )


def compute_unpacked_limit(packed_size: int) -> int:
    return min(limits.UNPACKED_BYTES, max(_MIN_UNPACKED_LIMIT, packed_size * limits.PACKING_RATIO))


def check_unpacked(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{name} unpacks to more than the limit of {limit:,} bytes for a file of its size; "
            "save just the table, as CSV"
        )


def check_sheets(name: str, archive: zipfile.ZipFile) -> None:
    """Reject oversized sheets: they load densely, so one distant cell can exhaust memory."""
    for member in archive.infolist():
        # Reading each member also detects an archive that understates its sizes.
        with archive.open(member) as file:
            xml = file.read(member.file_size + 1)
        scan_extents = _scan_ods_extents if member.filename == "content.xml" else _scan_xlsx_extents
        for row_count, column_count in scan_extents(xml):
            if row_count * column_count > limits.SHEET_CELLS:
                raise InputError(
                    f"a sheet of {name} spans {row_count:,} rows and {column_count:,} columns, "
                    f"over the limit of {limits.SHEET_CELLS:,} cells; delete cells far from the "
                    "table, or save the table as CSV"
                )


def _scan_xlsx_extents(xml: bytes) -> Iterator[tuple[int, int]]:
    # Columns A to Z with under a million rows always fit, so most sheets skip the scan.
    if b"sheetData" not in xml or not re.search(rb"r=[\"'](?:[A-Z]{2}|[A-Z]?\d{7})", xml):
        return
    row_count, letters = 0, set()
    for cell in re.finditer(rb"r=[\"']([A-Z]{1,7})(\d{1,12})[\"'][^<>]*(?<!/)>", xml):
        letters.add(cell[1])
        row_count = max(row_count, int(cell[2]))
    column_numbers = (
        sum((c - 64) * 26**i for i, c in enumerate(reversed(label))) for label in letters
    )
    yield row_count, max(column_numbers, default=0)


def _scan_ods_extents(xml: bytes) -> Iterator[tuple[int, int]]:
    for sheet in xml.split(b"<table:table "):
        row_offset = row_count = column_count = 0
        for row in sheet.split(b"<table:table-row")[1:]:
            repeat = re.search(rb"rows-repeated=[\"'](\d+)", row)
            row_offset += int(repeat[1]) if repeat else 1
            last_value = row.rfind(b"office:value-type")
            if last_value >= 0:
                used_xml = row[: row.find(b">", last_value)]
                repeats = re.findall(rb"columns-repeated=[\"'](\d+)", used_xml)
                width = used_xml.count(b"<table:table-cell") + sum(int(n) - 1 for n in repeats)
                row_count, column_count = row_offset, max(column_count, width)
        yield row_count, column_count
