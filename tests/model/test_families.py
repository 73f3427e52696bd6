"""Binomial, Poisson and negative binomial models, against statsmodels and simulations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

import reportgen
from reportgen.core.errors import InputError
from reportgen.formula.parser import parse_formula
from reportgen.model import irls
from reportgen.search.families import compute_interval_likelihood

ROW_COUNT = 300


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(7)
    x, exposure = rng.uniform(0, 4, ROW_COUNT), rng.uniform(0.5, 3, ROW_COUNT)
    trials, probability = rng.integers(1, 15, ROW_COUNT), 1 / (1 + np.exp(2 - x))
    mean, event = np.exp(0.2 + 0.5 * x), rng.binomial(1, probability)
    return pd.DataFrame(
        {
            "x": x,
            "g": rng.choice(list("abc"), ROW_COUNT),
            "exposure": exposure,
            "trials": trials,
            "event": event,
            "status": np.where(event, "closed", "active"),
            "successes": rng.binomial(trials, probability),
            "visits": rng.poisson(mean),
            "claims": rng.poisson(mean * exposure),
            "days": rng.poisson(mean * rng.gamma(2, 1 / 2, ROW_COUNT)),
        }
    )


def analyze_columns(frame, formula, **options):
    """Pass only the model's columns, so that no other one is taken for a cluster."""
    names = parse_formula(formula).names | {options.get("weights")}
    return reportgen.analyze(frame[[name for name in frame if name in names]], formula, **options)


def get_reported_record(analysis):
    return analysis.record.recommended or analysis.record.model


def assert_matches_reference(model, reference):
    estimates = [row.estimate for row in model.coefficients]
    assert estimates == pytest.approx(list(reference.params), rel=1e-6)
    assert [row.se for row in model.coefficients] == pytest.approx(list(reference.bse), rel=1e-5)
    assert [row.p for row in model.coefficients] == pytest.approx(list(reference.pvalues), abs=1e-6)
    assert model.fit.deviance == pytest.approx(reference.deviance)
    assert model.fit.aic == pytest.approx(reference.aic + 2 * bool(model.fit.theta))


def test_text_response_matches_statsmodels(table):
    model = analyze_columns(table, "status ~ g + x").record.model
    assert (model.family, model.response_form) == ("binomial", "none")
    reference = smf.glm("event ~ g + x", table, family=sm.families.Binomial()).fit(tol=1e-12)
    assert_matches_reference(model, reference)
    assert model.fit.null_deviance == pytest.approx(reference.null_deviance)


def test_grouped_binomial_matches_statsmodels_and_drops_zero_trials(table):
    empty_row = table.head(1).assign(trials=0, successes=0)
    frame = pd.concat([table, empty_row], ignore_index=True)
    model = analyze_columns(frame, "cbind(successes, trials - successes) ~ x").record.model
    formula = "successes + I(trials - successes) ~ x"
    reference = smf.glm(formula, table, family=sm.families.Binomial()).fit(tol=1e-12)
    assert_matches_reference(model, reference)
    assert model.fit.n == ROW_COUNT


def test_poisson_offset_and_frequency_weights_match_statsmodels(table):
    analysis = analyze_columns(table, "claims ~ x + offset(log(exposure))", weights="trials")
    reference = smf.glm(
        "claims ~ x",
        table,
        family=sm.families.Poisson(),
        exposure=table.exposure,
        freq_weights=table.trials,
    ).fit(tol=1e-12)
    assert_matches_reference(analysis.record.model, reference)


def test_negative_binomial_matches_statsmodels(table):
    model = analyze_columns(table, "days ~ x", family="negative_binomial").record.model
    alpha = smf.negativebinomial("days ~ x", table).fit(method="newton", disp=0).params["alpha"]
    assert model.fit.theta == pytest.approx(1 / alpha, rel=1e-5)
    family = sm.families.NegativeBinomial(alpha=alpha)
    assert_matches_reference(model, smf.glm("days ~ x", table, family=family).fit(tol=1e-12))


def test_least_squares_offset_shifts_the_predictions(table):
    frame = table.assign(y=table.x + 10 * table.exposure + np.sin(table.index**2))
    predicted = analyze_columns(frame, "y ~ x + offset(10*exposure)").predict(frame)["mean"]
    reference = smf.ols("I(y - 10 * exposure) ~ x", frame).fit()
    assert predicted.to_numpy() == pytest.approx(reference.fittedvalues + 10 * frame.exposure)


def test_warm_start_gives_the_same_estimates(table, monkeypatch):
    expected = analyze_columns(table, "status ~ x").coefficients.estimate
    monkeypatch.setattr(irls, "_WARM_START_SIZE", 50)
    actual = analyze_columns(table, "status ~ x").coefficients.estimate
    assert list(actual) == pytest.approx(list(expected), rel=1e-8)


@pytest.mark.parametrize(
    ("response", "family"),
    [("event", "binomial"), ("visits", "poisson"), ("days", "negative_binomial")],
)
def test_auto_keeps_least_squares_and_recommends_the_family(table, response, family):
    record = analyze_columns(table, f"{response} ~ x").record
    assert (record.model.family, record.recommended.family) == ("gaussian", family)
    r2_values = [candidate.r2 for candidate in record.search.candidates]
    assert len(r2_values) > 2 and r2_values == sorted(r2_values, reverse=True)


def test_rounded_normal_response_stays_gaussian(table):
    y = np.round(8 + 2 * table.x + np.random.default_rng(1).normal(0, 1.5, ROW_COUNT))
    assert analyze_columns(table.assign(y=y), "y ~ x").record.recommended is None


