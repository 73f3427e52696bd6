"""The values exchanged between a batch and its workers."""

from collections.abc import Callable
from datetime import datetime

from msgspec import Struct, field

from reportgen.core.hashing import compute_digest
from reportgen.core.periods import PeriodUnit
from reportgen.core.version import __version__
from reportgen.inputs.load import Inputs
from reportgen.record.calibration import TotalsRecord
from reportgen.record.changes import Baseline
from reportgen.text.batch import describe_missing_period, join_clauses
lazy from reportgen.results.effects import Effect

type Comparison = tuple[str, Effect]  # with its label; an alias does not resolve the lazy import

# By descending severity. The last four are the report's reliability statuses.
STATUS_ORDER = ("failed", "gate_failed", "outdated", "violated", "caution", "not_assessed", "ok")
VANISHED_STATUS = "vanished"  # in summary.csv, of a job that only the --previous batch had


class CommonForm(Struct, frozen=True):
    """The formula and the contrasts on which all groups of a table are compared."""

    formula: str
    comparisons: tuple[Comparison, ...]
    levels: dict[str, dict[str, str]]  # by factor, the level of each cell text

    @property
    def key(self) -> str:
        """Equal for two forms that estimate the same contrasts."""
        return compute_digest(self.formula, [label for label, _ in self.comparisons])


class Task(Struct, frozen=True):
    """A self-contained unit of work: a worker needs no shared file system."""

    inputs: Inputs
    formats: tuple[str, ...]
    created: datetime
    common_form: CommonForm | None
    version: str = __version__


class Job(Struct, frozen=True):
    """One report. Its rows are extracted only on a cache miss."""

    key: str  # unique, and stable across runs
    name: str
    data: str
    group: str | None
    series: str  # shared by the groups of one table and formula
    formats: tuple[str, ...]
    recipients: tuple[str, ...]
    source_key: str = ""  # of the settings and the whole input files
    fingerprint: str = ""  # of everything that the report depends on; set by the scheduler
    common_form_key: str = ""  # `CommonForm.key`; set by the scheduler
    task: Callable[[], Task] | str = ""  # a task factory, or an error message
    parent_key: str | None = None  # for a group, the key of the job that was split
    baseline_key: str = ""  # identifies the earlier report of --previous
    load_baseline: Callable[[Inputs], Baseline] | None = None


class CheckResult(Struct, frozen=True):
    check: str
    specified: str
    reported: str
    text: str


class GroupEffect(Struct, frozen=True):
    """One group's estimate and 95% interval for a contrast of the `CommonForm`."""

    comparison: str
    axis: str
    estimate: float
    low: float
    high: float
    column: str = ""  # the predictor


class Findings(Struct, frozen=True):
    """The summary of one report. It is stored as JSON, so the encoded names must not change."""

    date: str
    finding: str
    headline: str
    reliability_status: str = field(name="tone")
    severity: int
    reliability_text: str = field(name="trust")
    violations: tuple[str, ...] = field(name="faults")  # uncorrected, by descending severity
    warnings: tuple[str, ...]
    checks: tuple[CheckResult, ...]
    failures: tuple[str, ...]  # gates and criteria
    specified: str
    recommended: str | None
    rows_used: int
    r2: float | None
    effects: tuple[GroupEffect, ...]
    content_hash: str = field(name="substance")  # see content_hash.py
    fit_signature: bytes = b""  # compared with format 1 state; see migration.py
    threshold_note: str | None = None
    cv_rmse: float | None = None
    nmbe: float | None = None
    test_totals: TotalsRecord | None = None
    parent_key: str | None = None  # `Job.parent_key`
    common_form_key: str = ""  # of the form that `effects` were estimated on
    latest_alert: str | None = None  # on an unusual value in the latest period
    change: str | None = None  # the result of the comparison with --previous
    is_changed: bool = False
    period: str | None = None
    last_period: tuple[PeriodUnit, int] | None = None  # of a regular series; see `number_periods`


class JobOutput(Struct, frozen=True):
    findings: Findings
    contents: dict[str, bytes]  # by format


class EarlierReport(Struct, frozen=True):
    """The files of a previous run, which a failed job leaves in the output directory."""

    date: str
    files: tuple[str, ...]


class Outcome(Struct, frozen=True):
    """The result of one job: findings and files, or an error."""

    name: str
    data: str
    group: str | None
    series: str
    findings: Findings | None = None
    files: tuple[str, ...] = ()
    error: str | None = None
    undelivered: tuple[str, ...] = ()
    earlier: tuple[EarlierReport, ...] = ()  # one for each group, if a whole table failed
    is_new: bool = False  # the --previous batch had no such job
    missing_period: str | None = None  # the newest period of the other groups, which this lacks

    @property
    def status(self) -> str:
        if self.findings is None:
            return "failed"
        if self.findings.failures:
            return "gate_failed"
        return "outdated" if self.missing_period else self.findings.reliability_status

    @property
    def is_changed(self) -> bool:
        return bool(self.findings and self.findings.is_changed)

    @property
    def needs_attention(self) -> bool:
        return self.status != "ok" or bool(self.findings and self.findings.latest_alert)

    @property
    def reasons(self) -> list[str]:
        """The causes of `needs_attention`, by descending severity."""
        if not (findings := self.findings):
            return [join_clauses([str(self.error)])]
        gates = [join_clauses(findings.failures)] if findings.failures else []
        alerts = [describe_missing_period(self.missing_period)] if self.missing_period else []
        alerts += filter(None, [findings.latest_alert])
        if findings.reliability_status == "ok":
            return [*gates, *alerts]
        return [*gates, *alerts, *findings.violations] or [findings.reliability_text]

    @property
    def failures(self) -> list[str]:
        """The causes of exit status 1."""
        gates = self.findings.failures if self.findings else ()
        return [*filter(None, [self.error]), *gates, *self.undelivered]
