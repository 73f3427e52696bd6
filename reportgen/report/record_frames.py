"""The record's tables as DataFrames, for the Python API and the Excel writer."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from reportgen.core.errors import InputError
from reportgen.report.spreadsheets import build_diagnostics_table
from reportgen.results.result import ModelResult

type RecordPart = Mapping[str, Any]


def get_reported_model(record: RecordPart) -> RecordPart:
    model: RecordPart = record["recommended"] or record["model"]
    return model


def build_frame(rows: list[Any] | RecordPart, key_name: str = "name") -> pd.DataFrame:
    """Nested objects become columns. The keys of a mapping become the column `key_name`."""
    if isinstance(rows, Mapping):
        rows = [{key_name: key, **_to_row(value)} for key, value in rows.items()]
    frame = pd.DataFrame([flatten_row(_to_row(row)) for row in rows])
    return frame.astype(dict.fromkeys(frame.columns[frame.isna().all()], float))


def build_coefficient_frame(model: RecordPart) -> pd.DataFrame:
    """Under the estimator that the report uses, with the standardized coefficients."""
    standardized = {row["term"]: row["standardized"] for row in model["coefficients"]}
    rows = model["inference"]["coefficients"]
    frame = build_frame([row | {"standardized": standardized.get(row["term"])} for row in rows])
    frame.insert(3, "statistic", frame["estimate"] / frame["se"].where(frame["p"].notna()))
    return frame


def build_row_frame(result: ModelResult) -> pd.DataFrame:
    """The diagnostics of one model, indexed like the input."""
    sample = result.model.sample
    if sample.labels.redact:
        raise InputError("`rows` lists every row, which redact=True forbids")
    index = sample.labels.rows[sample.row_indices.argsort()]
    return build_diagnostics_table(result, None).drop(columns="row").set_axis(index)


def build_effect_frame(model: RecordPart) -> pd.DataFrame:
    """The record's `condition` becomes the columns `moderator` and `moderator_value`."""
    rows = [dict(effect) for effect in model["effects"]]
    for row in rows:
        row["moderator"], row["moderator_value"] = row.pop("condition") or (None, None)
    return build_frame(rows)


def build_candidate_frame(record: RecordPart) -> pd.DataFrame:
    """In rank order, with a status column for each check."""
    search = record["search"]
    return build_frame(
        [
            {"name": row["name"], "is_best": row["formula"] == search["best"]}
            | {key: value for key, value in row.items() if not isinstance(value, Mapping)}
            | row["verdicts"]
            for row in search["candidates"]
        ]
    )


def _to_row(value: Any) -> RecordPart:
    return value if isinstance(value, Mapping) else {"value": value}


def flatten_row(row: RecordPart, prefix: str = "") -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for key, value in row.items():
        if isinstance(value, Mapping):
            cells |= flatten_row(value, f"{prefix}{key}_")
        else:
            cells[prefix + key] = ", ".join(map(str, value)) if isinstance(value, list) else value
    return cells
