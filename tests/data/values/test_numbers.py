from math import nan

import numpy as np
import pytest

from reportgen.core.errors import InputError
from reportgen.data.columns import find_column


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12", "1,000"], [1234.5, 12, 1000]),
        (["1.234,5", "12", "1.000"], [1234.5, 12, 1000]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1,234", "950", "12,500"], [1234, 950, 12500]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1 234,5", "12\xa0000", "3\u202f000"], [1234.5, 12000, 3000]),
        (["1'234.5", "12"], [1234.5, 12]),
        (["12,34,567", "1,00,000"], [1234567, 100000]),
        (["$1,200", "-$35.50", "$ -", "($4.00)", "$(5)"], [1200, -35.5, 0, -4, -5]),
        (["12,5 €", "-3 €"], [12.5, -3]),
        (["USD 12", "USD 7"], [12, 7]),
        (["58.1%", "-2 %"], [58.1, -2]),
        (["(35)", "12-", "−4", "+6"], [-35, -12, -4, 6]),
        (["1,5E-03", "2,5E+02"], [0.0015, 250]),
        (["12 kg", "7.5kg"], [12, 7.5]),
        (["12*", "7†", "3[a]", "4²", "5"], [12, 7, 3, 4, 5]),
        (["１２.５", "3"], [12.5, 3]),
        (["1", "NA", "n/a", "-", ".", "?", "#DIV/0!", "NULL", " ", "2"], [1, *[nan] * 8, 2]),
        (["1", "inf", "-Inf", "1e999", "2"], [1, nan, nan, nan, 2]),
        (["4500", "5k", "3900", "4100", "4700"], [4500, 5000, 3900, 4100, 4700]),
        (["45", "5k", "39", "41", "47"], [45, nan, 39, 41, 47]),
        (["CHF 1’806.-", "CHF 950.–", "CHF 12.--"], [1806, 950, 12]),
        (["1'806.–", "1'125.50", "-40.-"], [1806, 1125.5, -40]),
        (["1.806,-", "1.125,50", "1.250", "7,50-"], [1806, 1125.5, 1250, -7.5]),
        (["1.806,- €", "950,– €"], [1806, 950]),
        (["1806:-", "2 409:-", "1.126:-"], [1806, 2409, 1126]),
        (["Rs. 1,806/-", "Rs. 1,20,000/-"], [1806, 120000]),
        (["$ 1.806.-", "$ 2.409.-"], [1806, 2409]),
        (["$18.1M", "$950K", "($1.2bn)", "$700"], [18.1e6, 950e3, -1.2e9, 700]),
        (["903K", "1.20M"], [903e3, 1.2e6]),
        (["1,5 Mio. €", "12,25 Mio. €"], [1.5e6, 12.25e6]),
        (["950", "1.2K", "15K"], [950, 1200, 15000]),
        (["300 K", "295 K"], [300, 295]),
        (["12 m", "7.5 m"], [12, 7.5]),
        (["1806", "2409", "1.126", "2510", "1381", "1640"], [1806, 2409, 1126, 2510, 1381, 1640]),
        (["1", "2", "1.125", "4", "5", "3"], [1, 2, 1.125, 4, 5, 3]),
        (["1.234", "2.345", "3.456", "1500"], [1.234, 2.345, 3.456, 1500]),
        (["2001/02", "2002/03", "2010/11"], [2001, 2002, 2010]),
        (["1999-00", "2010-11", "FY 2019–2020"], [1999, 2010, 2019]),
        (["5:30", "12:45", "-0:15"], [5.5, 12.75, -0.25]),
        (["1:30", "00:07.5"], [1.5, 0.125]),
        (["1:30:00", "1 day, 2:15:00"], [1.5, 26.25]),
        (["12:30 AM", "1:15 pm"], [0.5, 13.25]),
    ],
)
def test_formatted_numbers(read_cells, cells, expected):
    np.testing.assert_array_equal(read_cells(cells).frame["v"], expected)


def test_unparsed_cells_are_listed_in_a_warning(read_cells, format_notes):
    table = read_cells([5, 6, "pending", 8, 9, "<0.5", 11, 12])
    np.testing.assert_array_equal(table.frame["v"], [5, 6, nan, 8, 9, nan, 11, 12])
    assert "Row 4: 'pending', row 7: '<0.5'." in format_notes(table, warnings_only=True)


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "3+"] * 4,
        ["1st", "2nd", "3rd"],
        ["18-24", "25-34"],
        ["A1", "B2"],
        ["1a", "1b"],
        ["0_no"] * 19 + ["1_yes"],
        ["50-", "55-"],
        ["06:00", "14:00", "22:00"] * 4,
        ["1:10", "1:20", "1:40", "1:80", "1:50", "1:30", "1:100"],
        ["59:30", "1:02:10"],
        ["3M", "6M", "1Y", "2Y"],
        ["1990-94", "1995-99"],
    ],
)
def test_labels_with_digits_remain_text(read_cells, cells):
    assert read_cells(cells).frame["v"].tolist() == cells


def test_ambiguous_number_raises_only_on_use(read_cells):
    cells = ["1,234", "12,500"]
    table = read_cells(cells)
    assert find_column(table, "k") == "k"
    with pytest.raises(InputError, match=r"--decimal.*'1,234' \(row 2\)"):
        find_column(table, "v")
    assert read_cells(cells, decimal="point").frame["v"].tolist() == [1234, 12500]
    assert read_cells(cells, decimal="comma").frame["v"].tolist() == [1.234, 12.5]


def test_other_columns_resolve_the_decimal_mark(read):
    assert read("a;v\n0,5;1.234\n1,5;2.500\n").frame["v"].tolist() == [1234, 2500]
    assert read("a;v\n0,5;1,234\n1,5;2,500\n").frame["v"].tolist() == [1.234, 2.5]
    assert read('a,v\n0.5,"1,234"\n1.5,"2,500"\n').frame["v"].tolist() == [1234, 2500]
    assert "v" in read("a;v\n1;1.234\n2;2.500\n").column_errors
    assert "v" in read("a\tv\n1\t950\n2\t2.500\n").column_errors


@pytest.mark.parametrize("cells", [["$5", "€6"], ["50%", "0.4", "35%"]])
def test_mixed_units_raise(read_cells, cells):
    with pytest.raises(InputError, match="mixes"):
        find_column(read_cells(cells), "v")


@pytest.mark.parametrize("cells", [["305.81 DR", "374.49 CR"], ["305.81", "12.50", "374.49 CR"]])
def test_debit_and_credit_suffixes_raise(read_cells, cells):
    with pytest.raises(InputError, match=r"minus sign.*374.49 CR"):
        find_column(read_cells(cells), "v")
