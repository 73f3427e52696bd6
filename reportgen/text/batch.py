"""The sentences of a batch's index and digest, and of mail subjects.

A rerun with no pending job imports this module, so it must not load the report's stack.
"""

from collections.abc import Sequence

from reportgen.core.formatting import capitalize_first, format_count, format_list, format_number
from reportgen.data.formatting import quote_value
from reportgen.inputs.groups import (
    GroupingIssue,
    MissingLabels,
    SimilarLabels,
    UnassignedRows,
    UnknownGroups,
    UntestedGroups,
)
lazy from reportgen.core.labels import Labels
lazy from reportgen.results.effects import Effect
lazy from reportgen.text import effect_phrases
lazy from reportgen.text.data_notes import describe_note

DEFAULT_TITLE = "Regression reports"
RANK_AXIS_LABEL = "Groups, from the lowest estimate to the highest"
STATUS_LABELS = {
    "failed": "Failed",
    "gate_failed": "Fails a gate",
    "outdated": "Out of date",
    "violated": "Unreliable",
    "caution": "Approximate",
    "not_assessed": "Unconfirmed",
    "ok": "Usable",
}
NEW_LABEL, VANISHED_LABEL = "New since last time", "Vanished since last time"
_MAX_LISTED_NAMES = 4
_MAX_ROSTER_NAMES = 30

PROBABILITY_AXIS = "Difference in the chance (percentage points)"


def format_subject(parts: Sequence[str | None], status: str = "ok") -> str:
    """The status is a prefix, because mail clients truncate long subjects."""
    subject = ": ".join(filter(None, parts))
    return subject if status == "ok" else f"[{STATUS_LABELS[status]}] {subject}"


def format_alert_subject(parts: Sequence[str | None], title: str | None, status: str = "ok") -> str:
    """A change in the data leads. Only a failed gate precedes it."""
    subject = " · ".join(filter(None, [format_subject(parts), title]))
    if status in ("ok", "gate_failed"):
        return format_subject([subject], status)
    return f"{subject} [{STATUS_LABELS[status]}]"


def describe_missing_period(period: str) -> str:
    return f"There is no usable row for {period}, the newest period of the other groups."


def describe_batch_changes(
    changed: Sequence[str], new: Sequence[str], vanished: Sequence[str], has_comparison: bool
) -> str:
    clauses = [
        f"{format_list(names, 3)} {singular if len(names) == 1 else plural}"
        for names, singular, plural in (
            (changed, "has changed", "have changed"),
            (new, "is new", "are new"),
            (vanished, "has vanished", "have vanished"),
        )
        if names
    ]
    if not changed:
        opening = "No result has changed beyond chance"
        clauses.insert(0, opening if has_comparison else "No report could be compared")
    return "; ".join(clauses)


def describe_roster(
    new: Sequence[str], vanished: Sequence[str], uncompared: Sequence[str]
) -> list[str]:
    return [
        f"{label}: {format_list(names, _MAX_ROSTER_NAMES)}."
        for label, names in (
            (NEW_LABEL, new),
            (VANISHED_LABEL, vanished),
            ("No earlier .json, .html or .pdf report to compare with", uncompared),
        )
        if names
    ]


def join_clauses(clauses: Sequence[str]) -> str:
    """Never capitalizes: a clause may start with a column name, a file name or a row ID."""
    text = "; ".join(clauses)
    return text if text.endswith((".", "?")) else f"{text}."


def describe_batch(flagged_count: int, job_count: int, is_grouped: bool) -> str:
    total = format_count(job_count, "group" if is_grouped else "job")
    if not flagged_count:
        return f"Nothing needs attention in {total}"
    return f"{flagged_count:,} of {total} {'needs' if flagged_count == 1 else 'need'} attention"


def prefix_job_names(note: str, job_names: Sequence[str]) -> str:
    return f"{format_list(job_names, _MAX_LISTED_NAMES)}: {note}"


def describe_mail_failure(job_names: Sequence[str], cause: str) -> str:
    names = format_list(job_names, _MAX_LISTED_NAMES)
    return f"Mail failed for {names} ({cause}). The next run tries again."


def describe_grouping_issue(issue: GroupingIssue) -> str:
    match issue:
        case SimilarLabels(table, labels):
            return (
                f"In {table}, {format_list(map(repr, labels))} differ only in case or spacing, "
                "and each has its own report."
            )
        case MissingLabels(table, column, row_count):
            rows = format_count(row_count, "row")
            return (
                f"In {table}, {quote_value(column)} is missing in {rows}, which no report covers."
            )
        case UnknownGroups(table, fitted_table, column, labels):
            return (
                f"No report covers the rows of {table} for {_format_labels(labels)}, "
                f"since {fitted_table} has no such {quote_value(column)}."
            )
        case UnassignedRows(table, note, redact):
            return f"In {table}: {describe_note(note, redact)}".strip()
        case UntestedGroups(table, labels):
            return f"Not tested, since {table} has no rows for them: {_format_labels(labels)}."


def describe_common_effect(effect: Effect, labels: Labels) -> str:
    parts = (
        effect_phrases.describe_comparison(effect, labels),
        effect_phrases.describe_condition(effect, labels),
    )
    return capitalize_first(", ".join(filter(None, parts)))


def format_effect_axis(response: str, labels: Labels, is_percent: bool) -> str:
    if is_percent:
        return f"Difference in {labels.get_column_label(response)} (%)"
    return f"Difference in {labels.get_axis_label(response)}"


def describe_effects_chart(
    formula: str, median: float, is_clipped: bool, omitted_count: int
) -> str:
    note = (
        f"Dots are estimates and bars their 95% intervals, from {formula} in every group. "
        f"The dashed line is the median, {format_number(median)}."
    )
    if is_clipped:
        note += " What lies far out is drawn at the edge."
    if omitted_count:
        note += f" Not shown: {format_count(omitted_count, 'group')} without this estimate."
    return note


def describe_extreme_groups(ascending_names: Sequence[str]) -> str:
    lowest, highest = ascending_names[:3], ascending_names[:-4:-1]
    return f"Lowest: {', '.join(lowest)}. Highest: {', '.join(highest)}."


def format_effects_alt_text(group_count: int) -> str:
    return f"The estimate and 95% interval in each of {group_count:,} groups"


def _format_labels(labels: Sequence[str]) -> str:
    return format_list(map(repr, labels), _MAX_LISTED_NAMES)
