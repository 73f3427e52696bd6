"""Evaluates the acceptance criteria on the specified model and the recommended model."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from msgspec import Struct

from reportgen.checks.collinearity import compute_predictor_vif
from reportgen.core.settings import Criteria
from reportgen.data.table import Table
from reportgen.results.mean_bias import compute_nmbe
from reportgen.results.result import ModelResult


class Outcome(Struct, frozen=True):
    """One model's result on one criterion."""

    met: bool
    value: float | None = None  # None if the statistic is undefined
    violated_checks: tuple[str, ...] = ()  # this and the next: of `no_violations`
    unassessed_checks: tuple[str, ...] = ()


class Criterion(Struct, frozen=True):
    setting: str  # a field of `Criteria`
    limit: float | None  # None for `no_violations`
    models: dict[str, Outcome]  # keys: "specified" and, if there is one, "recommended"

    @property
    def met(self) -> bool:
        return all(outcome.met for outcome in self.models.values())


def _compute_adjusted_r2(result: ModelResult) -> float:
    fit = result.model.fit
    return 1 - (1 - result.centred_r2) * (fit.n - 1) / fit.df


def _compute_max_vif(result: ModelResult) -> float | None:
    """Undefined if a term is aliased: its VIF is infinite, and `compute_predictor_vif` omits it."""
    if result.model.aliased_names:
        return None
    return float(np.max([*compute_predictor_vif(result.model).values()] or [1.0]))


def _compute_max_p(result: ModelResult) -> float | None:
    """Under the reported standard errors. Undefined if any predictor has no estimable effect."""
    model, predictors = result.model, result.predictor_effects
    if (
        model.fit.is_perfect
        or not predictors
        or len(predictors) < len(model.formula.terms_by_predictor)
    ):
        return None
    return float(np.max([predictor.joint_p for predictor in predictors]))


def _compute_absolute_nmbe(result: ModelResult, test: Table | None) -> float | None:
    nmbe = compute_nmbe(result, test)
    return None if nmbe is None else abs(nmbe)


_STATISTICS: dict[str, Callable[[ModelResult], float | None]] = {
    "min_rows": lambda result: result.statistics.n,
    "min_r2": lambda result: result.centred_r2,
    "min_adj_r2": _compute_adjusted_r2,
    "max_vif": _compute_max_vif,
    "max_cv_rmse": lambda result: result.statistics.cv_rmse,
    "max_p": _compute_max_p,
}


def apply_criteria(
    results: Mapping[str, ModelResult], criteria: Criteria, test: Table | None = None
) -> tuple[Criterion, ...]:
    """`results` has the keys of `Criterion.models`, with the reported model last."""
    evaluated = []
    statistics = _STATISTICS | {"max_nmbe": lambda result: _compute_absolute_nmbe(result, test)}
    for setting, compute_statistic in statistics.items():
        if (limit := getattr(criteria, setting)) is not None:
            outcomes = {
                key: _compare_with_limit(compute_statistic(result), limit, setting)
                for key, result in results.items()
            }
            evaluated.append(Criterion(setting, limit, outcomes))
    if criteria.no_violations:
        outcomes = {key: _check_violations(result) for key, result in results.items()}
        evaluated.append(Criterion("no_violations", None, outcomes))
    return tuple(evaluated)


def find_unassessed_checks(result: ModelResult) -> list[str]:
    """Checks that apply to the model but could not run.

    Independence does not apply to rows that have no time order and no clusters.
    """
    sample = result.model.sample
    is_unordered = not sample.order.time_column and not sample.clusters
    return [
        name
        for name, verdict in result.verdicts.items()
        if verdict.status == "not_assessed" and not (name == "independence" and is_unordered)
    ]


def _compare_with_limit(value: float | None, limit: float, setting: str) -> Outcome:
    if value is None or not math.isfinite(value):
        return Outcome(met=False)
    return Outcome(bool(value >= limit if setting.startswith("min_") else value <= limit), value)


def _check_violations(result: ModelResult) -> Outcome:
    violated = tuple(name for name, v in result.verdicts.items() if v.status == "violated")
    unassessed = tuple(find_unassessed_checks(result))
    return Outcome(not violated and not unassessed, None, violated, unassessed)
