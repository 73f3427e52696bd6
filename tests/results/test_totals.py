"""Totals over test rows, and the mean bias. Expected values are from R or the simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import reportgen
from reportgen.results.mean_bias import compute_nmbe
from reportgen.text.summary import build_summary
from reportgen.text.totals import describe_totals, describe_totals_table
from tests.results.test_calibration import STANDARDS


def simulate_meter(saving=0.0, ar1_coefficient=0.0, row_count=200):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 10, row_count)
    y = 100 + 5 * x + lfilter([1], [1, -ar1_coefficient], rng.normal(0, 2, row_count))
    y[-50:] *= 1 - saving
    return pd.DataFrame({"day": pd.date_range("2025-01-01", periods=row_count), "x": x, "y": y})


def analyze_split(frame, formula="y ~ x", **options):
    return reportgen.analyze(frame[:-50], formula, test=frame[-50:], keep_form=True, **options)


def compute_margin(analysis):
    totals = analysis.result.totals.record
    return totals.ci_high - totals.difference


def test_totals_and_mean_bias_match_r():
    options = {"keep_form": True, "errors": "classical"}
    analysis = reportgen.analyze(STANDARDS[::2], "area ~ conc", test=STANDARDS[1::2], **options)
    totals = analysis.record.test_totals
    actual = totals.difference, totals.ci_low, totals.ci_high
    assert actual == pytest.approx((6.77, -0.046817880699, 13.586817880699))
    result = reportgen.analyze(STANDARDS, "area ~ conc", **options).result.specified
    assert compute_nmbe(result, None) == pytest.approx(-0.00097362303106)


def test_later_rows_are_a_comparison_and_unordered_rows_a_validation():
    frame = simulate_meter(saving=0.1)
    comparison, validation = analyze_split(frame), analyze_split(frame.drop(columns="day"))
    summary = build_summary(comparison.result)
    assert (comparison.failures, summary.status) == ([], "ok")
    assert "below the expected total" in summary.finding
    totals = comparison.record.test_totals
    assert totals.ci_low < -totals.actual / 9 < totals.ci_high
    assert "run too high" in validation.failures[0]


def test_max_nmbe_gates_a_comparison():
    frame = simulate_meter(saving=0.1)
    assert "NMBE" in analyze_split(frame, criteria={"max_nmbe": 0.1}).failures[0]  # it is -1/9
    assert analyze_split(frame, criteria={"max_nmbe": 0.12}).failures == []


def test_log_model_sums_means():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 4000)
    frame = pd.DataFrame({"x": x, "y": np.exp(x + rng.normal(0, 0.6, 4000))})
    expected = np.exp(x[-50:] + 0.18).sum()
    totals = analyze_split(frame, "log(y) ~ x").record.test_totals
    assert totals.expected == pytest.approx(expected, rel=0.03)


def test_autocorrelation_widens_the_interval_by_the_long_run_factor():
    frame = simulate_meter(ar1_coefficient=0.6, row_count=1000)
    ratio = compute_margin(analyze_split(frame)) / compute_margin(
        analyze_split(frame, errors="classical")
    )
    assert ratio == pytest.approx(np.sqrt(1.6 / 0.4), rel=0.2)


def test_new_clusters_widen_the_interval_by_the_design_effect():
    frame = simulate_meter(row_count=1000).drop(columns="day").assign(unit=np.arange(1000) // 10)
    frame["y"] += np.random.default_rng(2).normal(0, 2, 100).repeat(10)
    clustered, classical = (
        analyze_split(frame, cluster="unit", errors=e) for e in ("auto", "classical")
    )
    ratio = compute_margin(clustered) / compute_margin(classical)
    assert ratio == pytest.approx(np.sqrt(1 + 9 * 0.5), rel=0.15)


def test_grouped_binomial_totals_count_events():
    rng = np.random.default_rng(0)
    trials, group = rng.integers(20, 200, 100), np.resize([0, 1], 100)
    events = rng.binomial(trials, 0.2 + 0.2 * group)
    frame = pd.DataFrame({"events": events, "others": trials - events, "group": group})
    analysis = analyze_split(frame, "cbind(events, others) ~ group", errors="classical")
    # The model is saturated, so each group's estimate is its pooled proportion.
    fitted, test = (np.bincount(group[rows], trials[rows]) for rows in (slice(50), slice(50, None)))
    p = np.bincount(group[:50], events[:50]) / fitted
    totals = analysis.record.test_totals
    assert (totals.actual, totals.expected) == pytest.approx((events[50:].sum(), test @ p))
    # This sample is overdispersed by chance, so the new rows' variance has Pearson's factor.
    means = (trials * p[group])[:50]
    dispersion = np.sum((events[:50] - means) ** 2 / (means * (1 - p[group[:50]]))) / 48
    variance = np.sum(p * (1 - p) * (dispersion * test + test**2 / fitted))
    assert compute_margin(analysis) == pytest.approx(1.96 * np.sqrt(variance), rel=1e-3)


@pytest.mark.parametrize(("saving", "word"), [(0.1, "less"), (-0.1, "more")])
def test_sentence_and_table_give_the_same_interval(saving, word):
    result = analyze_split(simulate_meter(saving)).result
    (row,) = describe_totals_table(result, result.totals).rows
    assert row[4].count("−") == 2 * (word == "less")
    low, high = row[4].replace("−", "").split(" to ")
    assert f"interval: {low} {word} to {high} {word})" in describe_totals(result, result.totals)
