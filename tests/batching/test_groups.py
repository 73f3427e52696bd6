"""Isolation between the groups of a batch, and their common comparison."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import reportgen
from reportgen import InputError, batch
from reportgen.core.settings import make_settings
from reportgen.inputs.groups import select_group
from reportgen.inputs.load import load_inputs
from tests.batching.support import make_sites

pytestmark = pytest.mark.usefixtures("run_tasks_without_rendering")


def run_batch(data, formula="y ~ x", **options):
    defaults = {"output": "out", "format": "json", "jobs": 1, "by": "site"}
    return batch(data, formula, **defaults | options)


def read_record(group):
    return json.loads(Path(f"out/{group}.json").read_text())


def read_summary():
    return pd.read_csv("out/summary.csv", index_col="job")


def make_marked_table():
    """Only site B has missing marks, text among numbers, an outlier and extra levels."""
    frame = make_sites("A", "B", rows=40).astype(str)
    frame["kind"] = ["steel", "wood"] * 20 + ["STEEL"] * 36 + ["markerlevel"] * 4
    frame.loc[41, "x"], frame.loc[42, "x"], frame.loc[43, "y"] = "markercell", "n/a", ""
    frame.loc[44, "x"] = "987654.5"
    return frame


def test_outputs_contain_no_marker_from_another_group():
    make_marked_table().to_csv("in.csv", index=False)
    new_rows = make_sites("A", "B", rows=6).assign(kind="steel").astype(str)
    new_rows.loc[7, "x"], new_rows.loc[8, "y"] = "876543.5", "markertest"
    new_rows.to_csv("new.csv", index=False)
    options = {"predict": "new.csv", "test": "new.csv"}
    result = run_batch("in.csv", "y ~ x + kind", format="html,json,csv", **options)
    assert [outcome.error for outcome in result.outcomes] == [None, None]
    group_a_output, group_b_output = (
        "".join(p.read_text() for p in Path("out").glob(f"{g}.*")) for g in "AB"
    )
    for marker in ("markercell", "markerlevel", "'n/a'", "987654", "STEEL"):
        assert marker in group_b_output
        assert marker not in group_a_output
    assert "876543" not in group_a_output and "markertest" not in group_a_output
    assert len(read_record("A")["predictions"]) == 6
    assert reportgen.verify("out/A.html", "in.csv", **options).verified


@pytest.mark.parametrize("as_file", [True, False])
def test_group_inputs_equal_those_of_its_rows_alone(as_file):
    frame = make_marked_table()
    frame.loc[3, "x"] = "owncell"
    frame["sparse"] = [*map(str, range(30)), *[""] * 50]
    frame["mass"] = [f"{mass} {unit}" for unit in ("kg", "lb") for mass in range(40)]
    settings, tables = make_settings({"formula": "y ~ ."}), []
    for rows in (frame, frame[:40]):
        rows.to_csv("in.csv", index=False)
        source = "in.csv" if as_file else rows.set_axis([*range(40)] * (len(rows) // 40))
        tables.append(select_group(load_inputs(source, settings, ("site",)), "site", "A").table)
    assert tables[0].notes == tables[1].notes
    assert any("owncell" in note.detail for note in tables[0].notes)
    assert tables[0].column_errors == tables[1].column_errors
    pd.testing.assert_frame_equal(tables[0].frame, tables[1].frame)


def test_group_inherits_the_decimal_mark_that_other_rows_prove():
    Path("in.csv").write_text("site;x;y\nA;1,250;1\nA;2,500;2\nA;3,125;4\nB;0,5;1\nB;1,5;3\n")
    inputs = load_inputs("in.csv", make_settings({"formula": "y ~ x"}), ("site",))
    assert list(select_group(inputs, "site", "A").table.frame.x) == [1.25, 2.5, 3.125]


def test_ambiguous_cells_fail_only_their_own_group():
    frame = make_sites("A", "B").astype(str)
    frame.loc[30:, "x"] += np.array([" kg", " lb"] * 15)
    failed, succeeded = run_batch(frame).outcomes
    assert failed.name == "B" and "kg" in failed.error
    assert succeeded.findings.rows_used == 30


@pytest.mark.parametrize(
    ("setting", "columns", "recipients"),
    [
        ("test", ["x", "y"], {}),
        ("predict", ["x", "plant"], {}),
        ("predict", ["x"], {"A": "a@example.com"}),
    ],
)
def test_new_rows_without_the_group_column_are_rejected(setting, columns, recipients):
    frame = make_sites("A", "B")
    new_rows = frame.rename(columns={"site": "plant"})[columns]
    with pytest.raises(InputError, match=f"--{setting} table .* no column 'site'"):
        run_batch(frame, recipients=recipients, mail=False, **{setting: new_rows})


def test_scenario_rows_are_predicted_for_every_group():
    run_batch(make_sites("A", "B"), predict=pd.DataFrame({"x": [3.0, 4.0]}))
    assert [len(read_record(group)["predictions"]) for group in "AB"] == [2, 2]


def test_rows_in_no_report_are_listed_in_the_index_only():
    make_sites("A", "B").to_csv("in.csv", index=False)
    lines = Path("in.csv").read_text().splitlines()
    Path("in.csv").write_text("\n".join([*lines[:40], lines[0], *lines[40:]]))
    notes = " ".join(run_batch("in.csv", test=make_sites("A", "C")).notes)
    assert "repeating the header" in notes and "for 'C'" in notes and "them: 'B'" in notes
    assert not read_record("A")["data"]["notes"]


def test_predict_returns_every_row_and_predicts_only_the_group():
    frame = make_sites("A", "B").assign(kind=["p", "q"] * 15 + ["r", "s"] * 15)
    run_batch(frame, "y ~ x + kind", keep_form=True)
    shuffled = frame.sample(frac=1, random_state=0)
    predictions = reportgen.predict("out/A.json", shuffled)
    assert predictions.index.equals(shuffled.index)
    expected = smf.ols("y ~ x + kind", frame[:30]).fit().fittedvalues
    assert list(predictions["mean"].sort_index()[:30]) == pytest.approx(list(expected))
    others = predictions[shuffled.site == "B"]
    assert others["median"].isna().all() and others.note.str.contains("site is 'A'").all()
    assert reportgen.predict("out/A.json", frame[30:])["median"].isna().sum() == 30


def test_labels_that_differ_in_whitespace_are_one_group():
    outcomes = run_batch(make_sites("New York", " New\xa0York ", "B")).outcomes
    assert {o.name: o.findings.rows_used for o in outcomes} == {"New York": 60, "B": 30}


def test_summary_omits_an_effect_that_is_not_estimable():
    frame = make_sites("A", "B")
    frame["hours"] = np.where(frame.site == "A", np.arange(60) * 7 % 31, 2 * frame.x)
    run_batch(frame, "y ~ x + hours", focus="x")
    assert read_summary().effect.notna().to_dict() == {"A": True, "B": False}


def test_levels_that_are_equal_as_numbers_are_compared_by_their_text():
    frame = make_sites("A", "B", "C")
    frame["code"] = ["1.1", "1.10", "1.2"] * 10 + ["1.1", "1.10"] * 15 + ["1.10", "1.2"] * 15
    frame.to_csv("in.csv", index=False)
    run_batch("in.csv", "y ~ factor(code)", focus="code")
    summary = read_summary()
    start, end = re.findall(r"1\.\d+", summary.comparison["A"])
    for site, rows in frame.groupby("site"):
        means = rows.groupby("code").y.mean().reindex([start, end])
        assert summary.effect[site] == pytest.approx(means[end] - means[start], nan_ok=True)
