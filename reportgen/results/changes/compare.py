"""Tests the new rows' level and effects against the earlier model; see docs/changes.md."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from msgspec import Struct, structs

from reportgen.core.arrays import Array
from reportgen.core.disclosure import MIN_ROW_COUNT
from reportgen.core.errors import InputError
from reportgen.data.table import Table
from reportgen.model.distributions import compute_t_critical, compute_t_p_value
from reportgen.model.sample import Sample
from reportgen.record.changes import (
    Baseline,
    ChangesRecord,
    EffectChange,
    LevelChange,
    VerdictChange,
    format_model_key,
)
from reportgen.results.changes.contrasts import build_contrasts
from reportgen.results.changes.dependence import estimate_dependence
from reportgen.results.changes.scoring import ScoredRows, decompose_span, find_new_rows, score_rows
from reportgen.results.changes.sizes import measure_effects, measure_level
from reportgen.results.effects import Effect
from reportgen.results.predictor import Predictor
from reportgen.results.result import ModelResult

# Below 0.05, because skewed or correlated errors make the t distribution approximate.
ALPHA = 0.04
_MIN_REFIT_DF = 8  # of the new rows alone, to estimate effects from them


class ComparedRows(Struct, frozen=True):
    """For each row that the earlier model can predict, in original units."""

    indices: Array  # in the sample
    actual: Array
    expected: Array
    is_new: Array


class Changes(Struct, frozen=True):
    record: ChangesRecord
    effects: tuple[Effect, ...] = ()  # parallel to `record.effects`
    rows: ComparedRows | None = None


def compare_with_baseline(
    baseline: Baseline, results: Mapping[str, ModelResult], table: Table
) -> Changes:
    by_key = {
        format_model_key(str(result.model.formula), result.model.family.name): result
        for result in results.values()
    }
    sample = results["specified"].model.sample
    if sample.labels.redact and not baseline.is_redacted:
        raise InputError("--redact needs a --previous report that was also made with --redact")
    record = ChangesRecord(False, 0, 0, 0, None, [], _compare_verdicts(baseline, by_key), baseline)
    if baseline.predictor is None:
        return Changes(structs.replace(record, skipped_rows=len(sample)))
    predictor = Predictor(**structs.asdict(baseline.predictor))
    result = by_key.get(format_model_key(predictor.formula, predictor.family), results["specified"])
    with np.errstate(all="ignore"):
        rows = _score_comparable_rows(predictor, result, table)
        is_new = find_new_rows(baseline, rows, sample) if len(rows.indices) else np.zeros(0, bool)
        record = structs.replace(
            record,
            shared_rows=int((~is_new).sum()),
            new_rows=int(is_new.sum()),
            skipped_rows=len(sample) - len(is_new),
        )
        if record.new_rows < (MIN_ROW_COUNT if sample.labels.redact else 1):
            return Changes(record)
        level, effects = _test_new_rows(baseline, predictor, result, rows, is_new)
    effect_changes = [change for _, change in effects]
    is_changed = level.is_changed or any(change.is_changed for change in effect_changes)
    return Changes(
        structs.replace(record, is_changed=is_changed, level=level, effects=effect_changes),
        tuple(effect for effect, _ in effects),
        ComparedRows(rows.indices, rows.observed, predictor.scale.invert(rows.fitted), is_new),
    )


def _score_comparable_rows(predictor: Predictor, result: ModelResult, table: Table) -> ScoredRows:
    prefix = f"cannot compare with --previous, whose model is {predictor.formula}"
    if predictor.quantity != str(result.model.quantity):
        raise InputError(f"{prefix}: the response is now {result.model.quantity}")
    try:
        return score_rows(predictor, table, result.model.sample)
    except InputError as error:
        raise InputError(f"{prefix}: {error}") from None
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{prefix}: its record is damaged ({error})") from None


def _compare_verdicts(baseline: Baseline, by_key: Mapping[str, ModelResult]) -> list[VerdictChange]:
    """Uses the reported model if both reports have it, and otherwise the specified one."""
    for key in reversed(list(by_key)):
        if before := baseline.verdicts.get(key):
            return [
                VerdictChange(check, before[check], verdict.status)
                for check, verdict in by_key[key].verdicts.items()
                if before.get(check, verdict.status) != verdict.status
            ]
    return []


def _test_new_rows(
    baseline: Baseline, predictor: Predictor, result: ModelResult, rows: ScoredRows, is_new: Array
) -> tuple[LevelChange, list[tuple[Effect, EffectChange]]]:
    """Each statistic is a weighted sum of the new rows' residuals, the first being their mean."""
    design, sd, residuals = rows.design[is_new], rows.sd[is_new], rows.residuals[is_new]
    basis, to_basis = decompose_span(design / sd[:, None])
    can_refit = len(sd) - basis.shape[1] >= _MIN_REFIT_DF
    effects = []
    for effect, means in build_contrasts(predictor, result, rows) if can_refit else ():
        contrast = means[1] - means[0]
        implied = (design / sd[:, None]).T @ (basis @ (contrast @ to_basis))
        if np.allclose(implied, contrast, rtol=1e-5, atol=1e-6 * np.abs(design).max(axis=0)):
            effects.append((effect, means))  # estimable from the new rows

    is_discrete, level_weights = predictor.family != "gaussian", np.ones(len(sd))
    if is_discrete:  # the weighted sum is then the actual count minus the expected one
        expected_values = predictor.scale.invert(rows.fitted[is_new])
        level_weights = rows.weights[is_new] / predictor.scale.compute_derivative(expected_values)
    continuity_correction = 0.5 * is_discrete / level_weights.sum()
    level_weights /= level_weights.sum()
    contrasts = np.array([level_weights @ design, *(means[1] - means[0] for _, means in effects)])
    weights = basis @ (contrasts @ to_basis).T  # of the standardized residuals
    weights[:, 0] = sd * level_weights
    distances = np.abs((residuals / sd) @ weights)
    distances[0] = max(distances[0] - continuity_correction, 0)
    se, df = _compute_se(baseline, predictor, result.model.sample, rows, is_new, contrasts, weights)

    # Weighted Bonferroni: the level has half of ALPHA, and the effects share the other half.
    # The level keeps its half when tested alone: the mean of a few rows is the least normal.
    multipliers = np.array([2, *[2 * len(effects)] * len(effects)])
    level_p, *p_values = np.minimum(compute_t_p_value(distances / se, df) * multipliers, 1).tolist()
    margin = compute_t_critical(df, ALPHA / multipliers[0]) * se[0] + continuity_correction
    level = LevelChange(*measure_level(predictor, rows, is_new, margin), level_p, level_p < ALPHA)
    sizes = measure_effects(predictor, rows, is_new, [means for _, means in effects])
    unit: Literal["share", "amount"] = "share" if predictor.scale.is_multiplicative else "amount"
    return level, [
        (e, EffectChange(e.column, e.start, e.end, e.condition, unit, before, after, p, p < ALPHA))
        for (e, _), (before, after), p in zip(effects, sizes, p_values, strict=True)
    ]


