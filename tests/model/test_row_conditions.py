"""--where, --test-where and weight expressions, against the equivalent hand-made tables."""

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.batching.content_hash import compute_content_hash
from tests.support import simulate_line

pytestmark = pytest.mark.usefixtures("skip_standard_candidates")


def analyze_line(frame, formula="y ~ x", **options):
    return reportgen.analyze(frame, formula, keep_form=True, **options)


def get_coefficients(analysis):
    return analysis.result.specified.model.fit.coefficients


def test_where_fits_the_subset_and_records_each_exclusion():
    frame = simulate_line(60)
    frame.loc[[0, 1], "z"] = np.nan  # g is "a" and "b"; TRUE | NA is TRUE
    analysis = analyze_line(frame, where='g == "a" | z > 0')
    subset = frame[(frame.g == "a") | (frame.z > 0)]
    assert get_coefficients(analysis) == pytest.approx(np.polyfit(subset.x, subset.y, 1)[::-1])
    data = analysis.record.data
    reasons = {row.row: row.reason for row in data.dropped}
    assert (data.rows_read, set(reasons)) == (60, set(frame.index) - set(subset.index))
    assert "missing value" in reasons[1]


def test_excluded_cells_do_not_affect_parsing_or_the_content_hash():
    frame = simulate_line(30).round(3)
    edited = frame.astype({"y": "str"})
    edited.loc[edited.g == "c", "y"] = "meter fault"
    analyses = [analyze_line(each, where='g != "c"') for each in (frame, edited)]
    assert len({compute_content_hash(analysis.result) for analysis in analyses}) == 1


def test_lags_refer_to_the_whole_table():
    frame = simulate_line(60).assign(day=pd.date_range("2026-01-01", periods=60))
    options = {"where": 'g != "b"', "time": "day", "test_where": 'day >= "2026-02-20" & g != "b"'}
    analysis = analyze_line(frame, "y ~ lag(x)", **options)
    subset = frame.assign(previous=frame.x.shift())[1:50].query("g != 'b'")
    expected = np.polyfit(subset.previous, subset.y, 1)[::-1]
    assert get_coefficients(analysis) == pytest.approx(expected)
    assert analysis.record.test_scores["specified"].skipped == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "x"}, "not a condition"),
        ({"where": "x = 3"}, "compare with =="),
        ({"where": "x > 99"}, "no row"),
        ({"where": "xx > 1"}, "--where 'xx > 1': no column"),
        ({"where": 'g != "A"'}, "did you mean 'a'"),
        ({"where": "scale(x) > 0"}, "depends on other rows"),
        ({"test_where": "x > 0"}, "no row to fit"),
        ({"where": 'g == "a"', "test_where": "x > 8"}, "but not all"),
        ({"weights": "1/floor(x - 1)"}, "--weights"),
        ({"weights": "x - 5"}, "negative, infinite or undefined"),
        ({"weights": "1/g"}, "text"),
    ],
)
def test_invalid_expressions_are_rejected(options, message):
    with pytest.raises(reportgen.InputError, match=message):
        analyze_line(simulate_line(40), **options)


def test_weight_expression_equals_its_column_in_fit_and_prediction():
    frame = simulate_line(40).eval("w = 1 / x**2")
    new_rows = pd.DataFrame({"x": [2.0, 9.0]})
    actual = analyze_line(frame.drop(columns="w"), weights="1/x^2").predict(new_rows)
    expected = analyze_line(frame, weights="w").predict(new_rows.eval("w = 1 / x**2"))
    pd.testing.assert_frame_equal(actual, expected)


def test_report_with_conditions_verifies_from_the_data_alone(tmp_path):
    data, report = tmp_path / "line.csv", tmp_path / "report.html"
    simulate_line(60).to_csv(data, index=False)
    analyze_line(data, where="z < 1", test_where='g == "c" & z < 1', weights="1/x").save(report)
    assert reportgen.verify(report, data).verified
