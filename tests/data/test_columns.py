import numpy as np
import pandas as pd
import pytest

from reportgen.core.errors import InputError
from reportgen.data.columns import (
    find_column,
    get_column_labels,
    has_column,
    is_identifier,
    select_usable_predictors,
    take_rows,
)
from reportgen.data.read import read_table


def test_column_lookup(read):
    table = read('" Floor\nArea ",years,X,x\n1,2,3,4\n')
    assert find_column(table, "floorarea") == "Floor Area"
    assert find_column(table, "x") == "x"
    assert has_column(table, "YEARS") and not has_column(table, "yaers")
    with pytest.raises(InputError, match=r"^no column 'yaers'; did you mean 'years'\?$"):
        find_column(table, "yaers")
    with pytest.raises(InputError, match="could be any of 'X', 'x'"):
        find_column(table, "x ")


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("Unnamed A", range(1, 6), True),
        ("customer_id", [907, 15, 332, 48], True),
        ("PassengerId", range(1, 9), True),
        ("No.", range(1, 9), True),
        ("lfd", range(1, 40), True),
        ("name", ["Ann", "Bob", "Cy", "Di"], True),
        ("dose", range(1, 31), False),
        ("fertilizer", range(1, 11), False),
        ("year", range(1990, 2030), False),
        ("acid", [3, 8, 11, 19], False),
        ("index", [100, 104, 103, 110], False),
        ("group", ["a", "b", "a", "b"], False),
    ],
)
def test_identifiers(name, values, expected):
    column = read_table(pd.DataFrame({name: values})).frame[name]
    assert is_identifier(column) == expected


def test_usable_predictors():
    rng, row = np.random.default_rng(0), np.arange(40)
    frame = pd.DataFrame(rng.normal(size=(40, 5)), columns=["y", "x", "sparse", "early", "late"])
    frame.loc[row > 9, "sparse"] = frame.loc[row < 16, "early"] = np.nan
    frame.loc[row > 27, "late"] = np.nan
    frame = frame.assign(
        id=row,
        one=1,
        day=pd.date_range("2026-01-01", periods=40),
        comment=[f"note {i % 30}" for i in row],
        group=["a", "b"] * 20,
    )
    usable, notes = select_usable_predictors(read_table(frame), ["Y"])
    assert usable == ["x", "late", "group"]
    excluded = [note.values[0] for note in notes if note.column is None]
    assert excluded == ["sparse", "early", "id", "one", "day", "comment"]


def test_labels_preserve_source_text(read):
    table = read(
        "id,n,long,by,v\n007,1234.0,9007199254740993,North,1.1\n8,,9007199254740992,north ,1.10\n"
    )
    assert get_column_labels(table, "ID").tolist() == ["007", "8"]
    assert get_column_labels(table, "n").fillna("none").tolist() == ["1234", "none"]
    assert get_column_labels(table, "long").tolist() == ["9007199254740993", "9007199254740992"]
    assert get_column_labels(table, "by").tolist() == ["North", "north "]
    assert get_column_labels(table, "v").tolist() == ["1.1", "1.10"]
    assert get_column_labels(read_table(pd.DataFrame({"n": [1234.0, 0.5]})), "n").tolist() == [
        "1234",
        "0.5",
    ]


def test_subset_preserves_row_numbers_and_notes(read, format_notes):
    table = read("g,y\na,1\nb,oops\na,3\nb,4\na,5\nb,6\nTotal,19\n")
    first, second = take_rows(table, [0, 2, 4]), take_rows(table, [1, 3, 5])
    assert (list(first.frame.index), first.rows_read) == ([2, 4, 6], 3)
    assert get_column_labels(second, "g").to_dict() == {3: "b", 5: "b", 7: "b"}
    assert "oops" in format_notes(second) and "oops" not in format_notes(first)
