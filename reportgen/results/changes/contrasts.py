"""The effects to compare, as rows of the earlier model's design."""

from collections.abc import Iterator
from copy import replace

import numpy as np

from reportgen.core.arrays import Array, Columns, to_factor
from reportgen.results.changes.scoring import ScoredRows, build_design
from reportgen.results.effects import Effect
from reportgen.results.predictor import Predictor
from reportgen.results.result import ModelResult

_MAX_AVERAGED_ROWS = 200


def build_contrasts(
    predictor: Predictor, result: ModelResult, rows: ScoredRows
) -> Iterator[tuple[Effect, Array]]:
    """Yield each effect of `result`, with the earlier design's mean row at its start and end."""
    is_same_form = str(result.model.formula) == predictor.formula
    subsample = np.arange(0, len(rows.indices), len(rows.indices) // _MAX_AVERAGED_ROWS + 1)
    for effect in (e for each in result.predictor_effects for e in each.effects):
        if not is_same_form and effect.kind in ("step", "ratio"):  # may not be constant there
            start, end = result.reference_grid.get_typical_range(effect.column)
            effect = replace(effect, kind="range", start=start, end=end)
        fixed = dict([effect.condition] if effect.condition else [])
        cases = [
            _set_values(rows.columns, subsample, {**fixed, effect.column: value})
            for value in (effect.start, effect.end)
        ]
        if all(cases):
            means = np.array([build_design(predictor, case).mean(axis=0) for case in cases])
            if np.isfinite(means).all() and np.ptp(means, axis=0).any():
                yield effect, means


def _set_values(columns: Columns, subsample: Array, values: dict[str, float | str]) -> Columns:
    """Empty if the earlier model lacks one of the columns or levels."""
    case = {name: column[subsample] for name, column in columns.items()}
    for name, value in values.items():
        if name not in columns:
            return {}
        if isinstance(value, str):
            matches = np.flatnonzero(to_factor(columns[name]).recode_levels((value,)).codes == 0)
            if not len(matches):
                return {}
            case[name] = columns[name][np.full(len(subsample), matches[0])]
        else:
            case[name] = np.full(len(subsample), value)
    return case
