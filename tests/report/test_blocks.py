"""The document model holds the whole report, and writers need no knowledge of its sections."""

from copy import replace

import reportgen
from reportgen.report import document as document_module
from reportgen.report.blocks import (
    Column,
    Figure,
    Heading,
    ItemList,
    Paragraph,
    Section,
    Span,
    StatusMarks,
    Table,
    Title,
    walk_blocks,
)
from reportgen.report.chart_images import ChartImages
from reportgen.report.document import Document
from reportgen.report.html_writer import write_html
from reportgen.text.summary import STATUS_LABELS, STATUS_SYMBOLS
from tests.support import extract_visible_text, load_example, simulate_line


def extract_text(node):
    """A minimal plain-text writer."""
    match node:
        case str():
            return node
        case tuple() | list():
            return "".join(map(extract_text, node))
        case Span() | Paragraph() | Column():
            return extract_text(node.text)
        case StatusMarks():
            return "".join(
                STATUS_SYMBOLS[s] + STATUS_LABELS[s] * node.worded for s in node.statuses
            )
        case Title():
            return node.kicker + node.text + node.subtitle
        case Heading():
            return node.text + (
                STATUS_SYMBOLS[node.status] + STATUS_LABELS[node.status] if node.status else ""
            )
        case ItemList():
            return extract_text(node.items)
        case Table():
            return extract_text([node.caption, node.headings, node.rows, node.note])
        case Figure():
            return node.chart.title + node.chart.note
    return ""  # a line break or a sparkline


def test_blocks_contain_all_text_of_the_html():
    frame = load_example("salaries")
    options = {"test": frame, "predict": frame, "criteria": {"min_r2": 0.99}, "notes": "A note."}
    document = Document(reportgen.analyze(frame, "salary ~ years", title="Pay", **options).result)
    model = document.model
    text = extract_text(list(walk_blocks(model.front_page.blocks)))
    for number, section in enumerate(model.sections, 1):
        text += extract_text([str(number), section.title, *walk_blocks(section.blocks)])
    assert len(model.sections) == 11
    assert "".join(text.split()) == extract_visible_text(document.html.split("<main>")[1]).replace(
        " ", ""
    )


def test_new_section_needs_no_template(monkeypatch):
    table = Table("Costs", [Column("Item", 60, "text"), Column("Cost", 40)], [("<oven>", "12")])
    section = Section("budget", "Budget", [Heading("Totals", anchor="totals"), table])
    monkeypatch.setattr(document_module, "SECTION_BUILDERS", [lambda analysis: section])
    html = Document(reportgen.analyze(simulate_line(30), "y ~ x").result).html
    assert "1 Budget Totals Costs Item Cost <oven> 12 2 Methods" in extract_visible_text(html)
    assert 'href="#budget"' in html and 'href="#totals"' in html


def test_writer_reads_only_the_model():
    model = Document(reportgen.analyze(simulate_line(30), "y ~ x").result).model
    expected = write_html(model, ChartImages())
    assert write_html(replace(model, template_variables={}), ChartImages()) == expected
