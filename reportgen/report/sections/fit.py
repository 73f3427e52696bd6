"""A model's formula, equation, fit statistics and coefficients."""

from msgspec import Struct

from reportgen.formula.shapes import find_shape_calls
from reportgen.report.blocks import Block, Inline, LineBreak, Paragraph, Section, Span, Table
from reportgen.report.sections.layout import build_table, drop_empty_columns
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.result import ModelResult
from reportgen.text.sections import fit as text
from reportgen.text.sections.shapes import describe_shape_parameters


class FitContent(Struct, frozen=True):
    """The template variables `fit` and `recommended.fit`."""

    formula: str
    equations: list[str]
    lead: str
    tables: list[Table]


def build_fit_section(analysis: AnalysisResult) -> Section:
    fit = build_fit_content(analysis.specified)
    return Section("fit", text.TITLE, arrange_fit(fit), {"fit": fit})


def build_fit_content(result: ModelResult) -> FitContent:
    model = result.model
    tables = [build_table(text.describe_coefficients(result), (23, 11, 11, 7, 8, 9, 23, 8))]
    if find_shape_calls(model.formula):
        tables.append(build_table(describe_shape_parameters(result), (30, 17, 14, 13, 26)))
    if model.fit.rank > 2:  # with one slope, the term test repeats the overall F test
        tables.append(build_table(text.describe_term_tests(result), (48, 12, 14, 13, 13)))
    tables = [drop_empty_columns(table) for table in tables]
    equations = text.format_equations(result)
    return FitContent(str(model.formula), equations, text.describe_fit(result), tables)


def arrange_fit(fit: FitContent, *introduction: Block) -> list[Block]:
    lines: list[Inline] = [part for equation in fit.equations for part in (LineBreak(), equation)]
    return [
        Paragraph((text.FORMULA_LABEL, Span(fit.formula, "code")), "opening"),
        *introduction,
        Paragraph(tuple(lines[1:]), "formula"),
        Paragraph(fit.lead),
        *fit.tables,
    ]
