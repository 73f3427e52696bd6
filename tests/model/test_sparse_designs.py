"""A design with 100 or more mostly zero columns keeps its orthonormal basis as a sparse product."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import linalg, sparse, stats

import reportgen
from reportgen.checks.serial_tests import compute_durbin_watson
from reportgen.model.covariance import compute_hc3_covariance
from reportgen.model.matrices import compute_weighted_gram
from reportgen.model.refits import refit_weighted, refit_without_rows

pytestmark = pytest.mark.usefixtures("skip_standard_candidates")
ROW_COUNT, LEVEL_COUNT = 2000, 100


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(5)
    codes, x = rng.permutation(ROW_COUNT) % LEVEL_COUNT, rng.uniform(1, 5, ROW_COUNT)
    mean = 0.3 * x + rng.normal(0, 0.3, LEVEL_COUNT)[codes]
    return pd.DataFrame(
        {
            "x": x,
            "site": [f"s{code:02}" for code in codes],
            "weight": rng.uniform(0.5, 2, ROW_COUNT),
            "y": mean + rng.normal(size=ROW_COUNT),
            "visits": rng.poisson(np.exp(mean)),
        }
    )


def fit_sparse_model(frame, formula, **options):
    model = reportgen.analyze(frame, formula, keep_form=True, **options).result.specified.model
    assert model.fit.qr.sparse_q
    return model


@pytest.fixture(scope="module")
def model(frame):
    return fit_sparse_model(frame, "y ~ site + x")


def assert_estimates_match(estimates, expected):
    assert estimates.coefficients == pytest.approx(expected.params.to_numpy())
    covariance = estimates.root @ estimates.root.T
    np.testing.assert_allclose(covariance, expected.cov_params(), rtol=1e-6, atol=1e-10)


def test_coefficients_and_hc3_match_statsmodels(frame, model):
    expected = smf.ols("y ~ site + x", frame).fit(cov_type="HC3")
    assert_estimates_match(compute_hc3_covariance(model.fit), expected)


def test_weighted_fit_without_intercept_matches_statsmodels(frame):
    fit = fit_sparse_model(frame, "y ~ 0 + site + x", weights="weight").fit
    expected = smf.wls("y ~ 0 + site + x", frame, weights=frame.weight).fit(cov_type="HC3")
    assert_estimates_match(compute_hc3_covariance(fit), expected)


def test_weighted_refit_matches_statsmodels(frame, model):
    sigma = np.exp(frame.x.to_numpy() - 3)
    expected = smf.wls("y ~ site + x", frame, weights=sigma**-2).fit(cov_type="HC3")
    assert_estimates_match(refit_weighted(model.fit, sigma), expected)


def test_durbin_watson_p_value_matches_dense_moments(frame, model):
    """The statistic is a ratio of quadratic forms, with moments from the traces of MA and MAMA."""
    reference = smf.ols("y ~ site + x", frame).fit()
    q, df = linalg.orth(reference.model.exog), reference.df_resid
    difference = sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(ROW_COUNT - 1, ROW_COUNT))
    a = difference.T @ difference
    product = a.toarray() - q @ (q.T @ a)
    mean = np.trace(product) / df
    variance = 2 * (np.sum(product * product.T) - df * mean**2) / (df * (df + 2))
    statistic = sm.stats.durbin_watson(reference.resid)
    test = compute_durbin_watson(model)
    assert test.statistic == pytest.approx(statistic)
    assert test.p == pytest.approx(2 * stats.norm.sf(abs(statistic - mean) / variance**0.5))


def test_poisson_fit_and_case_deletion_match_statsmodels(frame):
    def fit_reference(rows):
        return smf.glm("visits ~ site + x", rows, family=sm.families.Poisson()).fit(tol=1e-12)

    model = fit_sparse_model(frame, "visits ~ site + x", family="poisson")
    expected = fit_reference(frame)
    assert model.fit.coefficients == pytest.approx(expected.params.to_numpy(), abs=1e-6)
    se = np.linalg.norm(model.fit.qr.r_inverse, axis=1)
    assert se == pytest.approx(expected.bse.to_numpy(), rel=1e-5)
    estimates, _ = refit_without_rows(model, np.array([3, 700]))
    expected = fit_reference(frame.drop([3, 700]))
    assert estimates.coefficients == pytest.approx(expected.params.to_numpy(), abs=1e-6)


def test_separated_reference_level_among_large_counts_gets_firths_estimate(frame):
    """Firth's method adds half a count to each level, so the information of an empty one is 1/2."""
    is_reference = frame.site == "s00"
    visits = np.random.default_rng(0).poisson(100_000 * ~is_reference)
    fit = fit_sparse_model(frame.assign(visits=visits), "visits ~ site", family="poisson").fit
    assert fit.coefficients[0] == pytest.approx(np.log(0.5 / is_reference.sum()), rel=1e-4)
    assert np.linalg.norm(fit.qr.r_inverse[0]) == pytest.approx(2**0.5, rel=1e-4)


def test_weighted_gram_is_accurate_where_the_reference_level_vanishes(frame, model):
    row_scales = np.where(frame.site == "s00", 1e-6, 1)
    expected = linalg.svdvals(model.fit.qr.q * row_scales[:, None])[-1] ** 2
    gram = compute_weighted_gram(model.fit.qr.sparse_q, row_scales)
    assert np.linalg.eigvalsh(gram)[0] == pytest.approx(expected, abs=3e-15)


def test_cluster_df_of_single_coefficients_in_a_wide_design_match_clubsandwich():
    index = np.arange(400)
    frame = pd.DataFrame({"x": np.sin(index), "g": index % 40, "c": (index**2 + index // 7) % 23})
    frame["y"] = frame.x + np.cos(index**2)
    df = reportgen.analyze(frame, "y ~ x + factor(g)", cluster="c", keep_form=True).coefficients.df
    # coef_test(lm(y ~ x + factor(g)), "CR2", cluster = c)$df_Satt[c(1, 2, 3, 20)]
    expected = [4.658726464, 20.169321642, 5.926399098, 9.002605128]
    assert df.iloc[[0, 1, 2, 19]].tolist() == pytest.approx(expected, rel=1e-7)
