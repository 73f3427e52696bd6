"""Records of release 0.1.0 predict as before, and fail verification only if they were edited."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.audit.corrections import CORRECTIONS

STORED = Path(__file__).parent / "stored"
RELEASE = STORED / "release-0.1.0"
UNCHANGED_CASES = sorted(path.name for path in RELEASE.glob("unchanged-*"))
# By case: a phrase of the correction, or of the error message, that verify must print.
EXPECTED_CAUSES = {
    "birth-date": "dates of birth",
    "case-variants": "CO and Co",
    "censored": "such as <140",
    "comparison": "comparisons",
    "constant-sum": "constant sum",
    "footnotes": "footnotes",
    "group-labels": "group labels",
    "large-offset": "offsets",
    "leading-zeros": "007",
    "local-time": "keep their local time",
    "missing-code": "such as -999",
    "no-intercept": "RESET",
    "ragged-row": "fields",
    "rejected-formula": "refuses",
    "repeated-knots": "repeated knots",
    "subtracted-one": "- (1)",
    "suffixes": "800m",
    "total-in-parquet": "rows of totals",
    "totals-above": "rows of totals",
    "year-month": "year and month",
    "zero-products": "zero in every row",
}


def load_record(case):
    return json.loads((RELEASE / case / "record.json").read_bytes())


def verify_case(case, record_path=None, data_path=None):
    directory = RELEASE / case
    files = {name: next(directory.glob(f"{name}.csv"), None) for name in ("test", "predict")}
    data_path = data_path or next(directory.glob("data.*"))
    return reportgen.verify(record_path or directory / "record.json", data_path, **files)


def get_subjects(findings):
    return {finding.subject for finding in findings}


@pytest.mark.parametrize(
    "path", sorted(RELEASE.glob("*/predictions.csv")), ids=lambda p: p.parent.name
)
def test_predictions_equal_those_of_the_release(path):
    expected, rows = pd.read_csv(path), pd.read_csv(path.with_name("data.csv"))[:4]
    rows = rows.drop(columns="site", errors="ignore")  # or other groups' rows stay empty
    actual = reportgen.predict(path.with_name("record.json"), rows)
    np.testing.assert_allclose(actual[expected.columns], expected, rtol=1e-10)


@pytest.mark.parametrize("case", UNCHANGED_CASES)
def test_unchanged_results_are_confirmed(case):
    verification = verify_case(case)
    assert verification.differences == []
    assert {"data", "record"} <= get_subjects(verification.confirmed)


@pytest.mark.parametrize("case", UNCHANGED_CASES)
def test_edited_coefficient_and_row_count_fail(case, write_record):
    record = load_record(case)
    record["model"]["coefficients"][1]["estimate"] *= 1.01
    record["data"]["rows_read"] += 1
    record["data"]["rows_used"] += 1
    (finding,) = verify_case(case, write_record(record)).differences
    assert len(finding.details) == 3


@pytest.mark.parametrize(("case", "expected_cause"), EXPECTED_CAUSES.items())
def test_corrected_results_are_incomplete(case, expected_cause):
    verification = verify_case(case)
    assert str(verification).startswith("INCOMPLETE"), verification
    assert get_subjects(verification.confirmed) == {"data"}
    assert any(
        expected_cause in finding.statement and "reportgen 0.1.0" in finding.statement
        for finding in verification.unchecked
    ), verification


@pytest.mark.parametrize("case", ["unchanged-weights", "leading-zeros", "censored", "ragged-row"])
def test_other_data_fail(case):
    Path("other.csv").write_bytes((RELEASE / case / "data.csv").read_bytes().replace(b"8", b"7", 1))
    assert "data" in get_subjects(verify_case(case, data_path="other.csv").differences)


@pytest.mark.parametrize("case", ["no-intercept", "birth-date"])
def test_correction_excuses_only_its_keys(case, write_record):
    record = load_record(case)
    record["model"]["coefficients"][1]["estimate"] *= 1.01
    (finding,) = verify_case(case, write_record(record)).differences
    assert len(finding.details) == 1


def test_correction_excuses_no_report_of_its_own_version(write_record):
    record = load_record("leading-zeros")
    record["versions"]["reportgen"] = CORRECTIONS[0].version
    assert verify_case("leading-zeros", write_record(record)).differences


def test_edited_notes_do_not_make_a_correction_apply(write_record):
    record, data = load_record("unchanged-weights"), load_record("total-in-parquet")["data"]
    record["data"] |= {"dropped": data["dropped"], "notes": data["notes"], "rows_used": 47}
    assert verify_case("unchanged-weights", write_record(record)).differences


def test_changes_to_inference_and_search_are_not_differences(write_record):
    """The record is edited to differ from the recomputed one as a later version might."""
    record = load_record("unchanged-transformed")
    for model in (record["model"], record["recommended"]):
        model["remedies"]["classical"]["se"][1] *= 2
        model["effects"][0]["ci_low"] /= 2
        model["verdicts"]["normality"]["status"] = "violated"
    record["predictor"]["specified"]["sigma"] *= 2
    record["recommended"]["formula"] = "sqrt(y) ~ x"
    record["recommended"]["coefficients"][1]["estimate"] *= 2
    record["search"]["candidates"][0]["r2_original"] /= 2
    del record["search"]["candidates"][1], record["settings"]["rank_by"]
    record["settings"]["removed_setting"] = True
    verification = verify_case("unchanged-transformed", write_record(record))
    assert (verification.verified, verification.differences) == (False, [])


def test_failed_criterion_of_the_release_is_disclosed():
    assert "required at least 50, found 48" in str(verify_case("unchanged-test-predict"))
