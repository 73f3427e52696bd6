"""reportgen predict: new rows through the model that a saved report carries."""

import argparse
from pathlib import Path

lazy import pandas as pd

from reportgen.cli.options import add_setting_options, get_explicit_settings
from reportgen.core.errors import InputError
lazy from reportgen.audit.replay import Replay, replay_predictor
lazy from reportgen.audit.saved import load_report
lazy from reportgen.core.files import require_writable, resolve_path, write_atomically
lazy from reportgen.core.formatting import format_count
lazy from reportgen.data.names import deduplicate_names
lazy from reportgen.report.spreadsheets import encode_csv
lazy from reportgen.text.data_notes import describe_drop_reason, describe_note

HELP = "predict new rows from a saved report"


def configure_parser(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("report", metavar="REPORT", help="a .json, .html or .pdf report")
    parser.add_argument("new", metavar="NEW_DATA", help="the rows, or - for standard input")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("predictions.csv"),
        metavar="FILE.csv",
        help="(default: predictions.csv)",
    )
    parser.add_argument(
        "--model",
        metavar="recommended|specified",
        help="(default: the one that the report predicts from)",
    )
    parser.add_argument(
        "--inverse", action="store_true", help="estimate the predictor from measured responses"
    )
    parser.add_argument(
        "--replicates",
        type=int,
        default=1,
        metavar="N",
        help="with --inverse: each response is the mean of N measurements",
    )
    add_setting_options(parser, section="reading")


def run_command(arguments: argparse.Namespace) -> int:
    output = arguments.output
    require_writable([output], [resolve_path(arguments.report), resolve_path(arguments.new)])
    if output.suffix.lower() != ".csv":
        raise InputError(f"predictions are written as CSV; end the name {output} in .csv")
    options = get_explicit_settings(arguments)
    options |= {"inverse": arguments.inverse, "replicates": arguments.replicates}
    replay = replay_predictor(load_report(arguments.report), arguments.new, options)
    write_atomically({output: encode_csv(_join_input_columns(replay))})

    predictions = replay.predictions
    missing_count = int(predictions["estimate" if arguments.inverse else "median"].isna().sum())
    print(
        f"Predicted {format_count(len(predictions) - missing_count, 'row')} from {replay.formula}"
    )
    if extrapolated_count := int(predictions["extrapolated"].sum()):
        rows = format_count(extrapolated_count, "row")
        print(f"Outside the range of the data, and so untested: {rows}.")
    if missing_count:
        print(
            f"No prediction for {format_count(missing_count, 'row')}; the column 'note' says why."
        )
    for dropped in replay.table.dropped_rows:
        print(
            f"{format_count(len(dropped.rows), 'row')} left out: {describe_drop_reason(dropped)}."
        )
    for note in replay.table.notes:
        if note.warning:
            print(describe_note(note))
    print(f"Wrote {output}")
    return 0


def _join_input_columns(replay: Replay) -> pd.DataFrame:
    """Prediction columns have fixed names, so an input column with the same name is renamed."""
    table, predictions = replay.table, replay.predictions
    input_columns = {
        name: table.source_text.get(name, table.frame[name]) for name in table.frame.columns
    }
    names = deduplicate_names([*predictions.columns, *table.frame.columns])[
        len(predictions.columns) :
    ]
    return pd.concat([pd.DataFrame(input_columns).set_axis(names, axis=1), predictions], axis=1)
