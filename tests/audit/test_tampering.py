"""`verify` detects edits to the data, the record, the HTML and the PDF."""

import base64
import io
import re

import pandas as pd
import pytest
from PIL import Image, ImageDraw
from pypdf import PdfWriter
from pypdf.annotations import FreeText

import reportgen
from reportgen.cli.main import main


def get_subjects(findings):
    return [finding.subject for finding in findings]


def verify_report(report_directory, report):
    return reportgen.verify(report, report_directory / "data.csv")


@pytest.fixture
def verify_edited_html(report_directory, tmp_path):
    """Verifies the HTML report as a function rewrites it."""

    def verify_rewritten(rewrite):
        page = (report_directory / "report.html").read_text(encoding="utf-8")
        assert rewrite(page) != page
        (tmp_path / "edited.html").write_bytes(rewrite(page).encode())
        return verify_report(report_directory, "edited.html")

    return verify_rewritten


@pytest.fixture
def pdf(report_directory, reuse_rendered_pdf):
    return PdfWriter(clone_from=report_directory / "report.pdf")


@pytest.mark.parametrize("kind", ["json", "html", "pdf"])
def test_edited_data_cell_is_detected(report_directory, kind, capsys):
    frame = pd.read_csv(report_directory / "data.csv")
    frame.loc[7, "y"] += 0.01
    frame.to_csv("data.csv", index=False)
    assert main(["verify", str(report_directory / f"report.{kind}"), "--data", "data.csv"]) == 1
    output = capsys.readouterr().out
    assert output.startswith("NOT VERIFIED")
    assert "The data are not those" in output
    assert "coefficients › x › estimate" in output


def test_edited_unused_column_is_detected(report_directory):
    pd.read_csv(report_directory / "data.csv").assign(z=0).to_csv("data.csv", index=False)
    assert get_subjects(
        reportgen.verify(report_directory / "report.json", "data.csv").differences
    ) == ["data"]


def test_unrelated_table_is_detected(report_directory):
    verification = reportgen.verify(
        report_directory / "report.json", pd.DataFrame({"a": [1, 2, 3]})
    )
    assert (get_subjects(verification.differences), get_subjects(verification.unchecked)) == (
        ["data"],
        ["record"],
    )


@pytest.mark.parametrize(
    "key_path",
    [
        ("model", "coefficients", 1, "estimate"),
        ("model", "coefficients", 1, "p"),
        ("model", "fit", "r2"),
        ("model", "tests", "shapiro_wilk", "p"),
        ("model", "effects", 0, "ci_low"),
        ("search", "candidates", 0, "cv_r2"),
        ("predictor", "specified", "coefficients", 0),
    ],
)
def test_edit_in_fourth_digit_is_detected(report_directory, record, write_record, key_path):
    part = record
    for key in key_path[:-1]:
        part = part[key]
    part[key_path[-1]] *= 1.001
    (finding,) = verify_report(report_directory, write_record(record)).differences
    assert (finding.subject, len(finding.details)) == ("record", 1)


def test_tolerance_is_scale_invariant(report_directory, write_record):
    frame = pd.read_csv(report_directory / "data.csv").eval("y = y * 1e-12")
    record = reportgen.analyze(frame, "y ~ x").to_dict()
    record["model"]["coefficients"][1]["estimate"] *= 1.001
    assert get_subjects(reportgen.verify(write_record(record), frame).differences) == ["record"]


def test_edited_status_and_deleted_key_are_detected(report_directory, record, write_record):
    record["model"]["verdicts"]["linearity"]["status"] = "caution"
    del record["model"]["tests"]["reset"]
    output = str(verify_report(report_directory, write_record(record)))
    assert 'linearity › status: the record has "caution", but recomputing gives "ok"' in output
    assert "reset: the record has nothing" in output


def test_edited_embedded_record_is_detected(verify_edited_html):
    verification = verify_edited_html(lambda page: page.replace('"rows_used":40', '"rows_used":41'))
    assert get_subjects(verification.differences) == ["record"]