def test_tiny_measurements_are_not_counts(table):
    formula = "y ~ x + offset(0*exposure)"
    assert (
        analyze_columns(table.assign(y=table.days * 1e-9), formula).record.model.family
        == "gaussian"
    )


def test_interval_likelihood_gives_zero_the_lower_tail(table):
    analysis = analyze_columns(table, "sqrt(visits) ~ x")
    reference, y = smf.ols("np.sqrt(visits) ~ x", table).fit(), table.visits.to_numpy()
    normal = stats.norm(reference.fittedvalues, np.sqrt(reference.ssr / ROW_COUNT))
    mass = normal.cdf(np.sqrt(y + 0.5)) - (y > 0) * normal.cdf(np.sqrt(np.abs(y - 0.5)))
    actual = compute_interval_likelihood(analysis.result.specified.model)
    assert actual == pytest.approx(np.log(mass).sum())


def test_search_finds_a_curve_on_the_link_scale():
    rng = np.random.default_rng(2)
    x = rng.uniform(-3, 3, 600)
    frame = pd.DataFrame({"x": x, "y": rng.random(600) < 1 / (1 + np.exp(0.6 * x * x - 1.5))})
    record = reportgen.analyze(frame, "y ~ x").record
    assert record.model.verdicts["linearity"].status == "violated"
    assert record.recommended.family == "binomial"
    assert record.recommended.predictor_forms == {"x": "quadratic"}


def test_separation_is_named_and_gives_firth_estimates():
    frame = pd.DataFrame({"g": ["a"] * 20 + ["b"] * 10, "y": [True, False] * 10 + [False] * 10})
    analysis = reportgen.analyze(frame, "y ~ g")
    # In a saturated model, Firth's estimate adds 1/2 to each cell.
    assert list(analysis.coefficients.estimate) == pytest.approx([0, np.log(0.5 / 10.5)], abs=1e-5)
    assert "values of g" in (summary := " ".join(repr(analysis).split())) and "Firth" in summary


def test_non_convergence_is_stated(table, monkeypatch):
    monkeypatch.setattr(irls, "MAX_ITERATIONS", 1)
    summary = " ".join(repr(analyze_columns(table, "status ~ x")).split())
    assert "Do not rely on the answer: the fit did not converge" in summary


def test_overdispersion_and_excess_zeros_are_distinguished(table):
    is_structural = np.random.default_rng(3).random(ROW_COUNT) < 0.3
    frame = table.assign(inflated=table.visits * ~is_structural)
    for response, phrase in (("days", "as much as the model expects"), ("inflated", "are zero")):
        model = analyze_columns(frame, f"{response} ~ x", family="poisson").record.model
        verdict = model.verdicts["equal_variance"]
        assert verdict.status == "violated" and phrase in verdict.text
        assert model.errors == "hc3"


def test_effect_is_the_average_change_in_probability(table):
    analysis = analyze_columns(table, "status ~ g + x")
    effect = next(e for e in analysis.record.model.effects if e.column == "x")
    reference = smf.glm("event ~ g + x", table, family=sm.families.Binomial()).fit()
    start, end = (reference.predict(table.assign(x=x)).mean() for x in (effect.start, effect.end))
    assert effect.estimate == pytest.approx(end - start, rel=1e-5)
    assert f"from {start:.0%} to {end:.0%}" in " ".join(repr(analysis).split())


def test_count_intervals_cover_new_rows(table):
    rng, new = np.random.default_rng(4), table[["x"]].sample(4000, replace=True, random_state=0)
    y = rng.poisson(np.exp(0.2 + 0.5 * new.x) * rng.gamma(2, 1 / 2, len(new)))
    predicted = analyze_columns(table, "days ~ x").predict(new.reset_index(drop=True))
    assert 0.94 < np.mean((predicted.pi_low <= y) & (y <= predicted.pi_high)) < 0.99
    assert (predicted.pi_low >= 0).all()


def test_test_rows_fail_only_if_the_rate_changed(table):
    assert not analyze_columns(table[:150], "status ~ x", test=table[150:]).failures
    shifted = table[150:].assign(status="closed")
    assert analyze_columns(table[:150], "status ~ x", test=shifted).failures


@pytest.mark.parametrize("formula", ["status ~ g + x", "claims ~ x + offset(log(exposure))"])
def test_saved_report_verifies_and_predicts(table, formula, tmp_path):
    data_path, report_path = tmp_path / "data.csv", tmp_path / "report.html"
    table.to_csv(data_path, index=False)
    analysis = reportgen.analyze(data_path, formula)
    analysis.save(report_path)
    assert reportgen.verify(report_path, data_path).verified
    pd.testing.assert_frame_equal(reportgen.predict(report_path, table), analysis.predict(table))


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("exposure ~ x", "poisson", "non-negative integers"),
        ("visits ~ x", "binomial", "needs 0 or 1"),
        ("cbind(visits, trials - visits) ~ x", "auto", "two non-negative integers"),
        ("cbind(visits) ~ x", "auto", "two counts"),
        ("visits ~ x - offset(exposure)", "auto", "must be added"),
        ("g ~ x", "auto", "two levels"),
    ],
)
def test_invalid_response_is_rejected(table, formula, family, message):
    with pytest.raises(InputError, match=message):
        reportgen.analyze(table, formula, family=family)


def test_measurement_in_small_units_is_not_a_count(table):
    tiny = table.assign(y=1e-12 * (table.x + table.exposure))
    assert reportgen.analyze(tiny, "y ~ x").result.reported.model.glm is None
    with pytest.raises(InputError, match="non-negative integers"):
        reportgen.analyze(tiny, "y ~ x", family="poisson")
