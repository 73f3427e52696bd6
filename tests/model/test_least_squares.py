import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import reportgen
from reportgen.model import refits
from tests.support import simulate_line


def fit_specified_model(frame, formula, **options):
    return reportgen.analyze(frame, formula, **options).result.specified.model


def test_longley_matches_nist_certified_values():
    data = sm.datasets.longley.load_pandas().data
    model = fit_specified_model(data, "TOTEMP ~ GNPDEFL + GNP + UNEMP + ARMED + POP + YEAR")
    assert model.fit.coefficients[[0, 1, 6]] == pytest.approx(
        [-3482258.63459582, 15.0618722713733, 1829.15146461355], rel=1e-9
    )


def test_ill_conditioned_polynomial_has_full_rank():
    x = np.linspace(-9, -3, 82)
    expected = np.polynomial.Polynomial.fromroots(np.linspace(-8.8, -3.2, 10)).coef
    frame = pd.DataFrame({"x": x, "y": np.polyval(expected[::-1], x)})
    assert fit_specified_model(
        frame, "y ~ poly(x, 10, raw = TRUE)"
    ).fit.coefficients == pytest.approx(expected, rel=1e-5)


def test_aliased_terms_are_listed_and_do_not_affect_coefficients():
    frame = simulate_line().assign(double=lambda d: 2 * d.x, zero=0.0)
    model = fit_specified_model(frame, "y ~ x + zero + double + z")
    assert model.aliased_names == ["zero", "double"]
    assert model.fit.coefficients == pytest.approx(
        smf.ols("y ~ x + z", frame).fit().params.to_numpy()
    )


def test_perfect_fit_has_exact_zero_coefficients_and_no_p_values():
    record = reportgen.analyze(simulate_line(noise=0), "y ~ x + z").to_dict()["model"]
    assert [row["estimate"] for row in record["coefficients"]] == pytest.approx(
        [20, 2, 0], abs=0, rel=1e-12
    )
    assert all(test["p"] is None for test in record["tests"].values())


def test_downdate_equals_refit_without_rows():
    frame = simulate_line()
    estimates, sigma = refits.refit_without_rows(
        fit_specified_model(frame, "y ~ x + z"), np.array([3, 40])
    )
    refit = smf.ols("y ~ x + z", frame.drop([3, 40])).fit()
    assert estimates.coefficients == pytest.approx(refit.params.to_numpy())
    assert estimates.se == pytest.approx(refit.bse.to_numpy())
    assert sigma == pytest.approx(refit.scale**0.5)


def test_weighted_least_squares_equals_statsmodels():
    frame = simulate_line()
    estimates = refits.refit_weighted(fit_specified_model(frame, "y ~ x").fit, frame.x.to_numpy())
    refit = smf.wls("y ~ x", frame, weights=frame.x**-2).fit(cov_type="HC3")
    assert estimates.coefficients == pytest.approx(refit.params.to_numpy())
    assert estimates.se == pytest.approx(refit.bse.to_numpy())


def test_coefficient_lookups_skip_aliased_columns():
    model = fit_specified_model(
        simulate_line().assign(double=lambda d: 2 * d.x), "y ~ x + double + g * z"
    )
    names = np.array(model.coefficient_names)
    assert names[model.get_predictor_coefficient_indices("z")].tolist() == ["z", "g[b]:z", "g[c]:z"]
    assert model.get_predictor_coefficient_indices("x", "double").tolist() == [1]
    assert [str(variable) for variable in model.get_coefficient_block(2).term] == ["g"]
    assert [str(variable) for variable in model.get_column_block(2).term] == ["double"]
