import numpy as np
import pytest

from reportgen.text.data_notes import describe_note


@pytest.mark.parametrize(
    ("name", "cells", "is_level"),
    [
        ("v", ["NA", "EU", "APAC"], True),
        ("v", ["NA", "Europe", "Asia"], True),
        ("region", ["NA", "North", "South"], True),
        ("v", ["NA", "male", "female"], False),
        ("v", ["NA", "M", "F"], False),
    ],
)
def test_na_in_a_text_column(read_cells, name, cells, is_level):
    assert read_cells(cells, name).frame[name].notna().all() == is_level
    assert read_cells(cells, name, missing=["NA"]).frame[name].isna().sum() == 1


@pytest.mark.parametrize("code", ["-999", "9999", "-99.0"])
def test_sentinel_codes_are_detected(read_cells, format_notes, code):
    cells = [12, 15, code, 31, 22]
    table = read_cells(cells)
    assert table.frame["v"][4] == float(code)
    assert f"--missing={float(code):g}. Row 4." in format_notes(table)
    assert np.isnan(read_cells(cells, missing=[f"{float(code):g}"]).frame["v"][4])


@pytest.mark.parametrize(
    "cells", [[640, 999, 870, 310], [-1, 0, 1, -1], [35, 99, 80, 62], [92, 95, 99, 99]]
)
def test_ordinary_values_are_not_sentinels(read_cells, format_notes, cells):
    assert "code" not in format_notes(read_cells(cells))


def test_mostly_missing_column_has_a_warning(read_cells):
    note = read_cells([1, "", "", "", 2]).notes[-1]
    assert (note.column, note.warning) == ("v", True)
    assert "missing in 3 of the table's 5 rows" in describe_note(note)
