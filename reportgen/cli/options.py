"""The command-line options for `Settings`."""

import argparse
from typing import Any

from reportgen.core.errors import InputError
from reportgen.core.flags import MAPPING_FLAGS, get_flag

# By group: each setting's name, its metavar (None for a flag), and its help.
_OPTIONS: dict[str, list[tuple[str, str | None, str]]] = {
    "the model": [
        ("formula", "FORMULA", "as in 'salary ~ years + dept'"),
        ("y", "COLUMN", "the response, instead of a formula"),
        ("x", "COLUMNS", "predictors, separated by commas (default: every usable column)"),
        ("time", "COLUMN", "orders the rows in time"),
        ("weights", "EXPRESSION", "inverse variances: a column, or arithmetic such as 1/conc^2"),
        ("where", "CONDITION", """the rows to fit, as in 'month < "2026-01" & kwh > 0'"""),
        ("cluster", "COLUMN", "groups of related rows (default: found from the data)"),
        ("errors", "METHOD", "auto (default), classical, hc3, cluster or autoregressive"),
        ("family", "NAME", "auto (default), gaussian, binomial, poisson or negative_binomial"),
        ("id", "COLUMN", "names the rows"),
        ("not_missing", "NUMBER", "a suspected missing-value code that is a real value; repeats"),
        ("focus", "COLUMN", "the predictor whose effect is the headline"),
        ("keep_form", None, "keep the results on your model, even if another is better"),
        ("rank_by", "r2|r2-original|cv", "the order of the table of transformations"),
        ("predict", "NEW_DATA", "rows to predict"),
        ("test", "TEST_DATA", "held-out rows to score the models on"),
        ("test_where", "CONDITION", "rows of the data to compare with the model, and not fit"),
        ("calibration", None, "add detection limits and back-calculated standards; keeps the form"),
        ("previous", "PATH", "an earlier report or batch directory, to say what changed"),
        ("model", "recommended|specified", "the model that predicts"),
    ],
    "reading": [
        ("sheet", "NAME", "the workbook's sheet"),
        ("encoding", "NAME", "as in cp1251 (default: UTF-8, UTF-16 or Windows-1252)"),
        ("decimal", "point|comma", "disambiguates numbers such as 1,234"),
        ("date_order", "dmy|mdy", "disambiguates dates such as 03/04/2026"),
        ("missing", "MARK", "another mark of a missing value, as in --missing=-999; repeats"),
    ],
    "gates": [
        ("fail_on", "caution|violated", "exit 1 if a verdict is this bad"),
        ("criteria", "NAME=VALUE", "an acceptance criterion, as in min_r2=0.75; repeats"),
        ("thresholds", "NAME=VALUE", "a verdict's threshold, as in vif_violated=5; repeats"),
    ],
    "the report": [
        ("title", "TEXT", "(default: the question)"),
        ("organisation", "TEXT", "shown above the title"),
        ("logo", "FILE", "PNG, JPEG or SVG"),
        ("accent", "#RRGGBB", "the colour of headings"),
        ("paper", "a4|letter", "(default: a4)"),
        ("labels", "COLUMN=TEXT", "what to call a column; repeats"),
        ("units", "COLUMN=UNIT", "a column's unit; repeats"),
        ("notes", "TEXT", "the analyst's own notes"),
        ("prepared_by", "NAME", "for the audit trail"),
        ("reviewed_by", "NAME", "for the audit trail"),
        ("document_number", "TEXT", "for the audit trail"),
        ("templates", "DIR", "templates or a stylesheet that override the built-in ones"),
        ("word_template", "FILE", "a .docx or .dotx whose styles a Word report takes"),
        ("all_plots", None, "show every plot, also for checks that pass"),
        ("redact", None, "leave out row identifiers and single rows' values"),
        ("email_to", "ADDRESS", "mail the summary; repeats"),
        ("sign", "FILE.p12", "sign PDF outputs; the password is in REPORTGEN_SIGN_PASSWORD"),
        ("config", "FILE.toml", "any of these settings; the command line overrides it"),
    ],
}
_REPEATED = {"formula", "x", "missing", "not_missing", "email_to", *MAPPING_FLAGS}


def add_setting_options(parser: argparse.ArgumentParser, section: str | None = None) -> None:
    for title, options in _OPTIONS.items():
        if section not in (None, title):
            continue
        group = parser.add_argument_group(title)
        for name, metavar, help_text in options:
            flags = [get_flag(name), *["--formula"] * (name == "formula")]
            if metavar is None:
                group.add_argument(*flags, action="store_true", default=None, help=help_text)
            else:
                action = "append" if name in _REPEATED else "store"
                group.add_argument(
                    *flags, dest=name, action=action, metavar=metavar, help=help_text
                )


def get_explicit_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The options that were passed. `formula` is a list, since a batch takes several."""
    names = (name for options in _OPTIONS.values() for name, _, _ in options)
    settings = {
        name: value for name in names if (value := getattr(arguments, name, None)) is not None
    }
    for name in MAPPING_FLAGS.keys() & settings.keys():
        settings[name] = dict(_parse_pair(name, text) for text in settings[name])
    return settings


def _parse_pair(name: str, text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{get_flag(name)} takes NAME=VALUE, not {text!r}")
    return (key if name in ("labels", "units") else key.replace("-", "_")), value
