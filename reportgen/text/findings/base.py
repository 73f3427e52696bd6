"""The type of a finding, and the order in which findings of equal status are ranked."""

from typing import Literal, get_args

from msgspec import Struct

from reportgen.checks.verdict import Status

type FindingKind = Literal[
    "latest_period",
    "change",
    "test_failure",
    "unmet_criteria",
    "changed_thresholds",
    "perfect_fit",
    "failed_fit",
    "comparison",
    "reversed_effect",
    "erased_effect",
    "masked_effect",
    "inseparable_predictors",
    "few_clusters",
    "unmodelled_clusters",
    "assumption",
    "poor_prediction",
    "unsuitable_response",
    "dropped_rows",
    "omitted_variable",
    "corrected_assumption",
    "unusual_row",
    "data_note",
    "information",
]
_KINDS = get_args(FindingKind.__value__)
_STATUSES: tuple[Status, ...] = ("violated", "caution", "not_assessed", "ok")


class Finding(Struct, frozen=True):
    """One piece of evidence on the answer. Each non-empty text goes to its part of the summary."""

    kind: FindingKind
    status: Status = "ok"  # the summary's status is the most severe one
    # A finding whose status is not "ok" needs `reliability` or `cause`.
    reliability: str = ""  # a sentence under "How far to trust it"
    cause: str = ""  # a noun phrase that completes "because of ..." or "despite ..."
    evidence: str = ""  # a sentence that supports `cause`, for the batch index
    headline: str = ""  # replaces `Summary.finding` in the mail subject and the batch index
    chart_note: str = ""  # qualifies the title of the chart
    lead: str = ""  # a paragraph before the effects
    answer: str = ""  # a paragraph after the effects
    context: str = ""  # a sentence in the paragraph under the answers
    warning: str = ""
    advice: str = ""

    @property
    def explanation(self) -> str:
        """One sentence on why the status is not "ok"."""
        return self.reliability or self.evidence or self.warning

    @property
    def is_gate_failure(self) -> bool:
        return self.kind in ("test_failure", "unmet_criteria")

    @property
    def is_alert(self) -> bool:
        """Whether the data changed. This leads the summary, whatever its status."""
        return self.kind in ("latest_period", "change")

    @property
    def rank(self) -> tuple[int, int]:
        return _STATUSES.index(self.status), _KINDS.index(self.kind)
