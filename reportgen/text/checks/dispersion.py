"""The report text of the equal variance check for a binomial or count model."""

from reportgen.checks.diagnosis.dispersion import Dispersion, ZeroCount
from reportgen.checks.dispersion import Finding, FixedDispersion
from reportgen.checks.verdict import NoViolation, Status
from reportgen.core.formatting import format_percent, format_ratio
from reportgen.model.model import Model
from reportgen.text.checks.base import FindingText, describe_pass


def describe_dispersion(finding: Finding, status: Status, model: Model) -> FindingText:
    match finding:
        case FixedDispersion():
            return FindingText("A yes/no outcome's spread follows from its chance, as it should.")
        case NoViolation(is_significant=True):
            return describe_pass(model, "Counts vary a little differently than the model expects")
        case NoViolation():
            return describe_pass(model, "No sign that counts vary more than the model expects")
        case ZeroCount(observed, expected, _, row_count):
            return FindingText(
                f"{format_percent(observed / row_count)} of the rows are zero, where the model "
                f"expects {format_percent(expected / row_count)}.",
                "Effects on the average stay usable, but the chance of a zero and the prediction "
                "ranges are wrong.",
                "Look for rows that could never have had an event, and leave them out or mark them "
                "with a variable. Failing that, use a zero-inflated or hurdle model.",
                "the surplus of zeros",
            )
        case Dispersion(ratio) if ratio < 1:
            return FindingText(
                f"Counts vary less than expected: {format_percent(ratio)} of the model's variance.",
                "Ordinary intervals and prediction ranges are wider than they need be.",
                "Check whether the counts are capped, scheduled or a rating scale.",
                "the counts' narrow spread",
            )
        case Dispersion(ratio):
            verb = "vary" if status == "violated" else "seem to vary"
            return FindingText(
                f"Counts {verb} {format_ratio(ratio)} as much as the model expects (in variance).",
                "The estimates stay fair, but ordinary p values, intervals and prediction ranges "
                "are too narrow.",
                "Look for a missing variable, or for events that come in bunches. The answer's "
                "intervals already allow for the extra variation.",
                "the counts' extra variation",
            )
