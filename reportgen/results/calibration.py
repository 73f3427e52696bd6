"""Limits of detection and quantitation (ICH Q2), and the back-calculated standards."""

import numpy as np

from reportgen.core.arrays import Array
from reportgen.core.disclosure import MIN_ROW_COUNT
from reportgen.formula.tree import Column
from reportgen.record.calibration import CalibrationRecord, StandardRecord
from reportgen.results.inverse_prediction import CalibrationCurve
from reportgen.results.result import ModelResult

DETECTION_FACTOR, QUANTITATION_FACTOR = 3.3, 10
MAX_LEVEL_COUNT = 100


def compute_calibration(result: ModelResult) -> CalibrationRecord:
    model, curve = result.model, CalibrationCurve(result.predictor)
    nominal = model.numeric_predictors[curve.column]
    levels, counts = np.unique(nominal, return_counts=True)
    standards = []
    if len(levels) <= MAX_LEVEL_COUNT:
        estimates = curve.invert(model.observed)[0]
        min_count = MIN_ROW_COUNT if model.sample.labels.redact else 1
        for level in levels[counts >= min_count]:
            standards.append(_summarize_level(float(level), estimates[nominal == level], min_count))
    is_line = model.formula.terms == ((Column(curve.column),),) and not model.transform.steps
    slope = abs(float(result.estimator.estimates.coefficients[-1]))
    if not is_line or not slope or model.fit.is_perfect:
        return CalibrationRecord(None, None, None, standards)
    sigma = float(model.fit.sigma / np.median(model.root_weights[nominal == levels[0]]))
    return CalibrationRecord(
        DETECTION_FACTOR * sigma / slope, QUANTITATION_FACTOR * sigma / slope, sigma, standards
    )


def _summarize_level(nominal: float, estimates: Array, min_count: int) -> StandardRecord:
    """Recovery and RSD are undefined for a blank."""
    resolved = estimates[np.isfinite(estimates)]
    mean = float(resolved.mean()) if len(resolved) >= min_count else None
    recovery = rsd = None
    if mean and nominal:
        recovery = mean / nominal
        rsd = float(resolved.std(ddof=1)) / abs(mean) if len(resolved) > 1 else None
    unresolved_count = len(estimates) - len(resolved)
    return StandardRecord(nominal, len(estimates), unresolved_count, mean, recovery, rsd)
