"""Tests whether adjusting for an unused column reverses, erases or reveals a headline effect."""

from collections.abc import Sequence
from copy import replace
from typing import Literal

import msgspec
import numpy as np
import pandas as pd
from msgspec import Struct

from reportgen.checks.omitted_variables import encode_column
from reportgen.core.arrays import Array, Factor, Values, standardize_columns
from reportgen.data.table import Table
from reportgen.model.covariance import Estimates
from reportgen.model.model import Model
from reportgen.model.qr import compute_residuals, orthonormalize_columns
from reportgen.model.sample import get_column_values
from reportgen.record.analysis import OmittedVariable
from reportgen.results.effects import ALPHA, Effect, PredictorEffects, compute_sizes
from reportgen.results.refitter import Refitter
from reportgen.results.result import ModelResult

type EffectChange = Literal["reverses", "erases", "reveals"]  # fields of OmittedVariable

_CHANGES: tuple[EffectChange, ...] = ("reverses", "erases", "reveals")  # by descending severity
_MAX_REVEALED_P = 0.001
_MAX_REMAINING_FRACTION = 1 / 3  # of an effect that counts as erased
_MIN_REVERSED_FRACTION = 0.1  # a smaller opposite effect counts as erased
_MAX_PROXY_RANK_CORRELATION = 0.99
_MIN_ASSOCIATION_T = 3.0
_MAX_IDENTITY_RESIDUAL = 1e-4  # as a share of the response's variance; allows for rounding
_MAX_CANDIDATE_COUNT = 30
_MIN_SHARE = 0.05  # of the residual variation, to list a column that changes no effect


class Confounding(Struct, frozen=True):
    column: str
    change: EffectChange  # the most severe one
    predictors: tuple[str, ...]  # whose effects have that change
    effect: Effect  # of predictors[0]
    estimates: Estimates  # adjusted for `column`
    alternatives: tuple[str, ...] = ()  # other columns that cause the same change


def find_confounding(
    result: ModelResult, candidates: Sequence[OmittedVariable], table: Table
) -> Confounding | None:
    """Return the first of `candidates` that causes the most severe change."""
    if not result.headline_predictors or not candidates:
        return None
    model, rows = result.model, result.assessment.diagnosis.sample.rows
    components, refitter = _find_response_components(model, table, rows), Refitter(result, rows)
    found = [
        (confounding, candidate)
        for candidate in candidates[:_MAX_CANDIDATE_COUNT]
        if candidate.column not in components
        and (confounding := _test_column(refitter, candidate, table))
    ]
    if not found:
        return None
    confounding, candidate = min(found, key=lambda pair: _CHANGES.index(pair[0].change))
    alternatives = tuple(
        other.column
        for other, _ in found
        if other is not confounding
        and other.change == confounding.change
        and set(confounding.predictors) <= set(other.predictors)
    )
    if len(rows) < model.fit.n and result.estimator.name != "autoregressive":
        # The candidates were screened on a subsample; report the estimate from all rows.
        if not (refit := _test_column(Refitter(result, np.arange(model.fit.n)), candidate, table)):
            return None
        confounding = refit
    return replace(confounding, alternatives=alternatives)


def select_omitted_variables(
    candidates: Sequence[OmittedVariable], confounding: Confounding | None
) -> tuple[OmittedVariable, ...]:
    """Keep the confounder, with the predictors that it affects, and the large partial R² values."""
    selected = []
    for candidate in candidates:
        if confounding and candidate.column == confounding.column:
            changes = {confounding.change: confounding.predictors}
            selected.append(msgspec.structs.replace(candidate, **changes))
        elif candidate.share >= _MIN_SHARE:
            selected.append(candidate)
    return tuple(selected)


def _test_column(
    refitter: Refitter, candidate: OmittedVariable, table: Table
) -> Confounding | None:
    result, model, rows = refitter.result, refitter.result.model, refitter.rows
    values = get_column_values(table.frame[candidate.column], model.sample.row_indices[rows])
    adjusted, contribution = refitter.add_columns(_build_basis(values))
    effects: dict[EffectChange, dict[str, Effect]] = {change: {} for change in _CHANGES}
    for predictor in result.headline_predictors:
        if predictor.column in candidate.groups:
            continue  # aliased with the column
        estimates = result.estimator.estimates if predictor.p < ALPHA else adjusted
        pairs = zip(predictor.effects, compute_sizes(predictor.effects, estimates), strict=True)
        effect, _ = max(pairs, key=lambda pair: pair[1].estimate * pair[1].direction)
        change = _classify_change(result, predictor, effect, refitter.baseline, adjusted)
        if change and not _is_response_proxy(model, contribution, effect, rows):
            effects[change][predictor.column] = effect
    for change, changed in effects.items():
        if changed:
            first_effect = next(iter(changed.values()))
            return Confounding(candidate.column, change, tuple(changed), first_effect, adjusted)
    return None


