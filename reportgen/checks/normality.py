"""Normality of the errors."""

import numpy as np
from msgspec import Struct

from reportgen.checks.diagnosis.diagnose import Diagnosis, SkipReason
from reportgen.checks.dispersion import evaluate_dispersion
from reportgen.checks.normality_tests import (
    compute_anderson_darling,
    compute_jarque_bera,
    compute_shapiro_wilk,
    compute_skewness_and_kurtosis,
)
from reportgen.checks.verdict import Check, NoViolation, Verdict, classify_status
from reportgen.core.arrays import Array, compute_quantiles
from reportgen.core.settings import Thresholds

_MIN_ROW_COUNT = 8
_MIN_SKEWNESS_Z = 1.9
_MIN_TAIL_RATIO = 1.4


class BinaryResponse(Struct, frozen=True):
    pass


class NormalWithoutOutliers(Struct, frozen=True):
    outlier_count: int


class SkewedErrors(Struct, frozen=True):
    tail_ratio: float  # length of the longer tail over that of the shorter
    is_right_skewed: bool  # on the fitted scale


class LightTails(Struct, frozen=True):
    pass


class HeavyTails(Struct, frozen=True):
    max_error_ratio: float  # maximum over median absolute deviation; a single row's value


type Shape = SkewedErrors | LightTails | HeavyTails
type Finding = NoViolation | BinaryResponse | NormalWithoutOutliers | Shape


def evaluate_check(diagnosis: Diagnosis, thresholds: Thresholds) -> Verdict:
    errors, outlier_errors = diagnosis.errors, diagnosis.outlier_errors
    if diagnosis.skip_reason or len(errors) < _MIN_ROW_COUNT:
        return Verdict("not_assessed", diagnosis.skip_reason or SkipReason.TOO_FEW_ROWS)
    if (glm := diagnosis.model.glm) and glm.solution.is_bernoulli:
        return Verdict("ok", BinaryResponse())
    if glm and evaluate_dispersion(diagnosis, thresholds).is_flagged:
        return Verdict("not_assessed", SkipReason.WRONG_DISPERSION)
    if glm and np.ptp(glm.solution.response.case_weights):
        return Verdict("not_assessed", SkipReason.FREQUENCY_WEIGHTS)
    if diagnosis.model.is_binary and not glm:
        return Verdict("violated", BinaryResponse())
    test = compute_shapiro_wilk(errors)
    assert test.p is not None
    if len(outlier_errors):
        if not _are_outliers_in_tail(errors, outlier_errors, test.p):
            return Verdict("ok", NormalWithoutOutliers(len(outlier_errors)))
        errors = np.concatenate([errors, outlier_errors])
        test = compute_shapiro_wilk(errors)
    assert test.p is not None and test.statistic is not None
    skewness, kurtosis = compute_skewness_and_kurtosis(errors)
    # Light tails only make intervals conservative, so their effect size is halved.
    is_light_tailed = kurtosis < 3 and abs(skewness) < 0.5
    size = (1 - test.statistic) / (1 + is_light_tailed)
    size_thresholds = thresholds.shape_caution, thresholds.shape_violated
    status = classify_status(test.p, size, size_thresholds, thresholds)
    if status == "ok":
        return Verdict("ok", NoViolation(test.p < thresholds.p_violated))
    return Verdict(status, _classify_shape(errors, kurtosis))


def _are_outliers_in_tail(errors: Array, outlier_errors: Array, p: float) -> bool:
    """Whether the other `errors` are non-normal too, or skewed towards the outliers."""
    n = len(errors)
    skewness, kurtosis = compute_skewness_and_kurtosis(errors)
    skewness_se = np.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    skewness_z = skewness * np.sign(outlier_errors.sum()) / skewness_se
    is_two_sided = len(outlier_errors) >= 3 and np.ptp(np.sign(outlier_errors)) > 0
    return bool(p < 0.005 or skewness_z > _MIN_SKEWNESS_Z or (is_two_sided and kurtosis > 3.3))


def _classify_shape(errors: Array, kurtosis: float) -> Shape:
    low, median, high = compute_quantiles(np.sort(errors), [0.025, 0.5, 0.975])
    asymmetry = max(high - median, 1e-9) / max(median - low, 1e-9)
    if (tail_ratio := max(asymmetry, 1 / asymmetry)) >= _MIN_TAIL_RATIO:
        return SkewedErrors(tail_ratio, bool(asymmetry > 1))
    if kurtosis < 3:
        return LightTails()
    deviations = np.abs(errors - median)
    return HeavyTails(deviations.max() / max(np.median(deviations), 1e-9))


CHECK = Check(
    "normality",
    evaluate_check,
    {
        "shapiro_wilk": lambda model: compute_shapiro_wilk(model.fit.normalized_residuals),
        "jarque_bera": lambda model: compute_jarque_bera(model.fit.normalized_residuals),
        "anderson_darling": lambda model: compute_anderson_darling(model.fit.normalized_residuals),
    },
)
