"""Opens a saved report and extracts its record, which is untrusted input."""

import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import msgspec
from msgspec import Struct
lazy from pypdf import PdfReader

from reportgen.core.errors import InputError
from reportgen.core.files import resolve_path
from reportgen.core.settings import Criteria, Settings, Thresholds
from reportgen.core.version import __version__
from reportgen.record.storage import FORMAT_VERSION, RECORD_NAME

# The record escapes every "<", so this element cannot contain visible markup.
RECORD_ELEMENT = re.compile(
    r'<script type="application/json" id="reportgen-record">([^<]*)</script>'
)
_MAX_REPORT_BYTES = 500_000_000

type ReportFormat = Literal["json", "html", "pdf"]


class SavedReport(Struct, frozen=True):
    name: str
    kind: ReportFormat
    content: bytes
    record: dict[str, Any]

    def make_corruption_error(self, reason: object) -> InputError:
        return _make_corruption_error(self.name, reason)

    def convert_part[T](self, part: Any, expected_type: type[T]) -> T:
        """Validate a part of the record against `expected_type`."""
        try:
            return msgspec.convert(part, expected_type)
        except msgspec.ValidationError as error:
            raise self.make_corruption_error(error) from None

    def decode_settings(self) -> Settings:
        """Unknown settings are dropped. Paths are base names, and must never be opened."""
        settings = self._select_known_fields(self.record.get("settings"), Settings)
        for name, expected_type in (("thresholds", Thresholds), ("criteria", Criteria)):
            settings[name] = self._select_known_fields(settings.get(name, {}), expected_type)
        for name in ("email_to", "sign", "word_template"):  # a record must not supply these
            settings.pop(name, None)
        return self.convert_part(settings, Settings)

    def _select_known_fields(
        self, part: Any, expected_type: type[msgspec.Struct]
    ) -> dict[str, Any]:
        entries = self.convert_part(part, dict[str, Any])
        return {
            name: value
            for name, value in entries.items()
            if name in expected_type.__struct_fields__
        }


def load_report(source: str | os.PathLike[str]) -> SavedReport:
    """Detect the format from the content, not from the file name."""
    path = resolve_path(source)
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            content = file.read(min(size, _MAX_REPORT_BYTES))
    except OSError as error:
        raise InputError(f"cannot read the report {path}: {error.strerror}") from None
    kind, texts = _extract_records(content, path.name)
    if len(texts) > 1:
        raise _make_corruption_error(path.name, "the file has several records")
    record = _parse_record(texts[0], path.name) if texts else {}
    if type(version := record.get("format_version")) is not int or version < 1:
        raise InputError(
            f"{path.name} carries no reportgen record; give the .json, .html or .pdf file as "
            "reportgen wrote it, not a copy that was printed or converted"
        )
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path.name} has a record of format {version}, which is newer than reportgen "
            f"{__version__} can read (format {FORMAT_VERSION}); upgrade reportgen"
        )
    return SavedReport(path.name, kind, content, record)


@contextmanager
def open_pdf(content: bytes, name: str) -> Iterator[PdfReader]:
    """Parse in strict mode, because a viewer might repair a malformed file differently."""
    try:
        yield PdfReader(io.BytesIO(content), strict=True)
    except InputError:
        raise
    except Exception as error:  # pypdf reads lazily, and a broken file can raise anything
        raise InputError(f"{name} is a damaged or locked PDF ({str(error)[:100]})") from None


def _extract_records(content: bytes, name: str) -> tuple[ReportFormat, list[bytes]]:
    if content.startswith(b"%PDF-"):
        with open_pdf(content, name) as pdf:
            return "pdf", list(pdf.attachments.get(RECORD_NAME, []))
    if re.match(rb"(\xef\xbb\xbf)?\s*\{", content):
        return "json", [content]
    return "html", re.findall(RECORD_ELEMENT.pattern.encode(), content)


def _parse_record(text: bytes, name: str) -> dict[str, Any]:
    try:
        record = json.loads(text, object_pairs_hook=_reject_duplicate_keys)
        json.dumps(record, ensure_ascii=False, allow_nan=False).encode()  # rejects NaN, surrogates
    except (ValueError, RecursionError) as error:
        raise _make_corruption_error(name, error) from None
    return record if isinstance(record, dict) else {}


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON parsers disagree on which value of a duplicate key applies."""
    if len(entries := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return entries


def _make_corruption_error(name: str, reason: object) -> InputError:
    return InputError(f"the record in {name} is damaged ({str(reason)[:200]}); use an intact copy")
