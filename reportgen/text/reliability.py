"""The summary's sentence on reliability, derived from the ranked findings."""

from collections.abc import Sequence

from reportgen.checks.verdict import Status
from reportgen.core import formatting
from reportgen.results.analysis_result import AnalysisResult
from reportgen.text.findings import Finding

_MAX_STATEMENT_COUNT = 2
_CAUSE_TEMPLATES: dict[Status, str] = {
    "violated": "Do not rely on the answer as it stands, because of {}.",
    "caution": "Treat the answer as approximate, because of {}.",
    "ok": "The answer can be used: its intervals hold up despite {}.",
}


def describe_reliability(analysis: AnalysisResult, findings: Sequence[Finding]) -> str:
    """Explain the most severe status, by the findings that have it."""
    status = findings[0].status
    deciding = [finding for finding in findings if finding.status == status]
    sentences = [each.reliability for each in deciding if each.reliability][:_MAX_STATEMENT_COUNT]
    if causes := formatting.format_list(each.cause for each in deciding if each.cause):
        template = "Further doubt comes from {}." if sentences else _CAUSE_TEMPLATES[status]
        sentences.append(template.format(causes))
    return " ".join(sentences) or _describe_passed_checks(analysis)


def _describe_passed_checks(analysis: AnalysisResult) -> str:
    statuses = [verdict.status for verdict in analysis.reported.verdicts.values()]
    subject = "The recommended model" if analysis.recommended else "The model"
    if (passed_count := statuses.count("ok")) < len(statuses):
        return f"{subject} passes the {passed_count} checks that could be run."
    return f"{subject} passes all {'six' if passed_count == 6 else passed_count} checks."
