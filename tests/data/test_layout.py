import re

import pytest

from reportgen.core.errors import InputError
from reportgen.data.columns import find_column

BODY = "a,1,10\nb,2,30\nc,4,20\nd,7,50\ne,8,45\nf,9,70\n"
TABLE = "g,x,y\n" + BODY
Y = [10, 30, 20, 50, 45, 70]


@pytest.mark.parametrize("expected_columns", [(), ("y",), ("y", "x", "typo")])
@pytest.mark.parametrize(
    ("content", "first_row"),
    [
        ("Annual survey\n" + TABLE, 3),
        ("y\n\n" + TABLE, 4),
        ("Survey, wave 2\nExported by,Ann\nYear,2024\n\n" + TABLE, 6),
        ("\n\n\n" + "".join(f",{line}\n" for line in TABLE.splitlines()), 5),
        ("# made by a logger\n# x: metres, y: seconds, g: group\n" + TABLE, 4),
        ("g,x,y\n,m,kg\n" + BODY, 3),
        ("g,x,y\n,,(kg)\n" + BODY, 3),
        (",Measured,\n" + TABLE, 3),
        ('g,"x\n",y\n' + BODY, 2),
        (TABLE + "\nSource: a survey\n1 Provisional figures\n", 2),
        (TABLE + "Source: Statistics Office, 2024\n", 2),
        (TABLE + "Figures are rounded, provisional, and, in part, estimated\n", 2),
        (TABLE + "\nCorrelation,,0.93\n", 2),
        (re.sub(r",(\w+)\n", r",,\1\n", TABLE), 2),
    ],
)
def test_table_is_extracted(read, content, first_row, expected_columns):
    table = read(content, expected_columns=expected_columns)
    assert list(table.frame) == ["g", "x", "y"]
    assert table.frame["y"].to_dict() == dict(enumerate(Y, first_row))
    assert table.rows_read == 6


def test_row_numbers_count_blank_lines_but_not_line_breaks_in_cells(read):
    table = read('Title\n\ng,y\n"two\nlines",1\n\n\nb,2\n# pause\nc,3\n')
    assert table.frame["y"].to_dict() == {4: 1, 7: 2, 9: 3}


def test_repeated_headers_and_section_titles(read, format_notes):
    table = read("North\n" + TABLE + "\nSouth\n" + TABLE)
    assert table.frame["y"].tolist() == Y + Y
    assert "repeating the header. Row 11." in format_notes(table)


def test_reordered_repeated_header_raises(read):
    with pytest.raises(InputError, match=r"row 8 .* another order"):
        read(TABLE + "g,y,x\n" + BODY)


def test_second_table_is_not_appended(read, format_notes):
    content = TABLE + "\nkind,cost,weight\np,100,200\nq,300,400\n"
    table = read(content)
    assert table.frame["y"].tolist() == Y
    assert "Another table" in format_notes(table, warnings_only=True)
    assert read(content, expected_columns=["cost", "weight"]).frame["cost"].to_dict() == {
        10: 100,
        11: 300,
    }


def test_side_tables_are_ignored(read):
    content = "x,y,,slope,2.5\n1,2,,note,\n2,5,,,\n3,7,,,\n4,9,,,\n,,,R2,0.9\n"
    assert read(content).frame.to_dict("list") == {"x": [1, 2, 3, 4], "y": [2, 5, 7, 9]}


def test_two_row_header(read):
    content = "id,Before,,After,\n,mean,sd,mean,sd\na,1,2,3,4\nb,5,6,7,8\n"
    for expected_columns in ((), ["After mean"]):
        table = read(content, expected_columns=expected_columns)
        assert list(table.frame) == ["id", "Before mean", "Before sd", "After mean", "After sd"]
        assert table.frame["After mean"].tolist() == [3, 7]


@pytest.mark.parametrize(
    "content",
    [
        '"x" "y"\n"1" 5 10\n"2" 6 30\n',
        "x\ty\nAnn\t5\t10\nBob\t6\t30\n",
        '"","x","y"\n"1",5,10\n"2",6,30\n',
        "# x y\n5 10\n6 30\n",
    ],
)
def test_tables_written_by_r_and_numpy(read, content):
    assert read(content).frame[["x", "y"]].to_dict("list") == {"x": [5, 6], "y": [10, 30]}


def test_no_header(read, format_notes):
    table = read("3,2.5\n4,1.5\n8,7\n")
    assert table.frame.to_dict("list") == {"V1": [3, 4, 8], "V2": [2.5, 1.5, 7]}
    assert "No header" in format_notes(table, warnings_only=True)


def test_years_as_headers(read):
    assert read("land,2019,2020\na,1,2\nb,3,4\n").frame["2020"].tolist() == [2, 4]


def test_data_cell_equal_to_expected_name_is_not_a_header(read):
    assert list(read("ok,v\ny,1\nn,2\ny,3\n", expected_columns=["y"]).frame) == ["ok", "v"]


