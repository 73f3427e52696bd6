"""A saved predictor keeps the coding that it was fitted with."""

import json
from pathlib import Path

import pandas as pd
import pytest

import reportgen
from reportgen import InputError

DIRECTORY = Path(__file__).parent
DATA = pd.read_csv(DIRECTORY / "simulated.csv")
RELEASED = json.loads((DIRECTORY / "predictors-0.1.0.json").read_text())
R_RESULTS = json.loads((DIRECTORY / "reference.json").read_text())
RELEASED_RECORD = DIRECTORY.parent / "audit" / "stored" / "format-1" / "report.json"


@pytest.mark.parametrize("formula", RELEASED)
def test_format_1_predictor_reproduces_stored_predictions(formula, tmp_path):
    record = json.loads(RELEASED_RECORD.read_text(encoding="utf-8"))
    record["predictor"] = {"specified": RELEASED[formula]["predictor"], "recommended": None}
    record["data"]["readings"] = {}
    (tmp_path / "report.json").write_text(json.dumps(record))
    actual = reportgen.predict(tmp_path / "report.json", DATA[:6])
    for column, expected in RELEASED[formula]["predictions"].items():
        assert actual[column].tolist() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ I(x > 5):z",
        "y ~ I(x > 5)*z",
        "y ~ 0 + x:z + x:g",
        'y ~ I("b" != g):x',
        'y ~ x + g + I(x*(g == "b"))',
        "y ~ I(flag & x > 3)",
        'y ~ I(day < "2026-01-15")*x',
        "y ~ bs(x, knots = c(5, 5))",
    ],
)
def test_saved_predictor_matches_r_fitted_values(formula, tmp_path):
    reportgen.analyze(DATA, formula, keep_form=True).save(tmp_path / "report.json")
    actual = reportgen.predict(tmp_path / "report.json", DATA[:3])
    assert actual["mean"].tolist() == pytest.approx(R_RESULTS[formula]["fitted"], rel=1e-7)


def test_a_condition_on_a_missing_or_unseen_level_is_not_false():
    analysis = reportgen.analyze(DATA, 'y ~ x + I(g == "b")', keep_form=True)
    predictions = analysis.predict(pd.DataFrame({"x": [2, 2], "g": ["a", None]}))
    assert predictions["mean"].isna().tolist() == [False, True]
    with pytest.raises(InputError, match="never saw"):
        analysis.predict(pd.DataFrame({"x": [2], "g": ["q"]}))


def test_analyze_checks_column_types():
    with pytest.raises(InputError, match="for the ratio"):
        reportgen.analyze(DATA, "y ~ x/w")