def _classify_change(
    result: ModelResult,
    predictor: PredictorEffects,
    effect: Effect,
    baseline: Estimates,
    adjusted: Estimates,
) -> EffectChange | None:
    reported, before, after = map(
        effect.compute_size, (result.estimator.estimates, baseline, adjusted)
    )
    if after.low <= before.estimate <= after.high:
        return None
    if predictor.p >= ALPHA:
        is_excluded = not reported.low <= after.estimate <= reported.high
        return "reveals" if is_excluded and after.p < _MAX_REVEALED_P else None
    if before.estimate * reported.direction <= 0:
        return None
    if after.direction and after.estimate / before.estimate < -_MIN_REVERSED_FRACTION:
        return "reverses"
    remaining = max(abs(size.estimate) for size in compute_sizes(predictor.effects, adjusted))
    return "erases" if remaining < _MAX_REMAINING_FRACTION * abs(before.estimate) else None


def _build_basis(values: Values) -> Array:
    """Add the logarithm of a positive column, since a linear term may adjust only in part."""
    columns = encode_column(values)
    if isinstance(values, Factor) or np.nanmin(values) <= 0:
        return columns
    return np.column_stack([columns, encode_column(np.log(values))])


def _is_response_proxy(model: Model, values: Array, effect: Effect, rows: Array) -> bool:
    """Whether `values` may be a function of the response plus noise.

    Such a column is independent of the predictors given the response; a confounder is not.
    """
    observed, root_weights = model.observed[rows], model.root_weights[rows]
    ranks = standardize_columns(pd.DataFrame({"y": observed, "z": values}).rank().to_numpy())
    if abs(np.mean(ranks[:, 0] * ranks[:, 1])) > _MAX_PROXY_RANK_CORRELATION:
        return True
    response_basis = orthonormalize_columns(
        np.column_stack([np.vander(ranks[:, 0], 6), standardize_columns(observed)])
        * root_weights[:, None]
    )
    design = compute_residuals(response_basis, model.fit.qr.q[rows])
    target = compute_residuals(response_basis, values * root_weights)
    inverse = np.linalg.pinv(design.T @ design, rcond=1e-10, hermitian=True)
    slopes = inverse @ (design.T @ target)
    row_weights = design @ (inverse @ ((effect.rows[1] - effect.rows[0]) @ model.fit.qr.r_inverse))
    df = max(len(rows) - response_basis.shape[1] - model.fit.rank + 1, 1)
    robust_se = np.linalg.norm(row_weights * (target - design @ slopes)) * np.sqrt(len(rows) / df)
    return bool(abs(row_weights @ target) <= _MIN_ASSOCIATION_T * robust_se)


def _find_response_components(model: Model, table: Table, rows: Array) -> set[str]:
    """Return the columns of an exact sum or product that gives the response, as in an account."""
    frame = table.frame.iloc[model.sample.row_indices[rows]].select_dtypes("number")
    frame = frame.drop(columns=model.response, errors="ignore").dropna(axis=1).astype(float)
    frame, y = frame.loc[:, frame.nunique() > 1], model.observed[rows]
    systems = [(frame, y)]
    if y.min() > 0:
        systems.append((np.log(frame.loc[:, frame.min() > 0]), np.log(y)))
    components: set[str] = set()
    for columns, target in systems:
        if 0 < columns.shape[1] <= len(rows) / 2:
            x = standardize_columns((columns / columns.abs().max()).to_numpy())
            standardized = standardize_columns(target)
            slopes = np.linalg.lstsq(x, standardized, rcond=1e-8)[0]
            if np.mean((standardized - x @ slopes) ** 2) < _MAX_IDENTITY_RESIDUAL:
                components.update(columns.columns[np.abs(slopes) > 0.02])
    return components
