"""Predicts from a saved report alone."""

import os
from collections.abc import Callable
from copy import replace
from typing import Annotated, Any

import msgspec
import numpy as np
import pandas as pd
from msgspec import Meta, Struct

from reportgen.audit.saved import SavedReport, load_report
from reportgen.core import limits
from reportgen.core.errors import InputError
from reportgen.core.settings import make_settings
from reportgen.data.column_format import ColumnFormat
from reportgen.data.columns import has_column
from reportgen.data.read import Source
from reportgen.data.table import Table
from reportgen.formula.design import plan_design, upgrade_state
from reportgen.formula.parser import parse_formula
from reportgen.inputs.groups import find_group_positions, normalize_label
from reportgen.inputs.load import Group, read_with_settings
from reportgen.inputs.subsets import SubsetReader
from reportgen.record.storage import WITHHELD
from reportgen.results.new_rows import read_new_rows
from reportgen.results.predictor import Predictor
lazy from reportgen.results.inverse_prediction import (
    list_response_columns,
    predict_inverse,
    require_invertible,
)

_OPTIONS = ("model", "sheet", "encoding", "decimal", "date_order", "missing")
type _BoundedFloats = Annotated[tuple[float, ...], Meta(max_length=limits.COEFFICIENTS)]


class _TermState(Struct):
    """Limits on a term's state, which bound the size of the design matrix."""

    levels: Annotated[tuple[str, ...], Meta(max_length=limits.FACTOR_LEVELS)] = ()
    knots: _BoundedFloats = ()
    centres: _BoundedFloats = ()
    degree: Annotated[int, Meta(ge=0, le=20)] = 0


class Replay(Struct, frozen=True):
    formula: str
    table: Table
    predictions: pd.DataFrame


def predict(report: str | os.PathLike[str], new: Source, **options: Any) -> pd.DataFrame:
    """Return the result of `Analysis.predict`, from a saved .json, .html or .pdf.

    The options are `model` and those for reading `new`, such as `sheet`. With `inverse=True`
    and optionally `replicates`, return the result of `Analysis.inverse_predict`.
    """
    return replay_predictor(load_report(report), new, options).predictions


def replay_predictor(report: SavedReport, new: Source, options: dict[str, Any]) -> Replay:
    """Read `new` with the recorded settings, overridden by `options`."""
    options = dict(options)
    is_inverse, replicates = options.pop("inverse", False), options.pop("replicates", 1)
    if replicates != 1 and not is_inverse:
        raise InputError("--replicates applies only with --inverse")
    for name in options.keys() - set(_OPTIONS):
        names = ", ".join((*_OPTIONS, "inverse", "replicates"))
        raise InputError(f"predict has no option {name!r}; it takes {names}")
    recorded = msgspec.structs.asdict(report.decode_settings())
    inherited = {name: recorded[name] for name in _OPTIONS if name != "sheet"}
    settings = make_settings(inherited | {k: v for k, v in options.items() if v is not None})

    predictor = decode_predictor(report, settings.model)
    columns = list_response_columns(predictor) if is_inverse else predictor.columns

    def predict_table(table: Table) -> pd.DataFrame:
        if is_inverse:
            name = require_invertible(predictor)
            limits = pd.DataFrame({name: predictor.layout.ranges[name]})
            _validate_predictor(predictor, Table(limits, table.name, ""))
            return predict_inverse(predictor, table, replicates)
        _validate_predictor(predictor, table)
        return predictor.predict(table)

    table = read_with_settings(
        new, settings, columns, settings.sheet, _decode_column_formats(report, predictor)
    )
    data = report.convert_part(report.record.get("data"), dict[str, Any])
    group = report.convert_part(data["group"], Group) if data.get("group") else None
    try:
        with np.errstate(all="ignore"):
            return Replay(predictor.formula, table, _predict_group(predict_table, table, group))
    except InputError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise report.make_corruption_error(
            f"its predictor does not match its formula: {error}"
        ) from None


def _predict_group(
    predict_table: Callable[[Table], pd.DataFrame], table: Table, group: Group | None
) -> pd.DataFrame:
    """One output row for each row of `table`; those of other groups have only a note."""
    if group is None or not has_column(table, group.column):
        return predict_table(table)
    all_positions = np.arange(len(table.frame))
    positions = find_group_positions(table, group.column).get(normalize_label(group.value))
    if positions is not None:
        subset = SubsetReader(table).read_subset(positions)
        predictions = predict_table(subset).set_axis(positions)
    else:
        blank_row = replace(
            table, frame=table.frame.head(1).shift(), source_text={}, column_errors={}
        )
        predictions = predict_table(blank_row).head(0).reset_index(drop=True)
    note = f"this report covers only the rows where {group.column} is {group.value!r}"
    predictions = predictions.reindex(all_positions).fillna({"note": note, "extrapolated": False})
    return predictions.astype({"extrapolated": bool}).set_axis(table.frame.index)


def decode_predictor(report: SavedReport, model: str) -> Predictor:
    predictors = report.convert_part(report.record.get("predictor"), dict[str, Any])
    selected = predictors.get(model) or predictors.get("specified")
    if selected == WITHHELD:
        raise InputError(
            f"{report.name} was made with --redact, and this model cannot predict without some "
            "rows' own values; predict from a report made without --redact"
        )
    predictor = report.convert_part(selected, Predictor)
    report.convert_part(predictor.state, dict[str, _TermState])
    return msgspec.structs.replace(predictor, state=upgrade_state(predictor.state))


def _decode_column_formats(report: SavedReport, predictor: Predictor) -> dict[str, ColumnFormat]:
    data = report.convert_part(report.record.get("data"), dict[str, Any])
    column_formats = report.convert_part(data.get("readings", {}), dict[str, ColumnFormat])
    for name, rounded_range in predictor.layout.ranges.items():  # a redacted record has no span
        column_format = column_formats.get(
            name, ColumnFormat("date" if name in predictor.layout.dates else "number")
        )
        column_formats[name] = replace(column_format, span=column_format.span or rounded_range)
    return column_formats


def _validate_predictor(predictor: Predictor, table: Table) -> None:
    formula, kept = parse_formula(predictor.formula), predictor.kept
    first_rows = {
        k: v[:2] for k, v in read_new_rows(table, formula, predictor.layout).columns.items()
    }
    state = dict(predictor.state)
    width = plan_design(formula, first_rows, state).width
    if state.keys() != predictor.state.keys():  # it would be refitted on the new rows
        raise ValueError("levels, knots or centres are missing")
    if width != len(kept) + len(predictor.aliases) or not set(kept) <= set(range(width)):
        raise ValueError("wrong number of coefficients")
    if predictor.df < 1 or predictor.sigma < 0:
        raise ValueError("df must be at least 1 and sigma at least 0")
