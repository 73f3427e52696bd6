"""Page one."""

from copy import replace

from reportgen.figures.chart import Chart
from reportgen.figures.effects import build_effect_chart
from reportgen.report.blocks import (
    Block,
    Cell,
    Column,
    Figure,
    Group,
    Heading,
    ItemList,
    LineBreak,
    Paragraph,
    Section,
    Span,
    StatusMarks,
    Table,
    Title,
)
from reportgen.results.analysis_result import AnalysisResult
from reportgen.text.sections import summary as text
from reportgen.text.summary import STATUS_SYMBOLS, Summary
lazy from reportgen.figures.changes import build_changes_chart
lazy from reportgen.figures.totals import build_totals_chart


def build_headline_chart(analysis: AnalysisResult, summary: Summary) -> Chart | None:
    result = analysis.reported
    if analysis.totals and analysis.is_comparison:
        return replace(build_totals_chart(analysis, analysis.totals), size="wide", height=None)
    if analysis.changes and (chart := build_changes_chart(analysis.changes, result.model)):
        return replace(chart, size="wide", height=None)
    if not result.headline_predictors:
        return None
    baseline = analysis.specified if analysis.recommended else None
    chart = build_effect_chart(
        result, result.headline_predictors[0].column, summary.chart_title, baseline
    )
    return replace(chart, size="wide", height=None)


def build_summary_section(
    analysis: AnalysisResult, summary: Summary, chart: Chart | None
) -> Section:
    narrow_chart = replace(chart, size="half", height=480) if chart else None
    subtitle = summary.question if analysis.settings.title else ""
    answers = [
        Paragraph(answer, "further" if index else "first")
        for index, answer in enumerate(summary.answers)
    ]
    failure_label = Span(text.FAILURE_LABEL, "violated")
    warning_label = Span(STATUS_SYMBOLS["caution"], "caution")
    blocks: list[Block] = [
        Title(summary.title, text.format_kicker(analysis), subtitle),
        Group([*answers, Paragraph(summary.context, "context")], "answer"),
        *(Paragraph((failure_label, f" {failure}."), "warning") for failure in summary.failures),
        *(Paragraph((warning_label, f" {warning}"), "warning") for warning in summary.warnings),
        *([Heading(text.CHANGES_HEADING)] if summary.changes else []),
        *map(Paragraph, summary.changes),
        *([Figure(chart, narrow_chart)] if chart else []),
        Heading(text.RELIABILITY_HEADING),
        Paragraph((Span(summary.trust, summary.tone), f" {summary.reason}")),
        _build_verdict_table(analysis, summary),
        Paragraph(text.describe_formulas(summary), "note"),
        Heading(text.NEXT_STEPS_HEADING),
        ItemList(summary.next_steps, is_ordered=True),
    ]
    variables = {
        "summary": summary,
        "chart": chart,
        "phone_chart": narrow_chart,
        "data_name": analysis.inputs.table.name,
    }
    return Section("summary", text.TITLE, blocks, variables)


def _build_verdict_table(analysis: AnalysisResult, summary: Summary) -> Table:
    check, *models, finding = text.list_verdict_headings(analysis)
    columns = [
        Column(check, 19, "text"),
        *(Column(title, 14, "status") for title in models),
        Column(finding, 81 - 14 * len(models), "text"),
    ]
    rows: list[list[Cell]] = [
        [
            (line.title, LineBreak(), Span(line.technical_title, "term")),
            *(StatusMarks((s,), worded=True) for s in (line.specified, line.recommended) if s),
            (Span(f"{line.about}:", "about"), f" {line.text}") if line.about else line.text,
        ]
        for line in summary.verdicts
    ]
    return Table("", columns, rows, is_stacked=True)
