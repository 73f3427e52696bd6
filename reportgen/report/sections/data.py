"""The data section: the read log, and descriptive statistics with sparklines."""

from collections.abc import Mapping
from itertools import islice

from reportgen.core.arrays import Values, to_factor
from reportgen.figures.registry import build_distribution_chart
from reportgen.report.blocks import Block, Cell, ItemList, Paragraph, Section
from reportgen.report.sections.layout import build_table
from reportgen.results.analysis_result import AnalysisResult
from reportgen.text.sections import data as text
from reportgen.text.tables import MAX_TABLE_ROW_COUNT, TableText


def build_data_section(analysis: AnalysisResult) -> Section:
    model = analysis.specified.model
    labels = model.sample.labels

    def append_sparklines(table: TableText, columns: Mapping[str, Values]) -> list[list[Cell]]:
        return [
            [*row, build_distribution_chart(labels.get_column_label(name), values, labels.redact)]
            for row, (name, values) in zip(table.rows, columns.items(), strict=True)
        ]

    predictors = dict(islice(model.numeric_predictors.items(), MAX_TABLE_ROW_COUNT - 1))
    numeric = {model.response: model.observed, **predictors}
    table = text.describe_numeric_columns(model, numeric)
    rows = append_sparklines(table, numeric)
    tables = [build_table(table, (21, *[11] * 5, 10, 14), text_columns=(0, 7), rows=rows)]
    if factors := {
        name: to_factor(model.sample.columns[name])
        for name in model.formula.terms_by_predictor
        if name in model.factors
    }:
        table = text.describe_factors(labels, factors)
        rows = append_sparklines(table, factors)
        tables.append(build_table(table, (21, 11, 54, 14), text_columns=(0, 2, 3), rows=rows))

    lead, read_log = text.describe_source(analysis), text.describe_read_log(analysis)
    blocks: list[Block] = [Paragraph(lead)]
    if read_log:
        blocks.append(ItemList(read_log, "small"))
    variables = {"lead": lead, "ledger": read_log, "tables": tables}
    return Section("data", text.TITLE, [*blocks, *tables], {"data": variables})
