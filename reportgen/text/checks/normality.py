"""The report text of the normality check."""

from reportgen.checks.normality import (
    BinaryResponse,
    Finding,
    HeavyTails,
    LightTails,
    NormalWithoutOutliers,
    Shape,
    SkewedErrors,
)
from reportgen.checks.normality_tests import compute_skewness_and_kurtosis
from reportgen.checks.verdict import NoViolation, Status
from reportgen.core.formatting import format_count, format_fixed, format_ratio
from reportgen.model.model import Model
from reportgen.text.checks.base import (
    CheckText,
    FindingText,
    HypothesisText,
    describe_pass,
    is_transform_increasing,
)

_MIN_ASYMPTOTIC_DF = 100
_VIOLATIONS: dict[type, str] = {
    SkewedErrors: "the lopsided errors",
    LightTails: "the clumped errors",
    HeavyTails: "the occasional large errors",
}


def describe_finding(finding: Finding, status: Status, model: Model) -> FindingText:
    match finding:
        case BinaryResponse() if model.glm:
            return FindingText("A yes/no outcome needs no bell curve in this model.")
        case NoViolation() | NormalWithoutOutliers() if model.glm:
            return describe_pass(model, "No clear sign that counts depart from the model's pattern")
        case SkewedErrors() | LightTails() | HeavyTails() if model.glm:
            return FindingText(
                "The counts do not follow the pattern of highs and lows that the model assumes.",
                "Effects on the average stay usable, but prediction ranges are only rough.",
                "Look for a missing grouping, a cap on the counts or a surplus of zeros.",
                "the counts' odd pattern",
            )
        case NoViolation(is_significant=True):
            return describe_pass(
                model, "Errors depart slightly from a bell curve, too little to matter"
            )
        case NoViolation():
            return describe_pass(model, "No sign that errors depart from a bell curve")
        case NormalWithoutOutliers(outlier_count):
            outliers = format_count(outlier_count, "stray row")
            return describe_pass(
                model, f"Apart from {outliers}, no sign that errors depart from a bell curve"
            )
        case BinaryResponse():
            return FindingText(
                "Errors cannot follow a bell curve, because the response takes only two values.",
                "Predictions can fall outside the possible range, and their intervals mean little.",
                "Fit a logistic regression before acting on the size of an effect.",
            )
        case shape:
            verb = "are" if status == "violated" else "seem"
            return FindingText(
                f"Errors {verb} {_describe_shape(shape, model)}.",
                _describe_harm(model),
                "For predictions, use this report's ranges, which follow the errors' own shape.",
                _VIOLATIONS[type(shape)],
            )


def _describe_shape(shape: Shape, model: Model) -> str:
    match shape:
        case SkewedErrors(tail_ratio, is_right_skewed):
            is_upward = is_right_skewed == is_transform_increasing(model)
            long_side, short_side = ("above", "below") if is_upward else ("below", "above")
            return (
                f"lopsided: rows stray {format_ratio(tail_ratio)} as far {long_side} the typical "
                f"value as {short_side} it"
            )
        case LightTails():
            return "flat or clumped rather than bell-shaped, as when a grouping is missing"
        case HeavyTails(max_error_ratio):
            clause = "heavy-tailed: large misses come more often than a bell curve allows"
            if model.sample.labels.redact:
                return clause
            return f"{clause}, the largest being {format_ratio(max_error_ratio)} the typical one"


def _describe_harm(model: Model) -> str:
    if model.fit.df >= _MIN_ASYMPTOTIC_DF:
        return (
            "With this many rows the effects stay usable, but ordinary prediction ranges are wrong."
        )
    return "With so few rows, p values and intervals are only rough, and prediction ranges wrong."


def _describe_moments(model: Model) -> list[str]:
    skewness, kurtosis = compute_skewness_and_kurtosis(model.fit.normalized_residuals)
    return [f"skewness {format_fixed(skewness)}, kurtosis {format_fixed(kurtosis)}"]


TEXT = CheckText(
    name="normality",
    title="Normality",
    plain_title="Bell-shaped errors",
    violation="the errors' unusual distribution",
    describe_finding=describe_finding,
    describe_rule=lambda thresholds: (
        f"Shapiro and Wilk's W at most {1 - thresholds.shape_caution:g} (caution) or "
        f"{1 - thresholds.shape_violated:g} (violated), stray rows aside; short tails count half."
    ),
    tests={
        "shapiro_wilk": HypothesisText(
            "Shapiro-Wilk", "Errors are normal", "W, by Royston's approximation", "Royston 1995"
        ),
        "jarque_bera": HypothesisText(
            "Jarque-Bera", "Skewness is 0 and kurtosis 3", "asymptotic χ²", "Jarque and Bera 1987"
        ),
        "anderson_darling": HypothesisText(
            "Anderson-Darling",
            "Errors are normal, tails included",
            "A², mean and variance estimated",
            "D'Agostino and Stephens 1986",
        ),
    },
    describe_measures=_describe_moments,
)
