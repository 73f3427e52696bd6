"""Influence of single rows and small sets of rows on the fit."""

from typing import Literal

import numpy as np
from msgspec import Struct

from reportgen.checks.diagnosis.diagnose import MIN_RESIDUAL_DF, Diagnosis
from reportgen.checks.verdict import SEVERITY, Check, NoViolation, Status, Verdict
from reportgen.core.arrays import Array, find_largest_indices
from reportgen.core.settings import Thresholds
from reportgen.formula.tree import find_columns
from reportgen.model.covariance import Estimates
from reportgen.model.distributions import Caveat, HypothesisTest, compute_t_p_value
from reportgen.model.least_squares import Fit
from reportgen.model.model import Model
from reportgen.model.refits import refit_without_rows


class DeletionEffect(Struct, frozen=True):
    """The change in the fit when `rows` are deleted."""

    rows: Array
    are_outliers: bool
    sigma_ratio: float  # residual standard deviation with the rows, over that without
    shift: float  # the largest change of a coefficient, in standard errors
    predictors: tuple[str, ...]  # of the most affected coefficient
    main_effect: Literal["significance", "sigma", "coefficient"]


class UninfluentialOutliers(Struct, frozen=True):
    rows: Array


class UnitLeverage(Struct, frozen=True):
    """Rows of leverage 1 that determine a slope or, if `predictors` is empty, the intercept."""

    rows: Array
    predictors: tuple[str, ...]


class SingletonLevels(Struct, frozen=True):
    """Rows of leverage 1 that are the only members of their factor levels."""

    rows: Array
    predictors: tuple[str, ...]


type Finding = NoViolation | DeletionEffect | UninfluentialOutliers | UnitLeverage | SingletonLevels


def compute_bonferroni_outlier_test(model: Model) -> HypothesisTest:
    """The largest studentized residual, Bonferroni-corrected (Cook and Weisberg 1982)."""
    fit = model.fit
    if fit.df < 2:
        return HypothesisTest(note=Caveat.TOO_FEW_ROWS)
    max_t = float(
        np.abs(fit.normalized_residuals if model.glm else fit.studentized_residuals).max()
    )
    return HypothesisTest(max_t, min(1.0, fit.n * float(compute_t_p_value(max_t, fit.test_df - 1))))


def evaluate_check(diagnosis: Diagnosis, thresholds: Thresholds) -> Verdict:
    model, outliers = diagnosis.model, diagnosis.outliers
    leverage_verdict = _evaluate_unit_leverage(model)
    if leverage_verdict and leverage_verdict.status == "violated":
        return leverage_verdict
    if (
        model.fit.is_perfect
        or model.fit.df < MIN_RESIDUAL_DF
        or (model.glm and diagnosis.skip_reason)
    ):
        return leverage_verdict or Verdict("not_assessed", diagnosis.skip_reason)
    top_rows = find_largest_indices(model.fit.cooks_distance, 2)
    verdicts = [
        Verdict(status, effect, rows=tuple(rows.tolist()))
        for rows in (outliers, top_rows[:1], top_rows)
        if (effect := _measure_deletion(model, rows, rows is outliers, thresholds))
        and (status := _classify_deletion(model.fit, effect, thresholds)) != "ok"
    ]
    if verdicts:
        return max(verdicts, key=lambda verdict: SEVERITY[verdict.status])
    finding = UninfluentialOutliers(outliers) if len(outliers) else NoViolation()
    return leverage_verdict or Verdict("ok", finding)


def _measure_deletion(
    model: Model, rows: Array, are_outliers: bool, thresholds: Thresholds
) -> DeletionEffect | None:
    if not len(rows) or not (refit := refit_without_rows(model, rows)):
        return None
    (reduced, reduced_sigma), fit = refit, model.fit
    full = Estimates(fit.coefficients, fit.qr.r_inverse * fit.residual_scale, fit.test_df)
    shifts = np.abs(full.coefficients - reduced.coefficients) / reduced.se
    changes_significance = (np.minimum(full.p, reduced.p) < 0.01) & (
        (np.maximum(full.p, reduced.p) > 0.2) | (full.t * reduced.t < 0)
    )
    if model.formula.intercept:
        shifts[0], changes_significance[0] = 0, False
    index = int(np.lexsort((shifts, changes_significance))[-1])
    sigma_ratio, shift = fit.residual_scale / reduced_sigma, float(shifts.max())
    inflates_sigma = are_outliers and sigma_ratio >= max(
        thresholds.inflation_caution, 1 + shift / 8
    )
    return DeletionEffect(
        rows,
        are_outliers,
        sigma_ratio,
        shift,
        _get_predictors(model, index),
        "significance"
        if changes_significance[index]
        else "sigma"
        if inflates_sigma
        else "coefficient",
    )


def _classify_deletion(fit: Fit, effect: DeletionEffect, thresholds: Thresholds) -> Status:
    is_moderate = effect.shift >= thresholds.shift_caution
    is_large = effect.shift >= thresholds.shift_violated
    changes_significance = effect.main_effect == "significance"
    if effect.are_outliers:
        if changes_significance or is_large or effect.sigma_ratio >= thresholds.inflation_violated:
            return "violated"
        inflates_sigma = effect.sigma_ratio >= thresholds.inflation_caution
        return "caution" if is_moderate or inflates_sigma else "ok"
    if len(effect.rows) > 1:
        # The top two rows by Cook's distance shift any small sample, so require high leverage.
        have_high_leverage = (fit.qr.leverage[effect.rows] > 2 * fit.rank / fit.n).all()
        return "caution" if have_high_leverage and is_large else "ok"
    row = effect.rows[0]
    if changes_significance and fit.qr.leverage[row] > 0.5:
        return "violated"
    exceeds_cutoff = fit.cooks_distance[row] > (
        0.5 if abs(fit.studentized_residuals[row]) > 3 else 1
    )
    return "caution" if is_large or (is_moderate and exceeds_cutoff) else "ok"


def _evaluate_unit_leverage(model: Model) -> Verdict | None:
    """The fit interpolates rows of leverage 1, so deletion diagnostics are undefined for them."""
    qr = model.fit.qr
    rows = np.flatnonzero(qr.leverage == 1)
    if not len(rows):
        return None
    row_weights = np.abs(qr.r_inverse @ qr.q[rows].T)
    sensitivity = (row_weights / np.linalg.norm(qr.r_inverse, axis=1)[:, None]).max(axis=1)
    terms = [
        predictors
        for index in np.argsort(-sensitivity)
        if sensitivity[index] > 1e-6 and (predictors := _get_predictors(model, index))
    ]
    slopes = [term for term in terms if all(_is_continuous(model, name) for name in term)]
    if terms and not slopes:
        return Verdict("caution", SingletonLevels(rows, terms[0]))
    # An extreme weight or value can determine the intercept alone, which leaves `slopes` empty.
    finding = UnitLeverage(rows, slopes[0] if slopes else ())
    return Verdict("violated", finding, rows=tuple(rows.tolist()))


def _get_predictors(model: Model, coefficient_index: int) -> tuple[str, ...]:
    column_index = model.fit.qr.independent_columns[coefficient_index]
    block = next(block for block in model.design.blocks if column_index < block.columns.stop)
    return tuple(column.key for column in find_columns(*block.term))


def _is_continuous(model: Model, name: str) -> bool:
    return (
        name in model.numeric_predictors
        and not np.isin(model.numeric_predictors[name], (0, 1)).all()
    )


CHECK = Check(
    "influence",
    evaluate_check,
    {"bonferroni_outlier": compute_bonferroni_outlier_test},
    row_level_tests=("bonferroni_outlier",),
)
