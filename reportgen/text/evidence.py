"""The evidence paragraph of a check: its test results, and any discrepancy with its verdict."""

from reportgen.checks.assessment import Assessment
from reportgen.core import formatting
from reportgen.model.distributions import HypothesisTest
from reportgen.text.checks import CheckText, describe_root_causes


def describe_evidence(assessment: Assessment, check: CheckText) -> str:
    tests = {text.title: assessment.tests[name] for name, text in check.tests.items()}
    tests |= check.select_extra_tests(assessment)
    tests = {title: test for title, test in tests.items() if test.statistic is not None}
    parts = [
        f"{title} {format_statistic(test)}"
        + ("" if test.p is None else f" ({formatting.format_p_clause(test.p)})")
        for title, test in tests.items()
    ]
    if tests or not check.tests:
        parts += check.describe_measures(assessment.model)
    if not parts:
        return ""
    remark = check.describe_discrepancy(assessment)
    if remark is None:
        remark = _describe_discrepancy(assessment, check.name, list(tests.values()))
    return f"{formatting.capitalize_first('; '.join(parts))}. {remark}"


def format_statistic(test: HypothesisTest) -> str:
    value = test.statistic
    if value is None or value == float("inf"):
        return formatting.NOT_AVAILABLE if value is None else "unbounded"
    if isinstance(value, int):
        return f"{value:,}"
    return formatting.format_fixed(value, 3) if abs(value) < 1 else formatting.format_number(value)


def _describe_discrepancy(assessment: Assessment, name: str, tests: list[HypothesisTest]) -> str:
    verdict = assessment.verdicts[name]
    min_p = min((test.p for test in tests if test.p is not None), default=1.0)
    if verdict.is_flagged and tests and min_p >= 0.05:
        return (
            "These standard tests miss it; the verdict looks at each predictor in turn, after "
            "allowing for other faults."
        )
    if verdict.status != "ok" or min_p >= 0.05:
        return ""
    if causes := describe_root_causes(assessment, name):
        return f"The small p values are a side effect of {formatting.format_list(causes)}."
    if min_p < 0.005:
        return "Despite the small p values, what they detect is slight, or rests on a few rows."
    return "Among so many tests, a p value like the smallest here is no clear evidence."
