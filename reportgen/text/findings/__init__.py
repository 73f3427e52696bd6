"""The ranked findings, from which the summary's status, headline and advice are derived."""

from collections.abc import Callable, Iterable

from reportgen.results.analysis_result import AnalysisResult
from reportgen.text.findings import (
    assumptions,
    calibration,
    changes,
    data,
    families,
    gates,
    period,
    predictors,
    shapes,
)
from reportgen.text.findings.base import Finding

__all__ = ["Finding", "rank_findings"]

_SOURCES: tuple[Callable[[AnalysisResult], Iterable[Finding]], ...] = (
    gates.find_gate_failures,
    gates.find_threshold_effects,
    gates.find_poor_predictions,
    families.find_fit_failures,
    assumptions.find_violations,
    assumptions.find_dependence,
    predictors.find_inseparable_predictors,
    predictors.find_omitted_variables,
    predictors.find_unadjusted_difference,
    shapes.find_unidentified_shapes,
    data.find_unsuitable_response,
    data.find_dropped_rows,
    data.find_data_warnings,
    calibration.find_excluded_rows,
    calibration.find_totals,
    calibration.find_calibration,
    period.find_period_findings,
    changes.find_changes,
)


def rank_findings(analysis: AnalysisResult) -> tuple[Finding, ...]:
    """Sort by status, then by kind. The sort is stable, so a source orders its own findings."""
    findings = (finding for find in _SOURCES for finding in find(analysis))
    return tuple(sorted(findings, key=lambda finding: finding.rank))
