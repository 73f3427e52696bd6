"""The text of the appendix: methods, hypothesis tests and provenance."""

from typing import Any

from reportgen.core.formatting import format_p_value
from reportgen.model.distributions import HypothesisTest
from reportgen.results.analysis_result import AnalysisResult
from reportgen.text.checks import HypothesisText, describe_test_note, list_check_texts
from reportgen.text.checks.notes import SUBSAMPLE_PHRASE
from reportgen.text.evidence import format_statistic
from reportgen.text.tables import MODEL_HEADINGS, TableText

TITLE = "Methods and provenance"
NOTES_TITLE = "The analyst's notes"
PROVENANCE_HEADING = "Provenance"
REPRODUCE_LABEL = "To reproduce"
VERIFY_LABEL = "To verify"
VERIFY_INTRODUCTION = "The HTML and PDF reports carry the full record: "
VERIFY_COMMAND = "reportgen verify REPORT --data DATA"


def describe_methods(analysis: AnalysisResult) -> str:
    thresholds, sample = analysis.settings.thresholds, analysis.specified.model.sample
    text = (
        f"{_describe_fitting(analysis)} A verdict needs both evidence and size: allowing "
        f"for the number of comparisons, p below {thresholds.p_caution:g} for caution and "
        f"{thresholds.p_violated:g} for violated, and a fault as large as stated below. Each "
        "assumption is judged after the others' faults are mended, so a raw test can disagree "
        "with its verdict. A passed check means no sign of a fault, not proof. Transformations "
        "compete on likelihood with the Jacobian, less a charge for complexity, and must hold up "
        "on held-out rows."
    )
    if sample.is_subsampled:
        text += (
            " The search and the verdicts on shape, spread, order and normality work "
            f"{SUBSAMPLE_PHRASE}; the fits, their R², the influence measures and the other tests "
            "use every row."
        )
    return text


def _describe_fitting(analysis: AnalysisResult) -> str:
    """Name the methods of every model in the report, including the candidates."""
    results = analysis.results.values()
    families: set[str] = {result.model.family.name for result in results}
    families |= {candidate.family for candidate in analysis.search.candidates}
    if families == {"gaussian"}:
        text = "Models are fitted by least squares."
    elif "gaussian" not in families:
        text = "Models are fitted by maximum likelihood."
    elif "binomial" in families:
        text = "Logistic models are fitted by maximum likelihood, and the others by least squares."
    else:
        text = (
            "Count models are fitted by maximum likelihood, and the others by least squares. They "
            "compete on the probability that each gives to the observed counts."
        )
    if any(result.estimator.name == "autoregressive" for result in results):
        text += (
            " Where errors carry over in time, the reported estimates come from a second fit, by "
            "generalized least squares with autoregressive errors."
        )
    return text


def describe_tests(analysis: AnalysisResult) -> TableText:
    rows = []
    for check in list_check_texts():
        for name, hypothesis in check.tests.items():
            tests = [result.assessment.tests[name] for result in analysis.results.values()]
            description = _describe_hypothesis(hypothesis, tests)
            rows.append((hypothesis.title, description, *map(_format_test_result, tests)))
    headings = ["Test", "Null hypothesis; variant (reference)"]
    headings += [MODEL_HEADINGS[key] for key in analysis.results]
    weighting = (
        ", times the root of the weight" if analysis.specified.model.sample.weights_column else ""
    )
    note = f"Tests use the residuals as they are{weighting}."
    if analysis.reported.model.glm:
        note += (
            " In a logistic or count model, those of spread, normality and outliers use randomized "
            "quantile residuals (Dunn and Smyth 1996), and the others Pearson residuals."
        )
    return TableText("Every test, with its statistic and p value", headings, rows, note)


def list_provenance(analysis: AnalysisResult, record: dict[str, Any]) -> list[tuple[str, str]]:
    settings, inputs = analysis.settings, record["inputs"]
    files = {"Data": record["data"], "Test data": inputs["test"], "New data": inputs["predict"]}
    entries = {
        "Document": settings.document_number,
        "Prepared by": settings.prepared_by,
        "Reviewed by": settings.reviewed_by,
        "Created": f"{analysis.created:%Y-%m-%d %H:%M} UTC",
        **{
            label: file and f"{file['name']}, SHA-256 {file['sha256']}"
            for label, file in files.items()
        },
        "This group's rows": (digest := record["data"].get("group_sha256")) and f"SHA-256 {digest}",
        "Own templates": ", ".join(inputs["templates"]),
        "Software": ", ".join(f"{name} {version}" for name, version in record["versions"].items()),
    }
    return [(label, value) for label, value in entries.items() if value]


def _describe_hypothesis(hypothesis: HypothesisText, tests: list[HypothesisTest]) -> str:
    text = f"{hypothesis.null}; {hypothesis.variant} ({hypothesis.reference})."
    note = next(filter(None, map(describe_test_note, tests)), "")
    has_statistic = any(test.statistic is not None for test in tests)
    return f"{text} {'Here' if has_statistic else 'Not run'}: {note}." if note else text


def _format_test_result(test: HypothesisTest) -> str:
    return format_statistic(test) + ("" if test.p is None else f" ({format_p_value(test.p)})")
