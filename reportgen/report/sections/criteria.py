"""The section on acceptance criteria."""

from reportgen.report.blocks import Section
from reportgen.report.sections.layout import build_table
from reportgen.results.analysis_result import AnalysisResult
from reportgen.text.sections import criteria as text


def build_criteria_section(analysis: AnalysisResult) -> Section:
    if not analysis.criteria:
        return Section("criteria", text.TITLE, [], {"criteria": None})
    model_count = len(analysis.results)
    widths = 28, 18, *[42 // model_count] * model_count, 12
    table_text = text.describe_criteria_table(analysis)
    table = build_table(table_text, widths, text_columns=range(len(widths)))
    return Section("criteria", text.TITLE, [table], {"criteria": table})
