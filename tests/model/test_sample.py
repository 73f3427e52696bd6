import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import reportgen
from reportgen import InputError
from reportgen.core import limits
from tests.support import load_example, simulate_line


def test_row_labels_are_preserved_by_dropping_and_sorting(tmp_path):
    frame = simulate_line(60).assign(t=np.random.default_rng(1).permutation(60))
    frame.loc[[2, 5], "x"], frame.loc[30, "y"] = np.nan, 500
    frame.to_csv(tmp_path / "rows.csv", index=False)
    for data, offset in ((frame, 0), (tmp_path / "rows.csv", 2)):  # file rows include the header
        record = reportgen.analyze(data, "y ~ x", time="t").to_dict()
        assert record["model"]["influential_rows"][0]["row"] == 30 + offset
        assert [d["row"] for d in record["data"]["dropped"]] == [2 + offset, 5 + offset]
        assert f"Row {30 + offset} " in record["model"]["verdicts"]["influence"]["text"]


def test_lags_follow_time_within_each_series():
    frame = load_example("sites")
    expected = smf.ols(
        "energy ~ before", frame.assign(before=frame.groupby("site").energy.shift())
    ).fit()
    shuffled = frame.sample(frac=1, random_state=0)
    model = reportgen.analyze(
        shuffled, "energy ~ lag(energy, 1)", time="month", cluster="site"
    ).to_dict()["model"]
    assert [row["estimate"] for row in model["coefficients"]] == pytest.approx(
        expected.params.tolist()
    )
    assert model["tests"]["durbin_watson"]["p"] is None


def test_default_predictors_are_all_usable_columns():
    analysis = reportgen.analyze(load_example("invoices"), y="AMOUNT")
    assert str(analysis.result.specified.model.formula) == "amount ~ hours"


def test_input_frame_is_not_mutated():
    frame = simulate_line()
    before = frame.copy()
    reportgen.analyze(frame, "log(y) ~ center(x) + g", weights="x")
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("formula", "options", "pattern"),
    [
        ("y ~ zz", {}, "did you mean 'z'"),
        ("g ~ x", {}, "not numeric"),
        ("y ~ log(z)", {}, "positive"),
        ("y ~ I(g + 1)", {}, "text"),
        ("I(0*y) ~ x", {}, "same value"),
        ("y ~ factor(x)", {}, "too few rows"),
        ("y ~ 1", {}, "no predictor"),
        ("y ~ lag(y, 1)", {}, "--time"),
        ("y ~ x", {"weights": "z"}, "positive"),
        ("y ~ x", {"time": "g"}, "dates or numbers"),
        ("y ~ x", {"focus": "z"}, "not a predictor"),
        ("y ~ x", {"wieghts": "z"}, "did you mean 'weights'"),
        ("y ~ x", {"rank_by": "aic"}, "rank_by"),
        ("y ~ x", {"criteria": {"max_cv_rmse": 20}}, "max_cv_rmse.*write 0.2"),
        ("y ~ x", {"criteria": {"min_r2": 75}}, "min_r2.*write 0.75"),
        ("y ~ x", {"criteria": {"max_p": 1}}, "max_p.*write 0.01"),
        ("y ~ x", {"criteria": {"max_vif": 0.5}}, "max_vif must be at least 1"),
        ("y ~ x", {"accent": "red;}"}, "accent"),
    ],
)
def test_invalid_input_error_names_the_cause(formula, options, pattern):
    with pytest.raises(InputError, match=pattern):
        reportgen.analyze(simulate_line(), formula, **options)


def test_limits_on_levels_and_coefficients():
    frame = simulate_line(4000).assign(a=np.arange(4000) % 60, b=np.arange(4000) // 60)
    with pytest.raises(InputError, match=f"limit of {limits.FACTOR_LEVELS:,}"):
        reportgen.analyze(frame, "y ~ factor(x)")
    with pytest.raises(InputError, match=f"limit of {limits.COEFFICIENTS:,}"):
        reportgen.analyze(frame, "y ~ factor(a) * factor(b)")


def test_incomplete_time_column_is_reported_or_used():
    frame = load_example("sales").astype({"week": "M8[s]"})
    frame.loc[5, "week"] = pd.NaT
    analysis = reportgen.analyze(frame, "revenue ~ advertising")
    assert analysis.to_dict()["data"]["rows_used"] == len(frame)
    assert "'week' has gaps" in " ".join(repr(analysis).split())
    frame.loc[5, "revenue"] = None
    assert reportgen.analyze(frame, "revenue ~ advertising").to_dict()["data"]["time"] == "week"


def test_lag_spans_weekends_but_not_gaps():
    days = pd.bdate_range("2024-01-01", periods=90).delete(slice(40, 70))
    record = reportgen.analyze(
        simulate_line(60).assign(day=days), "y ~ lag(y, 1)", time="day"
    ).to_dict()
    assert [dropped["row"] for dropped in record["data"]["dropped"]] == [0, 40]
