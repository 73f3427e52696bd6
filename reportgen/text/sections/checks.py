"""The text around the verdicts in the section on assumptions."""

from reportgen.core.formatting import format_fixed
from reportgen.model.model import Model
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.statistics import find_influential_rows
from reportgen.text.checks import describe_verdict
from reportgen.text.tables import TableText

TITLE = "Its assumptions"
HARM_LABEL = "What it harms"
ADVICE_LABEL = "What to do"


def describe_advice(analysis: AnalysisResult, check_name: str) -> str:
    specified, recommended = analysis.specified, analysis.recommended
    is_flagged = specified.verdicts[check_name].is_flagged
    if is_flagged and recommended and recommended.verdicts[check_name].status == "ok":
        return "Use the recommended model, which passes this check."
    return describe_verdict(specified.assessment, check_name).advice


def describe_influential_rows(model: Model) -> TableText:
    rows = []
    for row in find_influential_rows(model):
        measures = row.cooks_d, row.leverage, row.studentized, row.dffits, row.largest_dfbetas
        rows.append(
            (model.sample.labels.get_row_label(row.row_index), *map(format_fixed, measures))
        )
    headings = "Row", "Cook's distance", "Leverage", "Studentized", "DFFITS", "Max. DFBETAS"
    return TableText("The most influential rows", headings, rows)
