"""The contract between checks/, text/checks/ and the registry."""

import json
import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from reportgen.checks.assessment import CHECKS
from reportgen.model.distributions import Caveat, HypothesisTest
from reportgen.text.checks import describe_test_note, get_check_text
from tests.support import ROOT, extract_visible_text, simulate_line

CHECK_MODULE = """
from dataclasses import dataclass

from reportgen.checks.verdict import Check, Verdict


@dataclass(frozen=True)
class RowsPerCoefficient:
    ratio: float


def evaluate_check(diagnosis, thresholds):
    ratio = diagnosis.model.fit.n / diagnosis.model.fit.rank
    return Verdict("caution" if ratio < 50 else "ok", RowsPerCoefficient(ratio))


CHECK = Check("sample_size", evaluate_check)
"""
TEXT_MODULE = """
from reportgen.text.checks.base import CheckText, FindingText


def describe_finding(finding, status, model):
    return FindingText(f"There are {finding.ratio:.0f} rows per estimate.", advice="Add rows.")


TEXT = CheckText(
    name="sample_size",
    title="Sample size",
    plain_title="Enough rows",
    violation="the shortage of rows",
    describe_finding=describe_finding,
    describe_rule=lambda thresholds: "Under 50 rows per coefficient.",
)
"""
BATCH_SCRIPT = """
import reportgen

reportgen.batch("data.csv", "y ~ x", by="g", output="out", format=["html", "json"], jobs=1)
"""


def test_new_check_needs_two_modules_and_one_registry_line(tmp_path):
    package = tmp_path / "reportgen"
    shutil.copytree(ROOT / "reportgen", package)
    shutil.copytree(ROOT / "templates", tmp_path / "templates")
    (package / "checks" / "sample_size.py").write_text(CHECK_MODULE)
    (package / "text" / "checks" / "sample_size.py").write_text(TEXT_MODULE)
    registry = package / "checks" / "assessment.py"
    registry.write_text(
        registry.read_text().replace("_CHECK_NAMES = (\n", '_CHECK_NAMES = (\n"sample_size",\n')
    )
    simulate_line(60).assign(g="a").to_csv(tmp_path / "data.csv", index=False)

    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-c", BATCH_SCRIPT]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=120)

    output_directory, sentence = tmp_path / "out", "There are 30 rows per estimate."
    (report_path,) = (path for path in output_directory.glob("*.html") if path.stem != "index")
    report = extract_visible_text(report_path.read_text())
    for expected in ("Sample size", "Enough rows", sentence, "Under 50 rows per coefficient."):
        assert expected in report
    record = json.loads(report_path.with_suffix(".json").read_text())
    assert record["model"]["verdicts"]["sample_size"] == {
        "status": "caution",
        "text": sentence,
        "harm": "",
        "advice": "Add rows.",
    }
    index = (output_directory / "index.html").read_text()
    assert "Sample size" in extract_visible_text(index) and sentence in index
    assert pd.read_csv(output_directory / "summary.csv").sample_size.tolist() == ["caution"]


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.name)
def test_check_text_has_the_same_name_and_test_keys(check):
    text = get_check_text(check.name)
    assert (text.name, list(text.tests)) == (check.name, list(check.tests))


def test_every_caveat_has_distinct_text():
    assert len({describe_test_note(HypothesisTest(note=each)) for each in Caveat}) == len(Caveat)
