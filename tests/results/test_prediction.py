import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from intervals import CASES, run_trial

import reportgen
from tests.support import load_example, simulate_line

pytestmark = pytest.mark.usefixtures("skip_standard_candidates")

NEW_ROWS = pd.DataFrame({"x": [2.0, 5.0, 30.0], "g": ["a", "C ", "b"]}, index=["p", "q", "r"])


def test_predictions_match_statsmodels():
    frame = simulate_line()
    actual = reportgen.analyze(frame, "y ~ x + g").predict(NEW_ROWS)
    expected = (
        smf.ols("y ~ x + g", frame)
        .fit()
        .get_prediction(NEW_ROWS.assign(g=list("acb")))
        .summary_frame()
    )
    assert actual[["mean", "ci_low", "ci_high", "pi_low", "pi_high"]].to_numpy() == pytest.approx(
        expected.drop(columns="mean_se").to_numpy()
    )
    assert actual.extrapolated.to_dict() == {"p": False, "q": False, "r": True}


def test_log_response_gives_the_median_and_the_smearing_mean():
    frame, new_rows = load_example("salaries"), pd.DataFrame({"years": [10]})
    fit = smf.ols("np.log(salary) ~ years", frame).fit()
    analysis = reportgen.analyze(frame, "salary ~ years")
    actual, median = analysis.predict(new_rows).iloc[0], np.exp(fit.predict(new_rows).item())
    assert (actual["median"], actual["mean"]) == pytest.approx(
        (median, median * np.exp(fit.resid).mean())
    )
    untransformed = smf.ols("salary ~ years", frame).fit().predict(new_rows).item()
    assert analysis.predict(new_rows, model="specified")["mean"].item() == pytest.approx(
        untransformed
    )


@pytest.mark.parametrize("term", ["ns(x, df = 3)", "poly(x, 2)", "scale(x)", "bs(x, df = 5):g"])
def test_stateful_terms_reuse_the_fitted_state(term):
    frame = simulate_line()
    analysis = reportgen.analyze(frame, f"y ~ {term}", keep_form=True)
    assert analysis.predict(frame.head(2))["mean"].to_numpy() == pytest.approx(
        analysis.result.specified.model.fitted[:2]
    )


def test_unseen_level_error_names_the_level():
    with pytest.raises(reportgen.InputError, match="'d', which the model never saw"):
        reportgen.analyze(simulate_line(), "y ~ x + g").predict(NEW_ROWS.assign(g="d"))


def test_unpredictable_rows_have_a_note():
    predictions = reportgen.analyze(simulate_line(), "y ~ log(x)", keep_form=True).predict(
        pd.DataFrame({"x": [None, -1, 2]})
    )
    assert predictions["median"].isna().tolist() == [True, True, False]
    assert predictions.note.tolist() == [
        "no value for x",
        "the model is undefined for these values",
        "",
    ]


def test_high_leverage_within_the_marginal_ranges_is_extrapolation():
    frame = simulate_line().assign(collinear=lambda d: d.x + d.z / 4)
    new_rows = pd.DataFrame({"x": [3, 3], "collinear": [3, 9]})
    assert reportgen.analyze(frame, "y ~ x + collinear").predict(
        new_rows
    ).extrapolated.tolist() == [False, True]


def test_interval_limits_are_clipped_to_the_transform_range():
    frame, extreme_rows = simulate_line(), pd.DataFrame({"x": [200.0, -200.0]})
    reciprocal = reportgen.analyze(frame, "I(1/y) ~ x", keep_form=True).predict(extreme_rows)
    assert frame.y.max() < reciprocal.pi_high[0] < np.inf
    assert (
        reportgen.analyze(frame, "sqrt(y) ~ x", keep_form=True).predict(extreme_rows).pi_low[1] == 0
    )


def test_holdout_scores_match_statsmodels():
    frame, test = simulate_line(), simulate_line(seed=9)
    errors = test.y - smf.ols("y ~ x", frame).fit().predict(test)
    score = reportgen.analyze(frame, "y ~ x", test=test).to_dict()["test_scores"]["specified"]
    assert (score["rmse"], score["mae"]) == pytest.approx(
        ((errors**2).mean() ** 0.5, errors.abs().mean())
    )


@pytest.mark.parametrize("name", ["log-normal", "fan", "log-normal errors"])
def test_prediction_intervals_cover_at_low_middle_and_high_x(name):
    rng = np.random.default_rng(0)
    *coverages, _ = np.mean([run_trial(CASES[name], rng) for _ in range(25)], axis=0)
    assert coverages == pytest.approx([0.95] * 3, abs=0.025)


def test_threshold_factor_accepts_unseen_numeric_values():
    frame, new_rows = simulate_line(), pd.DataFrame({"x": [1.234, 8.765]})
    expected = frame.groupby(frame.x > 5).y.mean()
    assert list(
        reportgen.analyze(frame, "y ~ factor(x > 5)").predict(new_rows, "specified")["mean"]
    ) == (pytest.approx(list(expected)))
