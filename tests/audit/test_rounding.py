"""No value of the record is decided by rounding error, which differs between CPUs."""

import copy

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import linalg, stats

import reportgen
from reportgen.audit.compare_records import compare_records
from reportgen.checks.diagnosis.heteroscedasticity import _compute_magnitudes
from reportgen.results.conformal import FOLD_COUNT, HeldOutRows, fit_conformal_interval
from tests.support import simulate_line


def compute_model_record(frame, formula, **options):
    return reportgen.analyze(frame, formula, **options).to_dict()["model"]


def simulate_balanced_panel():
    """Every unit has the same responses, so the effect of `x` and of `arm` is exactly zero."""
    unit, y = np.repeat(np.arange(10), 8), np.tile([3.1, 4.7, 1.3, 9.2, 5.9, 2.6, 7.4, 8.3], 10)
    return pd.DataFrame(
        {"unit": unit, "x": 1.7 + unit, "arm": np.where(unit < 4, "a", "b"), "y": y}
    )


@pytest.mark.usefixtures("skip_standard_candidates")
class TestStatistics:
    def test_white_test_of_nested_factors_equals_the_auxiliary_regression(self):
        plot = np.repeat(np.arange(6), 8)
        frame = pd.DataFrame(
            {"plot": [f"p{i}" for i in plot], "block": [f"b{i // 3}" for i in plot]}
        )
        frame["y"] = np.random.default_rng(0).normal(plot)
        indicators = np.eye(6)[plot]  # they span all their products
        squares = sm.OLS(frame.y, indicators).fit().resid ** 2
        expected = 48 * sm.OLS(squares, indicators).fit().rsquared
        test = compute_model_record(frame, "y ~ block + plot")["tests"]["white"]
        assert (test["statistic"], test["p"]) == pytest.approx(
            (expected, stats.chi2.sf(expected, 5))
        )

    def test_constant_column_is_equivalent_to_an_intercept(self):
        frame = simulate_line().assign(one=1.0, z=lambda f: f.z + f.x)
        actual = compute_model_record(frame, "y ~ 0 + one + x + z")
        vif = 1 / (1 - frame.x.corr(frame.z) ** 2)
        assert actual["gvif"] == pytest.approx({"one": 1, "x": vif, "z": vif})
        x = sm.add_constant(frame[["x", "z"]])
        expected = sm.stats.diagnostic.het_white(sm.OLS(frame.y, x).fit().resid, x)[1]
        assert actual["tests"]["white"]["p"] == pytest.approx(expected)

    def test_mixture_has_uncentred_vifs(self):
        rng = np.random.default_rng(0)
        shares = rng.dirichlet([2, 2, 2], 50)
        frame = pd.DataFrame(shares, columns=list("abc")).assign(y=rng.normal(shares @ [1, 5, 9]))
        gram = shares.T @ shares
        expected = np.diag(gram) * np.diag(np.linalg.inv(gram))
        actual = compute_model_record(frame, "y ~ 0 + a + b + c")["gvif"]
        assert list(actual.values()) == pytest.approx(expected)

    def test_constant_fitted_values_have_no_tests(self):
        tests = compute_model_record(simulate_balanced_panel(), "y ~ x")["tests"]
        assert [tests[name]["statistic"] for name in ("reset", "white_fitted")] == [None, None]

    def test_zero_effect_with_zero_cluster_variance_has_p_of_one(self):
        record = compute_model_record(simulate_balanced_panel(), "y ~ arm", cluster="unit")
        (effect,), (term_test,) = record["effects"], record["term_tests"]
        assert [effect[key] for key in ("estimate", "ci_low", "ci_high", "p")] == [0, 0, 0, 1]
        assert term_test["p"] == record["inference"]["coefficients"][1]["p"] == 1

    def test_perfect_fit_has_p_values_of_zero_or_one(self):
        frame = simulate_line(6)
        frame["y"] = 0.3 * frame.x + 0.7 * (frame.g != "a")
        differences = compute_model_record(frame, "y ~ x + g")["pairwise_differences"]
        assert [row["p"] for row in differences] == pytest.approx([0, 0, 1], abs=1e-100)
        assert differences[2]["estimate"] == 0

    def test_cluster_alone_identifying_several_coefficients_has_one_shared_error(self):
        rng, unit = np.random.default_rng(0), np.repeat(np.arange(12), 6)
        level = np.where(unit == 0, np.resize(["b", "c"], 72), "a")
        frame = pd.DataFrame(
            {"unit": unit, "g": level, "y": rng.normal(rng.normal(0, 3, 12)[unit])}
        )
        record = reportgen.analyze(frame, "y ~ g", cluster="unit").to_dict()
        # The shared error cancels between b and c, which have three rows each.
        expected_se = record["model"]["fit"]["sigma"] * (2 / 3) ** 0.5
        root = np.array(record["predictor"]["specified"]["covariance_root"])
        assert linalg.norm(root[1] - root[2]) == pytest.approx(expected_se)

    def test_joint_test_with_few_clusters_is_invariant_to_the_reference_level(self):
        rng, level = np.random.default_rng(0), np.tile(np.arange(12), 6)
        frame = pd.DataFrame({"unit": np.repeat(np.arange(6), 12), "y": rng.normal(level / 4)})
        first, second = (
            compute_model_record(
                frame.assign(g=[f"g{i:02}" for i in codes]), "y ~ g", cluster="unit"
            )
            for codes in (level, 11 - level)
        )
        assert first["term_tests"][0]["df"] == 5
        assert first["term_tests"][0] == pytest.approx(second["term_tests"][0])

    def test_adjusted_means_beyond_float32_do_not_overflow(self):
        frame = simulate_line(30).assign(y=lambda f: f.y * 1e45)
        assert len(compute_model_record(frame, "y ~ x + g")["pairwise_differences"]) == 3


