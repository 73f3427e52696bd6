"""The PDF's structure tree, images and page one."""

import io
from collections import Counter
from copy import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pypdf import PdfReader

import reportgen
from reportgen.figures.renderer import render_chart
from reportgen.report.blocks import Figure, Paragraph, walk_blocks
from reportgen.report.document import Document
from reportgen.report.html_writer import write_pdf
from reportgen.text.sections.fit import format_equations
from tests.support import load_example

WARNING = "A column has a long name, and this sentence about it does not fit on one line. " * 2


@pytest.fixture(scope="module")
def document():
    return Document(reportgen.analyze(load_example("salaries"), "salary ~ years").result)


def walk_elements(element):
    yield element
    for child in element["/K"]:
        if not isinstance(child, int):
            yield from walk_elements(child.get_object())


def test_structure_tree_has_headings_tables_and_alt_text(document):
    pdf = PdfReader(io.BytesIO(document.pdf))
    root = pdf.root_object["/StructTreeRoot"]
    elements = list(walk_elements(root["/K"][0].get_object()))
    assert pdf.root_object["/MarkInfo"]["/Marked"].value
    assert {"/H1", "/H2", "/P", "/Table", "/TH", "/TD", "/LI"} <= {e["/S"] for e in elements}
    figures = [element for element in elements if element["/S"] == "/Figure"]
    assert len(figures) > 10 and all(len(figure["/Alt"]) > 10 for figure in figures)
    for parents in root["/ParentTree"]["/Nums"][1::2]:
        for content_id, parent in enumerate(parents):
            assert Counter(k for k in parent["/K"] if isinstance(k, int))[content_id] == 1
    titles = [item.title for item in pdf.outline if not isinstance(item, list)]
    assert len(titles) == 1 + len(document.model.sections)


def test_charts_are_lossless(document):
    images = PdfReader(io.BytesIO(document.pdf)).pages[0]["/Resources"]["/XObject"].values()
    blocks = walk_blocks(document.model.get_blocks("checks"))
    chart = next(block.chart for block in blocks if isinstance(block, Figure))
    expected = Image.open(io.BytesIO(render_chart(chart))).tobytes()
    assert expected in [image.get_object().get_data() for image in images]


@pytest.mark.parametrize(
    ("paper", "warning_count", "page_count"),
    [("a4", 3, 1), ("letter", 3, 1), ("letter", 12, 1), ("letter", 40, 2)],
)
def test_summary_is_fitted_to_page_one(document, paper, warning_count, page_count):
    model = document.model
    blocks = [*model.front_page.blocks, *[Paragraph(WARNING, "warning")] * warning_count]
    model = replace(
        model,
        settings=model.settings.__replace__(paper=paper),
        front_page=replace(model.front_page, blocks=blocks),
        sections=(),
    )
    pages = PdfReader(io.BytesIO(write_pdf(model))).pages
    assert (len(pages) == 1) == (page_count == 1)
    assert sum(page.extract_text().count("A column has") > 0 for page in pages) >= page_count


def test_equation_has_every_term():
    columns = ["y", *(f"x{index}" for index in range(14))]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 15)), columns=columns)
    result = reportgen.analyze(frame, y="y", x=columns[1:]).result.specified
    (equation,) = format_equations(result)
    assert equation.count("×") == 14 and equation.endswith("x13")
