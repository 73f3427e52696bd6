"""The Word writer. The markup of each block type is in templates/word/document.xml."""

import copy
import io
import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from docx.document import Document

from reportgen.report.blocks import Cell, DocumentModel, StatusMarks, Table
from reportgen.report.office.package import read_package, write_package
from reportgen.report.office.word_pictures import PictureStore
from reportgen.report.office.word_styles import create_document, render_xml, restart_numbering

_MAX_PROPERTY_LENGTH = 255
_MAX_WORD_LENGTH = 14
_BOLD_WIDTH_RATIO = 1.12
_CELL_PADDING, _CHARACTER_WIDTH = 200, 115  # twips; enough for a wide fallback font


def write_word(document: DocumentModel, template: bytes | None) -> bytes:
    """`template` is a .docx or .dotx whose styles, page setup, headers and footers are kept."""
    word, style_ids = create_document(template, document.settings)
    section: Any = word.sections[0]
    counters = defaultdict[str, Iterator[int]](lambda: itertools.count(1))
    margins = section.left_margin.twips + section.right_margin.twips
    body, header, footer = render_xml(
        "document",
        document=document,
        styles=style_ids,
        has_front_page=template is None,  # a firm's fonts and margins may overflow the page
        text_width=section.page_width.twips - margins,
        pictures=PictureStore(word),
        increment_counter=lambda label: next(counters[label]),
        restart_numbering=lambda: restart_numbering(word, style_ids["ListNumber"]),
        join_comparisons=_join_comparisons,
        compute_column_widths=_compute_column_widths,
    )
    word.element.body[:0] = body
    if section.header.is_linked_to_previous:  # that is, undefined
        section.header.part.element[:] = header
    _add_page_numbers(word, footer[0])
    _set_properties(word, document)
    word.save(file := io.BytesIO())
    return write_package(read_package(file.getvalue()))  # python-docx stamps the current time


def _compute_column_widths(table: Table, width: int) -> list[int]:
    """The declared proportions, widened where a word would break, at the others' expense."""
    declared = np.array([column.width for column in table.headings]) * width / 100
    minimum = np.zeros(len(declared))
    for index, column in enumerate(table.headings):
        lengths = (_measure_longest_word(row[index]) for row in table.rows)
        length = max([_BOLD_WIDTH_RATIO * _measure_longest_word(column.text), *lengths])
        minimum[index] = _CELL_PADDING + _CHARACTER_WIDTH * length
    slack = np.maximum(declared - minimum, 1)
    widths = minimum + slack / slack.sum() * max(width - minimum.sum(), 0)
    return [int(each) for each in widths * width / widths.sum()]


def _measure_longest_word(cell: Cell) -> int:
    """In characters. A row of status marks counts as one word."""
    if isinstance(cell, StatusMarks):
        return 2 * len(cell.statuses)
    words = _join_comparisons(cell).split(" ") if isinstance(cell, str) else [""]
    return min(max(map(len, words)), _MAX_WORD_LENGTH)


def _join_comparisons(text: str) -> str:
    """Keep "< 0.001" on one line."""
    return text.replace("< ", "<\N{NO-BREAK SPACE}")


def _add_page_numbers(word: Document, paragraph: Any) -> None:
    """Append `paragraph` to each footer in use, unless the template numbers those pages."""
    section: Any = word.sections[0]
    pairs = [(section.header, section.footer)]
    if section.different_first_page_header_footer:
        pairs.append((section.first_page_header, section.first_page_footer))
    if word.settings.odd_and_even_pages_header_footer:
        pairs.append((section.even_page_header, section.even_page_footer))
    field = "(.//w:instrText | .//w:fldSimple/@w:instr)[contains(., 'PAGE')]"
    for header, footer in pairs:
        stories = [story for story in (header, footer) if not story.is_linked_to_previous]
        if not any(story.part.element.xpath(field) for story in stories):
            existing = list(footer.part.element) if footer in stories else []
            footer.part.element[:] = [*existing, copy.deepcopy(paragraph)]


def _set_properties(word: Document, document: DocumentModel) -> None:
    settings, properties = document.settings, word.core_properties
    author = settings.prepared_by or settings.organisation or ""
    properties.title, properties.author = (
        "".join(filter(str.isprintable, text))[:_MAX_PROPERTY_LENGTH]
        for text in (document.title, author)
    )
    properties.comments = properties.last_modified_by = ""
    properties.created = properties.modified = document.created
