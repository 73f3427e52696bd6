"""reportgen verify: recomputes a saved report from its data."""

import argparse

from reportgen.core.errors import InputError
lazy from reportgen.audit.verify import verify
lazy from reportgen.report import render_process

HELP = "recompute a saved report and say what differs"


def configure_parser(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 verified; 1 something differs or went unchecked; 2 bad input."
    parser.add_argument("report", metavar="REPORT", help="a .json, .html or .pdf report")
    parser.add_argument("--data", required=True, help="the table, or - for standard input")
    parser.add_argument("--sheet", metavar="NAME", help="(default: the one in the record)")
    parser.add_argument("--group", metavar="COLUMN=VALUE", help="(default: the one in the record)")
    input_options = parser.add_argument_group("if the report was made with them")
    input_options.add_argument("--test", metavar="TEST_DATA", help="the held-out rows")
    input_options.add_argument("--predict", metavar="NEW_DATA", help="the rows that it predicts")
    input_options.add_argument("--templates", metavar="DIR", help="its own templates or stylesheet")
    input_options.add_argument("--logo", metavar="FILE", help="its logo")
    input_options.add_argument("--previous", metavar="REPORT", help="the earlier report (optional)")


def run_command(arguments: argparse.Namespace) -> int:
    column, equals, value = (arguments.group or "").partition("=")
    if arguments.group and not equals:
        raise InputError(f"--group takes COLUMN=VALUE, not {arguments.group!r}")
    with render_process.start_render_process(for_pdf=arguments.report.lower().endswith(".pdf")):
        outcome = verify(
            arguments.report,
            arguments.data,
            sheet=arguments.sheet,
            group=(column, value) if equals else None,
            test=arguments.test,
            predict=arguments.predict,
            templates=arguments.templates,
            logo=arguments.logo,
            previous=arguments.previous,
        )
    print(outcome)
    return int(not outcome.verified)
