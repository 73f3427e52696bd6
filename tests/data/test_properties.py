import csv
import io

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reportgen.core.errors import InputError
from reportgen.data.columns import get_column_labels, select_usable_predictors
from reportgen.data.read import read_table

deterministic = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
EDGE_CASE_CELLS = [
    *("", " ", "x", "y", "Total", "Mean", "SD", "NA", "n/a", "-", "#", "# c", '"', "é"),
    "Source: a",
    *("1", "2", "0", "-999", "1.5", "1,5", "1,234", "1.234", "(3)", "$4", "5%", "1e999", "1e308"),
    *("03/04/2026", "25/04/26", "2026-04-03", "2026-13-45", "Jan 2026", "0000-00-00", "2019"),
]
cells = st.sampled_from(EDGE_CASE_CELLS) | st.text("0123456789.,-+e$%()/: '", max_size=7)


def assert_valid_table_or_input_error(read):
    try:
        table = read()
    except InputError:
        return
    assert len(table.frame) and table.frame.columns.is_unique
    for name, column in table.frame.items():
        assert isinstance(name, str)
        assert str(column.dtype) in ("float64", "category", "datetime64[us]")
        assert column.dtype.kind != "f" or not np.isinf(column).any()
        assert name in table.column_errors or len(get_column_labels(table, name)) == len(column)
    select_usable_predictors(table, [])


@deterministic
@given(st.sampled_from([b"", b"x,y\n", b"PK\3\4", b"\x1f\x8b", b"PAR1\x15"]), st.binary())
def test_any_bytes(read, prefix, suffix):
    assert_valid_table_or_input_error(lambda: read(prefix + suffix))


@deterministic
@given(
    st.lists(st.lists(cells, max_size=4), max_size=9),
    st.sampled_from([",", ";", "\t", " ", "   "]),
    st.sampled_from([(), ("y",), ("x", "y")]),
)
def test_any_cells(read, rows, separator, expected_columns):
    assert_valid_table_or_input_error(
        lambda: read("\n".join(map(separator.join, rows)), expected_columns=expected_columns)
    )


@deterministic
@given(st.lists(st.tuples(cells, cells | st.none() | st.floats() | st.dates(), st.floats())))
def test_any_dataframe(rows):
    assert_valid_table_or_input_error(lambda: read_table(pd.DataFrame(rows)))


@deterministic
@given(
    cents=st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), (" ", ","), ("'", ".")]),
    title=st.sampled_from(["", "Prices\n", "Prices, by shop\n\n", "\n\n"]),
    footer=st.sampled_from(["", "\n", "\nSource: a survey\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_values_are_invariant_to_csv_dialect(
    read, cents, separator, marks, title, footer, encoding
):
    translation = str.maketrans({",": marks[0], ".": marks[1]})
    rows = [(f"café {i}", f"{c / 100:,.2f}".translate(translation)) for i, c in enumerate(cents)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("shop", "price"), *rows])
    table = read((title + text.getvalue() + footer).encode(encoding), expected_columns=["price"])
    first_row = title.count("\n") + 2
    assert table.frame["price"].to_dict() == {i: c / 100 for i, c in enumerate(cents, first_row)}
