"""The report text of the equal variance check."""

from reportgen.checks.diagnosis.heteroscedasticity import Heteroscedasticity
from reportgen.checks.equal_variance import Finding
from reportgen.checks.verdict import NoViolation, Status
from reportgen.core.formatting import format_ratio
from reportgen.model.model import Model
from reportgen.model.variance import FITTED_COVARIATE
from reportgen.text.checks.base import (
    CheckText,
    FindingText,
    HypothesisText,
    describe_pass,
    is_transform_increasing,
)
from reportgen.text.checks.dispersion import describe_dispersion


def describe_finding(finding: Finding, status: Status, model: Model) -> FindingText:
    if model.glm and not isinstance(finding, Heteroscedasticity):
        return describe_dispersion(finding, status, model)
    match finding:
        case NoViolation(is_significant=True):
            return describe_pass(model, "Errors differ slightly in width, too little to matter")
        case NoViolation():
            return describe_pass(
                model, "No sign that errors are wider for some rows than for others"
            )
        case Heteroscedasticity():
            verb = "are" if status == "violated" else "seem"
            return FindingText(
                f"Errors {verb} {format_ratio(finding.ratio)} as wide "
                f"{_describe_contrast(finding, model)}.",
                "The estimates stay fair, but ordinary p values and intervals are wrong, and one "
                "margin of error does not suit every prediction.",
                "Look first for a missing variable or wrong rows behind the wide errors. The "
                "answer's intervals already allow for them.",
            )


def _describe_contrast(finding: Heteroscedasticity, model: Model) -> str:
    labels, is_fitted = model.sample.labels, finding.covariate == FITTED_COVARIATE
    label = (
        f"expected {labels.get_column_label(model.response)}"
        if is_fitted
        else labels.get_column_label(finding.covariate)
    )
    words = ("low", "middling", "high")
    if finding.covariate == model.sample.order.time_column:
        words = ("early", "midway", "late")
    elif is_fitted and not is_transform_increasing(model):
        words = ("high", "middling", "low")
    widest, narrowest = (
        location if isinstance(location, str) else words[(location > 0.15) + (location > 0.85)]
        for location in (finding.widest, finding.narrowest)
    )
    return f"where {label} is {widest} as where it is {narrowest}"


TEXT = CheckText(
    name="equal_variance",
    title="Equal variance",
    plain_title="Even spread",
    violation="the uneven spread",
    describe_finding=describe_finding,
    describe_rule=lambda thresholds: (
        f"Errors {thresholds.spread_caution:g} (caution) or {thresholds.spread_violated:g} "
        "(violated) times as wide in one group as in another, or between the 10th and 90th "
        "percentiles of a predictor, the fitted value or time. In a binomial or count model, "
        "the same ratios of variance to the model's, or 2% and 5% of the rows as surplus zeros."
    ),
    tests={
        "breusch_pagan": HypothesisText(
            "Breusch-Pagan",
            "Variance does not follow the predictors",
            "Koenker's studentized form, χ²",
            "Koenker 1981",
        ),
        "white": HypothesisText(
            "White", "Nor their squares and products", "n·R², χ²", "White 1980"
        ),
        "white_fitted": HypothesisText(
            "White (fitted value)", "Nor the fitted value and its square", "F test", "White 1980"
        ),
    },
)
