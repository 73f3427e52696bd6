"""The sections on the totals over test rows, and on --calibration."""

from copy import replace

from reportgen.report.blocks import Block, Figure, Paragraph, Section
from reportgen.report.sections.layout import build_table
from reportgen.results.analysis_result import AnalysisResult
lazy from reportgen.figures.totals import build_totals_chart
lazy from reportgen.text import calibration as calibration_text
lazy from reportgen.text import totals as totals_text


def build_totals_section(analysis: AnalysisResult) -> Section:
    if not (totals := analysis.totals):
        return Section("totals", "", [])
    table = totals_text.describe_totals_table(analysis, totals)
    blocks: list[Block] = [
        Paragraph(totals_text.describe_totals(analysis, totals)),
        build_table(table, (9, 16, 16, 16, 29, 14), text_columns=()),
    ]
    if not analysis.is_comparison:  # otherwise the chart is on page one
        chart = build_totals_chart(analysis, totals)
        blocks.append(Figure(replace(chart, size="wide"), chart))
    return Section("totals", totals_text.TITLE, blocks)


def build_calibration_section(analysis: AnalysisResult) -> Section:
    if not (calibration := analysis.calibration):
        return Section("calibration", "", [])
    result, text = analysis.specified, calibration_text
    blocks: list[Block] = [
        Paragraph(text.describe_limits(result, calibration)),
        build_table(text.describe_standards(result, calibration), (20,) * 5, text_columns=())
        if calibration.standards
        else Paragraph(text.describe_missing_standards(result)),
    ]
    return Section("calibration", text.TITLE, blocks)
