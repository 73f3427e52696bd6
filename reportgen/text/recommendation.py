"""Report sentences on the transformation search and its recommendation."""

import math

from reportgen.checks.assessment import Assessment
from reportgen.checks.verdict import SEVERITY
from reportgen.core import formatting
from reportgen.core.labels import Labels
from reportgen.results.analysis_result import AnalysisResult
from reportgen.search import forms
from reportgen.search.candidates import DomainViolation, SkipReason
from reportgen.search.recommend import FORM_DEPENDENT_CHECKS
from reportgen.text.checks import describe_verdict
from reportgen.text.checks.notes import SUBSAMPLE_PHRASE
from reportgen.text.families import describe_family, describe_family_choice

RANKING_LABELS = {"r2": "R²", "r2-original": "R² in original units", "cv": "cross-validated R²"}
_MIN_CV_R2_DIFFERENCE = 0.002
_KEPT_BY_REQUEST = "The results stay on the model as asked, by request."
_FORM_PHRASES = {
    "none": "{}",
    "log": "the logarithm of {}",
    "sqrt": "the square root of {}",
    "reciprocal": "the reciprocal of {}",
    "reciprocal_sqrt": "the reciprocal root of {}",
    "square": "the square of {}",
    "exp": "the exponential of {}",
    "power": "{} to the power {exponent}",
    "quadratic": "a curve in {}",
    "cubic": "an S-shaped curve in {}",
    "hinge": "a line with a flat stretch in {}",
    "michaelis_menten": "a saturation curve in {}",
    "asymptotic": "a curve that levels off in {}",
    "logistic": "an S-curve between two levels in {}",
    "spline": "a flexible curve in {}",
}
_DOMAIN_VIOLATION_PHRASES = {
    forms.POSITIVE: "has zero or negative values",
    forms.NON_NEGATIVE: "has negative values",
    forms.EXPONENTIABLE: "is too large to exponentiate",
}
_SKIP_REASON_PHRASES: dict[SkipReason, str] = {
    "transformed_response": "the response is already transformed",
    "lagged_response": "the response is also a predictor, lagged",
    "binary_response": "the response takes only two values",
    "offset": "the offset is on the scale of the response",
    "no_eligible_predictor": "no predictor is a measured quantity that is still untransformed",
    "too_few_rows": "there are too few rows for its coefficients",
    "size_limit": "the model would be too large",
    "out_of_range": "the transformed values are too large or too small to fit",
    "undefined": "the transformation is undefined in some rows",
    "constant": "the transformed values hardly vary",
    "unidentified_shape": "the data do not determine the shape of its curve",
    "invalid_design": "its terms cannot be computed from these values",
}


def describe_form(form: forms.Form, label: str) -> str:
    argument = f"({label} + {form.shift:g})" if form.shift else label
    exponent = f"{form.exponent:g}".replace("-", "−")
    return _FORM_PHRASES[form.name].format(argument, exponent=exponent)


def describe_skip_reason(reason: SkipReason, labels: Labels) -> str:
    if not isinstance(reason, DomainViolation):
        return _SKIP_REASON_PHRASES[reason]
    columns = formatting.format_list(map(labels.get_column_label, reason.columns), most=3)
    return f"{columns} {_DOMAIN_VIOLATION_PHRASES[reason.domain]}"


def describe_transforms(analysis: AnalysisResult) -> str:
    """Return a phrase such as "the logarithm of salary and a curve in age"."""
    scored, model = analysis.search.best_score, analysis.specified.model
    assert scored
    phrases = (
        describe_form(form, model.sample.labels.get_column_label(key))
        for key, form in ({model.response: scored.response_form} | scored.predictor_forms).items()
        if form is not forms.IDENTITY
    )
    return formatting.format_list(phrases, most=4)


def describe_recommendation(analysis: AnalysisResult) -> str:
    before, after = analysis.specified.assessment, analysis.search.assessment
    if after is None:
        return _describe_retained_model(analysis)
    if after.model.family.name != before.model.family.name:
        text = describe_family_choice(before.model, after.model)
        text += f" It takes {phrase}." if (phrase := describe_transforms(analysis)) else ""
        return text if analysis.recommended else f"{text} {_KEPT_BY_REQUEST}"
    improved = {
        check: verdict.status
        for check, verdict in after.verdicts.items()
        if SEVERITY[verdict.status] < SEVERITY[before.verdicts[check].status]
    }
    clauses = [
        f"{verb} {_format_violations(before, checks)}"
        for verb, status in (("removes", "ok"), ("eases", "caution"))
        if (checks := [check for check in improved if improved[check] == status])
    ]
    introduced = [
        check
        for check, verdict in after.verdicts.items()
        if verdict.status == "violated" and not before.verdicts[check].is_flagged
    ]
    benefit = ", and ".join(clauses) or "fits the data clearly better"
    text = f"Using {describe_transforms(analysis)} {benefit}"
    text += f", but brings out {_format_violations(after, introduced)}." if introduced else "."
    if not analysis.recommended:
        text += f" {_KEPT_BY_REQUEST}"
    return text


