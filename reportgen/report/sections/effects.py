"""The effects of the reported model, and their sensitivity to the estimator."""

from reportgen.figures.effects import build_difference_chart, build_effect_chart
from reportgen.report.blocks import Block, Paragraph, Section
from reportgen.report.sections.layout import arrange_in_pairs, build_table
from reportgen.results.analysis_result import AnalysisResult
from reportgen.text.effect_phrases import describe_finding
from reportgen.text.sections import effects as text

_DEFAULT_CHART_COUNT, _MAX_CHART_COUNT = 5, 50


def build_effects_section(analysis: AnalysisResult) -> Section:
    result, lead = analysis.reported, text.introduce_effects(analysis)
    table = build_table(text.describe_effects(result), (50, 14, 26, 10))
    chart_count = _MAX_CHART_COUNT if analysis.settings.all_plots else _DEFAULT_CHART_COUNT
    charts = [
        build_effect_chart(result, predictor.column, describe_finding(result, predictor))
        for predictor in result.predictor_effects[1:chart_count]  # the first is on page one
    ]
    blocks: list[Block] = [Paragraph(lead, "opening"), table]
    columns = [each.column for each in result.predictor_effects[:chart_count]]
    if columns := [column for column in columns if column in result.adjusted_means]:
        blocks.append(build_table(text.describe_adjusted_means(result, columns), (44, 26, 30)))
    columns = [column for column in columns if result.adjusted_means[column].differences]
    if columns and not result.model.fit.is_perfect:
        blocks.append(build_table(text.describe_differences(result, columns), (50, 14, 26, 10)))
        chart_columns = columns if analysis.settings.all_plots else columns[:1]
        charts += [build_difference_chart(result, column) for column in chart_columns]
    blocks += arrange_in_pairs(charts)
    sensitivity = None
    if result.predictor_effects and not result.model.fit.is_perfect:
        sensitivity = build_table(
            text.describe_sensitivity(result),
            (34, 13, 25, 28),
            text_columns=(0, 3),
            highlight=list(result.estimators).index(result.estimator.name),
        )
        blocks.append(sensitivity)
    if omitted := text.describe_omitted_variables(analysis):
        blocks.append(Paragraph(omitted))
    variables = {
        "lead": lead,
        "effects": table,
        "charts": charts,
        "survival": sensitivity,
        "omitted": omitted,
    }
    return Section("effects", text.TITLE, blocks, {"effects": variables})
