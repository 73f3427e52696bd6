"""Prediction returns one output row for each input row."""

import numpy as np
import pandas as pd
import pytest

import reportgen

X = np.linspace(10, 50, 40)
TRAINING = pd.DataFrame({"x": X, "z": np.arange(40) * 37 % 101 * 1.25, "y": 3 * X + np.sin(X * 9)})
ROWS = "a,10.25,10.5\nb,11.5,20.25\nc,12.75,30.5\nd,13.25,40.75\n"


@pytest.fixture(scope="module")
def analysis():
    return reportgen.analyze(TRAINING, "y ~ x + z")


@pytest.mark.parametrize(
    ("body", "expected_missing"),
    [
        (ROWS + "e,47.75,102\n", "....."),
        (ROWS + "Total,47.75,102\n", "....."),
        (ROWS + "Created by user,20,\n", "....x"),
        (ROWS + "e,,\n", "....x"),
        (",,\n" + ROWS + ",,\n", "x....x"),
        (ROWS + ",,\n" + ROWS, "....x...."),
        (ROWS + "\n" + ROWS + "\n\n", "........"),
        ("e,pending,pending\n" + ROWS * 9, "x" + "." * 36),
        ("1,2,3\n" + ROWS, "....."),
        (ROWS + "\nSource: a survey\n", "...."),
    ],
)
def test_each_row_of_a_file_is_predicted(analysis, tmp_path, body, expected_missing):
    path = tmp_path / "new.csv"
    path.write_text("g,x,z\n" + body)
    is_missing = analysis.predict(path)["median"].isna()
    assert "".join(np.where(is_missing, "x", ".")) == expected_missing


def test_each_row_of_a_dataframe_is_predicted(analysis):
    frame = TRAINING[:6].copy()
    frame.loc["Total"] = frame.sum()
    assert analysis.predict(frame).index.equals(frame.index)


def test_predict_option_keeps_totals_and_test_option_removes_them(tmp_path):
    path = tmp_path / "new.csv"
    pd.concat([TRAINING[:9], TRAINING[:9].sum().to_frame().T]).to_csv(path, index=False)
    inputs = reportgen.analyze(TRAINING, "y ~ x + z", predict=path, test=path).result.inputs
    assert (len(inputs.predict.frame), len(inputs.test.frame)) == (10, 9)


def test_empty_line_in_a_single_column_is_a_missing_value(read):
    table = read("x\n1.5\n\n2.5\n", keep_all_rows=True)
    np.testing.assert_array_equal(table.frame["x"], [1.5, np.nan, 2.5])