def _format_violations(assessment: Assessment, checks: list[str]) -> str:
    return formatting.format_list(describe_verdict(assessment, check).violation for check in checks)


def _describe_retained_model(analysis: AnalysisResult) -> str:
    verdicts = analysis.specified.verdicts
    flagged = [check for check in FORM_DEPENDENT_CHECKS if verdicts[check].is_flagged]
    if (model := analysis.specified.model).glm and "linearity" not in flagged:
        return f"This is {describe_family(model)}; no other form is clearly better."
    if analysis.specified.model.is_binary and "linearity" not in flagged:
        return "No transformation can help a response with two values."
    if not flagged and verdicts["influence"].status == "violated":
        return (
            "No transformation is recommended: the trouble lies in particular rows, which a new "
            "form would only hide."
        )
    if not flagged:
        return "No transformation clearly improves on the formula as asked."
    if analysis.specified.assessment.lacks_intercept:
        return "No transformation is recommended: what the model lacks is an intercept."
    if "linearity" in flagged:
        return "The formula is kept as asked: no transformation clearly fits the curve better."
    return "The formula is kept as asked: no transformation clearly does better."


def describe_rankings(analysis: AnalysisResult) -> list[str]:
    """Explain an unselected top-ranked candidate, and name one with a higher cross-validated R²."""
    search = analysis.search
    baseline = next(c for c in search.candidates if c.name == "standard" and c is not search.best)
    selected, top = search.best or baseline, search.candidates[0]
    sentences = []
    if top is not selected:
        worse_checks = [
            check.replace("_", " ")
            for check in FORM_DEPENDENT_CHECKS
            if SEVERITY[top.statuses[check]] > SEVERITY[selected.statuses[check]]
        ]
        if worse_checks:
            reason = f"it does worse on {formatting.format_list(worse_checks)}"
        elif (top.response_form, top.family) != (selected.response_form, selected.family):
            reason = (
                "R² does not compare across scales of the response, and by likelihood it is not "
                "clearly better"
            )
        else:
            reason = "its gain is too small to pay for the added complexity"
        sentences.append(f"The top row, {top.formula}, is not chosen because {reason}.")
    top_cv = max(search.candidates, key=lambda c: -math.inf if math.isnan(c.cv_r2) else c.cv_r2)
    if search.best and top_cv.cv_r2 > max(selected.cv_r2 + _MIN_CV_R2_DIFFERENCE, 0):
        sentences.append(
            f"In original units, {top_cv.formula} predicts held-out rows better than the "
            f"recommended model (cross-validated R² {format_r2(top_cv.cv_r2)} against "
            f"{format_r2(selected.cv_r2)})."
        )
    return sentences


def format_r2(value: float | None) -> str:
    if value is not None and value < -9.99:
        return "< −10"
    return formatting.format_fixed(value, 4 if value is not None and 0.999 < value < 1 else 3)


def describe_power_estimates(analysis: AnalysisResult) -> list[str]:
    """Describe the Box-Cox and Box-Tidwell estimates, the latter with Tukey's bulging rule."""
    assessment = analysis.specified.assessment
    model, labels, sentences = assessment.model, assessment.model.sample.labels, []
    if box_cox := assessment.box_cox:
        low, high = (
            "unbounded" if limit is None else formatting.format_fixed(limit)
            for limit in (box_cox.low, box_cox.high)
        )
        sample = f", {SUBSAMPLE_PHRASE}" if model.sample.is_subsampled else ""
        sentences.append(
            f"Box-Cox puts the best power of {labels.get_column_label(model.response)} at "
            f"{formatting.format_fixed(box_cox.power)} (95% interval {low} to {high}{sample}), "
            "where 1 is no change and 0 the logarithm."
        )
    nonlinear = assessment.verdicts["linearity"].columns
    for name, test in [(k, v) for k, v in assessment.box_tidwell.items() if k in nonlinear][:3]:
        if test.p < 0.05 and test.power is not None:
            side, direction = ("right", "up") if test.power > 1 else ("left", "down")
            sentences.append(
                f"Box-Tidwell puts the best power of {labels.get_column_label(name)} at "
                f"{formatting.format_fixed(test.power, 1)} ({formatting.format_p_clause(test.p)}): "
                f"its curve bulges {side}, so the bulging rule moves it {direction} the ladder of "
                "powers."
            )
    return sentences
