"""Sheet selection in Excel and OpenDocument workbooks."""

import io
from collections.abc import Callable
from copy import replace

import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from reportgen.core.errors import InputError
from reportgen.data.formatting import quote_value, quote_values
from reportgen.data.layout.header import HEAD_ROW_COUNT
from reportgen.data.layout.notes import LayoutNote
from reportgen.data.limits import check_shape, wrap_reader_errors
from reportgen.data.names import count_expected_columns, normalize_column_name
from reportgen.data.notes import Note
from reportgen.data.raw import RawTable, ReadOptions
from reportgen.data.readers.cell_formats import WorkbookInspector
from reportgen.data.readers.sheets import read_sheet
from reportgen.data.table import Table


def read_workbook(
    data: bytes, name: str, options: ReadOptions, build_table: Callable[[RawTable], Table]
) -> Table:
    """Read the sheet `options.sheet`, or else the one that has the expected columns."""
    with wrap_reader_errors(name, "a workbook"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in sheets]
        if options.sheet is not None:
            names = [_resolve_sheet_name(names, name, options.sheet)]
        hidden = {sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible}
        inspector = WorkbookInspector(data)
        candidates = _select_candidate_sheets(
            book, names, hidden, inspector.may_have_merges, options
        )

    tables, errors = [], []
    for sheet in candidates:
        check_shape(name, sheet.height - 1, sheet.width)
        try:
            with wrap_reader_errors(name, "a workbook"):
                raw = read_sheet(
                    sheet, inspector, f"sheet {quote_value(sheet.name)} of {name}", options
                )
            tables.append(build_table(raw))
        except InputError as error:
            errors.append(error)
    if not tables:
        raise errors[0] if errors else InputError(f"{name} is empty")

    # A cover sheet or data dictionary may contain the names too, but no numeric columns.
    numeric_tables = [
        t for t in tables if "f" in [d.kind for d in _select_expected_columns(t, options).dtypes]
    ]
    first, *others = numeric_tables or tables
    if any(
        not _select_expected_columns(first, options).equals(
            _select_expected_columns(other, options)
        )
        for other in others
    ):
        choices = quote_values([table.sheet for table in (first, *others)])
        raise InputError(
            f"{name} has different tables on the sheets {choices}; choose with --sheet"
        )
    if len(names) == 1:
        return first
    values = (len(names), *(table.sheet for table in (first, *others)))
    return replace(first, notes=(Note(LayoutNote.SELECTED_SHEET, values=values), *first.notes))


def _resolve_sheet_name(names: list[str], name: str, requested: str) -> str:
    matching = (
        [requested]
        if requested in names
        else [
            sheet
            for sheet in names
            if normalize_column_name(sheet) == normalize_column_name(requested)
        ]
    )
    if not matching and requested in map(str, range(1, len(names) + 1)):
        matching = [names[int(requested) - 1]]
    if not matching:
        raise InputError(
            f"no sheet {quote_value(requested)} in {name}; --sheet takes {quote_values(names)}"
        )
    return matching[0]


def _select_candidate_sheets(
    book: CalamineWorkbook,
    names: list[str],
    hidden: set[str],
    load_merges: bool,
    options: ReadOptions,
) -> list[CalamineSheet]:
    """Return the sheets with the most expected names in one row, preferring visible sheets."""
    best_score, sheets = (-1, False), list[CalamineSheet]()
    for sheet_name in names:
        sheet = book.get_sheet_by_name(sheet_name, load_merged_cells=load_merges)
        if sheet.start is None:
            continue
        head = sheet.to_python(nrows=HEAD_ROW_COUNT) if len(names) > 1 else []
        texts = ([str(cell).removesuffix(".0") for cell in row] for row in head)
        match_count = max(
            (count_expected_columns(row, options.expected_columns) for row in texts), default=0
        )
        score = (match_count, sheet_name not in hidden)
        if score > best_score:
            best_score, sheets = score, []
        if score == best_score:
            sheets.append(sheet)
    return sheets


def _select_expected_columns(table: Table, options: ReadOptions) -> pd.DataFrame:
    """Return the expected columns (or all), normalized for comparison between sheets."""
    keys = {normalize_column_name(name) for name in options.expected_columns}
    names = [name for name in table.frame.columns if normalize_column_name(name) in keys] or list(
        table.frame.columns
    )
    return (
        table.frame.filter(sorted(names, key=normalize_column_name))
        .rename(columns=normalize_column_name)
        .reset_index(drop=True)
    )
