"""The report text of the collinearity check."""

from reportgen.checks.assessment import Assessment
from reportgen.checks.collinearity import AliasedTerms, Finding, VarianceInflation, compute_gvif
from reportgen.checks.verdict import NoViolation, Status
from reportgen.core.formatting import format_list, format_number, format_ratio
from reportgen.model.model import Model
from reportgen.text.checks.base import CheckText, FindingText

_MAX_LISTED_TERMS = 6
_MIN_NOTABLE_GVIF = 5


def describe_finding(finding: Finding, status: Status, model: Model) -> FindingText:
    if isinstance(finding, NoViolation):
        if len(model.formula.predictors) == 1:
            return FindingText("There is one predictor, so no other can be mistaken for it.")
        return FindingText("The predictors differ enough for their effects to be told apart.")
    subject = format_list(map(model.sample.labels.get_column_label, finding.names), 4)
    is_singular = len(finding.names) == 1
    match finding:
        case AliasedTerms():
            verb, effects = ("is", "its effect") if is_singular else ("are", "their effects")
            return FindingText(
                f"{subject} {verb} constant or fixed by the other terms, so {effects} cannot be "
                f"estimated and {verb} left out.",
                "The remaining terms absorb what was left out, so their effects are not theirs "
                "alone.",
                "Remove the redundant columns from the formula, or merge categories that have no "
                "rows.",
            )
        case VarianceInflation(max_vif=max_vif):
            predicate = "moves with the other predictors" if is_singular else "move together"
            return FindingText(
                f"{subject} {predicate}, which makes margins of error up to "
                f"{format_ratio(max_vif**0.5)} as wide.",
                "Separate effects are unstable and may even have the wrong sign; predictions are "
                "unharmed.",
                f"Do not read the effect of {subject} in isolation; drop or combine overlapping "
                "predictors."
                if status == "violated"
                else f"Quote the effect of {subject} with its interval, and say what was held "
                "fixed.",
            )


def _describe_inflation(model: Model) -> list[str]:
    ranked = sorted(compute_gvif(model).items(), key=lambda item: -round(item[1], 6))
    title = "Largest generalized VIFs" if len(ranked) > _MAX_LISTED_TERMS else "Generalized VIF"
    values = ", ".join(f"{term} {format_number(gvif)}" for term, gvif in ranked[:_MAX_LISTED_TERMS])
    condition = f"condition number {format_number(model.fit.qr.condition_number)}"
    return [f"{title}: {values}", condition] if len(ranked) > 1 else [condition]


def _describe_structural_inflation(assessment: Assessment) -> str:
    if (
        assessment.verdicts["collinearity"].is_flagged
        or max(compute_gvif(assessment.model).values(), default=1) < _MIN_NOTABLE_GVIF
    ):
        return ""
    return (
        "High values here come from a predictor's own powers, levels or interactions, and do no "
        "harm."
    )


TEXT = CheckText(
    name="collinearity",
    title="Collinearity",
    plain_title="Separable predictors",
    violation="the overlap of the predictors",
    describe_finding=describe_finding,
    describe_rule=lambda thresholds: (
        f"A predictor's variance inflation, per coefficient, of {thresholds.vif_caution:g} "
        f"(caution) or {thresholds.vif_violated:g} (violated), or an aliased term. Its own powers "
        "and interactions do not count."
    ),
    describe_measures=_describe_inflation,
    describe_discrepancy=_describe_structural_inflation,
)
