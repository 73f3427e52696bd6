"""Estimates the same contrasts, under the same formula, in every group.

Each group's own report may select a different step, reference level and transformation.
"""

import heapq
import math
import zlib
from collections.abc import Iterator
from contextlib import suppress
from copy import replace

import msgspec
import numpy as np
import pandas as pd

from reportgen.batching.jobs import CommonForm, GroupEffect
from reportgen.core.arrays import Array
from reportgen.core.errors import InputError
from reportgen.data.columns import get_column_labels, take_rows
from reportgen.inputs.groups import Groups
from reportgen.inputs.load import Inputs
from reportgen.model.aliasing import AliasedColumns, compute_alias_matrix
from reportgen.model.model import Model
from reportgen.model.specify import specify_formula
from reportgen.pipeline import run_pipeline
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.effects import Effect, build_effect, select_averaging_coefficients
from reportgen.results.result import ModelResult
from reportgen.text import batch as batch_text
from reportgen.text import effect_phrases

_MAX_POOLED_ROWS = 2000  # sufficient to select step sizes


def select_common_form(groups: Groups) -> CommonForm | None:
    """The headline effects of the pooled fit; None if no reference data can be fitted."""
    for inputs in _select_reference_inputs(groups):
        with suppress(InputError):
            analysis = run_pipeline(inputs)
            result = analysis.specified
            effects = [
                effect_phrases.select_reported_effects(result, relation)[0]
                for relation in result.headline_predictors
            ]
            labels = result.model.sample.labels
            comparisons = tuple(
                (batch_text.describe_common_effect(effect, labels), effect) for effect in effects
            )
            return CommonForm(str(result.model.formula), comparisons, _map_levels(analysis))
    return None


def estimate_common_effects(
    analysis: AnalysisResult, common_form: CommonForm
) -> tuple[GroupEffect, ...]:
    """The contrasts of `common_form` that are estimable in this group."""
    result, group_effects = analysis.specified, []
    model = result.model
    if str(model.formula) != common_form.formula:  # "." chose other columns here
        return ()
    is_percent = model.transform.is_multiplicative
    axis = batch_text.format_effect_axis(model.response, model.sample.labels, is_percent)
    if model.family.name == "binomial":
        is_percent, axis = True, batch_text.PROBABILITY_AXIS
    levels = {
        name: {
            common_form.levels.get(name, {}).get(label, label): level
            for label, level in pairs.items()
        }
        for name, pairs in _map_levels(analysis).items()
    }
    for label, effect in common_form.comparisons:
        if group_effect := _transfer_effect(result, effect, levels):
            size = group_effect.compute_size(result.estimator.estimates)
            estimate, low, high = (float(value) * (100 if is_percent else 1) for value in size[:3])
            if all(map(math.isfinite, (estimate, low, high))):
                group_effects.append(GroupEffect(label, axis, estimate, low, high, effect.column))
    return tuple(group_effects)


def _select_reference_inputs(groups: Groups) -> Iterator[Inputs]:
    """Yield a pooled sample, then the largest groups: a lag requires unique dates."""
    table, settings = groups.inputs.table, groups.inputs.settings
    try:
        # Passing the group column as `id` excludes it from ".".
        formula, _ = specify_formula(table, msgspec.structs.replace(settings, id=groups.column))
    except InputError:
        return  # a column is readable only group by group, so its units may differ
    pooled = msgspec.structs.replace(settings, formula=str(formula), y=None, x=(), time=None)
    yield Inputs(take_rows(table, sample_pooled_rows(groups)), pooled)
    for value in heapq.nlargest(3, groups.rows, key=lambda value: len(groups.rows[value])):
        yield Inputs(groups.get_inputs(value).table, settings)


def sample_pooled_rows(groups: Groups) -> Array:
    """By a hash of each row's group and index in it, so that an edit keeps the rest of the sample.

    A new sample could change the contrasts, for which every group would be fitted again.
    """
    rows = np.concatenate(list(groups.rows.values()))
    keys = np.concatenate(
        [
            np.arange(len(indices), dtype=np.uint64) + (zlib.crc32(ascii(value).encode()) << 32)
            for value, indices in groups.rows.items()
        ]
    )
    return np.sort(rows[np.argsort(pd.util.hash_array(keys), stable=True)[:_MAX_POOLED_ROWS]])


def _map_levels(analysis: AnalysisResult) -> dict[str, dict[str, str]]:
    """For each factor, the level of each cell text. Names vary by group: 1.10 may be "1.1"."""
    result, table = analysis.specified, analysis.inputs.table
    levels = {}
    for name, factor in result.reference_grid.factors.items():
        levels[name] = {level: level for level in factor.levels}
        if name in table.frame.columns:
            cells = get_column_labels(table, name).iloc[result.model.sample.row_indices]
            levels[name] = dict(
                zip(cells, np.array(factor.levels, object)[factor.codes], strict=True)
            )
    return levels


def _transfer_effect(
    result: ModelResult, effect: Effect, levels: dict[str, dict[str, str]]
) -> Effect | None:
    """`effect` on this group's design; None if it is not estimable, or extrapolates."""
    grid = result.reference_grid

    def translate_value(name: str, value: float | str) -> float | str | None:
        if isinstance(value, str):
            return levels.get(name, {}).get(value)
        if name not in grid.sorted_values:
            return None
        low, high = grid.sorted_values[name][[0, -1]]
        return value if effect.kind != "range" or low <= value <= high else None

    endpoints = [translate_value(effect.column, value) for value in (effect.start, effect.end)]
    if None in endpoints:
        return None
    cases: dict[str, Array | float | str] = {effect.column: np.array(endpoints)}
    if effect.condition:
        if (value := translate_value(*effect.condition)) is None:
            return None
        cases[effect.condition[0]] = value
    coefficients = select_averaging_coefficients(effect.kind, result.estimator.estimates)
    design = grid.average_design(cases, coefficients)
    contrast = design.full_rows[1] - design.full_rows[0]
    if not (
        np.isfinite(contrast).all() and contrast.any() and _is_estimable(result.model, contrast)
    ):
        return None
    ends = effect.start, effect.end
    return build_effect(grid, effect.column, effect.kind, ends, design, condition=effect.condition)


def _is_estimable(model: Model, contrast: Array) -> bool:
    """Test against the full formula: dropping an aliased term changes the estimand."""
    return replace(
        AliasedColumns.from_model(model),
        columns=model.aliased_columns,
        alias_matrix=compute_alias_matrix(model),
    ).is_estimable(contrast)
