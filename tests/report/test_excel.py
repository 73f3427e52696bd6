import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import reportgen
from reportgen.core.settings import Settings
from reportgen.report.office import xlsx
from tests.support import load_example, simulate_line


def encode_sheets(*sheets):
    return io.BytesIO(xlsx.encode_workbook([xlsx.Sheet(*sheet) for sheet in sheets], Settings()))


def test_numbers_round_trip_exactly():
    rng = np.random.default_rng(0)
    values = rng.normal(size=500) * 10.0 ** rng.integers(-300, 300, 500)
    sheet = openpyxl.load_workbook(encode_sheets(("a", pd.DataFrame({"x": values})))).active
    assert [float(cell.value) for cell in sheet["A"][1:]] == values.tolist()
    assert sheet.freeze_panes == "A2"


def test_missing_values_keep_later_cells_in_their_columns():
    dates = pd.to_datetime(["2024-02-29", None])
    frame = pd.DataFrame({"x": [np.nan, np.inf], "day": dates, "mixed": [True, 1.5], "s": "a"})
    rows = list(openpyxl.load_workbook(encode_sheets(("a", frame))).active.values)
    assert rows[1:] == [(None, dates[0], True, "a"), ("∞", None, 1.5, "a")]


def test_text_stays_text():
    texts = ["=1+1", "+A1", "@x", "a\x00\x1bb", "_x0041_", "<c>&", " 007 ", "#N/A"]
    file = encode_sheets(("a", pd.DataFrame({"=A2": [*texts, "x" * 40_000]})))
    assert {cell.data_type for cell in openpyxl.load_workbook(file).active["A"]} == {"s"}
    file.seek(0)
    rows = (
        CalamineWorkbook.from_filelike(file)
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert [row[0] for row in rows] == ["=A2", *texts, "x" * 32_767]


def test_sheet_names_and_row_limit(monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_ROW_COUNT", 2)
    frame = pd.DataFrame({"x": range(5)})
    names = ["'a/b[c]'", "A B C", "History", "?", "n" * 40, "n" * 41]
    file = encode_sheets(("Rows", frame), *((name, frame[:1]) for name in names))
    sheets = pd.read_excel(file, sheet_name=None, engine="openpyxl")
    assert list(sheets) == [
        *("Rows", "Rows 2", "Rows 3", "a b c", "A B C 2", "History 2", "Sheet"),
        *("n" * 31, "n" * 29 + " 2"),
    ]
    assert pd.concat(list(sheets.values())[:3])["x"].tolist() == [0, 1, 2, 3, 4]


def test_report_workbook(tmp_path):
    data = load_example("salaries")
    reportgen.analyze(data, "salary ~ years").save(tmp_path / "r.xlsx")
    sheets = pd.read_excel(tmp_path / "r.xlsx", sheet_name=None, engine="openpyxl")
    slopes = sheets["Coefficients"].query("Term == 'years'").set_index("Model")["Estimate"]
    for model, y in {"As asked": data.salary, "Recommended": np.log(data.salary)}.items():
        assert slopes[model] == pytest.approx(np.polyfit(data.years, y, 1)[0], rel=1e-13)
    assert sheets["Rows"]["years"].tolist() == data.years.tolist()
    assert sheets["Rows"]["observed"].tolist() == data.salary.tolist()


def test_redacted_workbook_has_no_value_of_a_row(tmp_path):
    data = simulate_line(61)
    reportgen.analyze(data, "y ~ x + g", redact=True, predict=data[:3]).save(tmp_path / "r.xlsx")
    workbook = openpyxl.load_workbook(tmp_path / "r.xlsx")
    assert not {"Rows", "Predictions", "Influential rows"} & set(workbook.sheetnames)
    values = {value for sheet in workbook for row in sheet.values for value in row}
    assert values.isdisjoint([*data.x, *data.y])
