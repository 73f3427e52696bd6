"""Loading of a file's bytes, and format detection by signature, then by suffix."""

import gzip
import io
import os
import sys
import zipfile
from pathlib import Path

from reportgen.core import limits
from reportgen.core.errors import InputError
from reportgen.core.files import replace_surrogates, resolve_path
from reportgen.data.limits import (
    check_bytes,
    check_sheets,
    check_unpacked,
    compute_unpacked_limit,
    wrap_reader_errors,
)

_SIGNATURES = {
    b"\xd0\xcf\x11\xe0": "workbook",
    b"PAR1\x15": "Parquet",
    b"<stata_dta>": "Stata",
    b"$FL2": "SPSS",
    b"$FL3": "SPSS",
    b"HEADER RECORD*******LIB": "SAS transport",
}
_SUFFIXES = {".parquet": "Parquet", ".dta": "Stata", ".por": "SPSS portable", ".sas7bdat": "SAS"}


def load_source(source: str | os.PathLike[str]) -> tuple[bytes, str]:
    """Return the content of `source` ("-" for standard input) and its display name."""
    if source == "-":
        data = bytearray()
        while block := sys.stdin and sys.stdin.buffer.read(2**20):
            data += block
            check_bytes("standard input", len(data))
        return bytes(data), "standard input"
    path = resolve_path(source)
    try:
        check_bytes(path.name, path.stat().st_size)
        with path.open("rb") as file:  # a pipe has no size to check beforehand
            content = file.read() if path.is_file() else file.read(limits.FILE_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"no file {source}; check its name and directory") from None
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}") from None
    check_bytes(path.name, len(content))
    return content, replace_surrogates(path.name)


def unpack_archive(data: bytes, name: str) -> tuple[bytes, str]:
    """Return `data`, decompressed if it is an archive, and its format name."""
    limit, inner_name = compute_unpacked_limit(len(data)), name
    if data.startswith(b"\x1f\x8b"):
        with wrap_reader_errors(name, "a gzip file"), gzip.open(io.BytesIO(data)) as file:
            check_unpacked(name, file.seek(limit + 1), limit)  # seek discards the output
            data, inner_name = gzip.decompress(data), Path(name).stem
    if data.startswith(b"PK\x03\x04"):
        with (
            wrap_reader_errors(name, "a workbook or archive"),
            zipfile.ZipFile(io.BytesIO(data)) as archive,
        ):
            check_unpacked(name, sum(member.file_size for member in archive.infolist()), limit)
            members = [m for m in archive.namelist() if not m.endswith("/") and "__MACOSX" not in m]
            if {"xl/workbook.xml", "content.xml"} & set(members):
                check_sheets(name, archive)
                return data, "workbook"
            if len(members) != 1:
                raise InputError(
                    f"{name} is neither an .xlsx or .ods workbook nor an archive of one file; "
                    "unpack it, or save the table as .xlsx or CSV"
                )
            with archive.open(inner_name := members[0]) as member:
                data = member.read(limit)
    formats = (
        format_name for signature, format_name in _SIGNATURES.items() if data.startswith(signature)
    )
    return data, next(formats, _SUFFIXES.get(Path(inner_name).suffix.lower(), "text"))
