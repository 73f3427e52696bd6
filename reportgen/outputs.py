"""Writes a report in the formats that its paths' suffixes name."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from reportgen.audit.signatures import sign_pdf
from reportgen.core import formatting
from reportgen.core.errors import InputError
from reportgen.core.files import require_writable, resolve_path, write_atomically
from reportgen.report.document import Document
from reportgen.report.record_builder import encode_record
from reportgen.report.spreadsheets import build_diagnostics_table, encode_csv
from reportgen.results.analysis_result import AnalysisResult
lazy from reportgen.mail.message import build_report_message
lazy from reportgen.report.office.excel_writer import write_excel
lazy from reportgen.report.office.word_writer import write_word

FORMATS: dict[str, Callable[[Document], bytes]] = {
    "html": lambda document: document.html.encode(),
    "pdf": lambda document: sign_pdf(document.pdf, document.analysis.settings.sign),
    "docx": lambda document: write_word(document.model, document.analysis.inputs.word_template),
    "xlsx": lambda document: write_excel(document),  # a bare name would import the writer
    "json": lambda document: (encode_record(document.record) + "\n").encode(),
    "eml": lambda document: build_report_message(document).as_bytes(),
    "csv": lambda document: encode_csv(
        build_diagnostics_table(document.analysis.specified, document.analysis.recommended)
    ),
}


def get_output_format(path: Path) -> str:
    if (suffix := path.suffix.lower().lstrip(".")) not in FORMATS:
        suffixes = formatting.format_list((f".{name}" for name in FORMATS), len(FORMATS), "or")
        raise InputError(f"cannot tell the format of {path}; end its name in {suffixes}")
    return suffix


def save_report(analysis: AnalysisResult, paths: Iterable[str | os.PathLike[str]]) -> Document:
    """Everything is rendered before anything is written, so a failure leaves no file."""
    formats = {resolve_path(path): get_output_format(Path(path)) for path in paths}
    require_writable(formats, analysis.inputs.files)
    document = Document(analysis)
    write_atomically({path: FORMATS[name](document) for path, name in formats.items()})
    return document