def test_ranking_of_tied_candidates_is_invariant_to_row_order():
    frame = simulate_balanced_panel()
    rankings = {
        tuple(c["formula"] for c in record["search"]["candidates"])
        for seed in range(3)
        for record in [
            reportgen.analyze(frame.sample(frac=1, random_state=seed), "y ~ x").to_dict()
        ]
    }
    assert len(rankings) == 1


def test_sign_of_a_zero_residual_does_not_affect_the_variance_test():
    errors = np.array([1e-16, 1e-16, -2.0, 0.5, 1.5])
    np.testing.assert_allclose(_compute_magnitudes(errors), _compute_magnitudes(errors - 2e-16))


@pytest.mark.parametrize("seed", range(6))
def test_tied_width_exponents_select_the_first(seed):
    rng, median = np.random.default_rng(seed), np.repeat([10.0, 20.0], 200)
    margin, folds = 3 * median**0.5, np.arange(400) % FOLD_COUNT
    rows = HeldOutRows(rng.normal(median), median, median, median - margin, median + margin, folds)
    assert fit_conformal_interval(rows, median, (None, None)).width_exponent == 0.5


@pytest.mark.parametrize(
    ("part", "key"),
    [
        ("median_correction", "shifts"),
        ("median_correction", "se"),
        ("conformal_interval", "low"),
        ("conformal_interval", "high"),
    ],
)
@pytest.mark.parametrize(("change", "mismatch_count"), [(1e-5, 0), (1e-2, 1)])
def test_tolerance_of_iterated_corrections(corrected_record, part, key, change, mismatch_count):
    stored = copy.deepcopy(corrected_record)
    values = stored["predictor"]["specified"][part][key]
    values[np.abs(values).argmin()] += change * float(np.abs(values).max())
    assert len(compare_records(stored, corrected_record)) == mismatch_count


@pytest.mark.parametrize(("change", "mismatch_count"), [(1e-9, 0), (1e-5, 1)])
def test_tolerance_of_knots_is_relative_to_the_response(corrected_record, change, mismatch_count):
    recomputed = copy.deepcopy(corrected_record)
    recomputed["predictor"]["specified"]["extrapolation"]["response_range"] = [0.0, 1e6]
    stored = copy.deepcopy(recomputed)
    stored["predictor"]["specified"]["conformal_interval"]["knots"][0] += change * 1e6
    assert len(compare_records(stored, recomputed)) == mismatch_count


@pytest.fixture(scope="module")
def corrected_record():
    frame = simulate_line(400).assign(y=lambda f: f.y + 2 * (f.x - 4) ** 2)
    return reportgen.analyze(frame, "y ~ x").to_dict()
