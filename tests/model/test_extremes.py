"""Extreme values and unusual models, against statsmodels or a simulation's known truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import reportgen
from reportgen.core import formatting
from reportgen.core.errors import InputError
from reportgen.text import effect_phrases
from tests.support import simulate_line


def get_model_record(table, formula, **options):
    return reportgen.analyze(table, formula, **options).to_dict()["model"]


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("value", [4_294_967_295, -4_123_456_789_012, 8.1e17])
def test_refit_without_extreme_value_matches_statsmodels(column, value):
    table = simulate_line(60)
    expected = smf.ols("y ~ x", table.drop(4)).fit()
    table.loc[4, column] = value
    analysis = reportgen.analyze(table, "y ~ x")
    assert analysis.result.recommended is None
    assert not analysis.result.specified.verdicts["linearity"].is_flagged
    assert analysis.result.specified.verdicts["influence"].rows == (4,)
    estimates = analysis.result.specified.estimators["without_influential"].estimates
    assert estimates.coefficients == pytest.approx(expected.params.to_numpy())
    assert estimates.se == pytest.approx(expected.bse.to_numpy())


def test_predictor_over_many_orders_of_magnitude_gets_a_logarithm():
    rng = np.random.default_rng(1)
    x = 10 ** rng.normal(0, 12, 100)
    table = pd.DataFrame({"x": x, "y": x**0.7 * rng.lognormal(0, 0.3, 100)})
    assert (
        str(reportgen.analyze(table, "y ~ x").result.recommended.model.formula) == "log(y) ~ log(x)"
    )


def test_extreme_response_value_does_not_mask_nonlinearity():
    table = simulate_line().assign(y=lambda t: t.y - 2 * t.x + 20 * np.log(t.x))
    table.loc[4, "y"] = 4e12
    assert str(reportgen.analyze(table, "y ~ x").result.recommended.model.formula) == "y ~ log(x)"


def test_dominant_weight_violates_influence():
    table = simulate_line(60).assign(w=np.r_[1e12, np.ones(59)])
    verdict = reportgen.analyze(table, "y ~ x", weights="w").result.specified.verdicts["influence"]
    assert (verdict.status, verdict.rows) == ("violated", (0,))


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ 0 + g + x"])
def test_large_offset_preserves_the_effect_and_its_interval(column, formula):
    table = simulate_line().assign(x=lambda t: (100 * t.x).round(), y=lambda t: (100 * t.y).round())
    expected = smf.ols(formula, table).fit().conf_int().loc["x"].to_numpy()
    table[column] += 1.7e15
    effect = next(e for e in get_model_record(table, formula)["effects"] if e["column"] == "x")
    interval = np.array([effect["ci_low"], effect["ci_high"]]) / (effect["end"] - effect["start"])
    assert interval == pytest.approx(expected)


def test_duration_is_aliased_with_its_timestamps():
    table = simulate_line().assign(start=lambda t: 1.7e9 + 1000 * t.z, end=lambda t: t.start + t.x)
    assert get_model_record(table, "y ~ start + end + x")["aliased"] == ["x"]


@pytest.mark.parametrize("column", ["x", "y", "w"])
@pytest.mark.parametrize("factor", [1e-300, 1e300])
def test_magnitude_outside_the_supported_range_is_refused(column, factor):
    table = simulate_line().assign(w=1.0)
    table[column] *= factor
    with pytest.raises(InputError, match=f"'{column}' has values too"):
        reportgen.analyze(table, "y ~ x", weights="w")


@pytest.mark.parametrize("formula", ["y ~ 0 + g + x", "y ~ 0 + x + g", "y ~ 0 + x + I(11 - x)"])
def test_implied_intercept_gives_centred_r2(formula):
    expected = smf.ols(formula, simulate_line()).fit()
    fit = get_model_record(simulate_line(), formula)["fit"]
    assert [fit["r2"], fit["adj_r2"], fit["f"]] == pytest.approx(
        [expected.rsquared, expected.rsquared_adj, expected.fvalue]
    )


def test_reset_and_curvature_without_an_intercept_match_statsmodels():
    table = simulate_line()
    restricted = smf.ols("y ~ 0 + x + z", table).fit()
    model = get_model_record(table, "y ~ 0 + x + z")
    for added, test in [
        ("I(f**2) + I(f**3)", model["tests"]["reset"]),
        ("I(x**2)", model["curvature"]["x"]),
    ]:
        full = smf.ols(f"y ~ 0 + x + z + {added}", table.assign(f=restricted.fittedvalues)).fit()
        assert test["statistic"] == pytest.approx(full.compare_f_test(restricted)[0])


@pytest.mark.parametrize("slope", [0, 2, -1])
def test_missing_intercept_is_named_and_not_transformed(slope):
    table = simulate_line().assign(y=lambda t: t.y + (slope - 2) * t.x)
    analysis = reportgen.analyze(table, "y ~ 0 + x")
    assert analysis.result.specified.assessment.lacks_intercept
    assert analysis.result.recommended is None


def test_linearity_is_assessed_without_an_intercept():
    table = simulate_line().assign(y=lambda t: t.y - 20)
    assert get_model_record(table, "y ~ 0 + x")["verdicts"]["linearity"]["status"] == "ok"
    analysis = reportgen.analyze(table.assign(y=table.y + table.x**2), "y ~ 0 + x")
    assert analysis.result.recommended.verdicts["linearity"].status == "ok"
    squared = table.assign(y=table.y - 2 * table.x + table.x**2)
    power = get_model_record(squared, "y ~ 0 + x")["box_tidwell"]["x"]["lambda"]
    assert power == pytest.approx(2, abs=0.05)


def test_transformation_does_not_give_an_aliased_predictor_an_effect():
    table = simulate_line().assign(
        total=lambda t: t.x + t.z, y=lambda t: t.y - 2 * t.x + 20 * np.log(t.x)
    )
    analysis = reportgen.analyze(table, "y ~ x + z + total")
    assert str(analysis.result.recommended.model.formula) == "y ~ log(x) + z"
    assert "total" in analysis.to_dict()["model"]["verdicts"]["collinearity"]["text"]
    assert analysis._repr_html_()


def test_seasonal_variance_fraction_is_adjusted_r2_of_residuals():
    table = simulate_line(210).assign(date=pd.date_range("2023-01-02", periods=210))
    table["weekday"] = table.date.dt.day_name()
    table["y"] -= 5 * (table.weekday == "Sunday")
    table["residual"] = smf.ols("y ~ x", table).fit().resid
    expected = smf.ols("residual ~ weekday", table).fit().rsquared_adj
    diagnosis = reportgen.analyze(table, "y ~ x").result.specified.assessment.diagnosis
    assert diagnosis.season.intraclass_correlation.share == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "maximum", "unit", "is_proportion"),
    [
        ("weight", 99.5, "kg", False),
        ("weight", 0.995, "kg", False),
        ("weight", 99.5, None, False),
        ("attendance", 99.5, "%", True),
        ("attendance_pct", 99.5, None, True),
    ],
)
def test_proportion_is_not_inferred_from_the_maximum_alone(name, maximum, unit, is_proportion):
    table = simulate_line().sort_values("y").assign(**{name: np.linspace(0.5, 1, 100) * maximum})
    model = get_model_record(table, f"{name} ~ x", units={name: unit} if unit else {})
    assert ("beta" in (model["unsuitable"] or "")) == is_proportion


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e7])
def test_formatted_estimate_differs_from_its_confidence_limits(scale):
    table = simulate_line().assign(y=lambda t: (t.y + 1e6 * t.x) * scale)
    result = reportgen.analyze(table, "y ~ x", keep_form=True).result.specified
    effect = result.predictor_effects[0].effects[0]
    assert (
        len(
            set(
                effect_phrases.format_effect_size(
                    result, effect, effect.compute_size(result.estimator.estimates)
                )
            )
        )
        == 3
    )
    assert formatting.choose_decimals(1_000_100.2, 1_000_099.7, 1_000_100.7) == 1


@pytest.mark.parametrize("identifier", ["rowan", "oneida", "eBay"])
def test_identifier_keeps_its_case(identifier):
    table = simulate_line(60).assign(name=[f"user{i}" for i in range(59)] + [identifier])
    table.loc[59, "y"] += 50
    model = get_model_record(table, "y ~ x", id="name")
    assert model["verdicts"]["influence"]["text"].startswith(identifier)
