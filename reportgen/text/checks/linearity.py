"""The report text of the linearity check."""

from reportgen.checks.assessment import Assessment
from reportgen.checks.diagnosis.nonlinearity import Nonlinearity
from reportgen.checks.linearity import (
    ExtremeRows,
    Finding,
    MissingIntercept,
    MissingTerms,
    SaturatedModel,
)
from reportgen.checks.verdict import NoViolation, Status
from reportgen.core.formatting import format_list, format_percent
from reportgen.core.labels import Labels
from reportgen.formula.tree import Derived
from reportgen.model.distributions import HypothesisTest
from reportgen.model.model import Model
from reportgen.text.checks.base import (
    CheckText,
    FindingText,
    HypothesisText,
    describe_pass,
    describe_skip,
)

_MAX_TESTS_PER_FAMILY = 3


def describe_finding(finding: Finding, status: Status, model: Model) -> FindingText:
    match finding:
        case NoViolation(is_significant=True):
            return describe_pass(
                model, "A slight bend can be detected, but it is too small to matter"
            )
        case NoViolation():
            return describe_pass(model, "No sign of a curve that the model misses")
        case SaturatedModel():
            return FindingText("Each group has its own average, so there is no shape to get wrong.")
        case ExtremeRows(rows):
            row_names = model.sample.labels.format_rows(rows)
            return describe_skip(f"an extreme value in {row_names} dominates the fit")
        case MissingIntercept(share):
            return FindingText(
                "The model has no intercept, which forces it through zero, and that accounts for "
                f"{format_percent(share)} of the variation that it leaves unexplained.",
                "The slopes make up for the missing intercept, so they can be far off.",
                "Restore the intercept: remove 0 + or - 1 from the formula.",
                "the missing intercept",
            )
        case MissingTerms(terms, share):
            main_term = next((term for term in terms if not term.is_intercept), terms[0])
            verb = "misses" if status == "violated" else "may miss"
            is_one_kind = len({len(term.predictors) for term in terms}) == 1
            return FindingText(
                f"The model {verb} {_describe_terms(terms, model.sample.labels)}, which "
                f"{'accounts' if is_one_kind else 'together account'} for {format_percent(share)} "
                "of the variation that it leaves unexplained.",
                "Estimates and predictions run too high in some ranges and too low in others.",
                _describe_remedy(main_term, model),
                "the missed interaction" if len(main_term.predictors) == 2 else "",
            )


def _describe_remedy(term: Nonlinearity, model: Model) -> str:
    columns = [column for column in model.formula.predictors if column.key in term.predictors]
    if len(columns) == 2:
        operands = (f"I({each})" if isinstance(each, Derived) else str(each) for each in columns)
        return f"Let the two work together: add {':'.join(operands)} to the formula."
    remedy = "curves in the predictors, or interactions that the model lacks"
    if columns:
        label = model.sample.labels.get_column_label(term.predictors[0])
        remedy = f"a flexible curve in {label}, as in ns({columns[0]}, df = 6)"
    return f"Try {remedy}; failing that, a nonlinear model or another variable is needed."


def _describe_terms(terms: tuple[Nonlinearity, ...], labels: Labels) -> str:
    """Give one phrase for each kind of term, in the order of `terms`."""
    nonlinear_labels = dict.fromkeys(
        labels.get_column_label(term.predictors[0]) for term in terms if len(term.predictors) == 1
    )
    phrases: dict[str, str] = {}
    for term in terms:
        match [labels.get_column_label(name) for name in term.predictors]:
            case [] if term.is_intercept:
                phrases["intercept"] = "an intercept"
            case []:
                phrases["fitted"] = "a curve in the predictors' combined effect"
            case [_]:
                phrases["predictor"] = f"a curve in {format_list(nonlinear_labels, 3)}"
            case [left, right]:
                phrases.setdefault("interaction", f"a change in the effect of {left} with {right}")
    return format_list(phrases.values())


def _select_predictor_tests(assessment: Assessment) -> dict[str, HypothesisTest]:
    curvature = {f"Curvature in {name}, F": test for name, test in assessment.curvature.items()}
    box_tidwell = {
        f"Box-Tidwell for {name}, t": HypothesisTest(estimate.t, estimate.p)
        for name, estimate in assessment.box_tidwell.items()
    }
    tests: dict[str, HypothesisTest] = {}
    for family in (curvature, box_tidwell):
        ranked = sorted(family.items(), key=lambda item: -abs(item[1].statistic or 0))
        tests.update(ranked[:_MAX_TESTS_PER_FAMILY])
    return tests


TEXT = CheckText(
    name="linearity",
    title="Linearity",
    plain_title="Right shape",
    violation="the missed curve",
    describe_finding=describe_finding,
    describe_rule=lambda thresholds: (
        "A curve in a predictor or in the fitted value, or an interaction, whose root mean "
        f"square is {thresholds.bend_caution:g} (caution) or {thresholds.bend_violated:g} "
        "(violated) residual standard deviations."
    ),
    tests={
        "reset": HypothesisText(
            "RESET", "The fitted value has no curve", "F test of its square and cube", "Ramsey 1969"
        ),
        "lack_of_fit": HypothesisText(
            "Lack of fit",
            "Repeated rows centre on the model",
            "F test against pure error",
            "Fisher 1922",
        ),
    },
    select_extra_tests=_select_predictor_tests,
)
