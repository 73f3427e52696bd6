"""The empty Word document that a report is written into: page setup, styles and numbering."""

import io
import re
import zipfile
from typing import Any

import docx
from docx.document import Document
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.parts.numbering import NumberingPart
from docx.shared import Mm
from markupsafe import Markup

from reportgen.core.errors import InputError
from reportgen.core.settings import Settings
from reportgen.report.office.package import INVALID_XML_CHARACTERS, read_package, write_package
from reportgen.report.templating import render_template

_PAGE_SIZES = {"a4": (210, 297), "letter": (215.9, 279.4)}  # mm
_LIST_LABELS = {"ListBullet": "•", "ListNumber": "%1."}
_NAMESPACES = Markup(nsdecls("w", "r", "wp", "a", "pic"))


def render_xml(name: str, **context: Any) -> Any:
    """Render and parse a template of templates/word."""
    text = render_template(f"word/{name}.xml", {}, namespaces=_NAMESPACES, **context)
    return parse_xml(re.sub(INVALID_XML_CHARACTERS, "\ufffd", text).strip())


def create_document(template: bytes | None, settings: Settings) -> tuple[Document, dict[str, str]]:
    """Return the document, and its style ID for each style ID of templates/word/styles.xml."""
    default_styles = render_xml("styles", settings=settings)
    if template is None:
        word = _create_blank_document(settings)
        word.styles.element[:] = [default_styles[0]]  # the document defaults
    else:
        word = _open_template(template, settings)
        _remove_content(word)
    section = word.sections[0]
    if not (section.page_width and section.page_height):
        section.page_width, section.page_height = map(Mm, _PAGE_SIZES[settings.paper])
    if template is None or section.left_margin is None or section.right_margin is None:
        section.left_margin = section.right_margin = Mm(18)
        section.top_margin = section.bottom_margin = Mm(17)
        section.header_distance = section.footer_distance = Mm(9)

    styles = word.styles.element
    existing_ids = {(style.name_val or "").lower(): style.styleId for style in styles.style_lst}
    style_ids, labels = {}, dict(_LIST_LABELS)
    for style in default_styles.style_lst:
        # Matched by name, because a localized Word translates the IDs.
        style_id = existing_ids.get(style.name_val.lower(), style.styleId)
        style_ids[style.styleId] = style_id
        if styles.get_by_id(style_id) is None:
            for reference in style.xpath("w:basedOn | w:next"):
                reference.val = style_ids[reference.val]
            styles.append(style)
            labels |= {"Heading1": "%1"} if style_id == "Heading1" else {}
    for default_id, label in labels.items():
        _add_numbering(word, style_ids[default_id], label)
    return word, style_ids


def restart_numbering(word: Document, style_id: str) -> int:
    """Return the ID of a new list in the numbering format of `style_id`, starting at 1."""
    numbering = _get_numbering(word)
    number = numbering.add_num(_find_abstract_id(word, style_id))
    number.add_lvlOverride(0).add_startOverride(1)
    return int(number.numId)


def _create_blank_document(settings: Settings) -> Document:
    word = docx.Document()
    section = word.sections[0]
    section.page_width, section.page_height = map(Mm, _PAGE_SIZES[settings.paper])
    section.different_first_page_header_footer = True
    _get_numbering(word)[:] = []
    for mode in word.settings.element.xpath("//w:compatSetting[@w:name='compatibilityMode']"):
        mode.set(qn("w:val"), "15")  # otherwise Word opens the file in compatibility mode
    return word


def _open_template(content: bytes, settings: Settings) -> Document:
    try:
        parts = read_package(content)
        # A .dotx differs from a .docx only in this content type, which python-docx refuses.
        parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(
            b"wordprocessingml.template.main", b"wordprocessingml.document.main"
        )
        word = docx.Document(io.BytesIO(write_package(parts)))
        word.element.body.get_or_add_sectPr()
    except zipfile.BadZipFile, AttributeError, KeyError, SyntaxError, ValueError:
        raise InputError(
            f"--word-template {settings.word_template} is not a valid Word file; "
            "save it as .docx or .dotx, without macros or a password"
        ) from None
    return word


def _remove_content(word: Document) -> None:
    """Keep the last section, with the headers and footers that it inherits from earlier ones."""
    *earlier_sections, last_section = word.element.sectPr_lst
    for section in reversed(earlier_sections):
        for reference in section.xpath("w:headerReference | w:footerReference"):
            if all(own.type_ != reference.type_ for own in last_section.findall(reference.tag)):
                last_section.insert(0, reference)
    word.element.body.clear_content()


def _get_numbering(word: Document) -> Any:
    """python-docx cannot create the numbering part, which a template without lists lacks."""
    if all(rel.reltype != RELATIONSHIP_TYPE.NUMBERING for rel in word.part.rels.values()):
        element = parse_xml(f"<w:numbering {nsdecls('w')}/>")
        name = PackURI("/word/numbering.xml")
        part = NumberingPart(name, CONTENT_TYPE.WML_NUMBERING, element, word.part.package)
        word.part.relate_to(part, RELATIONSHIP_TYPE.NUMBERING)
    return word.part.numbering_part.element


def _find_abstract_id(word: Document, style_id: str) -> int | None:
    """The numbering definition that the style refers to, if any."""
    for number_id in word.styles.element.get_by_id(style_id).xpath("w:pPr/w:numPr/w:numId"):
        for number in _get_numbering(word).num_lst:
            if number.numId == number_id.val:
                return int(number.abstractNumId.val)
    return None


def _add_numbering(word: Document, style_id: str, label: str) -> None:
    if _find_abstract_id(word, style_id) is not None:
        return
    numbering = _get_numbering(word)
    used_ids = (
        int(each.get(qn("w:abstractNumId"))) for each in numbering.iter(qn("w:abstractNum"))
    )
    abstract_id = max(used_ids, default=0) + 1
    number = numbering.add_num(abstract_id)
    # The schema requires every definition to precede the first list.
    numbering.num_lst[0].addprevious(render_xml("numbering", id=abstract_id, label=label))
    properties = word.styles.element.get_by_id(style_id).get_or_add_pPr()
    properties.get_or_add_numPr().get_or_add_numId().val = number.numId
