"""The sections on the transformation search and on the recommended model."""

from copy import replace

from reportgen.figures.chart import Chart
from reportgen.figures.linearity import build_box_cox_chart
from reportgen.figures.registry import build_check_charts
from reportgen.report.blocks import Block, Cell, Paragraph, Section, StatusMarks
from reportgen.report.sections.fit import arrange_fit, build_fit_content
from reportgen.report.sections.layout import arrange_beside_chart, arrange_in_pairs, build_table
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.result import ModelResult
from reportgen.text import recommendation
from reportgen.text.checks import describe_verdict, list_check_texts
from reportgen.text.sections import transformations as text


def build_search_section(analysis: AnalysisResult) -> Section:
    search, specified = analysis.search, analysis.specified
    best = search.best or next(c for c in search.candidates if c.formula == specified.model.formula)
    table_text = text.describe_candidates(analysis)
    table = build_table(
        table_text,
        (18, 38, 8, 10, 10, 16),
        text_columns=(0, 5),
        code_columns=(1,),
        rows=[
            (*row, StatusMarks(tuple(candidate.statuses.values())))
            for row, candidate in zip(table_text.rows, search.candidates, strict=True)
        ],
        highlight=search.candidates.index(best),
    )
    lead = recommendation.describe_recommendation(analysis)
    paragraphs = [
        *recommendation.describe_rankings(analysis),
        *recommendation.describe_power_estimates(analysis),
    ]
    skipped, box_cox = text.describe_skipped_candidates(analysis), specified.assessment.box_cox
    chart = build_box_cox_chart(specified.model, box_cox) if box_cox else None
    blocks: list[Block] = [
        Paragraph(lead, "opening"),
        table,
        arrange_beside_chart([Paragraph(paragraph) for paragraph in paragraphs + skipped], chart),
    ]
    variables = {
        "lead": lead,
        "table": table,
        "skipped": skipped,
        "paragraphs": paragraphs,
        "chart": chart,
    }
    return Section("transformations", text.SEARCH_TITLE, blocks, {"search": variables})


def build_recommended_section(analysis: AnalysisResult) -> Section:
    if not (result := analysis.recommended):
        return Section("recommended", text.RECOMMENDED_TITLE, [], {"recommended": None})
    rows: list[list[Cell]] = [
        [
            check.title,
            StatusMarks((analysis.specified.verdicts[check.name].status,), worded=True),
            StatusMarks((result.verdicts[check.name].status,), worded=True),
            describe_verdict(result.assessment, check.name).text,
        ]
        for check in list_check_texts()
    ]
    table = build_table(text.VERDICT_TABLE, (15, 15, 15, 55), text_columns=range(4), rows=rows)
    lead, fit = text.introduce_recommended_model(analysis), build_fit_content(result)
    charts = _build_comparison_charts(analysis.specified, result, analysis.settings.all_plots)
    blocks = [*arrange_fit(fit, Paragraph(lead)), table, *arrange_in_pairs(charts)]
    variables = {"lead": lead, "fit": fit, "verdicts": table, "charts": charts}
    return Section("recommended", text.RECOMMENDED_TITLE, blocks, {"recommended": variables})


def _build_comparison_charts(
    specified: ModelResult, recommended: ModelResult, all_plots: bool
) -> list[Chart]:
    """Before-and-after pairs for the checks whose status changed, then the unpaired charts."""
    paired, unpaired = [], []
    for name, verdict in recommended.verdicts.items():
        has_changed = verdict.status != specified.verdicts[name].status
        is_calibration = name == "linearity" and recommended.model.family.name == "binomial"
        if has_changed or verdict.is_flagged or all_plots or is_calibration:
            charts = _build_labelled_charts(text.AFTER, recommended, name, all_plots)
            if has_changed and charts:
                paired += [*_build_labelled_charts(text.BEFORE, specified, name), charts.pop(0)]
            unpaired += charts
    return paired + unpaired


def _build_labelled_charts(
    label: str, result: ModelResult, check_name: str, all_plots: bool = False
) -> list[Chart]:
    charts = build_check_charts(result.assessment, check_name, all_plots, main_only=True)
    return [replace(chart, title=f"{label}. {chart.title}") for chart in charts]
