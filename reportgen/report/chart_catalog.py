"""The charts of an analysis by name, for `Analysis.plot`."""

from collections.abc import Iterator
from copy import replace

from reportgen.figures.chart import Chart
from reportgen.figures.effects import build_effect_chart
from reportgen.figures.registry import build_check_charts
from reportgen.report.blocks import Figure, Table, walk_blocks
from reportgen.report.document import Document
from reportgen.results.result import ModelResult
from reportgen.text.effect_phrases import describe_finding


def collect_charts(document: Document, result: ModelResult) -> dict[str, Chart]:
    """Every chart of the checks and effects of `result`, then the document's other charts.

    A chart without a name takes that of its check or section, numbered if it repeats.
    """
    charts: dict[str, Chart] = {}
    for default_name, chart in _generate_charts(document, result):
        name, number = chart.name or default_name, 1
        while not chart.name and name in charts:
            name = f"{default_name}_{(number := number + 1)}"
        charts.setdefault(name, chart)
    return charts


def _generate_charts(document: Document, result: ModelResult) -> Iterator[tuple[str, Chart]]:
    for check in result.verdicts:
        for chart in build_check_charts(result.assessment, check, all_plots=True):
            yield check, chart
    for predictor in result.predictor_effects:
        chart = build_effect_chart(result, predictor.column, describe_finding(result, predictor))
        yield "effect", chart
    for block in walk_blocks(document.model.front_page.blocks):
        if isinstance(block, Figure):
            yield "summary", replace(block.chart, name="")
    for section in document.model.sections:
        for block in walk_blocks(section.blocks):
            if isinstance(block, Figure):
                yield section.name, block.chart
            elif isinstance(block, Table):
                cells = (cell for row in block.rows for cell in row)
                yield from ((section.name, cell) for cell in cells if isinstance(cell, Chart))
