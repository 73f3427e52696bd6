"""The section on assumptions, with one subsection per check."""

from msgspec import Struct

from reportgen.figures.chart import Chart
from reportgen.figures.registry import build_check_charts
from reportgen.report.blocks import Block, Group, Heading, Paragraph, Section, Table
from reportgen.report.sections.layout import (
    arrange_beside_chart,
    arrange_in_pairs,
    build_table,
    prefix_label,
)
from reportgen.results.analysis_result import AnalysisResult
from reportgen.text.checks import CheckText, VerdictText, describe_verdict, list_check_texts
from reportgen.text.evidence import describe_evidence
from reportgen.text.sections import checks as text


class _Subsection(Struct, frozen=True):
    """An element of the template variable `checks`."""

    name: str
    title: str
    verdict: VerdictText
    advice: str
    evidence: str
    tables: list[Table]
    charts: list[Chart]


def build_checks_section(analysis: AnalysisResult) -> Section:
    subsections = [_build_subsection(analysis, check) for check in list_check_texts()]
    blocks = [block for subsection in subsections for block in _arrange_subsection(subsection)]
    return Section("checks", text.TITLE, blocks, {"checks": subsections})


def _build_subsection(analysis: AnalysisResult, check: CheckText) -> _Subsection:
    assessment, settings, tables = analysis.specified.assessment, analysis.settings, []
    is_flagged = assessment.verdicts[check.name].is_flagged
    if check.name == "influence" and is_flagged and not settings.redact:
        tables = [build_table(text.describe_influential_rows(assessment.model), (25, *[15] * 5))]
    return _Subsection(
        check.name,
        check.title,
        describe_verdict(assessment, check.name),
        text.describe_advice(analysis, check.name),
        describe_evidence(assessment, check),
        tables,
        build_check_charts(assessment, check.name, settings.all_plots),
    )


def _arrange_subsection(check: _Subsection) -> list[Block]:
    labelled = {text.HARM_LABEL: check.verdict.harm, text.ADVICE_LABEL: check.advice}
    paragraphs = [
        Paragraph(check.verdict.text),
        *(Paragraph(prefix_label(label, value)) for label, value in labelled.items() if value),
        *([Paragraph(check.evidence, "note")] if check.evidence else []),
    ]
    # Of an odd number of charts, the first goes beside the text. Otherwise the first pair stays
    # on the heading's page.
    is_odd = len(check.charts) % 2
    pairs = arrange_in_pairs(check.charts[is_odd:])
    lead: list[Block] = [
        Heading(check.title, status=check.verdict.status, anchor=check.name),
        arrange_beside_chart(paragraphs, check.charts[0] if is_odd else None),
    ]
    split = 0 if is_odd else 1
    return [Group([*lead, *pairs[:split]], "check-lead"), *pairs[split:], *check.tables]
