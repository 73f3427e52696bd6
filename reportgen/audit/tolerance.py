"""Distinguishes rounding error from a changed value.

The tolerance is relative, plus an absolute term for values near zero. That term is proportional
to a reference scale, such as the standard error, so that it is invariant to the units.
"""

import math
from typing import Any

type KeyPath = tuple[str | int, ...]  # the keys that lead to a value of the record

_MIN_RELATIVE_TOLERANCE = 1e-6
_MAX_RELATIVE_TOLERANCE = 1e-3  # for an ill-conditioned design or a near-perfect fit
_ABSOLUTE_TOLERANCE = 1e-8
_MEDIAN_REGRESSION_AMPLIFICATION = 1e5  # of rounding errors, by its reweighting steps
_MIN_COMPARABLE_P = 1e-100
_SATURATED_T, _SATURATED_P = 1e5, 1e-4
_QUADRATURE_TOLERANCE = 1e-8  # absolute, for a p value from numerical integration


def is_within_tolerance(
    stored: float, recomputed: float, key_path: KeyPath, record: dict[str, Any]
) -> bool:
    """`record` is the recomputed record, so editing the stored one cannot widen a tolerance."""
    model = record["recommended"] if "recommended" in key_path[:2] else record["model"]
    relative = _compute_relative_tolerance(model)
    if (
        key_path[-2:] == ("durbin_watson", "p")
        and abs(stored - recomputed) <= _QUADRATURE_TOLERANCE
    ):
        return True
    if "bonferroni_outlier" in key_path and _is_outlier_test_saturated(model):
        return 0 <= stored < _SATURATED_P if key_path[-1] == "p" else abs(stored) > _SATURATED_T / 2
    if key_path[-1] in ("p", "f_p"):
        if min(stored, recomputed) <= 0 or max(stored, recomputed) < _MIN_COMPARABLE_P:
            return min(stored, recomputed) >= 0 and max(stored, recomputed) < _MIN_COMPARABLE_P
        # In the tail, the statistic's rounding error is amplified by log p.
        return abs(math.log(stored) - math.log(recomputed)) <= relative * max(
            1, -math.log(recomputed)
        )
    tolerance = relative * abs(recomputed) + _ABSOLUTE_TOLERANCE * _get_reference_scale(
        key_path, model, record
    )
    return recomputed - tolerance <= stored <= recomputed + tolerance


def _is_outlier_test_saturated(model: dict[str, Any]) -> bool:
    """If the other rows fit exactly, the statistic's denominator is rounding error."""
    return abs(model["tests"]["bonferroni_outlier"]["statistic"] or 0) > _SATURATED_T


def _compute_relative_tolerance(model: dict[str, Any]) -> float:
    fit = model["fit"]
    cancellation = fit["sd_response"] / fit["sigma"] if fit["sigma"] else 1
    precision_loss = 1e-15 * (model["condition_number"] or 1) * cancellation
    return float(min(max(_MIN_RELATIVE_TOLERANCE, precision_loss), _MAX_RELATIVE_TOLERANCE))


def _get_reference_scale(key_path: KeyPath, model: dict[str, Any], record: dict[str, Any]) -> float:
    response_sd: float = model["fit"]["sd_response"]
    terms, is_perfect = model["coefficients"], not model["fit"]["sigma"]
    match key_path:
        case (
            (_, "coefficients", int(term), "estimate" | "se" | "se_hc3" | "ci_low" | "ci_high")
            | (_, "inference", _, int(term), "estimate" | "se" | "ci_low" | "ci_high")
            | (_, "remedies", _, "estimates" | "se", int(term))
            | ("predictor", _, "coefficients" | "covariance_root", int(term), *_)
        ):
            return response_sd if is_perfect else float(terms[min(term, len(terms) - 1)]["se"] or 0)
        case (
            _,
            "effects" | "adjusted_means" | "pairwise_differences" as key,
            int(row),
            "estimate" | "ci_low" | "ci_high",
        ):
            return _compute_interval_width(model[key][row]) + response_sd * is_perfect
        case ("predictions", int(row), _):
            return _compute_interval_width(record["predictions"][row]) + response_sd * is_perfect
        case (*_, "sum_squares"):
            return response_sd**2
        case (*_, "sigma" | "sd_response" | "residual_range" | "widest_se" | "rmse" | "mae"):
            return response_sd
        case ("predictor", name, "median_correction" | "conformal_interval" as part, key, int()):
            largest = float(max(map(abs, record["predictor"][name][part][key])))
            if key == "knots":  # rounded to 9 digits of the response's range, and may round apart
                low, high = record["predictor"][name]["extrapolation"]["response_range"]
                return max(largest, float(high - low))
            is_iterated = key in ("shifts", "se", "low", "high")
            return largest * (_MEDIAN_REGRESSION_AMPLIFICATION if is_iterated else 1)
        case ("predictor", _, "layout", *_):
            return 0  # copied from the data, not computed
    return 1  # dimensionless


def _compute_interval_width(entry: dict[str, Any]) -> float:
    low, high = entry["ci_low"], entry["ci_high"]
    return 0 if low is None or high is None else float(high - low)
