"""The fixed text of page one. `text.summary` builds its sentences."""

from reportgen.results.analysis_result import AnalysisResult
from reportgen.text.summary import STATUS_SYMBOLS, Summary
from reportgen.text.tables import MODEL_HEADINGS

TITLE = "Summary"
CHANGES_HEADING = "Since last time"
RELIABILITY_HEADING = "How far to trust it"
NEXT_STEPS_HEADING = "What to do next"
FAILURE_LABEL = f"{STATUS_SYMBOLS['violated']} Failed:"
_MAX_FORMULA_LENGTH = 500  # the model's section prints the whole formula


def format_kicker(analysis: AnalysisResult) -> str:
    settings, date = analysis.settings, f"{analysis.created:%Y-%m-%d}"
    parts = settings.organisation, "Regression report", settings.document_number
    return " · ".join(filter(None, (*parts, analysis.inputs.table.name, date)))


def list_verdict_headings(analysis: AnalysisResult) -> list[str]:
    return ["Check", *(MODEL_HEADINGS[key] for key in analysis.results), "What was found"]


def describe_formulas(summary: Summary) -> str:
    text = f"As asked: {_truncate_formula(summary.specified)}"
    if summary.recommended:
        text += f"\N{EM SPACE}Recommended: {_truncate_formula(summary.recommended)}"
    return text


def _truncate_formula(formula: str) -> str:
    if len(formula) <= _MAX_FORMULA_LENGTH:
        return formula
    return formula[:_MAX_FORMULA_LENGTH].rsplit(" ", 1)[0] + " …"
