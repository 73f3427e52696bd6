"""A workbook yields the same values as its CSV export."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from odf import opendocument, table

from reportgen.core.errors import InputError
from reportgen.data.columns import find_column
from reportgen.data.read import read_table


@pytest.fixture
def read_sheet(tmp_path):
    """Write `rows` from cell B2, with number formats by column letter, and read the file."""

    def save_and_read(rows, formats=(), merged=()):
        book = openpyxl.Workbook()
        for row in [[], *rows]:
            book.active.append([None, *row])
        for letter in formats:
            for cell in book.active[letter]:
                cell.number_format = formats[letter]
        for cells in merged:
            book.active.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return read_table(tmp_path / "book.xlsx")

    return save_and_read


def test_percentages(read_sheet):
    rows = [["a", "b", "c", "d"], *[[0.07] * 4, [0.01234, 1, 1, "5%"]] * 200]
    frame = read_sheet(rows, {"B": "0.0%", "C": '0"%"', "E": "0%;[Red]-0%"}).frame
    assert frame.to_numpy().tolist() == [[7, 0.07, 0.07, 7], [1.234, 1, 1, 5]] * 200


def test_percent_format_is_read_from_every_row(tmp_path):
    book = openpyxl.Workbook()
    for row in [["x", "y"], *([i, None if i < 400 else 0.25] for i in range(500))]:
        book.active.append(row)
    for row in range(402, 502):
        book.active.cell(row, 2).number_format = "0%"
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").frame["y"].dropna().tolist() == [25] * 100


def test_single_uncomputed_formula_raises(read_sheet):
    rows = [["x", "y"], *([i, "=1+1" if i == 350 else i % 7] for i in range(400))]
    with pytest.raises(InputError, match="'y' holds formulas"):
        find_column(read_sheet(rows), "y")


def test_uncomputed_total_row_is_ignored(read_sheet):
    rows = [["g", "x", "y"], ["a", 1, 4], ["b", 2, 9], ["c", 5, 7], ["Total", "=1+7", "=4+16"]]
    parsed = read_sheet(rows)
    assert parsed.frame[find_column(parsed, "y")].tolist() == [4, 9, 7]


def test_merged_labels_in_ods(tmp_path):
    index = pd.MultiIndex.from_product([["a", "b"], ["p", "q"]], names=["g", "h"])
    pd.DataFrame({"y": [1, 5, 2, 9]}, index).to_excel(tmp_path / "t.ods")
    assert read_table(tmp_path / "t.ods").frame["g"].tolist() == ["a", "a", "b", "b"]


def test_percentages_in_xls(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for i, row in enumerate([["x", "y"], [0.2, 0.2], [0.35, 0.35]]):
        sheet.write(i, 0, row[0])
        sheet.write(i, 1, row[1], xlwt.easyxf(num_format_str="0%"))
    book.save(tmp_path / "t.xls")
    assert read_table(tmp_path / "t.xls").frame.to_dict("list") == {"x": [0.2, 0.35], "y": [20, 35]}


def test_percentages_in_ods(tmp_path):
    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="Data")
    sheet.addElement(row := table.TableRow())
    for name in "xyz":
        row.addElement(table.TableCell(valuetype="string", stringvalue=name))
    sheet.addElement(row := table.TableRow(numberrowsrepeated=2))
    row.addElement(table.TableCell(valuetype="float", value=0.2, numbercolumnsrepeated=2))
    row.addElement(table.TableCell(valuetype="percentage", value=0.2))
    book.spreadsheet.addElement(sheet)
    book.save(tmp_path / "t.ods")
    assert read_table(tmp_path / "t.ods").frame.to_numpy().tolist() == [[0.2, 0.2, 20]] * 2


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([1125.5, "1.806", 2408.5], 1806),
        ([1125.5, "1,806", 2408.5], 1806),
        ([1.1255, "1.806", 2.4085], 1.806),
        ([1.1255, "1,806", 2.4085], 1.806),
    ],
)
def test_stored_numbers_resolve_format_of_text_cells(read_sheet, cells, expected):
    assert read_sheet([["v"], *([c] for c in cells)]).frame["v"].iloc[1] == expected


def test_ambiguous_text_cell_raises(read_sheet):
    with pytest.raises(InputError, match=r"--decimal.*'1.806' \(row 4\)"):
        find_column(read_sheet([["v"], [2.5], ["1.806"], [2408.5]]), "v")


def test_durations_and_times_of_day_are_hours(read_sheet):
    rows = [[datetime.timedelta(hours=h), datetime.time(int(h) % 24, 15)] for h in (1.5, 26)]
    assert read_sheet([["a", "b"], *rows]).frame.to_numpy().tolist() == [[1.5, 1.25], [26, 2.25]]


def test_merged_labels_fill_down_and_measurements_do_not(read_sheet):
    rows = [["year", "x", "g", "y"], [2020, 1, "a", 5], [0, 2, "", 0], [2021, 4, "b", 6], [0, 8]]
    frame = read_sheet(rows, merged=["B3:B4", "B5:B6", "D3:D4", "E3:E4"]).frame
    assert frame["year"].tolist() == [2020, 2020, 2021, 2021]
    assert frame["g"].cat.codes.tolist() == [0, 0, 1, -1]
    np.testing.assert_array_equal(frame["y"], [5, np.nan, 6, np.nan])


def test_formulas_without_results(read_sheet):
    parsed = read_sheet([["x", "y"], [1, "=B3*2"], [2, "=B4*2"], [5, "=B5*2"], ["=SUM(B3:B5)"]])
    assert parsed.frame[find_column(parsed, "x")].tolist() == [1, 2, 5]
    with pytest.raises(InputError, match=r"'y' holds formulas.*in Excel and save"):
        find_column(parsed, "y")
    with pytest.raises(InputError, match="in Excel and save"):
        read_sheet([["x", "y"], ["=1", "=2"]])
