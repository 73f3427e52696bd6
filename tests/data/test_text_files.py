import gzip
import hashlib
import io
import pickle
import sys
import zipfile

import numpy as np
import pytest

from reportgen.core.errors import InputError
from reportgen.data.columns import find_column
from reportgen.data.read import read_table

CLEAN = "town,x,y\nZürich,1.5,10\nKöln,2.25,30\nSão Paulo,4,20\n"


def assert_clean(table, rows=(2, 3, 4)):
    assert table.frame[["town", "x", "y"]].to_dict("list") == {
        "town": ["Zürich", "Köln", "São Paulo"],
        "x": [1.5, 2.25, 4],
        "y": [10, 30, 20],
    }
    assert tuple(table.frame.index) == rows


def test_clean_file_has_no_notes(read):
    table = read(CLEAN)
    assert_clean(pickle.loads(pickle.dumps(table)))
    assert (table.name, table.notes, table.rows_read) == ("table.csv", (), 3)
    assert table.sha256 == hashlib.sha256(CLEAN.encode()).hexdigest()
    assert [str(dtype) for dtype in table.frame.dtypes] == ["category", "float64", "float64"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(read, encoding, newline):
    assert_clean(read(CLEAN.replace("\n", newline).encode(encoding)))


@pytest.mark.parametrize("expected_columns", [(), ("Y", "x"), ("misspelt",)])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", " | "),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", "    "),
        CLEAN.replace(",", " ").replace("São Paulo", '"São Paulo"'),
        "sep=~\n" + CLEAN.replace(",", "~"),
        CLEAN + "\n\n,,\n\x1a",
    ],
)
def test_separators(read, content, expected_columns):
    assert_clean(read(content, expected_columns=expected_columns))


def test_floats_round_trip(read):
    values = np.random.default_rng(0).normal(size=500) * 10.0 ** np.arange(-250, 250)
    lines = [f"1;{value!r}" for value in values.tolist()]
    for mark in ".,":
        table = read("k;v\n" + "\n".join(lines).replace(".", mark))
        assert table.frame["v"].tolist() == values.tolist()


def test_other_encodings_require_encoding_option(read):
    content = "цена,вес\n1,2\n3,5\n".encode("cp1251")
    with pytest.raises(InputError, match="--encoding"):
        find_column(read(content), "цена")
    assert read(content, encoding="cp1251").frame["цена"].tolist() == [1, 3]
    with pytest.raises(InputError, match="not a known encoding"):
        read(content, encoding="klingon")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    table = read_table("-")
    assert_clean(table)
    assert table.name == "standard input"


def test_compressed_files(read):
    assert_clean(read(gzip.compress(CLEAN.encode()), "table.csv.gz"))
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("inner.csv", CLEAN)
    assert_clean(read(packed.getvalue(), "table.zip"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x,y\n1,2", {"x": [1], "y": [2]}),
        ("rating\nAverage\n", {"rating": ["Average"]}),
        ("floor area\n12.5\n30\n", {"floor area": [12.5, 30]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("town\nNew York\nLos Angeles\nRome\n", {"town": ["New York", "Los Angeles", "Rome"]}),
        ("g,h\na,b\nc,d\n", {"g": ["a", "c"], "h": ["b", "d"]}),
    ],
)
def test_minimal_tables(read, content, expected):
    assert read(content, expected_columns=list(expected)).frame.to_dict("list") == expected


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("", "empty"),
        (" \n\n", "empty"),
        (",,\n,,\n", "empty"),
        ("x,y\n", "no rows"),
        ("<html><table></table></html>", "not a table"),
        ('[{"x": 1}]', "not a table"),
        (bytes(range(128)) * 9, "not a table"),
        ('g,y\na,1\n"b,2\nc,3\nd,4\n', "row 3 .* quotation mark"),
        ('y,g\n1,a\n2,"b\n3,c\n4,d\n', "row 3 .* quotation mark"),
        ("x,y\n1,2,5\n2,3,75\n3,4,25\n", "do not have the header's 2 fields"),
    ],
)
def test_invalid_content_raises(read, content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read(content)


def test_missing_file_and_directory_raise(tmp_path):
    with pytest.raises(InputError, match="no file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="cannot read"):
        read_table(tmp_path)
