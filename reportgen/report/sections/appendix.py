"""The analyst's notes, and the appendix on methods and provenance."""

from typing import Any

from reportgen.report.blocks import Block, Group, Heading, ItemList, Paragraph, Section, Span
from reportgen.report.reproduce import build_command
from reportgen.report.sections.layout import build_table, prefix_label
from reportgen.results.analysis_result import AnalysisResult
from reportgen.text.checks import list_check_texts
from reportgen.text.sections import appendix as text


def build_notes_section(analysis: AnalysisResult) -> Section:
    notes = [note for note in (analysis.settings.notes or "").split("\n\n") if note.strip()]
    blocks = [Paragraph(note, "typed") for note in notes]
    return Section("notes", text.NOTES_TITLE, blocks, {"notes": notes})


def build_appendix_section(analysis: AnalysisResult, record: dict[str, Any]) -> Section:
    thresholds, model_count = analysis.settings.thresholds, len(analysis.results)
    methods, command = text.describe_methods(analysis), build_command(record)
    rules = [(check.title, check.describe_rule(thresholds)) for check in list_check_texts()]
    widths = 17, 83 - 16 * model_count, *[16] * model_count
    tests = build_table(text.describe_tests(analysis), widths, text_columns=(0, 1))
    provenance = text.list_provenance(analysis, record)
    entries = [
        *(prefix_label(*entry) for entry in provenance),
        prefix_label(text.REPRODUCE_LABEL, Span(command, "code")),
        prefix_label(
            text.VERIFY_LABEL, text.VERIFY_INTRODUCTION, Span(text.VERIFY_COMMAND, "code")
        ),
    ]
    heading = Heading(text.PROVENANCE_HEADING, level=4)
    blocks: list[Block] = [
        Paragraph(methods, "small"),
        ItemList([prefix_label(*rule) for rule in rules], "small"),
        tests,
        Group([heading, *(Paragraph(entry, "fact") for entry in entries)], "grid"),
    ]
    variables = {
        "judging": methods,
        "rules": rules,
        "tests": tests,
        "provenance": provenance,
        "command": command,
    }
    return Section("appendix", text.TITLE, blocks, {"appendix": variables})
