"""The document model: sections of typed blocks, which every writer consumes.

All text is final and unescaped. A `style` is a presentation hint that a writer may ignore; the HTML
writer uses it as the CSS class. Templates read the fields of `Table`, `Column` and `StatusMarks`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, field

from reportgen.checks.verdict import Status
from reportgen.core.settings import Settings
from reportgen.figures.chart import Chart


class Span(Struct, frozen=True):
    """Inline text. A `Status` as the style means bold, in the colour of that status."""

    text: str
    style: Literal["strong", "code", "about", "term"] | Status


class LineBreak(Struct, frozen=True):
    pass


class StatusMarks(Struct, frozen=True):
    statuses: tuple[Status, ...]
    worded: bool = False  # a single status, followed by its name


type Inline = str | Span | LineBreak | StatusMarks
type RichText = Inline | tuple[Inline, ...]
type Cell = RichText | Chart  # only a stacked table takes spans and line breaks


class Title(Struct, frozen=True):
    text: str
    kicker: str  # the line above the title
    subtitle: str = ""


class Heading(Struct, frozen=True):
    text: str
    level: Literal[3, 4] = 3  # 1 is the title, 2 a section
    status: Status | None = None
    anchor: str = ""  # lists the heading in the table of contents


class Paragraph(Struct, frozen=True):
    text: RichText
    style: str = ""


class ItemList(Struct, frozen=True):
    items: Sequence[RichText]
    style: str = ""
    is_ordered: bool = False


class Column(Struct, frozen=True):
    text: str
    width: int  # percent; fixed widths save the PDF layout a pass over every cell
    kind: Literal["text", "number", "code", "status"] = "number"


class Table(Struct, frozen=True):
    caption: str
    headings: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    highlight: int | None = None  # a row index
    is_stacked: bool = False  # the first cell heads its row, and a narrow screen stacks the cells


class Figure(Struct, frozen=True):
    chart: Chart
    narrow_chart: Chart | None = None  # the variant for narrow screens


class Group(Struct, frozen=True):
    """Blocks that belong together. The children of a "pair" are laid out side by side."""

    blocks: Sequence[Block]
    style: str = ""


type Block = Title | Heading | Paragraph | ItemList | Table | Figure | Group


class Section(Struct, frozen=True):
    name: str
    title: str
    blocks: Sequence[Block]
    # The documented variables of users' templates. A new section needs none.
    template_variables: Mapping[str, Any] = field(default_factory=dict)

    @property
    def anchored_headings(self) -> list[Heading]:
        return [b for b in walk_blocks(self.blocks) if isinstance(b, Heading) and b.anchor]

    def walk_charts(self) -> Iterator[Chart]:
        for block in walk_blocks(self.blocks):
            if isinstance(block, Figure):
                yield from filter(None, (block.narrow_chart, block.chart))
            elif isinstance(block, Table):
                yield from (c for row in block.rows for c in row if isinstance(c, Chart))


class DocumentModel(Struct, frozen=True):
    title: str
    created: datetime
    settings: Settings
    logo: bytes | None
    record: dict[str, Any]
    front_page: Section
    sections: Sequence[Section]  # numbered from 1
    templates: Mapping[str, str]  # users' overrides, by file name
    template_variables: Mapping[str, Any]

    def get_blocks(self, section_name: str) -> Sequence[Block]:
        sections = self.front_page, *self.sections
        return next((section.blocks for section in sections if section.name == section_name), ())

    def walk_charts(self) -> Iterator[Chart]:
        for section in self.front_page, *self.sections:
            yield from section.walk_charts()


def walk_blocks(blocks: Iterable[Block]) -> Iterator[Block]:
    """Yield the blocks in reading order, with each `Group` replaced by its children."""
    for block in blocks:
        if isinstance(block, Group):
            yield from walk_blocks(block.blocks)
        else:
            yield block
