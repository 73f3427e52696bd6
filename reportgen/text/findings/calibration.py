"""The findings of --where, of the totals over test rows, and of --calibration."""

from collections.abc import Iterator

from reportgen.core.formatting import format_count
from reportgen.data.notes import DropReason
from reportgen.results.analysis_result import AnalysisResult
from reportgen.text.data_notes import describe_drop_reason
from reportgen.text.findings.base import Finding
lazy from reportgen.text import calibration as calibration_text
lazy from reportgen.text import totals as totals_text


def find_excluded_rows(analysis: AnalysisResult) -> Iterator[Finding]:
    for dropped in analysis.inputs.table.dropped_rows:
        if dropped.reason in (DropReason.UNMET_CONDITION, DropReason.UNKNOWN_CONDITION):
            rows, reason = format_count(len(dropped.rows), "row"), describe_drop_reason(dropped)
            yield Finding("information", context=f"{rows} left out: {reason}.")


def find_totals(analysis: AnalysisResult) -> Iterator[Finding]:
    if not (totals := analysis.totals):
        return
    sentence = totals_text.describe_totals(analysis, totals)
    if not analysis.is_comparison:
        yield Finding("information", context=sentence)
        return
    yield Finding(
        "comparison",
        lead=sentence,
        headline=totals_text.describe_totals_finding(analysis, totals),
        advice=totals_text.describe_totals_step(totals),
    )
    for cause, warning in totals_text.list_totals_warnings(analysis, totals):
        yield Finding("data_note", "caution" if cause else "ok", cause=cause, warning=warning)


def find_calibration(analysis: AnalysisResult) -> Iterator[Finding]:
    if not (calibration := analysis.calibration):
        return
    result = analysis.specified
    lead = calibration_text.describe_calibration(result, calibration)
    headline = calibration_text.describe_calibration_finding(result, calibration)
    yield Finding("information", lead=lead, headline=headline, advice=calibration_text.NEXT_STEP)
    for cause, warning in calibration_text.list_calibration_warnings(result, calibration):
        yield Finding("data_note", "caution" if cause else "ok", cause=cause, warning=warning)
