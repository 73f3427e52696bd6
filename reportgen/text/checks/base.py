"""The types that each check's text module provides, and the phrases that they share."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct, field

from reportgen.checks.assessment import Assessment
from reportgen.checks.verdict import Status
from reportgen.core.settings import Thresholds
from reportgen.model.distributions import HypothesisTest
from reportgen.model.model import Model

_MIN_RELIABLE_ROW_COUNT = 30


class FindingText(Struct, frozen=True):
    text: str  # one sentence: the finding and its size
    harm: str = ""
    advice: str = ""
    violation: str = ""  # overrides CheckText.violation
    robust_text: str = ""  # replaces a `text` that holds only for classical standard errors


class HypothesisText(Struct, frozen=True):
    """A hypothesis test's entry in the appendix."""

    title: str
    null: str
    variant: str
    reference: str


class CheckText(Struct, frozen=True):
    name: str
    title: str
    plain_title: str  # for the summary page
    violation: str  # a noun phrase that completes "because of ..."
    describe_finding: Callable[[Any, Status, Model], FindingText]
    describe_rule: Callable[[Thresholds], str]
    tests: Mapping[str, HypothesisText] = field(default_factory=dict)  # the keys of Check.tests
    # Optional parts of the evidence paragraph: further tests by title, descriptive statistics,
    # and a closing remark, for which None selects the default.
    select_extra_tests: Callable[[Assessment], dict[str, HypothesisTest]] = lambda _: {}
    describe_measures: Callable[[Model], list[str]] = lambda _: []
    describe_discrepancy: Callable[[Assessment], str | None] = lambda _: None


def describe_pass(model: Model, clause: str) -> FindingText:
    """Complete `clause`, with a warning if the sample is too small for the check to have power."""
    if model.fit.n < _MIN_RELIABLE_ROW_COUNT:
        return FindingText(f"{clause}, though {model.fit.n} rows make a weak check.")
    return FindingText(f"{clause}.")


def describe_skip(reason: str, advice: str = "") -> FindingText:
    return FindingText(f"This cannot be checked, because {reason}.", advice=advice)


def is_transform_increasing(model: Model) -> bool:
    """False for a reciprocal, which reverses directions between the fitted and original scales."""
    return bool(model.transform.compute_derivative(model.observed[0]) > 0)
