"""The expected values are R's; tests/reference.R generates them."""

import pytest
import statsmodels.formula.api as smf

import reportgen
from tests.support import R_REFERENCE, load_example

pytestmark = pytest.mark.usefixtures("skip_standard_candidates")


def get_model_record(table, formula, **options):
    return reportgen.analyze(load_example(table), formula, **options).to_dict()["model"]


@pytest.mark.parametrize("case", R_REFERENCE["models"], ids=lambda case: case["formula"])
def test_fit_influence_and_tests(case):
    model = get_model_record(case["table"], case["formula"], weights=case["weights"])
    for name in ("estimate", "se", "se_hc3"):
        assert [row[name] for row in model["coefficients"]] == pytest.approx(case[name], rel=1e-7)
    assert [row["sum_squares"] for row in model["anova"]] == pytest.approx(case["anova"], rel=1e-7)
    expected_fit = dict(case["fit"])
    if "~ 0 + vehicle" in case["formula"]:  # R ignores an implied intercept; statsmodels does not
        ols = smf.ols(case["formula"], load_example(case["table"])).fit()
        expected_fit |= {"r2": ols.rsquared, "adj_r2": ols.rsquared_adj, "f": ols.fvalue}
    for actual, expected in [
        (model["fit"], expected_fit),
        (model["influential_rows"][0], case["influence"]),
    ]:
        assert {name: actual[name] for name in expected} == pytest.approx(expected, rel=1e-7)
    for name, test in case["tests"].items():
        assert model["tests"][name]["statistic"] == pytest.approx(test["statistic"], rel=1e-6), name
        tolerance = 1e-3 if name == "durbin_watson" else 1e-7  # the accuracy of R's algorithm
        assert model["tests"][name]["p"] == pytest.approx(test["p"], abs=tolerance), name


def test_gvif():
    gvif = get_model_record("deliveries", "minutes ~ distance + stops + vehicle")["gvif"]
    assert list(gvif.values()) == pytest.approx(R_REFERENCE["gvif"])


def test_box_cox():
    estimate = get_model_record("salaries", "salary ~ years")["box_cox"]
    assert estimate["lambda"] == pytest.approx(R_REFERENCE["box_cox"], abs=1e-4)
    assert estimate["ci_low"] < 0 < estimate["ci_high"] < 0.5  # simulated on the log scale


def test_box_tidwell():
    increasing_rows = load_example("harvest").query("nitrogen < 170")
    estimate = reportgen.analyze(increasing_rows, "tonnes ~ nitrogen").to_dict()["model"][
        "box_tidwell"
    ]
    power, t, _ = R_REFERENCE["box_tidwell"]
    assert estimate["nitrogen"]["lambda"] == pytest.approx(power, abs=0.01)
    assert estimate["nitrogen"]["t"] == pytest.approx(t, rel=1e-5)


def test_newey_west():
    model = get_model_record("sales", "revenue ~ advertising")
    assert model["remedies"]["newey_west"]["se"] == pytest.approx(
        R_REFERENCE["newey_west"], rel=1e-7
    )
