"""The text of the table of acceptance criteria."""

from reportgen.core.formatting import format_list
from reportgen.results.analysis_result import AnalysisResult
from reportgen.text.gates import MODEL_TITLES, describe_criteria
from reportgen.text.tables import MODEL_HEADINGS, TableText

TITLE = "Acceptance criteria"


def describe_criteria_table(analysis: AnalysisResult) -> TableText:
    rows = [
        (
            criterion.name,
            criterion.required,
            *(outcome.found for outcome in criterion.models.values()),
            "✓ Pass" if criterion.met else "✗ Fail",
        )
        for criterion in describe_criteria(analysis)
    ]
    models = list(MODEL_HEADINGS.values()) if analysis.recommended else ["Found"]
    return TableText(
        f"Applied to {format_list(MODEL_TITLES[key] for key in analysis.results)}",
        ("Criterion", "Required", *models, "Result"),
        rows,
        "" if analysis.specified.model.formula.intercept else "R² is measured about the mean.",
    )
