import io
import re

import docx
import pytest
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.shared import Mm
from PIL import Image

import reportgen
from reportgen.report.blocks import Table, walk_blocks
from reportgen.report.document import Document
from reportgen.report.office.package import read_package, write_package
from tests.support import simulate_line


def save_word(directory, **options):
    analysis = reportgen.analyze(simulate_line(40), "y ~ x", **options)
    analysis.save(directory / "r.docx")
    return analysis, docx.Document(str(directory / "r.docx"))


def test_structure_and_house_style(tmp_path):
    Image.new("CMYK", (60, 20)).save(tmp_path / "logo.jpg")
    options = {"logo": tmp_path / "logo.jpg", "accent": "#aa1122", "paper": "letter"}
    analysis, word = save_word(tmp_path, title="<w:p/> & \x07", **options)
    model = Document(analysis.result).model

    def list_texts(style):
        return [paragraph.text for paragraph in word.paragraphs if paragraph.style.name == style]

    assert list_texts("Title") == ["<w:p/> & \ufffd"]
    assert list_texts("Heading 1") == [section.title for section in model.sections]
    blocks = walk_blocks(b for s in (model.front_page, *model.sections) for b in s.blocks)
    expected_row_counts = [len(block.rows) + 1 for block in blocks if isinstance(block, Table)]
    tables = word.element.xpath("//w:tbl[w:tr[1]/w:trPr/w:tblHeader]")
    assert [len(table.tr_lst) for table in tables] == expected_row_counts
    pictures = word.element.xpath("//wp:docPr")
    assert len({picture.get("id") for picture in pictures}) == len(pictures) > 4
    assert all(picture.get("descr") for picture in pictures)
    assert pictures[0].get("descr") == "Logo"
    assert str(word.styles["Heading 1"].font.color.rgb) == "AA1122"
    assert word.sections[0].page_width.inches == 8.5
    assert word.sections[0].footer.part.element.xpath("//w:fldSimple[@w:instr='PAGE']")


def test_localized_dotx_without_list_styles(tmp_path):
    template = docx.Document()
    template.add_paragraph("Sample text")
    template.sections[0].page_width = Mm(180)
    template.sections[0].header.paragraphs[0].text = "Letterhead"
    template.add_section()  # inherits the header
    template.styles["Heading 1"].font.name = "Garamond"
    template.styles["Heading 1"].style_id = "berschrift1"
    template.styles["Normal"].style_id = "Standard"
    for name in ("Caption", "List Number", "List Bullet"):
        template.styles[name].delete()
    for key, relationship in list(template.part.rels.items()):
        if relationship.reltype == RELATIONSHIP_TYPE.NUMBERING:
            del template.part.rels[key]
    template.save(file := io.BytesIO())
    parts = read_package(file.getvalue())
    content_types = parts["[Content_Types].xml"].replace(b"document.main", b"template.main")
    path = tmp_path / "firm.dotx"
    path.write_bytes(write_package(parts | {"[Content_Types].xml": content_types}))

    analysis, word = save_word(tmp_path, word_template=path)
    heading = next(p for p in word.paragraphs if p.text == "The data")
    assert (heading.style.style_id, heading.style.font.name) == ("berschrift1", "Garamond")
    assert word.styles["Caption"].base_style.style_id == "Standard"
    used_ids = word.element.xpath("(//w:pStyle | //w:rStyle | //w:tblStyle)/@w:val")
    assert set(used_ids) <= {style.style_id for style in word.styles}
    assert "Sample text" not in [paragraph.text for paragraph in word.paragraphs]
    assert word.sections[0].header.paragraphs[0].text == "Letterhead"
    assert round(word.sections[0].page_width.mm) == 180
    assert "word_template" not in analysis.record.settings


@pytest.mark.parametrize("content", [b"not a ZIP file", write_package({"a.txt": b""})])
def test_invalid_template(tmp_path, content):
    (tmp_path / "firm.docx").write_bytes(content)
    with pytest.raises(reportgen.InputError, match=re.escape("firm.docx is not a valid Word")):
        save_word(tmp_path, word_template=tmp_path / "firm.docx")
    assert not (tmp_path / "r.docx").exists()


def test_office_files_are_reproducible(tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    contents = []
    for timestamp in (1.8e9, 1.9e9):
        monkeypatch.setattr("time.time", lambda timestamp=timestamp: timestamp)
        paths = tmp_path / "r.docx", tmp_path / "r.xlsx"
        reportgen.analyze(simulate_line(40), "y ~ x").save(*paths)
        contents.append([path.read_bytes() for path in paths])
    assert contents[0] == contents[1]
