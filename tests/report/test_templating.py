import base64
from copy import replace
from pathlib import Path

import pytest
from PIL import Image
from pypdf import PdfReader

import reportgen
from reportgen.report.chart_images import ChartImages
from reportgen.report.document import Document
from reportgen.report.html_writer import write_html
from tests.support import extract_visible_text, load_example, simulate_line

TEXT_SETTINGS = {
    "title": "Kiln <trial>",
    "organisation": "Example & Co",
    "notes": "The oven was new.",
    "prepared_by": "The analyst",
    "reviewed_by": "The second reader",
    "document_number": "QA-17",
}

RELEASED_TEMPLATES = Path(__file__).parent / "templates-0.1.0"


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def render_with_templates(templates):
    Path("overrides").mkdir()
    for name, text in templates.items():
        Path("overrides", name).write_text(text)
    reportgen.analyze(simulate_line(30), "y ~ x", templates="overrides").save("r.html")
    return Path("r.html").read_text(encoding="utf-8")


def test_style_settings_apply_to_html_and_pdf():
    Image.new("RGB", (37, 11), "green").save("logo.png")
    style_settings = {"logo": "logo.png", "accent": "#7a1f3d", "paper": "letter"}
    columns = {"labels": {"x": "firing time"}, "units": {"y": "MPa"}}
    reportgen.analyze(
        simulate_line(30), "y ~ x", **TEXT_SETTINGS, **style_settings, **columns
    ).save("r.html", "r.pdf")

    page, pdf = Path("r.html").read_text(encoding="utf-8"), PdfReader("r.pdf")
    pdf_text = " ".join(" ".join(pdf_page.extract_text() for pdf_page in pdf.pages).split())
    for text in (extract_visible_text(page), pdf_text):
        assert [
            value for value in (*TEXT_SETTINGS.values(), "firing time", "MPa") if value not in text
        ] == []
    assert "color: #7a1f3d" in page
    assert base64.b64encode(Path("logo.png").read_bytes()).decode() in page
    assert list(pdf.pages[0].mediabox) == [0, 0, 8.5 * 72, 11 * 72]
    assert any(item["/Width"] == 37 for item in pdf.pages[0]["/Resources"]["/XObject"].values())
    assert pdf.metadata.title == TEXT_SETTINGS["title"]


def test_override_replaces_or_includes_default_template():
    page = render_with_templates(
        {
            "fit.html": "<p>Override: {{ fit.formula }}</p>",
            "style.css": '{% include "default/style.css" %}\nh1 { font-style: italic; }',
        }
    )
    assert "<p>Override: y ~ x</p></section>" in page
    assert page.index("@page") < page.index("h1 { font-style: italic; }") < page.index("</style>")


def test_override_extends_default_template():
    extension = (
        '{% extends "default/report.html" %}{% block footer %}<p>Internal.</p>{% endblock %}'
    )
    assert extract_visible_text(render_with_templates({"report.html": extension})).endswith(
        "Internal."
    )
    assert reportgen.verify("r.html", simulate_line(30), templates="overrides").verified


@pytest.mark.parametrize(("text", "cause"), [("\n{% if %}", "line 2"), ("{{ nope }}", "'nope'")])
def test_invalid_template_raises_input_error(text, cause):
    with pytest.raises(reportgen.InputError, match=cause):
        render_with_templates({"fit.html": text})
    assert not Path("r.html").exists()


@pytest.mark.parametrize("has_optional_sections", [False, True])
def test_released_templates_render_the_same_text(has_optional_sections, skip_chart_rendering):
    """No predictor is a factor, because the released effects.html has no adjusted means."""
    frame = load_example("salaries")
    options = {"predict": frame, "criteria": {"min_r2": 0.1}, "notes": "A note."}
    analysis = (
        reportgen.analyze(frame, "salary ~ years", **options)
        if has_optional_sections
        else reportgen.analyze(simulate_line(30), "y ~ x + z")
    )
    model = Document(analysis.result).model
    expected = extract_visible_text(write_html(model, ChartImages()))
    templates = {path.name: path.read_text("utf-8") for path in RELEASED_TEMPLATES.iterdir()}
    for names in (templates, ["report.html"], ["parts.html"], templates.keys() - {"parts.html"}):
        overrides = {name: templates[name] for name in names}
        actual = extract_visible_text(
            write_html(replace(model, templates=overrides), ChartImages())
        )
        # This phrase is a literal in the released appendix.html.
        assert actual.replace("This file carries", "The HTML and PDF reports carry") == expected
