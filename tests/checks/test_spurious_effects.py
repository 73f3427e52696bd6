"""Simulated data with spurious, confounded or aliased effects."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import reportgen
from reportgen.text.summary import build_summary

pytestmark = pytest.mark.usefixtures("skip_standard_candidates")

MONTHS = pd.date_range("2021-01-01", periods=60, freq="MS")


def summarize_columns(formula="y ~ x", focus=None, cluster=None, **columns):
    frame = pd.DataFrame(columns)
    return build_summary(reportgen.analyze(frame, formula, focus=focus, cluster=cluster).result)


def test_independent_random_walks_have_a_low_false_positive_rate():
    rng = np.random.default_rng(0)
    walks = 100 + rng.normal(0.35, 1, (40, 2, 60)).cumsum(axis=2)
    summaries = [summarize_columns(x=x, y=y, month=MONTHS) for x, y in walks]
    assert (
        sum(summary.tone == "ok" and "No clear" not in summary.finding for summary in summaries)
        <= 5
    )


def test_true_effect_with_ar1_errors_is_not_flagged_as_spurious():
    rng = np.random.default_rng(1)
    xs = 50 + rng.normal(0.35, 1, (20, 60)).cumsum(axis=1)
    ys = xs + lfilter([1], [1, -0.6], rng.normal(size=xs.shape))
    summaries = [summarize_columns(x=x, y=y, month=MONTHS) for x, y in zip(xs, ys, strict=True)]
    assert sum(summary.tone == "violated" for summary in summaries) <= 1


@pytest.mark.parametrize("slope", [3, 0])
def test_level_shift_is_dated_and_a_confounded_effect_is_not_claimed(slope):
    rng = np.random.default_rng(2)
    x = 10 + np.arange(60) / 30 + rng.normal(0, 0.7, 60)
    summary = summarize_columns(
        x=x, y=90 + slope * x - 8 * (MONTHS >= "2024") + rng.normal(size=60), month=MONTHS
    )
    independence = next(line for line in summary.verdicts if line.check == "independence")
    assert independence.text.startswith("From 2024-01-01 on, y runs lower")
    assert summary.tone == "caution"
    assert summary.finding.startswith("No clear link") == (slope == 0)


def simulate_stores():
    """Twelve stores with distinct means; six have a treatment whose true effect is 0."""
    rng = np.random.default_rng(3)
    store = rng.permutation(240) % 12
    y = np.array([9, 2, 7, 8, 5, 9, 3, 6, 1, 8, 2, 4])[store] * 10 + rng.normal(500, 5, 240)
    return {"y": y, "store": [f"S{s:02}" for s in store], "pilot": np.where(store < 6, "on", "off")}


@pytest.mark.parametrize("formula", ["y ~ pilot + store", "y ~ store + pilot"])
def test_predictor_aliased_with_a_factor_is_not_estimable(formula):
    assert summarize_columns(formula, focus="pilot", **simulate_stores()).answers == (
        "No effect can be estimated.",
    )
    frame = pd.DataFrame(simulate_stores())
    means, record = frame.groupby("store").y.mean(), reportgen.analyze(frame, formula).to_dict()
    assert record["model"]["verdicts"]["collinearity"]["status"] == "violated"
    effects = record["model"]["effects"]
    assert len(effects) >= 5
    for effect in effects:
        assert effect["estimate"] == pytest.approx(means[effect["end"]] - means[effect["start"]])


def test_group_level_predictor_gets_clustered_errors():
    clustered = summarize_columns("y ~ pilot", **simulate_stores())
    assert clustered.tone == "ok" and clustered.finding.startswith("No clear link")


@pytest.mark.parametrize(("within", "expects_warning"), [(-1, True), (1, False)])
def test_simpsons_paradox_is_reported(within, expects_warning):
    rng = np.random.default_rng(4)
    kind, deviation = rng.integers(0, 6, 300), rng.normal(size=300)
    y = 50 + 4 * kind + within * deviation + rng.normal(size=300)
    summary = summarize_columns(x=10 + kind + deviation, y=y, kind=np.array(list("abcdef"))[kind])
    assert summary.finding.startswith("Allowing for kind reverses") == expects_warning


def test_zero_inflated_response_is_reported_as_a_mean():
    rng = np.random.default_rng(5)
    x = rng.integers(0, 11, 300)
    y = (rng.random(300) < 0.3 + 0.05 * x) * rng.lognormal(3.5, 0.7, 300)
    assert "Average y" in summarize_columns(x=x, y=y).answers[0]


def test_turning_point_keeps_its_significant_digits():
    rng = np.random.default_rng(6)
    x = rng.uniform(150, 250, 200)
    summary = summarize_columns(x=x, y=90 - (x - 206) ** 2 / 100 + rng.normal(0, 0.5, 200))
    assert summary.answers[0].startswith("The trend turns where x is about 206:")