def _compute_se(
    baseline: Baseline,
    predictor: Predictor,
    sample: Sample,
    rows: ScoredRows,
    is_new: Array,
    contrasts: Array,
    weights: Array,
) -> tuple[Array, float]:
    """Standard errors from the new rows' noise and the earlier fit's, with degrees of freedom."""
    design, residuals = rows.design / rows.sd[:, None], rows.residuals / rows.sd
    noise = (weights**2).sum(axis=0)
    basis, _ = decompose_span(design[is_new])
    if len(basis) - basis.shape[1] >= _MIN_REFIT_DF:
        residuals[is_new] -= basis @ (basis.T @ residuals[is_new])
        # HC2 allows for a larger variance. Alone it is too small for a few skewed rows.
        variances = residuals[is_new] ** 2 / np.maximum(1 - (basis**2).sum(axis=1), 1e-6)
        noise = np.maximum(noise, variances @ weights**2)
    else:  # a shift in level must not pass for correlation
        residuals[is_new] -= residuals[is_new].mean()
    dependence = estimate_dependence(
        residuals,
        design.shape[1],
        sample.order.steps[rows.indices],
        sample.clusters.codes[rows.indices] if sample.clusters else None,
        (baseline.autocorrelation, max(predictor.rows - int((~is_new).sum()), 0)),
    )
    noise *= dependence.compute_inflation(weights, is_new)
    fit_variance = ((contrasts @ np.array(predictor.covariance_root)) ** 2).sum(axis=1)
    if baseline.errors in ("classical", "hc3"):  # these assume independent rows
        basis, to_basis = decompose_span(design)
        fit_variance *= dependence.compute_inflation(basis @ (contrasts @ to_basis).T)
    df = min(predictor.df, max(dependence.count_effective_rows(predictor.rows), 4))
    return np.maximum(np.sqrt(noise + fit_variance), 1e-150), df
