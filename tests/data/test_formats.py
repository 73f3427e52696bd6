import datetime
import gzip
import hashlib
import struct
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
import xlwt

from reportgen.core.errors import InputError
from reportgen.data.read import read_table

FIXTURES = Path(__file__).parent / "fixtures"
FRAME = pd.DataFrame({"g": ["b", "a", "b"], "x": [1.234, 2.125, 0.1 + 0.25], "y": [10, 30, 20]})


def write_xls(frame, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for i, row in enumerate([list(frame), *frame.to_numpy().tolist()]):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
    book.save(path)


@pytest.mark.parametrize(
    ("suffix", "write", "first_row"),
    [
        ("xlsx", lambda frame, path: frame.to_excel(path, index=False), 2),
        ("ods", lambda frame, path: frame.to_excel(path, index=False), 2),
        ("xls", write_xls, 2),
        ("parquet", pd.DataFrame.to_parquet, 1),
        ("dta", lambda frame, path: frame.to_stata(path, write_index=False), 1),
        ("sav", pyreadstat.write_sav, 1),
        ("xpt", pyreadstat.write_xport, 1),
    ],
)
def test_formats(tmp_path, suffix, write, first_row):
    path = tmp_path / f"table.{suffix}"
    write(FRAME, path)
    table = read_table(path)
    assert table.frame.to_dict("list") == FRAME.to_dict("list")
    assert table.frame.index[0] == first_row
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="cannot be read"):
        read_table(path)


@pytest.mark.parametrize("release", [b"7.00.00B", b"8.0202M0", b"9.0101M0"])
def test_sas_file(read, release):
    """The fixture is simulated data, written by R's haven::write_sas."""
    content = gzip.decompress((FIXTURES / "simulated.sas7bdat.gz").read_bytes())
    frame = read(content.replace(b"9.0101M0", release), "table.sas7bdat").frame
    assert frame["g"].tolist() == ["a", "é", "b"]
    np.testing.assert_array_equal(frame["x"], [1.5, np.nan, 3])
    assert frame["day"].iloc[0] == pd.Timestamp("2020-01-01")


def test_sas_file_with_unreadable_names_raises():
    with pytest.raises(InputError, match=r"column names .* CSV"):
        read_table(FIXTURES / "truncated_names.sas7bdat.gz")


@pytest.fixture
def write_workbook(tmp_path):
    def write_sheets(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write_sheets


def test_sheet_is_selected_by_expected_columns(write_workbook):
    data = [[], [None, "Survey"], [], [None, "x", "y"], [None, 1, 2], [None, 3, 5]]
    path = write_workbook(
        About=[["name", "meaning"], ["y", "yield"], ["x", "dose"]], Data=data, Copy=data
    )
    for expected_columns in (["Y", "x"], ["y"]):
        table = read_table(path, expected_columns=expected_columns)
        assert (table.sheet, table.frame["y"].to_dict()) == ("Data", {5: 2, 6: 5})


def test_different_sheets_require_sheet_option(write_workbook):
    path = write_workbook(Jan=[["x", "y"], [1, 2]], Feb=[["x", "y"], [1, 3]])
    with pytest.raises(InputError, match=r"'Jan', 'Feb'.*--sheet"):
        read_table(path, expected_columns=["y", "x"])
    for sheet in ("feb", "2"):
        assert read_table(path, sheet=sheet).frame["y"].tolist() == [3]
    with pytest.raises(InputError, match="no sheet 'Mar'"):
        read_table(path, sheet="Mar")


def test_stored_numbers_are_never_reinterpreted(write_workbook):
    day = datetime.datetime(2026, 4, 3, 9, 30)
    rows = [
        ["v", "when", "ok"],
        [1.234, day, True],
        ["2,5", day.date(), False],
        ["1.000", day, True],
    ]
    frame = read_table(write_workbook(Data=rows)).frame
    assert frame["v"].tolist() == [1.234, 2.5, 1000]
    assert frame["when"].tolist() == [day, datetime.datetime(2026, 4, 3), day]
    assert frame["ok"].tolist() == ["True", "False", "True"]


def test_value_labels(tmp_path):
    frame = pd.DataFrame({"size": [2.0, 1, 2], "years": [8.0, 12, 8], "pain": [0.0, 4, 10]})
    value_labels = {
        "size": {1: "small", 2: "large"},
        "years": {8: "8", 12: "12"},
        "pain": {0: "none", 10: "worst"},
    }
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=value_labels)
    read = read_table(tmp_path / "t.sav").frame
    assert list(read["size"].cat.categories) == ["small", "large"]
    assert read[["years", "pain"]].equals(frame[["years", "pain"]].set_axis([1, 2, 3]))


def test_dataframe_types():
    days = pd.to_datetime(["2026-04-03", None, "2026-04-05"])
    frame = pd.DataFrame(
        {
            "nullable": pd.array([1, None, 3], "Int64"),
            "arrow": pd.array([1, None, 3], "float32[pyarrow]"),
            "decimal": [Decimal(1), None, Decimal(3)],
            "text": ["$1", "n/a", "$3"],
            "mixed": [1, "?", 3.0],
            "infinite": [1, np.inf, 3],
            "seconds": pd.to_timedelta([1, None, 3], "s"),
            "flag": pd.array([True, None, False], "boolean"),
            "own": pd.Categorical([10, None, 2], [10, 2]),
            "coded": pd.arrays.ArrowExtensionArray(pa.array(["b", None, "a"]).dictionary_encode()),
            "zoned": days.tz_localize("UTC"),
            "period": days.to_period("D"),
            "day": pd.array(days.date, object),
            "day32": pd.arrays.ArrowExtensionArray(pa.array(days).cast(pa.date32())),
            7: [[1], None, [2]],
        }
    ).set_axis(["p", "q", "p"])
    before = frame.copy()
    read = read_table(frame).frame
    pd.testing.assert_frame_equal(frame, before)
    assert list(read.index) == ["p", "q", "p"]
    assert read.iloc[1].isna().all()
    assert read.iloc[[0, 2], :7].to_numpy().tolist() == [[1] * 7, [3] * 7]
    levels = [list(read[name].cat.categories) for name in ("flag", "own", "coded", "7")]
    assert levels == [["False", "True"], ["10", "2"], ["b", "a"], ["[1]", "[2]"]]
    for name in ("zoned", "period", "day", "day32"):
        assert pd.DatetimeIndex(read[name]).equals(days)


def test_dataframe_index_becomes_a_column():
    by_month = FRAME.set_axis(pd.period_range("2026-01", periods=3, freq="M"))
    assert read_table(by_month).frame["index"].iloc[1] == pd.Timestamp("2026-02-01")
    nested = read_table(FRAME.set_index(["g", "y"])).frame
    assert (list(nested), nested.index[1]) == (["x", "g", "y"], ("a", 30))


def test_dataframe_hash_matches_documented_serialization():
    frame = pd.DataFrame({"x": [1, 2], "g": ["a", None]})
    documented = (
        b'["","number",2]' + struct.pack("<2d", 0, 1)
        + b'["x","number",2]' + struct.pack("<2d", 1, 2)
        + b'["g","text",["a",null],null]'
    )  # fmt: skip
    for same in (frame, frame.convert_dtypes(), frame.astype({"g": object, "x": float})):
        assert read_table(same).sha256 == hashlib.sha256(documented).hexdigest()