def test_edited_html_text_is_detected(verify_edited_html):
    (finding,) = verify_edited_html(lambda page: page.replace("40 rows", "400 rows", 1)).differences
    assert finding.subject == "text"
    assert re.search('says ".*400 rows.*" where it should say ".* 40 rows', finding.details[0])


def test_injected_css_is_detected(verify_edited_html):
    verification = verify_edited_html(
        lambda page: page.replace("</style>", "table{display:none}</style>")
    )
    assert get_subjects(verification.differences) == ["drawing"]


def test_edited_html_image_is_detected(verify_edited_html):
    def draw_dot(match):
        image = Image.open(io.BytesIO(base64.b64decode(match[0]))).convert("RGB")
        ImageDraw.Draw(image).ellipse((300, 20, 306, 26), "red")
        image.save(png := io.BytesIO(), "PNG")
        return base64.b64encode(png.getvalue()).decode()

    verification = verify_edited_html(
        lambda page: re.sub(r'(?<=png;base64,)[^"]+', draw_dot, page, count=1)
    )
    assert verification.differences[0].details == ("picture 1 is not the one that the data give",)


def test_line_endings_are_ignored(verify_edited_html):
    assert verify_edited_html(lambda page: page.replace("\n", "\r\n")).verified


def test_edited_pdf_text_is_detected(report_directory, pdf):
    # The text is in glyph numbers; the fonts' maps to Unicode tell which are 4 and 9.
    fonts = pdf.pages[0]["/Resources"]["/Font"].values()
    maps = b"".join(font["/ToUnicode"].get_data() for font in fonts)
    four, nine = (re.search(rb"<(\w{4}) ?> ?<003%d>" % digit, maps)[1] for digit in (4, 9))
    drawing = pdf.pages[0]["/Contents"].get_object()
    drawing.set_data(
        re.sub(rb"(<(?:\w{4})*?)" + four, rb"\g<1>" + nine, drawing.get_data(), count=1)
    )
    pdf.write("edited.pdf")
    finding = verify_report(report_directory, "edited.pdf").differences[0]
    assert finding.subject == "text"
    actual, expected = re.search(
        'says "(.*)" where it should say "(.*)"', finding.details[0]
    ).groups()
    assert [pair for pair in zip(actual, expected, strict=True) if len(set(pair)) > 1] == [
        ("9", "4")
    ]


def test_pdf_overlay_is_detected(report_directory, pdf):
    drawing = pdf.pages[0]["/Contents"].get_object()
    drawing.set_data(drawing.get_data() + b"\n1 g 50 600 400 40 re f")
    pdf.write("edited.pdf")
    (finding,) = verify_report(report_directory, "edited.pdf").differences
    assert finding.details == ("something is drawn on a page differently",)


def test_edited_pdf_image_is_detected(report_directory, pdf):
    name = re.search(rb"(/i\w+) Do", pdf.pages[0].get_contents().get_data())[1].decode()
    figure = pdf.pages[0]["/Resources"]["/XObject"][name]
    image = Image.frombytes("RGB", (figure["/Width"], figure["/Height"]), figure.get_data())
    ImageDraw.Draw(image).ellipse((300, 20, 306, 26), "steelblue")
    figure.set_data(image.tobytes())
    pdf.write("edited.pdf")
    (finding,) = verify_report(report_directory, "edited.pdf").differences
    assert finding.details == ("a picture is not the one that the data give",)


def test_pdf_annotation_is_detected(report_directory, pdf):
    pdf.add_annotation(0, FreeText(text="R² = 0.99", rect=(50, 600, 200, 640)))
    pdf.write("edited.pdf")
    (finding,) = verify_report(report_directory, "edited.pdf").differences
    assert "annotation" in finding.details[0]


def test_reserialized_pdf_verifies(report_directory, pdf):
    pdf.write("again.pdf")
    assert verify_report(report_directory, "again.pdf").verified
