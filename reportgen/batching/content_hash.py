"""The hash that decides whether a recipient already has a job's result.

It covers only what the user supplied: the values that the model uses, and the options that differ
from their defaults, and whether --previous shows a change.
Batch directories store it, so any change to its encoding needs a migration.
"""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from reportgen.core.hashing import compute_digest
from reportgen.core.settings import PATH_SETTINGS, Settings
from reportgen.data.columns import find_column, get_column_labels, has_column
from reportgen.data.table import Table
from reportgen.inputs.row_hash import hash_column
lazy from reportgen.results.analysis_result import AnalysisResult


def compute_content_hash(analysis: AnalysisResult) -> str:
    """Independent of other groups, unused columns, row numbers and file names."""
    inputs, model = analysis.inputs, analysis.specified.model
    sample, table = model.sample, inputs.table
    roles = (*sample.weight_inputs, sample.cluster_column, sample.order.time_column)
    names = sorted({*model.formula.names, *filter(None, roles)})
    has_lag = any(column.lag for column in model.formula.inputs)  # a lag reads dropped rows too
    rows = slice(None) if has_lag else np.sort(sample.row_indices)
    columns = [table.frame[name] for name in names]
    columns += table.lagged_columns.values()
    if inputs.settings.id:
        columns.append(get_column_labels(table, inputs.settings.id))
    return compute_digest(
        get_overrides(inputs.settings),
        [hash_column(column.iloc[rows]) for column in columns],
        _hash_new_rows(inputs.test, names),
        _hash_new_rows(inputs.predict, [name for name in names if name != model.response]),
        *["changed"] * bool(analysis.changes and analysis.changes.record.is_changed),
    )


def get_overrides(settings: Settings) -> dict[str, Any]:
    """Options that differ from their defaults, except file paths and recipients."""
    overrides = _diff_structs(
        settings, Settings(), exclude=(*PATH_SETTINGS, "word_template", "email_to")
    )
    return dict(msgspec.json.decode(msgspec.json.encode(overrides)))


def _diff_structs(
    actual: msgspec.Struct, default: msgspec.Struct, exclude: Iterable[str] = ()
) -> dict[str, Any]:
    defaults = msgspec.structs.asdict(default)
    return {
        name: _diff_structs(value, defaults[name])
        if isinstance(defaults[name], msgspec.Struct)
        else value
        for name, value in msgspec.structs.asdict(actual).items()
        if name not in exclude and value != defaults[name]
    }


def _hash_new_rows(table: Table | None, names: Iterable[str]) -> list[str] | None:
    if table is None:
        return None
    present = (name for name in names if has_column(table, name))
    return [hash_column(table.frame[find_column(table, name)]) for name in present]
