"""The aggregated outcomes from which index.html, summary.csv and the digest are rendered."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from msgspec import Struct, structs

from reportgen.batching.jobs import STATUS_ORDER, Outcome
from reportgen.core.periods import PeriodUnit, format_period
from reportgen.core.settings import Settings
from reportgen.inputs.groups import get_natural_sort_key
from reportgen.text import batch as batch_text


class Overview(Struct, frozen=True):
    outcomes: tuple[Outcome, ...]  # in the order of `sort_outcomes`
    grouping_notes: tuple[str, ...]
    settings: Settings
    templates: Mapping[str, str]
    created: datetime
    earlier_names: frozenset[str] = frozenset()  # of the jobs of the --previous batch

    @property
    def changed_outcomes(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.is_changed]

    @property
    def new_names(self) -> list[str]:
        return sorted((o.name for o in self.outcomes if o.is_new), key=get_natural_sort_key)

    @property
    def vanished_names(self) -> list[str]:
        """Empty if a whole table failed, since its groups are then unknown."""
        if any(outcome.error and outcome.group is None for outcome in self.outcomes):
            return []
        names = self.earlier_names - {outcome.name for outcome in self.outcomes}
        return sorted(names, key=get_natural_sort_key)

    @property
    def change_notes(self) -> list[str]:
        """The jobs that are new, have vanished or could not be compared."""
        uncompared = [
            o.name
            for o in self.outcomes
            if o.findings and not o.findings.change and o.name in self.earlier_names
        ]
        return batch_text.describe_roster(self.new_names, self.vanished_names, uncompared)

    @property
    def title(self) -> str:
        return self.settings.title or batch_text.DEFAULT_TITLE

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(outcome.status for outcome in self.outcomes)
        return {status: counts[status] for status in STATUS_ORDER if counts[status]}

    @property
    def flagged_outcomes(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.needs_attention]

    @property
    def threshold_notes(self) -> list[str]:
        """Each distinct change of thresholds, with its jobs' names unless it applies to all."""
        notes = [(o.findings.threshold_note, o.name) for o in self.outcomes if o.findings]
        names_by_note: dict[str, list[str]] = {}
        for note, name in notes:
            if note:
                names_by_note.setdefault(note, []).append(name)
        return [
            note if len(names) == len(notes) else batch_text.prefix_job_names(note, names)
            for note, names in names_by_note.items()
        ]

    @property
    def notes(self) -> list[str]:
        """Batch-level notes: delivery failures, changed thresholds and grouping issues."""
        notes = [*self.threshold_notes, *self.grouping_notes]
        if failed := [outcome for outcome in self.outcomes if outcome.undelivered]:
            names = [outcome.name for outcome in failed]
            notes.insert(0, batch_text.describe_mail_failure(names, failed[0].undelivered[0]))
        return notes

    @property
    def headline(self) -> str:
        is_grouped = all(outcome.group is not None for outcome in self.outcomes)
        flagged_count, changed = len(self.flagged_outcomes), self.changed_outcomes
        attention = batch_text.describe_batch(flagged_count, len(self.outcomes), is_grouped)
        if not self.earlier_names:
            return attention
        changes = batch_text.describe_batch_changes(
            [outcome.name for outcome in changed],
            self.new_names,
            self.vanished_names,
            any(outcome.findings and outcome.findings.change for outcome in self.outcomes),
        )
        return f"{changes}; {attention}" if flagged_count else changes


def annotate_outcomes(
    outcomes: Sequence[Outcome], earlier_names: frozenset[str]
) -> tuple[Outcome, ...]:
    """Set the fields that depend on other jobs, which no report can contain."""
    newest: dict[tuple[str, PeriodUnit], int] = {}
    for outcome in outcomes:
        if outcome.group is not None and outcome.findings and outcome.findings.last_period:
            unit, end = outcome.findings.last_period
            newest[outcome.series, unit] = max(newest.get((outcome.series, unit), end), end)

    def find_missing_period(outcome: Outcome) -> str | None:
        if outcome.group is None or not (outcome.findings and outcome.findings.last_period):
            return None
        unit, end = outcome.findings.last_period
        newest_end = newest[outcome.series, unit]
        is_missing = newest_end - end >= (7 if unit == "week" else 1)  # weeks are numbered by day
        return format_period(newest_end, unit) if is_missing else None

    return tuple(
        structs.replace(
            outcome,
            missing_period=find_missing_period(outcome),
            is_new=bool(earlier_names)
            and outcome.name not in earlier_names
            and not (outcome.error and outcome.group is None),
        )
        for outcome in outcomes
    )


def sort_outcomes(outcomes: Iterable[Outcome]) -> tuple[Outcome, ...]:
    """Changed jobs first; then by status, then by descending severity, then by name."""

    def get_sort_key(outcome: Outcome) -> tuple[bool, int, int, list[str]]:
        severity = outcome.findings.severity if outcome.findings else 0
        rank = STATUS_ORDER.index(outcome.status)
        if outcome.findings and outcome.findings.latest_alert:
            rank = min(rank, STATUS_ORDER.index("outdated"))
        return not outcome.is_changed, rank, -severity, get_natural_sort_key(outcome.name)

    return tuple(sorted(outcomes, key=get_sort_key))
