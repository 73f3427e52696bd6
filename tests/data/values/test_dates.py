import pandas as pd
import pytest

from reportgen.core.errors import InputError
from reportgen.data.columns import find_column


@pytest.mark.parametrize(
    "cells",
    [
        ["2026-04-03", "2026-04-25"],
        ["2026/4/3", "2026/4/25"],
        ["03/04/2026", "25/04/2026"],
        ["4/3/26", "4/25/26"],
        ["03.04.2026", "25.04.2026"],
        ["3 April 2026", "25th Apr 2026"],
        ["Friday, April 3, 2026", "Apr. 25, 2026"],
        ["03-Apr-26", "25APR2026"],
        ["2026年4月3日", "2026-04-25"],
        ["2026-04-03T00:00:00+02:00", "2026-04-25T00:00:00Z"],
        ["4/3/2026 12:00 AM", "4/25/2026 0:00"],
    ],
)
def test_date_formats(read_cells, cells):
    assert read_cells(cells).frame["v"].tolist() == list(pd.to_datetime(["20260403", "20260425"]))


@pytest.mark.parametrize(
    "cells",
    [
        ["2026-01", "2026-04"],
        ["Jan 2026", "April 2026"],
        ["2026Q1", "Q2 2026"],
        ["2026M01", "2026M04"],
    ],
)
def test_months_and_quarters(read_cells, cells):
    assert read_cells(cells).frame["v"].tolist() == list(pd.to_datetime(["20260101", "20260401"]))


def test_ambiguous_date_raises_only_on_use(read_cells, read):
    cells = ["03/04/2026 1:30 pm", "05/04/2026"]
    with pytest.raises(InputError, match=r"--date-order.*03/04/2026"):
        find_column(read_cells(cells), "v")
    assert read_cells(cells, date_order="dmy").frame["v"][2] == pd.Timestamp("2026-04-03 13:30")
    assert read_cells(cells, date_order="mdy").frame["v"][2] == pd.Timestamp("2026-03-04 13:30")
    assert read("u,v\n25/04/2026,03/04/2026\n").frame["v"][2] == pd.Timestamp("2026-04-03")
    assert "v" in read_cells(["25/04/2026", "04/25/2026"]).column_errors
    assert "v" in read_cells(["26-01-05", "26-01-12", "26-01-19"]).column_errors


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%m/%d/%Y"])
def test_consecutive_months_resolve_the_date_order(read_cells, date_format):
    months = pd.date_range("2024-01-01", periods=14, freq="MS")
    assert read_cells(months.strftime(date_format)).frame["v"].tolist() == list(months)


def test_serial_dates_require_a_date_column_name(read_cells):
    cells = ["45292", "", "45323.5"]
    dates = read_cells(cells, "Order date").frame["Order date"].dropna()
    assert dates.tolist() == [pd.Timestamp("2024-01-01"), pd.Timestamp("2024-02-01 12:00")]
    assert read_cells(cells, "sales_to_date").frame["sales_to_date"].iloc[0] == 45292


@pytest.mark.parametrize(
    ("name", "years"),
    [
        ("v", range(1955, 1995)),
        ("v", range(1995, 2027)),
        ("v", range(2025, 2056)),
        ("v", range(1935, 2006)),
        ("v", [1965, 2024, 2025]),
        ("born", range(1932, 1940)),
        ("born", [1930, 1933, 1950, 1999, 2020]),
    ],
)
def test_century_of_two_digit_years(read_cells, format_notes, name, years):
    table = read_cells([f"15 Mar {year % 100:02}" for year in years], name)
    assert table.frame[name].tolist() == [pd.Timestamp(year, 3, 15) for year in years]
    assert f"They run from {min(years)} to {max(years)}." in format_notes(table)


def test_four_digit_years_are_unchanged(read_cells):
    dates = read_cells(["15/03/2055 10:30", "15/03/55 10:30", "15/03/94"]).frame["v"]
    assert dates.dt.year.tolist() == [2055, 1955, 1994]
    assert dates.iloc[1] == pd.Timestamp("1955-03-15 10:30")


def test_months_are_not_parsed_as_fiscal_years(read_cells, format_notes):
    assert read_cells(["2010-11", "2010-12"]).frame["v"].dt.month.tolist() == [11, 12]
    assert read_cells(["2010-11", "2010-11"]).frame["v"].dt.month.tolist() == [11, 11]
    assert "the year in which they begin" in format_notes(read_cells(["2010-11", "2011-12"]))


def test_swapped_days_and_months_are_restored(read_cells):
    days = pd.date_range("2024-01-01", periods=40, freq="3D")
    cells = [f"{day:%Y-%d-%m}" if day.day <= 12 else f"{day:%d/%m/%Y}" for day in days]
    assert read_cells(cells).frame["v"].tolist() == list(days)
    pasted = [f"{day:%Y-%m-%d}" if i % 2 else f"{day:%d/%m/%Y}" for i, day in enumerate(days)]
    assert read_cells(pasted).frame["v"].tolist() == list(days)
