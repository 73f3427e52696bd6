"""Inverse prediction and --calibration. Expected values are from R: lm, predict and uniroot."""

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.cli.main import main
from reportgen.report.document import Document
from tests.support import extract_visible_text

pytestmark = pytest.mark.usefixtures("skip_standard_candidates")

STANDARDS = pd.DataFrame(
    {
        "conc": np.repeat([1, 2, 5, 10, 20, 50], 2),
        "area": [2.41, 2.29, 4.52, 4.31, 10.9, 10.3, 21.5, 20.2, 39.8, 42.3, 97.1, 103.6],
    }
)
LIMITS = ["estimate", "ci_low", "ci_high"]
WEIGHTED_LIMITS = (14.574330743, 13.482307129, 15.861182593)


def calibrate_curve(formula="area ~ conc", frame=STANDARDS, **options):
    return reportgen.analyze(frame, formula, calibration=True, errors="classical", **options)


@pytest.mark.parametrize(
    ("formula", "weights", "replicates", "expected"),
    [
        ("area ~ conc", None, 1, (14.698766979, 12.821852795, 16.575741180)),
        ("area ~ conc", None, 3, (14.698766979, 13.534765358, 15.862828616)),
        ("area ~ conc", "1/conc^2", 1, WEIGHTED_LIMITS),
        ("area ~ conc + I(conc^2)", None, 1, (14.518353253, 12.479555971, 16.646275272)),
        ("log(area) ~ log(conc)", None, 1, (14.468736514, 13.271225570, 15.781911047)),
    ],
)
def test_inverse_prediction_matches_r(formula, weights, replicates, expected):
    row = calibrate_curve(formula, weights=weights).inverse_predict([30], replicates).iloc[0]
    assert list(row[LIMITS]) == pytest.approx(expected, rel=1e-8)
    assert (row.extrapolated, row.note) == (False, "")


def test_limits_and_standards_match_r():
    plain = calibrate_curve().record.calibration
    assert (plain.detection_limit, plain.quantitation_limit) == pytest.approx((2.669556, 8.089564))
    weighted = calibrate_curve(weights="1/conc^2")
    calibration = weighted.record.calibration
    assert calibration.detection_limit == pytest.approx(0.11322612877)
    lowest = calibration.standards[0]
    assert (lowest.recovery, lowest.rsd) == pytest.approx((0.995305413, 0.041868109))
    page = extract_visible_text(Document(weighted.result).html)
    assert "detects conc from 0.113" in page
    assert "99.5% 4.2%" in page
    assert calibrate_curve("log(area) ~ log(conc)").record.calibration.detection_limit is None


def test_responses_without_a_unique_inverse_get_a_note():
    x = np.linspace(0, 10, 30)
    frame = pd.DataFrame({"x": x, "y": 36 - (x - 6) ** 2 + np.resize([0.1, -0.2, 0.1], 30)})
    rows = calibrate_curve("y ~ x + I(x^2)", frame).inverse_predict([11, 32, 50, np.nan])
    assert rows.estimate[0] == pytest.approx(1, abs=0.02)
    assert rows[LIMITS][1:].isna().all(axis=None)
    for note, expected in zip(
        rows.note, ["turns", "more than one", "never", "no value"], strict=True
    ):
        assert expected in note


def test_flat_line_has_an_unbounded_interval():
    frame = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6], "y": [5.0, 3, 6, 4, 3, 6]})
    row = calibrate_curve("y ~ x", frame).inverse_predict(4.5).iloc[0]
    assert (row.ci_low, row.ci_high, "too flat" in row.note) == (-np.inf, np.inf, True)


def test_saved_report_predicts_the_inverse(tmp_path):
    report, samples, output = (tmp_path / name for name in ("r.json", "new.csv", "out.csv"))
    calibrate_curve(weights="1/conc^2").save(report)
    samples.write_text("vial,area\nA,30\nB,200\n")
    assert main(["predict", str(report), str(samples), "--inverse", "-o", str(output)]) == 0
    rows = pd.read_csv(output)
    assert list(rows[LIMITS].iloc[0]) == pytest.approx(WEIGHTED_LIMITS)
    assert list(rows.extrapolated) == [False, True]


def test_redaction_omits_small_levels():
    assert calibrate_curve(redact=True).record.calibration.standards == []


def test_calibration_rejects_two_predictors():
    with pytest.raises(reportgen.InputError, match="exactly one numeric predictor"):
        calibrate_curve("area ~ conc + run", STANDARDS.assign(run=["a", "b"] * 6))
