"""Inverse prediction: the inversion interval of the prediction band (Graybill 1976)."""

from collections.abc import Callable
from copy import replace
from functools import cached_property, partial

import msgspec
import numpy as np
import pandas as pd
from msgspec import Struct

from reportgen.core import formatting
from reportgen.core.arrays import Array
from reportgen.core.errors import InputError
from reportgen.data.columns import find_column, has_column
from reportgen.data.table import Table
from reportgen.formula.parser import parse_formula
from reportgen.formula.tree import Column, find_columns
from reportgen.model.row_expressions import parse_row_expression
from reportgen.results.holdout_gate import read_response
from reportgen.results.new_rows import read_new_rows, read_new_weights
from reportgen.results.predictor import Predictor

_GRID_SIZE = 200
_BISECTION_COUNT = 42
_STEP_SIZES = 2.0 ** np.arange(-20, 11)  # in units of the predictor's range


def require_invertible(predictor: Predictor) -> str:
    """Return the name of the only predictor."""
    if predictor.family != "gaussian":
        raise InputError(
            f"calibration and inverse prediction need least squares, not the {predictor.family} "
            "family; for a numeric response, fit with --family gaussian"
        )
    formula, layout = parse_formula(predictor.formula), predictor.layout
    names = [column.key for column in formula.inputs]
    is_plain = len(names) == 1 and formula.predictors == (Column(names[0]),)
    if not is_plain or names[0] not in layout.ranges or names[0] in layout.dates:
        raise InputError(
            "calibration and inverse prediction need exactly one numeric predictor, but the model "
            f"has {formatting.format_list(map(repr, names))}; fit one curve for each group, with "
            "--where or batch --by"
        )
    return names[0]


def list_response_columns(predictor: Predictor) -> list[str]:
    return [column.name for column in find_columns(parse_formula(predictor.formula).response)]


