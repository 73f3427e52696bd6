import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats import diagnostic
from statsmodels.stats.anova import anova_lm

import reportgen
from reportgen.checks.normality_tests import compute_shapiro_wilk
from reportgen.checks.serial_tests import compute_runs_test
from tests.support import load_example


def test_runs_test_matches_a_worked_example():
    test = compute_runs_test(np.array([12, 15, 31, 28, 14, 9, 27, 33, 11, 30, 26, 13.0]))
    assert (test.statistic, test.p) == (7, 1.0)


@pytest.mark.parametrize(("signs", "rejected"), [("000111111000", True), ("000111000111", False)])
def test_runs_test_matches_the_tabulated_critical_value(signs, rejected):
    assert (compute_runs_test(np.array(list(signs), dtype=float)).p < 0.05) == rejected


@pytest.mark.parametrize("n", [4, 5, 6, 11, 12, 300, 5000])
def test_shapiro_wilk_matches_scipy(n):
    values = np.random.default_rng(n).gamma(20, size=n)
    actual, expected = compute_shapiro_wilk(values), stats.shapiro(values)
    assert (actual.statistic, actual.p) == pytest.approx(tuple(expected), abs=1e-5)


def test_white_reset_and_curvature_equal_statsmodels():
    frame, formula = load_example("deliveries"), "minutes ~ distance + stops"
    fit = smf.ols(formula, frame).fit()
    model = reportgen.analyze(frame, formula).to_dict()["model"]
    assert model["tests"]["white"]["p"] == pytest.approx(
        diagnostic.het_white(fit.resid, fit.model.exog)[1]
    )
    assert model["tests"]["reset"]["p"] == pytest.approx(
        diagnostic.linear_reset(fit, use_f=True).pvalue
    )
    squared = smf.ols(formula + " + I(stops**2)", frame).fit()
    assert model["curvature"]["stops"]["p"] == pytest.approx(squared.pvalues.iloc[-1])


def test_lack_of_fit_equals_the_comparison_with_cell_means():
    frame = load_example("salaries")
    table = anova_lm(
        smf.ols("salary ~ years", frame).fit(), smf.ols("salary ~ C(years)", frame).fit()
    )
    test = reportgen.analyze(frame, "salary ~ years").to_dict()["model"]["tests"]["lack_of_fit"]
    assert test["statistic"] == pytest.approx(table.F.iloc[1])
