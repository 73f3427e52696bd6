"""Findings on the table: the response's type, dropped rows and the reader's warnings."""

from collections.abc import Iterator

from reportgen.core import formatting
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.read_log import collect_data_notes
from reportgen.text.data_notes import describe_drop_reason, describe_note
from reportgen.text.findings.base import Finding
from reportgen.text.suitability import describe_family_option, describe_unsuitability

_MAX_DROPPED_SHARE = 0.1
_MAX_DATA_WARNING_COUNT = 2


def find_unsuitable_response(analysis: AnalysisResult) -> Iterator[Finding]:
    model = analysis.reported.model
    if warning := describe_unsuitability(model):
        cause = f"the limited range of {model.sample.labels.get_column_label(model.response)}"
        advice = describe_family_option(model) if analysis.settings.family == "auto" else ""
        yield Finding("unsuitable_response", "caution", cause=cause, warning=warning, advice=advice)


def find_dropped_rows(analysis: AnalysisResult) -> Iterator[Finding]:
    model, row_count = analysis.reported.model, len(analysis.inputs.table.frame)
    if (dropped_count := row_count - model.fit.n) <= _MAX_DROPPED_SHARE * row_count:
        return
    largest = max(model.sample.dropped, key=lambda dropped: len(dropped.rows))
    subset = "all" if len(largest.rows) == dropped_count else f"{len(largest.rows):,} of them"
    share = formatting.format_percent(dropped_count / row_count)
    yield Finding(
        "dropped_rows",
        "caution",
        cause="the rows left out",
        warning=f"{dropped_count:,} of {row_count:,} rows ({share}) could not be used, {subset} "
        f"with {describe_drop_reason(largest)}. The answer may not hold for such rows.",
        advice="Check whether the rows left out differ from the rest; complete them if you can.",
    )


def find_data_warnings(analysis: AnalysisResult) -> Iterator[Finding]:
    notes = [note for note in collect_data_notes(analysis) if note.warning]
    for note in notes[:_MAX_DATA_WARNING_COUNT]:
        yield Finding("data_note", warning=describe_note(note, analysis.settings.redact))
    if len(notes) > _MAX_DATA_WARNING_COUNT:
        yield Finding("data_note", warning="The data section lists further doubts about the table.")
