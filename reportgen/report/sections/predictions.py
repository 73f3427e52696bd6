"""The section on holdout scores and predictions for new rows."""

from reportgen.report.blocks import Section
from reportgen.report.sections.layout import build_table
from reportgen.results.analysis_result import AnalysisResult
from reportgen.text.sections import predictions as text


def build_predictions_section(analysis: AnalysisResult) -> Section:
    tables = []
    if analysis.scores:
        tables.append(build_table(text.describe_scores(analysis), (22, 14, 14, 14, 14, 22)))
    if analysis.predictions is not None and not analysis.settings.redact:
        table = text.describe_predictions(analysis, analysis.predictions)
        tables.append(build_table(table, (22, 10, 10, 20, 20, 18), text_columns=(0, 5)))
    variables = {"tables": tables} if tables else None
    return Section("predictions", text.TITLE, tables, {"predictions": variables})
