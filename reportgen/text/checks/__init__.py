"""The report text of the checks. The module named after a check defines its `TEXT`."""

from importlib import import_module

from msgspec import Struct

from reportgen.checks.assessment import CHECKS, Assessment
from reportgen.checks.diagnosis.diagnose import SkipReason
from reportgen.checks.verdict import Status
from reportgen.results.estimators import select_inference_method
from reportgen.text.checks.base import CheckText, HypothesisText, describe_skip
from reportgen.text.checks.notes import SKIP_REASONS, describe_test_note

__all__ = [
    "CheckText",
    "HypothesisText",
    "VerdictText",
    "describe_root_causes",
    "describe_test_note",
    "describe_verdict",
    "get_check_text",
    "list_check_texts",
]


class VerdictText(Struct, frozen=True):
    status: Status
    text: str
    harm: str
    advice: str
    violation: str  # a noun phrase that completes "because of ..."


def get_check_text(name: str) -> CheckText:
    check_text: CheckText = import_module(f"{__name__}.{name}").TEXT
    return check_text


def list_check_texts() -> list[CheckText]:
    return [get_check_text(check.name) for check in CHECKS]


def describe_verdict(assessment: Assessment, name: str) -> VerdictText:
    verdict, check_text = assessment.verdicts[name], get_check_text(name)
    if isinstance(verdict.finding, SkipReason):
        wording = describe_skip(SKIP_REASONS[verdict.finding])
    else:
        wording = check_text.describe_finding(verdict.finding, verdict.status, assessment.model)
    violation = wording.violation or check_text.violation
    is_replaced = wording.robust_text and select_inference_method(assessment) != "classical"
    text = wording.robust_text if is_replaced else wording.text
    return VerdictText(verdict.status, text, wording.harm, wording.advice, violation)


def describe_root_causes(assessment: Assessment, name: str) -> list[str]:
    """Name the other violations that can explain the significant tests of the check `name`."""
    causes = assessment.find_root_causes(name)
    return [describe_verdict(assessment, cause).violation for cause in causes]