class CalibrationCurve(Struct, frozen=True, dict=True):
    predictor: Predictor

    @cached_property
    def column(self) -> str:
        return require_invertible(self.predictor)

    @property
    def limits(self) -> tuple[float, float]:
        return self.predictor.layout.ranges[self.column]

    def predict_band(
        self, x: Array, weight_inputs: dict[str, Array] | None = None, replicates: int = 1
    ) -> pd.DataFrame:
        # Empirical corrections hold only for single measurements, and need not be monotone.
        predictor = msgspec.structs.replace(
            self.predictor,
            shape=None,
            median_correction=None,
            conformal_interval=None,
            bounds=(None, None),
        )
        table = Table(pd.DataFrame((weight_inputs or {}) | {self.column: x}), "the curve", "")
        with np.errstate(all="ignore"):
            rows = read_new_rows(table, parse_formula(predictor.formula), predictor.layout)
            return predictor.predict_rows(replace(rows, weights=rows.weights * replicates))

    @cached_property
    def branches(self) -> list[tuple[Array, Array]]:
        """The monotone pieces (x, y) of the curve that overlap the range of the standards."""
        low, high = self.limits
        beyond = (high - low) * np.geomspace(1e-4, 1e3, _GRID_SIZE // 2)
        parts = [low - beyond, np.linspace(low, high, _GRID_SIZE), high + beyond, np.zeros(1)]
        if low >= 0:  # standards are often a dilution series
            parts.append(np.geomspace((low or high) * 1e-9, high, _GRID_SIZE))
        x = np.unique(np.concatenate(parts))
        x = x[np.append(True, np.diff(x) > 1e-9 * np.abs(x[1:]))]
        y = self.predict_band(x)["median"].to_numpy()
        y = np.where(np.isfinite(y), y, np.nan)
        directions = np.nan_to_num(np.sign(np.diff(y)))
        starts = [0, *(np.flatnonzero(np.diff(directions)) + 1)]
        return [
            (x[start : end + 1], y[start : end + 1])
            for start, end in zip(starts, [*starts[1:], len(directions)], strict=True)
            if directions[start] and x[start] < high and x[end] > low
        ]

    def invert(self, responses: Array) -> tuple[Array, Array]:
        """Return the solutions, NaN unless unique, and their count.

        A solution within the range of the standards takes precedence over those outside it.
        """
        low, high = self.limits
        roots = np.full((len(self.branches) + 1, len(responses)), np.nan)

        def is_below(targets: Array, x: Array) -> Array:
            return self.predict_band(x)["median"].to_numpy() < targets

        for root, (x, y) in zip(roots, self.branches, strict=False):
            order = slice(None, None, 1 if y[-1] > y[0] else -1)
            indices = np.searchsorted(y[order], responses).clip(1, len(y) - 1)
            is_reached = (y.min() <= responses) & (responses <= y.max())
            if is_reached.any():
                root[is_reached] = _bisect(
                    partial(is_below, responses[is_reached]),
                    x[order][indices[is_reached] - 1],
                    x[order][indices[is_reached]],
                )
        is_inside = (low <= roots) & (roots <= high)
        roots[is_inside.any(axis=0) & ~is_inside] = np.nan
        counts = np.isfinite(roots).sum(axis=0)
        return np.where(counts == 1, np.nansum(roots, axis=0), np.nan), counts


def predict_inverse(predictor: Predictor, table: Table, replicates: int = 1) -> pd.DataFrame:
    """Each response in `table` is the mean of `replicates` measurements."""
    if not isinstance(replicates, int | np.integer) or replicates < 1:
        raise InputError(f"replicates must be an integer of at least 1, not {replicates!r}")
    curve, responses = CalibrationCurve(predictor), read_response(predictor, table)
    estimates, counts = curve.invert(responses)
    inputs, (low, high) = _read_weight_inputs(predictor, table), curve.limits

    def is_in_band(x: Array) -> Array:
        band = curve.predict_band(x, inputs, replicates)
        return ((band["pi_low"] <= responses) & (responses <= band["pi_high"])).to_numpy()

    ci_low, ci_high = (_find_limit(is_in_band, estimates, s * (high - low)) for s in (-1, 1))
    tolerance = 1e-9 * (high - low)
    is_outside = (estimates < low - tolerance) | (estimates > high + tolerance)
    lacks_weight = np.zeros(len(responses), dtype=bool)
    if predictor.layout.weights:
        frame = pd.DataFrame(inputs | {curve.column: estimates})
        lacks_weight = ~(read_new_weights(replace(table, frame=frame), predictor.layout) > 0)
    is_solved, name = counts == 1, curve.column
    conditions = {
        f"no value for {predictor.quantity}": np.isnan(responses),
        "the curve never reaches this response": (counts == 0) & ~np.isnan(responses),
        f"the curve turns, and more than one value of {name} gives this response": counts > 1,
        f"{name} is outside the range of the standards": is_outside,
        "the curve is too flat here to bound the interval": np.isinf(ci_low) | np.isinf(ci_high),
        "the curve turns, so other values may fit too": is_solved & (len(curve.branches) > 1),
        f"no value for {predictor.layout.weights}, so the interval assumes the median weight": (
            is_solved & lacks_weight
        ),
    }
    notes = np.full(len(responses), "", dtype=object)
    for note, mask in conditions.items():
        notes[mask] += f"; {note}"
    columns = {"estimate": estimates, "ci_low": ci_low, "ci_high": ci_high}
    return pd.DataFrame(
        columns | {"extrapolated": is_outside, "note": [note[2:] for note in notes]},
        index=table.frame.index,
    )


def _read_weight_inputs(predictor: Predictor, table: Table) -> dict[str, Array]:
    layout = predictor.layout
    names = [layout.weights] if layout.weights else []
    if layout.is_weight_expression:
        names = [column.name for column in find_columns(parse_row_expression(names[0]))]
    present = (name for name in names if has_column(table, name) and name not in layout.ranges)
    columns = {name: table.frame[find_column(table, name)] for name in present}
    return {name: column.to_numpy() for name, column in columns.items() if column.dtype.kind == "f"}


def _find_limit(is_in_band: Callable[[Array], Array], estimates: Array, span: float) -> Array:
    """The first exit from the band in the direction of `span`; infinite if there is none."""
    inner, outer = estimates.copy(), np.full(len(estimates), np.nan)
    is_open = np.isfinite(estimates)
    for step_size in _STEP_SIZES:
        if not is_open.any():
            break
        trial = estimates + span * step_size
        has_exited = is_open & ~is_in_band(trial)
        is_open &= ~has_exited
        outer[has_exited], inner[is_open] = trial[has_exited], trial[is_open]
    return np.where(is_open, np.inf * span, _bisect(is_in_band, inner, outer))


def _bisect(predicate: Callable[[Array], Array], true_at: Array, false_at: Array) -> Array:
    for _ in range(_BISECTION_COUNT):
        middle = (true_at + false_at) / 2
        is_true = predicate(middle)
        true_at, false_at = np.where(is_true, middle, true_at), np.where(is_true, false_at, middle)
    return (true_at + false_at) / 2
