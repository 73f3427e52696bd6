"""The report text of the influence check."""

from copy import replace

from reportgen.checks.influence import (
    DeletionEffect,
    Finding,
    SingletonLevels,
    UninfluentialOutliers,
    UnitLeverage,
)
from reportgen.checks.verdict import NoViolation, Status
from reportgen.core.formatting import format_number, format_percent, format_ratio
from reportgen.model.distributions import compute_t_critical
from reportgen.model.model import Model
from reportgen.text.checks.base import CheckText, FindingText, HypothesisText, describe_pass

_DEGREES = {"caution": "noticeably", "violated": "strongly"}


def describe_finding(finding: Finding, status: Status, model: Model) -> FindingText:
    labels = model.sample.labels
    match finding:
        case NoViolation():
            return describe_pass(model, "No sign that any one row decides the result")
        case UninfluentialOutliers(rows):
            row_names = labels.format_rows(rows)
            return FindingText(
                f"The results barely change without {row_names}, far from the pattern."
            )
        case SingletonLevels(rows, predictors):
            return FindingText(
                f"Some results for {_format_term(predictors, model)} rest on one row each, with no "
                f"others in the same category: {labels.format_rows(rows)}.",
                "The estimates for those categories are no more than those rows' own values.",
                "Merge the rare categories with similar ones, or collect more rows for them.",
            )
        case UnitLeverage():
            wording = _describe_unit_leverage(finding, model)
        case DeletionEffect():
            wording = _describe_deletion(finding, status, model)
    if len(finding.rows) == 1:
        wording = replace(wording, violation="the pull of one row")
    if not labels.redact:
        return wording
    return replace(
        wording,
        text=f"A few rows pull {_DEGREES[status]} on the result; their details are withheld.",
        robust_text="",
        advice="Find those rows in a report made without --redact, and check them against the "
        "source.",
    )


def _describe_unit_leverage(finding: UnitLeverage, model: Model) -> FindingText:
    row_names = model.sample.labels.format_rows(finding.rows)
    term = _format_term(finding.predictors, model)
    subject = f"effect of {term}" if finding.predictors else "level of the fit"
    return FindingText(
        f"The {subject} rests wholly on {row_names}.",
        "Nothing in the data can confirm that effect, and its interval understates the doubt.",
        f"Check {row_names} against the source, and collect more rows like it.",
    )


def _describe_deletion(effect: DeletionEffect, status: Status, model: Model) -> FindingText:
    labels = model.sample.labels
    verb_suffix, pronoun = ("s", "it") if len(effect.rows) == 1 else ("", "them")
    target = f"the effect of {_format_term(effect.predictors, model)}"
    robust_predicate = f"pull{verb_suffix} {_DEGREES[status]} on {target}"
    match effect.main_effect:
        case "significance":
            predicate = f"decide{verb_suffix} whether {target} is real"
        case "sigma":
            predicate = f"make{verb_suffix} every margin of error {_format_inflation(effect)}"
            robust_predicate = f"make{verb_suffix} the scatter {_format_inflation(effect)}"
        case "coefficient":
            shift = _format_shift(effect, model)
            predicate = f"move{verb_suffix} {target} by {shift} its margin of error"
    subject = labels.format_rows_as_subject(effect.rows)
    if effect.are_outliers:
        subject += f" lie{verb_suffix} far from the pattern and"
    return FindingText(
        f"{subject} {predicate}.",
        "Estimates and intervals that hang on so little could be quite different in fresh data.",
        f"Check {labels.format_rows(effect.rows)} against the source. Correct {pronoun} if wrong; "
        f"if right, report the result both with and without {pronoun}.",
        robust_text=f"{subject} {robust_predicate}.",
    )


def _format_inflation(effect: DeletionEffect) -> str:
    ratio = effect.sigma_ratio
    return f"{format_percent(ratio - 1)} wider" if ratio < 2 else f"{format_ratio(ratio)} as wide"


def _format_shift(effect: DeletionEffect, model: Model) -> str:
    """Express the shift as a multiple of the half-width of the 95% confidence interval."""
    multiple = effect.shift / compute_t_critical(model.fit.df - len(effect.rows))
    if multiple > 1.05:
        return format_ratio(multiple)
    return "about" if multiple > 0.95 else f"{format_percent(multiple)} of"


def _format_term(predictors: tuple[str, ...], model: Model) -> str:
    return " with ".join(map(model.sample.labels.get_column_label, predictors))


def _describe_maxima(model: Model) -> list[str]:
    if model.sample.labels.redact:
        return []
    return [
        f"largest Cook's distance {format_number(model.fit.cooks_distance.max(), 2)}",
        f"largest leverage {format_number(model.fit.qr.leverage.max(), 2)}",
    ]


TEXT = CheckText(
    name="influence",
    title="Influence",
    plain_title="No deciding row",
    violation="the pull of a few rows",
    describe_finding=describe_finding,
    describe_rule=lambda thresholds: (
        f"Stray rows that move a coefficient by {thresholds.shift_caution:g} (caution) or "
        f"{thresholds.shift_violated:g} (violated) standard errors, or widen the residual spread "
        f"{thresholds.inflation_caution:g} or {thresholds.inflation_violated:g} times; or a slope "
        "that rests on one row."
    ),
    tests={
        "bonferroni_outlier": HypothesisText(
            "Largest studentized residual",
            "No row is an outlier",
            "t, with Bonferroni's correction",
            "Cook and Weisberg 1982",
        )
    },
    describe_measures=_describe_maxima,
    # An influential row need not be an outlier, so a large p value is no discrepancy.
    describe_discrepancy=lambda assessment: (
        "" if assessment.verdicts["influence"].is_flagged else None
    ),
)
