"""No identifier and no single row's value, in text, tables or record."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.data.columns import take_rows
from reportgen.data.read import read_table
from reportgen.figures.chart import Axis, Boxes, Chart, Points
from reportgen.figures.density import make_redacted_histogram, redact_chart
from reportgen.figures.renderer import render_chart
from reportgen.report.document import Document
from reportgen.text.checks import describe_verdict
from reportgen.text.data_notes import describe_note
from tests.support import extract_visible_text, simulate_line

ROW_COUNT = 81


def simulate_sensitive_table():
    """Heteroscedastic, with an outlier. No cell equals a value that a report computes."""
    rng = np.random.default_rng(3)
    x, w = rng.uniform(10, 90, ROW_COUNT), rng.uniform(1, 2, ROW_COUNT)
    y = 500 + 9 * x + x * rng.normal(size=ROW_COUNT)
    y[40] = 7654.321987
    frame = pd.DataFrame({"who": [f"secret{i}" for i in range(ROW_COUNT)], "x": x, "y": y, "w": w})
    return frame.round(6).set_axis(range(770_001, 770_001 + ROW_COUNT))


def find_leaked_values(text, frame):
    cells = {str(cell) for column in frame for cell in frame[column].dropna()}
    text = re.sub(r"\d+\.\d{12,}", lambda match: str(round(float(match[0]), 9)), text)  # 1.4999…
    return sorted(cell for cell in cells | set(map(str, frame.index)) if cell in text)


@pytest.mark.usefixtures("skip_chart_rendering")
def test_html_and_embedded_record_contain_no_cell(tmp_path):
    frame = simulate_sensitive_table().astype({"x": object})
    frame.iloc[3, 1], frame.iloc[4, 1], frame.iloc[5, 2] = "ask the ward", None, None
    frame.iloc[6, 3] = 0.123457
    options = {
        "id": "who",
        "predict": simulate_sensitive_table()[:3],
        "test": simulate_sensitive_table(),
        "all_plots": True,
    }
    texts = {}
    for redact in (False, True):
        reportgen.analyze(frame, "y ~ x + w", redact=redact, **options).save(tmp_path / "r.html")
        page = (tmp_path / "r.html").read_text(encoding="utf-8")
        texts[redact] = re.sub(r'base64,[^"]+|[0-9a-f]{64}', "", page)
    assert {"secret40", "770041", "ask the ward"} <= set(find_leaked_values(texts[False], frame))
    assert find_leaked_values(texts[True], frame) == []
    assert "7,654" in extract_visible_text(texts[False])
    assert not re.search(r"7,?65\d", extract_visible_text(texts[True]))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {}),
        ("y ~ ns(x, 4)", {}),
        ("I(y/x) ~ I(1/x)", {"weights": "w"}),
        ("y ~ x", {"time": "w"}),
    ],
)
def test_recorded_predictor_contains_no_cell(formula, options):
    frame = simulate_sensitive_table().drop([770_040, 770_041])
    unredacted, redacted = (
        json.dumps(reportgen.analyze(frame, formula, redact=redact, **options).to_dict())
        for redact in (False, True)
    )
    assert str(frame.x.max()) in unredacted
    assert find_leaked_values(redacted, frame) == []


def make_rare_cell():
    frame = simulate_line(60).assign(h=np.resize(["u", "v"], 60))
    return frame.drop(frame.index[(frame.g == "a") & (frame.h == "u")][4:])


@pytest.mark.parametrize(
    ("frame", "formula", "column"),
    [
        (simulate_line().assign(role=["MARKER"] * 4 + ["a", "b"] * 48), "y ~ role", "role"),
        (simulate_line().assign(grade=[1] * 2 + [2, 3] * 49), "y ~ factor(grade)", "grade"),
        (simulate_line().assign(grade=[1] * 2 + [2, 3] * 49), "y ~ poly(grade, 2)", "grade"),
        (simulate_line().assign(rare=[37.25, 12] + [0] * 98), "y ~ x + rare", "rare"),
        (simulate_line().assign(y=[1] * 3 + [0] * 97), "y ~ x", "y"),
        (make_rare_cell(), "y ~ g * h", "h"),
        (simulate_line(9), "y ~ x", "x"),
    ],
)
def test_small_cell_is_refused_by_column_name(frame, formula, column):
    with pytest.raises(reportgen.InputError, match=f"--redact.*'{column}'") as error:
        reportgen.analyze(frame, formula, redact=True)
    assert "MARKER" not in str(error.value)


def test_cells_of_five_rows_and_cells_outside_the_model_are_accepted():
    frame = simulate_line().assign(role=["c"] * 5 + ["a"] * 45 + ["b"] * 50)
    assert reportgen.analyze(frame, "y ~ role", redact=True).result.specified.model.fit.n == 100
    assert reportgen.analyze(
        make_rare_cell(), "y ~ g + h", redact=True
    ).result.specified.predictor_effects


def test_record_has_no_statistic_of_a_single_row():
    options = {"predict": simulate_sensitive_table()[:3], "keep_form": True}
    unredacted, redacted = (
        reportgen.analyze(simulate_sensitive_table(), "y ~ x", redact=redact, **options).to_dict()
        for redact in (False, True)
    )
    assert "without_influential" in unredacted["model"]["remedies"]
    assert "without_influential" not in redacted["model"]["remedies"]
    markers = [
        *unredacted["model"]["influential_rows"][0].values(),
        unredacted["predictions"][0]["mean"],
    ]
    text = json.dumps(redacted)
    assert not [m for m in markers if isinstance(m, float) and str(abs(m))[:9] in text]
    assert redacted["model"]["verdicts"]["influence"]["status"] == "violated"
    assert not re.search(r"\d", redacted["model"]["verdicts"]["influence"]["text"])


def test_heavy_tail_verdict_omits_the_largest_residual():
    frame = simulate_line(400, noise=0)
    frame["y"] += np.random.default_rng(0).laplace(size=400)
    for redact in (False, True):
        result = reportgen.analyze(frame, "y ~ x", redact=redact).result
        verdict = describe_verdict(result.specified.assessment, "normality")
        assert "heavy-tailed" in verdict.text
        assert ("largest" in verdict.text) != redact


def test_refusal_of_a_missing_value_code_omits_the_value():
    frame = simulate_line()
    frame.loc[4, "x"] = -99999
    for redact in (False, True):
        with pytest.raises(reportgen.InputError, match="'x'") as error:
            reportgen.analyze(frame, "y ~ x", redact=redact)
        assert ("99999" in str(error.value)) != redact


def test_levels_of_new_rows_are_not_quoted():
    new_rows = simulate_line(seed=1).assign(g=["MARKER"] + ["a"] * 99)
    record = reportgen.analyze(simulate_line(), "y ~ x + g", test=new_rows, redact=True).to_dict()
    assert "MARKER" not in json.dumps(record)
    with pytest.raises(reportgen.InputError, match="--predict") as error:
        reportgen.analyze(simulate_line(), "y ~ x + g", predict=new_rows, redact=True)
    assert "MARKER" not in str(error.value)
    with pytest.raises(reportgen.InputError, match="at least 5"):
        reportgen.analyze(simulate_line(), "y ~ x", test=simulate_line(4), redact=True)


@pytest.mark.parametrize("row_count", [10, 40, 3000])
def test_every_drawn_bin_holds_five_rows(row_count):
    x, y = np.random.default_rng(row_count).lognormal(size=(2, row_count))
    chart = redact_chart(Chart("", "", Axis(), Axis(kind="log"), (Points(x, y),)))
    (cells,) = (layer for layer in chart.layers if isinstance(layer, Boxes))
    bars = make_redacted_histogram(x, 24)
    is_inside = (cells.left <= x[:, None]) & (x[:, None] < cells.right)
    is_inside &= (cells.bottom <= y[:, None]) & (y[:, None] < cells.top)
    assert is_inside.sum(axis=0).min() >= 5
    assert is_inside.sum() >= 0.5 * row_count
    counts = ((bars.left <= x[:, None]) & (x[:, None] < bars.right)).sum(axis=0)
    assert counts.min() >= 5
    assert counts.tolist() == bars.top.tolist()


def test_moving_four_outliers_changes_no_pixel():
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    images = set()
    for marker in (50.0, 7654.0):
        x[:4] = y[:4] = marker
        images.add(render_chart(redact_chart(Chart("", "", Axis(), Axis(), (Points(x, y),)))))
    assert len(images) == 1


@pytest.mark.parametrize("formula", ["y ~ x + w", "y ~ g", "y ~ x * g", "y ~ g * h"])
def test_no_figure_draws_a_single_row(formula, monkeypatch):
    charts = []
    monkeypatch.setattr(
        "reportgen.report.render_process.render_charts",
        lambda requested: charts.extend(requested) or [b""] * len(requested),
    )
    frame = simulate_sensitive_table().assign(
        g=np.resize(list("abc"), ROW_COUNT), h=np.resize(list("uv"), ROW_COUNT)
    )
    frame["day"] = pd.date_range("2020-01-01", periods=ROW_COUNT, freq="MS")
    assert Document(reportgen.analyze(frame, formula, redact=True, all_plots=True).result).html
    assert len(charts) > 8
    for layer in (layer for chart in charts for layer in chart.layers):
        if isinstance(layer, Points):
            assert len(layer.x) <= (ROW_COUNT // 5 if layer.is_aggregate else 0)
        assert not np.isin(getattr(layer, "x", []), frame.x).any()


def test_redacted_record_predicts_unless_the_predictor_is_withheld(tmp_path):
    frame = simulate_line()
    analysis = reportgen.analyze(frame, "y ~ x + g", redact=True)
    analysis.save(tmp_path / "line.json")
    pd.testing.assert_frame_equal(
        reportgen.predict(tmp_path / "line.json", frame), analysis.predict(frame)
    )
    reportgen.analyze(frame, "y ~ ns(x, 3)", redact=True).save(tmp_path / "spline.json")
    with pytest.raises(reportgen.InputError, match="made with --redact"):
        reportgen.predict(tmp_path / "spline.json", frame)


def test_subset_note_has_the_missing_value_code_only_in_its_detail():
    table = read_table(pd.DataFrame({"v": [12, -999, 15, 31, -999, 22]}))
    (note,) = take_rows(table, [0, 1, 2]).notes
    assert "999" not in describe_note(note, redact=True)
    assert describe_note(note).endswith("--missing=-999. Row 1.")


@pytest.mark.parametrize(
    ("spelling", "last"), [("7,{}41", "7,941"), ("0{}/11/2026", "09/11/2026"), ("7{}41 CR", "12")]
)
@pytest.mark.usefixtures("run_tasks_inline", "skip_standard_candidates", "skip_chart_rendering")
def test_batch_failure_message_contains_no_cell(spelling, last, tmp_path):
    cells = [*map(spelling.format, range(1, 9)), last]
    valid = pd.DataFrame({"x": range(9), "y": [3, 1, 4, 1, 5, 9, 2, 6, 5]})
    valid.to_csv(tmp_path / "valid.csv", index=False)
    valid.assign(x=cells).to_csv(tmp_path / "invalid.csv", index=False)
    for redact in (False, True):
        output_directory = tmp_path / f"out-{redact}"
        reportgen.batch(
            sorted(tmp_path.glob("*.csv")), "y ~ x", output=output_directory, redact=redact
        )
        for name in ("index.html", "summary.csv"):
            assert (cells[0] in (output_directory / name).read_text()) != redact
