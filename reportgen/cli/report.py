"""reportgen report: one table, one model, one report."""

import argparse
import sys
from pathlib import Path
from typing import Any

from reportgen.cli.options import add_setting_options, get_explicit_settings
from reportgen.core.errors import InputError
lazy from reportgen.audit.baseline import attach_baseline
lazy from reportgen.cli.progress import show_stages
lazy from reportgen.core.settings import Settings, make_settings
lazy from reportgen.data.columns import require_labelled_columns
lazy from reportgen.inputs.load import load_inputs
lazy from reportgen.mail.send import deliver_report, validate_mail_settings
lazy from reportgen.outputs import get_output_format, save_report
lazy from reportgen.pipeline import run_pipeline
lazy from reportgen.report import render_process
lazy from reportgen.text.gates import list_failures

HELP = "fit one model, check it and write its report"


def configure_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="the table, or - for standard input")
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        type=Path,
        metavar="FILE",
        help=".html, .pdf, .docx, .xlsx, .json, .eml or .csv; repeats "
        "(default: <data name>-report.html)",
    )
    add_setting_options(parser)


def run_command(arguments: argparse.Namespace) -> int:
    options = get_explicit_settings(arguments)
    formula, *extra_formulas = options.get("formula", [None])
    if extra_formulas:
        raise InputError("report takes one formula; reportgen batch takes several")
    settings = make_settings(options | {"formula": formula})
    stem = "data" if arguments.data == "-" else Path(arguments.data).stem
    outputs = list(dict.fromkeys(arguments.output or [Path(f"{stem}-report.html")]))
    for_pdf = any(path.suffix[1:].lower() in render_process.PDF_FORMATS for path in outputs)
    with render_process.start_render_process(for_pdf or bool(settings.email_to)):
        return _write_report(arguments.data, settings, options, outputs)


def _write_report(
    data: str, settings: Settings, options: dict[str, Any], outputs: list[Path]
) -> int:
    for path in outputs:
        get_output_format(path)
    if settings.email_to:
        validate_mail_settings(settings.email_to)

    with show_stages() as set_stage:
        set_stage("Reading the table")
        inputs = attach_baseline(load_inputs(data, settings))
        require_labelled_columns([inputs.table], options)
        set_stage("Fitting, checking and searching")
        analysis = run_pipeline(inputs)
        set_stage("Drawing and writing the report")
        document = save_report(analysis, outputs)
    written = (f"Wrote {path}" for path in outputs)
    print(document.summary.format_text(), "", *written, sep="\n", flush=True)
    failures = list_failures(analysis)
    if settings.email_to:
        failures += deliver_report(
            document, lambda addresses: print(f"Mailed {', '.join(addresses)}")
        )
    for failure in failures:
        print(f"reportgen: failed: {failure}", file=sys.stderr)
    return int(bool(failures))
