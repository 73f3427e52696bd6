"""The period of dated rows, and its unusual rows."""

import pandas as pd
import pytest
import statsmodels.formula.api as smf

from reportgen import analyze
from reportgen.text.summary import build_summary
from tests.support import simulate_line


def make_series(frequency="MS", start="2024-01-01"):
    return simulate_line(36)[["x", "y"]].assign(
        date=pd.date_range(start, periods=36, freq=frequency)
    )


def summarize_table(table, **options):
    return build_summary(analyze(table, "y ~ x", **options).result)


@pytest.mark.parametrize(
    ("frequency", "start", "missing", "repeated"),
    [
        ("ME", "January 2024", "June 2024", "November 2024"),
        ("QS", "Q1 2024", "Q2 2025", "Q3 2026"),
        ("YS", "2024", "2029", "2034"),
        ("W-MON", "the week of 1 January 2024", "5 February 2024", "11 March 2024"),
        ("D", "1 January 2024", "6 January 2024", "11 January 2024"),
    ],
)
def test_missing_and_repeated_periods_are_named(frequency, start, missing, repeated):
    table = make_series(frequency)
    summary = summarize_table(pd.concat([table.drop(5), table[10:11]], ignore_index=True))
    assert f"The rows cover {start} to " in summary.context
    (warning,) = (warning for warning in summary.warnings if "no usable row" in warning)
    assert f"{missing}. There is more than one row" in warning
    assert f"{repeated}; each" in warning


def test_weekends_and_a_holiday_are_not_missing():
    assert analyze(make_series("B").drop(12), "y ~ x").result.period.missing == ()


def test_jump_in_the_latest_period_leads():
    table = make_series()
    table.loc[35, "y"] *= 1.45
    expected = smf.ols("y ~ x", table[:35]).fit().predict(table[35:]).item()
    summary = summarize_table(table)
    share = f"{table.y[35] / expected - 1:.0%}"
    assert summary.finding == f"In December 2026, y was {share} higher than expected"
    assert summary.answers[0].startswith(f"{summary.finding}: {table.y[35]:.0f} against")
    assert "December 2026" not in repr(summarize_table(table, redact=True))


def test_earlier_unusual_row_does_not_lead():
    table = make_series()
    table.loc[3, "y"] -= 12
    summary = summarize_table(table)
    assert not summary.alerts
    assert any(warning.startswith("In April 2024, y was") for warning in summary.warnings)


def test_panel_row_is_judged_against_its_own_series():
    table = simulate_line(240)[["x", "y"]].assign(
        site=["ABCDEF"[i // 40] + "abcde"[i // 8 % 5] + "ton" for i in range(240)],
        year=[*range(2019, 2027)] * 30,
    )
    table.loc[table.site == "Adton", "y"] += 25
    assert not summarize_table(table).alerts
    table.loc[47, "y"] += 12
    assert summarize_table(table).finding.startswith("In 2026 (site Baton), y was")
