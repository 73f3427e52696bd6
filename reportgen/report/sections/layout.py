"""Block arrangements that several sections share."""

from collections.abc import Collection, Sequence
from copy import replace
from itertools import batched, compress

from reportgen.figures.chart import Chart
from reportgen.report.blocks import Block, Cell, Column, Figure, Group, Inline, Span, Table
from reportgen.text.tables import MAX_TABLE_ROW_COUNT, TableText, describe_truncation


def build_table(
    text: TableText,
    widths: Sequence[int],
    *,
    text_columns: Collection[int] = (0,),
    code_columns: Collection[int] = (),
    rows: Sequence[Sequence[Cell]] | None = None,
    highlight: int | None = None,
) -> Table:
    """The other columns are numeric. `rows` replaces `text.rows`, for cells that are not text."""
    columns = [
        Column(
            title, width, "text" if i in text_columns else "code" if i in code_columns else "number"
        )
        for i, (title, width) in enumerate(zip(text.headings, widths, strict=True))
    ]
    rows, note = text.rows if rows is None else rows, text.note
    if len(rows) > MAX_TABLE_ROW_COUNT:
        note = describe_truncation(len(rows), note)
    return Table(text.caption, columns, rows[:MAX_TABLE_ROW_COUNT], note, highlight)


def drop_empty_columns(table: Table) -> Table:
    """The first column takes the width of the columns whose cells are all blank or a dash."""
    is_kept = [
        index == 0 or any(row[index] not in ("", "–") for row in table.rows)
        for index in range(len(table.headings))
    ]
    first, *others = compress(table.headings, is_kept)
    first = replace(first, width=100 - sum(column.width for column in others))
    rows = [tuple(compress(row, is_kept)) for row in table.rows]
    return replace(table, headings=[first, *others], rows=rows)


def arrange_in_pairs(charts: Sequence[Chart]) -> list[Block]:
    pairs = batched(map(Figure, charts), 2, strict=False)
    return [Group(pair, "pair") for pair in pairs]


def arrange_beside_chart(blocks: Sequence[Block], chart: Chart | None) -> Group:
    text = Group(blocks, "words")
    return Group([text, Figure(chart)], "pair") if chart else Group([text])


def prefix_label(label: str, *content: Inline) -> tuple[Inline, ...]:
    return Span(f"{label}.", "strong"), " ", *content
