"""reportgen batch: a report for each table, formula and group, and one page about them all."""

import argparse
import sys

from reportgen.cli.options import add_setting_options, get_explicit_settings
lazy from reportgen.batching.fork_server import prestart_fork_server
lazy from reportgen.batching.progress import sanitize_text
lazy from reportgen.batching.run import batch
lazy from reportgen.core import formatting

HELP = "write many reports on all cores, with an index of those that need attention"
_OPTIONS = [
    ("by", str, "COLUMN", "one report for each value of this column"),
    ("format", str, "html,pdf", "any of html, pdf, docx, xlsx, json, eml and csv (default: html)"),
    ("jobs", int, "N", "worker processes (default: one for each core)"),
    ("timeout", float, "SECONDS", "stop a job that takes longer (default: 600; 0: never)"),
    ("scheduler", str, "ADDRESS", "run the jobs on this Dask cluster"),
]


def configure_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", metavar="DATA", help="tables, or one TOML job file")
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="the output directory")
    group = parser.add_argument_group("the batch")
    for name, value_type, metavar, help_text in _OPTIONS:
        group.add_argument(f"--{name}", type=value_type, metavar=metavar, help=help_text)
    group.add_argument(
        "--no-mail", dest="mail", action="store_false", help="send nothing; a later run can"
    )
    add_setting_options(parser)


def run_command(arguments: argparse.Namespace) -> int:
    batch_options = {name: getattr(arguments, name) for name, *_ in _OPTIONS}
    options = get_explicit_settings(arguments) | {
        k: v for k, v in batch_options.items() if v is not None
    }
    if not arguments.scheduler:
        prestart_fork_server(arguments.output)  # before `batch` imports pandas
    result = batch(
        arguments.data, output=arguments.output, mail=arguments.mail, progress=True, **options
    )

    counts = (
        f"{result.counts[cache_status]:,} {cache_status}"
        for cache_status in ("new", "replaced", "unchanged", "failed")
    )
    print(f"{result.headline}.", f"Reports: {', '.join(counts)}.", sep="\n")
    for note in result.notes:
        print(f"Note: {sanitize_text(note)}")
    if result.delivered_count:
        print(f"Mailed {formatting.format_count(result.delivered_count, 'message')}.")
    print(f"See {result.index}", flush=True)
    for failure in result.failures:
        print(f"reportgen: failed: {sanitize_text(failure)}", file=sys.stderr)
    return int(bool(result.failures))