@pytest.mark.parametrize(
    "content",
    [TABLE + "g,1,200,35\n", TABLE + "Smith, Ann,1,35\n", (TABLE + "g,1\n").replace(",", " ")],
)
def test_misaligned_row_raises(read, content):
    with pytest.raises(InputError, match=r"row 8 .* the header's 3 fields"):
        read(content)


def test_short_row_gets_a_warning(read, format_notes):
    assert "Row 8." in format_notes(read(TABLE + "g,1\n"), warnings_only=True)


@pytest.mark.parametrize(
    "content",
    [
        "x,y,\n10,2,7\n11,3,1\n14,4,5\n",
        "x,y,\n10,2,\n11,3,\n14,4,5\n15,6,\n17,8,\n",
        "x,y,,\n10,5,2,7\n11,25,3,1\n14,1,4,5\n",
        "x,y,\n1.5,950,\n2.5,1,200.50\n3.5,800,\n",
        "x,y,\n10,$2,70\n11,$3,10\n14,$4,50\n",
        "x,y,\n10,2,7%\n11,3,1%\n14,4,5%\n",
        "x,,y\n10,2,7\n11,3,1\n14,4,5\n",
        "y,g,\n2,7,a\n3,1,b\n4,5,a\n",
        "y,g,\n2,a,\n3,1,b\n4,a,\n5,b,\n",
        '"x","y"\n10,2,7\n11,3,1\n14,4,5\n',
        '"g","y"\n"a",2,7\n"b",3,1\n"c",4,5\n',
        "x,y\n10,2\n11,3\n14,4,5\n15,6\n17,8\n19,9\n",
    ],
)
def test_number_split_by_a_comma_raises(read, content):
    with pytest.raises(InputError, match="comma"):
        read(content)


@pytest.mark.parametrize(
    "content",
    [
        "x,y,\n1,2,\n3,5,\n4,9,\n",
        "x,y,\n1,2,\n3,5,checked\n4,9,\n",
        "x,y\n1,2\n3,5,checked\n4,9\n",
        "x,y,\n1,2,0.5\n3,5,0.25\n4,9,1.5\n",
        "x;y;\n1;2;7\n3;5;1\n4;9;5\n",
        '"x","y"\n"1",1,2\n"2",3,5\n"3",4,9\n',
    ],
)
def test_unnamed_column_without_split_numbers_is_accepted(read, content):
    assert read(content).frame[["x", "y"]].to_dict("list") == {"x": [1, 3, 4], "y": [2, 5, 9]}


@pytest.mark.parametrize("row_format", ["{},3,41", "{},,41", "\n{},3,41"])
@pytest.mark.parametrize(
    "label", ["Created by user", "Updated on request", "* starred", "(2 rows)", "# of visits"]
)
def test_data_row_with_a_footnote_label_is_kept(read, label, row_format):
    assert read(TABLE + row_format.format(label)).frame["y"].tolist() == [*Y, 41]


@pytest.mark.parametrize("label", ["Source: web", "Note: late", "Exported by admin"])
def test_complete_row_is_never_a_footnote(read, label):
    assert read(f"{TABLE}{label},3,41\n").frame["y"].tolist() == [*Y, 41]
    assert read(f"g,y\na,1\nb,5\n{label},4\n").frame["y"].tolist() == [1, 5, 4]


def test_repeated_names(read):
    table = read("x,x,y,y\n1,1,2,3\n4,4,5,6\n")
    assert find_column(table, "x") == "x"
    assert table.frame["y_2"].tolist() == [3, 6]
    with pytest.raises(InputError, match="2 different columns are headed 'y'"):
        find_column(table, "y")


SHOPS = "a,33.2,1805.81\nb,57.3,2408.54\nc,12.9,1125.51\nd,22.2,1380.97\ne,28.3,1640.16\n"


@pytest.mark.parametrize(
    "line",
    [
        ",'000,£000",
        ",,$000s",
        "(1),(2),(3)",
        ",(1),(2)=(1)*k",
        "1,2,3",
        ",2023,2023",
        "Shop,2022/23,2023/24",
        ",2023,2023\n,£m,£000",
    ],
)
def test_numeric_subheader_is_skipped(read, line):
    table = read(f"g,x,y\n{line}\n{SHOPS}")
    assert table.frame["x"].tolist() == [33.2, 57.3, 12.9, 22.2, 28.3]


@pytest.mark.parametrize(
    "content",
    [
        "g,x,y\nz,1,2\n" + SHOPS,
        "g,x,y\nz,(1),(2)\n" + SHOPS,
        "g,x,y\nz,30,2023\n" + SHOPS,
        "g,x,y\n,30,2023\n" + SHOPS,
        "g,x,y\nz,1000,2000\n" + SHOPS,
        "n,x,y\n1,2,3\n2,5,4\n3,7,9\n4,1,2\n5,8,8\n6,3,3\n",
        "g,built,sold\n,2001,2001\n" + "a,1990,2004\n" * 5,
    ],
)
def test_first_data_row_is_not_a_subheader(read, content):
    assert len(read(content).frame) == 6
