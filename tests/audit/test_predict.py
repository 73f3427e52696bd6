"""A saved report predicts as its analysis does."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import reportgen
from reportgen.cli.main import main
from tests.support import EXAMPLES, load_example, simulate_line

SKEWED = simulate_line().assign(y=lambda f: f.x + np.random.default_rng(1).exponential(size=100))
HETEROSCEDASTIC = simulate_line(300).assign(y=lambda f: 40 + 2 * f.x + f.x * f.z)
MODELS = {
    "factors": (simulate_line().assign(k=np.arange(100) % 4), "y ~ x * g + factor(k)", {}),
    "a threshold as a factor": (simulate_line(), "y ~ x + factor(I(z > 0))", {}),
    "splines": (simulate_line(), "y ~ ns(x, 3) + bs(z, df = 5)", {}),
    "centres": (simulate_line(), "y ~ poly(x, 2) + scale(z)", {}),
    "a logarithm": (simulate_line(), "log10(y + 1) ~ log(x)", {}),
    "a reciprocal": (simulate_line(), "I(1/y) ~ x", {}),
    "weights": (simulate_line(), "sqrt(y) ~ z", {"weights": "x"}),
    "heteroscedasticity": (HETEROSCEDASTIC, "y ~ x", {}),
    "skewed errors": (SKEWED, "y ~ x", {}),
    "aliases": (simulate_line(), "y ~ x + I(2 * x)", {}),
    "a perfect fit": (simulate_line(noise=0), "y ~ x", {}),
    "dates and lags": (
        load_example("sales"),
        "revenue ~ week + lag(advertising, 1)",
        {"time": "week"},
    ),
}


def run_predict(report, new, *options):
    assert main(["predict", str(report), str(new), *options]) == 0
    return pd.read_csv("predictions.csv")


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.usefixtures("skip_standard_candidates")
def test_saved_predictor_matches_analysis(name):
    frame, formula, options = MODELS[name]
    analysis = reportgen.analyze(frame, formula, **options)
    analysis.save("r.json")
    new = frame.head(12).apply(lambda v: v * 1.3 if v.dtype.kind == "f" else v)
    for model in ("recommended", "specified"):
        expected = analysis.predict(new, model)
        assert expected["median"].notna().sum() >= 11
        pd.testing.assert_frame_equal(
            reportgen.predict("r.json", new, model=model), expected, check_exact=True
        )


@pytest.mark.parametrize("kind", ["json", "html", "pdf"])
def test_predictions_match_statsmodels_in_each_format(report_directory, kind):
    Path("new.csv").write_text("x\n2\n5.5\n40\n")
    actual = run_predict(report_directory / f"report.{kind}", "new.csv")
    fit = smf.ols("y ~ x", pd.read_csv(report_directory / "data.csv")).fit()
    expected = fit.get_prediction(actual).summary_frame().drop(columns="mean_se")
    np.testing.assert_allclose(actual[["mean", "ci_low", "ci_high", "pi_low", "pi_high"]], expected)
    assert actual["extrapolated"].tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("recorded", "options", "formula"),
    [
        (None, [], "np.log(salary) ~ years"),
        (None, ["--model", "specified"], "salary ~ years"),
        ("specified", [], "salary ~ years"),
        ("specified", ["--model", "recommended"], "np.log(salary) ~ years"),
    ],
)
@pytest.mark.usefixtures("skip_standard_candidates")
def test_model_option_overrides_recorded_setting(recorded, options, formula):
    frame = load_example("salaries")
    reportgen.analyze(frame, "salary ~ years", model=recorded).save("r.json")
    actual = run_predict("r.json", EXAMPLES / "new-hires.csv", *options)
    fit = smf.ols(formula, frame).fit()
    if "log" in formula:  # a recommended curve continues along its tangent above the data
        fitted = fit.predict(actual)
        clipped = fitted.clip(upper=np.log(frame.salary.max()))
        np.testing.assert_allclose(actual["median"], np.exp(clipped) * (1 + fitted - clipped))
    else:
        np.testing.assert_allclose(actual["mean"], fit.predict(actual))


def test_input_columns_are_written_verbatim(report_directory, capsys):
    Path("new.csv").write_text("code,x,note,note\n007,2,=1+1,a\n008,,b,c\n")
    run_predict(report_directory / "report.json", "new.csv")
    actual = pd.read_csv("predictions.csv", dtype=str)
    assert actual.iloc[0, :4].tolist() == ["007", "2", "'=1+1", "a"]
    assert actual.loc[1, "note"] == "no value for x"
    assert "No prediction for 1 row" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("rows", "output", "expected_message"),
    [
        ("x,g\n2,a\n3,dd\n", "out.csv", "'dd', which the model never saw"),
        ("x,h\n2,a\n", "out.csv", "no column 'g'"),
        ("x,g\n2,a\n", "out.xlsx", "in .csv"),
        ("x,g\n2,a\n", "new.csv", "would be overwritten"),
    ],
)
def test_invalid_input_writes_no_file(rows, output, expected_message, tmp_path, capsys):
    reportgen.analyze(simulate_line(), "y ~ x + g").save("r.json")
    Path("new.csv").write_text(rows)
    assert main(["predict", "r.json", "new.csv", "-o", output]) == 2
    assert expected_message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new.csv", "r.json"]


@pytest.mark.parametrize(
    ("edit", "expected_message"),
    [
        ({"formula": "y ~ I(open('ran', 'w'))"}, "not allowed"),
        ({"coefficients": [1.0]}, "damaged"),
        ({"formula": "y ~ scale(x)"}, "damaged"),
        ({"sigma": "wide"}, "damaged"),
    ],
)
def test_invalid_predictor_is_rejected(record, write_record, edit, expected_message):
    record["predictor"]["specified"] |= edit
    with pytest.raises(reportgen.InputError, match=expected_message):
        reportgen.predict(write_record(record), simulate_line(3))
    assert not Path("ran").exists()


def test_lags_keep_their_order_across_the_end_of_daylight_saving():
    times = pd.date_range("2025-10-25 20:00", periods=60, freq="15min", tz="Europe/Berlin")
    frame = simulate_line(60).assign(time=times)
    analysis = reportgen.analyze(frame, "y ~ lag(x, 1)", time="time", model="specified")
    lagged = frame.assign(previous=frame.x.shift())
    expected = smf.ols("y ~ previous", lagged).fit().predict(lagged)
    shuffled = frame.sample(frac=1, random_state=0)
    np.testing.assert_allclose(analysis.predict(shuffled)["mean"].sort_index(), expected)
