"""The interface of a check and the type of its result."""

from collections.abc import Callable, Mapping
from typing import Literal

from msgspec import Struct, field

from reportgen.checks.diagnosis.diagnose import Diagnosis
from reportgen.core.settings import Thresholds
from reportgen.model.distributions import HypothesisTest
from reportgen.model.model import Model

type Status = Literal["ok", "caution", "violated", "not_assessed"]
SEVERITY: dict[Status, int] = {"ok": 0, "not_assessed": 0, "caution": 1, "violated": 3}


class Verdict(Struct, frozen=True):
    status: Status
    finding: object  # a SkipReason, or a member of the check module's `Finding` union
    columns: tuple[str, ...] = ()  # the columns that cause the violation
    rows: tuple[int, ...] = ()  # the sample indices of the rows that cause it

    @property
    def is_flagged(self) -> bool:
        return SEVERITY[self.status] > 0


class NoViolation(Struct, frozen=True):
    is_significant: bool = False  # significant, but below the effect size threshold


class Check(Struct, frozen=True):
    name: str  # the module name in checks/ and text/checks/, and the record key
    evaluate: Callable[[Diagnosis, Thresholds], Verdict]
    tests: Mapping[str, Callable[[Model], HypothesisTest]] = field(default_factory=dict)
    row_level_tests: tuple[str, ...] = ()  # describe a single row, so redaction withholds them


def classify_status(
    p: float, size: float, size_thresholds: tuple[float, float], thresholds: Thresholds
) -> Status:
    """Require both significance and effect size; `size_thresholds` is (caution, violated)."""
    if p < thresholds.p_violated and size >= size_thresholds[1]:
        return "violated"
    return "caution" if p < thresholds.p_caution and size >= size_thresholds[0] else "ok"
