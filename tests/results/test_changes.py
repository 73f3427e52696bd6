"""The comparison with an earlier report."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from reportgen import InputError, analyze, verify
from tests.support import extract_visible_text, simulate_line

pytestmark = pytest.mark.usefixtures("skip_standard_candidates")

STORED = Path(__file__).parents[1] / "audit" / "stored" / "format-1"


@pytest.fixture
def compare_tables(tmp_path):
    def run_comparison(earlier, later, formula="y ~ x", **options):
        analyze(earlier, formula, **options).save(tmp_path / "earlier.json")
        return analyze(later, formula, previous=tmp_path / "earlier.json", **options)

    return run_comparison


def test_level_and_slope_match_separate_fits(compare_tables):
    earlier, later = simulate_line(150, 1), simulate_line(120, 2)
    later["y"] += 0.5 * later.x
    changes = compare_tables(earlier, later, keep_form=True).record.changes
    before, after = (smf.ols("y ~ x", table).fit() for table in (earlier, later))
    (effect,) = changes.effects
    step = effect.end - effect.start
    assert (changes.is_changed, changes.shared_rows, changes.new_rows) == (True, 0, 120)
    assert changes.level.actual == pytest.approx(later.y.mean())
    assert changes.level.expected == pytest.approx(before.predict(later).mean())
    assert effect.is_changed
    assert effect.before == pytest.approx(before.params["x"] * step)
    assert effect.after == pytest.approx(after.params["x"] * step)


def test_one_new_row_gets_the_prediction_interval(compare_tables):
    table = simulate_line(201, 3)
    level = compare_tables(table[:200], table, keep_form=True).record.changes.level
    prediction = smf.ols("y ~ x", table[:200]).fit().get_prediction(table[200:])
    low, high = prediction.conf_int(obs=True, alpha=0.02)[0]
    assert (level.low, level.high) == pytest.approx((low, high), abs=0.04)


@pytest.mark.parametrize("layout", ["appended", "prepended", "corrected", "rolling"])
def test_shared_rows_do_not_dilute_a_change(compare_tables, layout):
    table = simulate_line(203, 4)
    table.loc[200:, "y"] += 5
    later = {"prepended": table[::-1], "corrected": table.copy()}.get(layout, table)
    if layout == "corrected":
        later.loc[7, "y"] += 0.5
    if layout == "rolling":
        table["date"] = pd.date_range("2025-01-01", periods=203)
        later = table[3:]
    changes = compare_tables(table[:200], later).record.changes
    assert (changes.is_changed, changes.new_rows) == (True, 3)


def test_same_table_has_no_new_rows(compare_tables):
    analysis = compare_tables(simulate_line(), simulate_line())
    assert (analysis.record.changes.is_changed, analysis.record.changes.shared_rows) == (False, 100)
    assert "no new rows" in repr(analysis)


def test_comparison_uses_the_earlier_form(compare_tables):
    earlier, later = (simulate_line(200, seed, noise=1.5) for seed in (5, 6))
    earlier["y"], later["y"] = np.exp(earlier.y / 5), 1.5 * np.exp(later.y / 5)
    changes = compare_tables(earlier, later).record.changes
    assert changes.baseline.predictor.formula == "log(y) ~ x"
    assert changes.level.actual / changes.level.expected == pytest.approx(1.5, rel=0.1)
    assert [effect.is_changed for effect in changes.effects] == [False]


def test_unseen_level_is_skipped(compare_tables):
    later = simulate_line(90, 2).replace({"g": {"c": "d"}})
    changes = compare_tables(simulate_line(90), later, "y ~ x + g").record.changes
    assert (changes.new_rows, changes.skipped_rows) == (60, 30)


def test_report_verifies_with_and_without_the_earlier_report(compare_tables, tmp_path):
    later, report = simulate_line(seed=2).eval("y = y + 3"), tmp_path / "later.html"
    compare_tables(simulate_line(), later).save(report, tmp_path / "later.json")
    assert "Since last time, y is 10% higher" in extract_visible_text(report.read_text())
    assert verify(report, later)
    assert verify(tmp_path / "later.json", later, previous=tmp_path / "earlier.json")
    assert not verify(tmp_path / "later.json", later, previous=report)
    record = json.loads((tmp_path / "later.json").read_text())
    record["changes"]["is_changed"] = False
    (tmp_path / "later.json").write_text(json.dumps(record))
    assert not verify(tmp_path / "later.json", later)


@pytest.mark.parametrize("suffix", ["json", "html", "pdf"])
def test_released_report_is_a_baseline(suffix):
    settings = json.loads((STORED / "report.json").read_text())["settings"]
    options = {name: settings[name] for name in ("formula", "time", "weights")}
    changes = analyze(
        STORED / "data.csv", previous=STORED / f"report.{suffix}", **options
    ).record.changes
    assert (changes.is_changed, changes.new_rows) == (False, 0)


def test_redaction_withholds_fewer_than_five_new_rows(compare_tables, tmp_path):
    table = simulate_line(103)
    changes = compare_tables(table[:100], table, redact=True).record.changes
    assert (changes.new_rows, changes.level) == (3, None)
    analyze(table, "y ~ x").save(tmp_path / "full.json")
    with pytest.raises(InputError, match="also made with --redact"):
        analyze(table, "y ~ x", redact=True, previous=tmp_path / "full.json")


def test_incomparable_previous_is_rejected(tmp_path):
    analyze(simulate_line(), "y ~ x + z").save(path := tmp_path / "earlier.json")
    for table, formula, previous, message in (
        (simulate_line(), "z ~ x", path, "the response is now z"),
        (simulate_line()[["x", "y"]], "y ~ x", path, "cannot compare with --previous.*'z'"),
        (simulate_line(), "y ~ x", tmp_path, "is a directory"),
    ):
        with pytest.raises(InputError, match=message):
            analyze(table, formula, previous=previous)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_discrete_response_is_compared_on_its_link(compare_tables, family):
    rng = np.random.default_rng(1)
    x = rng.uniform(-2, 2, 1200)
    eta = np.where(np.arange(1200) < 600, 0.5, 1.2) * x
    y = rng.poisson(np.exp(eta)) if family == "poisson" else rng.binomial(1, 1 / (1 + np.exp(-eta)))
    table = pd.DataFrame({"x": x, "y": y})
    changes = compare_tables(table[:600], table, family=family, keep_form=True).record.changes
    (effect,) = changes.effects
    assert (changes.shared_rows, effect.is_changed) == (600, True)
    assert changes.level.actual == pytest.approx(y[600:].mean())
    if family == "poisson":
        slope = smf.poisson("y ~ x", table[600:]).fit(disp=False).params["x"]
        assert effect.after == pytest.approx(np.expm1(slope * (effect.end - effect.start)), 1e-4)


def test_verdicts_are_compared_within_one_family(compare_tables):
    rng = np.random.default_rng(0)
    table = simulate_line(200)
    table["y"] = rng.poisson(np.exp(0.2 * table.x) * rng.gamma(1, 1, 200))
    analysis = compare_tables(table, table)
    assert analysis.record.recommended.family == "negative_binomial"
    assert analysis.record.changes.verdicts == []
