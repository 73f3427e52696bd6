"""Failed gates and changed thresholds reach the summary, the exit status and the record."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import reportgen
from reportgen.text.gates import read_recorded_failures
from reportgen.text.summary import build_summary
from tests.support import extract_visible_text, simulate_line

pytestmark = pytest.mark.usefixtures("skip_standard_candidates")


def simulate_quadratic():
    x = np.repeat(np.arange(1.0, 11), 3)
    noise = np.random.default_rng(1).normal(0, 2, 30)
    return pd.DataFrame({"x": x, "y": 100 * x - 4 * x**2 + noise})


def render_summary(analysis, directory):
    analysis.save(directory / "report.html")
    page = (directory / "report.html").read_text(encoding="utf-8")
    return extract_visible_text(
        page.partition('<section id="summary">')[2].partition("</section>")[0]
    )


def test_criterion_fails_if_only_the_recommended_model_meets_it(tmp_path):
    frame = simulate_quadratic()
    analysis = reportgen.analyze(frame, "y ~ x", criteria={"min_r2": 0.995})
    (criterion,) = analysis.result.criteria
    assert not criterion.met
    assert criterion.models["recommended"].met
    expected = f"found {smf.ols('y ~ x', frame).fit().rsquared:.3f} for the model as asked"
    assert expected in render_summary(analysis, tmp_path)
    assert build_summary(analysis.result).status == "gate_failed"
    assert "Quote and predict" not in repr(analysis)
    assert read_recorded_failures(analysis.to_dict()) == analysis.failures


@pytest.mark.parametrize(
    ("frame", "formula", "criteria"),
    [
        (simulate_line().assign(duplicate=lambda f: 2 * f.x), "y ~ x + duplicate", {"max_vif": 10}),
        (simulate_line().assign(duplicate=lambda f: 2 * f.x), "y ~ x + duplicate", {"max_p": 0.05}),
        (simulate_line().assign(y=lambda f: -f.y), "y ~ x", {"max_cv_rmse": 0.5}),
        (simulate_line().assign(y=lambda f: 2 * f.x), "y ~ x", {"max_p": 0.05}),
    ],
)
def test_undefined_statistic_fails_its_criterion(frame, formula, criteria):
    (criterion,) = reportgen.analyze(frame, formula, criteria=criteria).to_dict()["criteria"]
    assert (criterion["found"], criterion["met"]) == ("cannot be computed", False)


@pytest.mark.parametrize(
    "options", [{"criteria": {"no_violations": True}}, {"fail_on": "violated"}]
)
def test_unassessed_checks_fail_but_inapplicable_ones_do_not(options):
    assert "not assessed" in reportgen.analyze(simulate_line(5), "y ~ x", **options).failures[0]
    assert not reportgen.analyze(simulate_line().sort_values("y"), "y ~ x", **options).failures


def test_max_p_uses_the_reported_standard_errors():
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(12), 25)
    frame = pd.DataFrame({"site": site, "x": rng.normal(size=12)[site]})
    frame["y"] = 0.3 * frame.x + rng.normal(size=12)[site] + rng.normal(0, 0.3, 300)
    assert smf.ols("y ~ x", frame).fit().pvalues["x"] < 0.05
    options = {"cluster": "site", "keep_form": True, "criteria": {"max_p": 0.05}}
    assert reportgen.analyze(frame, "y ~ x", **options).failures


def test_relaxed_thresholds_are_disclosed_and_lower_the_tone(tmp_path):
    thresholds = {"bend_caution": 99, "bend_violated": 100}
    analysis = reportgen.analyze(
        simulate_quadratic(), "y ~ x", keep_form=True, thresholds=thresholds
    )
    assert "bend_caution from 0.15 to 99" in render_summary(analysis, tmp_path)
    assert build_summary(analysis.result).tone != "ok"
    expected = {"name": "bend_violated", "value": 100, "default": 0.25}
    assert expected in analysis.to_dict()["changed_thresholds"]
    assert build_summary(reportgen.analyze(simulate_line(), "y ~ x").result).threshold_note is None


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        (simulate_line(seed=2).assign(y=lambda f: 2 * f.y), "100 of 100 test rows fall outside"),
        (simulate_line(seed=2, noise=2.5), "test rows fall outside"),
        (simulate_line(seed=2, noise=0.3).assign(y=lambda f: f.y - 1.1), "run too high"),
        (simulate_line(seed=2).assign(g=["a"] * 10 + ["new"] * 90), "only 10 of 100"),
    ],
)
def test_failed_holdout_reaches_the_summary_and_the_record(test, expected, tmp_path):
    analysis = reportgen.analyze(simulate_line(), "y ~ x + g", test=test)
    for text in (render_summary(analysis, tmp_path), " ".join(repr(analysis).split())):
        assert expected in text
        assert "Do not rely on the answer" in text
        assert "Use the answer" not in text
    assert build_summary(analysis.result).status == "gate_failed"
    assert read_recorded_failures(analysis.to_dict()) == analysis.failures
