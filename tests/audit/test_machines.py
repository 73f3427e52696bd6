"""Output is byte-identical across processes, and verifies across CPU instruction sets."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.cli.main import main
from tests.support import EXAMPLES

KINDS = ("json", "html", "pdf")
# The oldest instructions that NumPy still runs on round differently from today's.
BASELINE_CPU_ENVIRONMENT = {
    "OPENBLAS_CORETYPE": "Nehalem",
    "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR",
}
CASES = {
    "salaries.pdf": "salary ~ years",
    "harvest.html": "tonnes ~ nitrogen",
    "sales.json": "revenue ~ advertising",
    "sites.json": "log(energy) ~ ns(degree_days, 3) + output * site",
    "invoices.json": "amount ~ hours",
    "ties.html": "y ~ factor(x) + g",
    "perfect.html": "y ~ x + z",
}


def run_python(*arguments, directory, **environment):
    command = [sys.executable, *arguments]
    subprocess.run(command, cwd=directory, env=os.environ | environment, check=True)


def test_output_is_independent_of_process_directory_timezone_and_hash_seed(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    options = ["-f", "minutes ~ distance * vehicle + stops", "--label", "stops=Stops"]
    options += [f"--output=r.{kind}" for kind in KINDS]
    assert main(["report", str(EXAMPLES / "deliveries.csv"), *options]) == 0
    Path("other").mkdir()
    shutil.copy(EXAMPLES / "deliveries.csv", "other")
    command = ["-m", "reportgen", "report", "deliveries.csv", *options]
    run_python(*command, directory="other", PYTHONHASHSEED="7", TZ="Asia/Tokyo")
    differing = [
        k for k in KINDS if Path(f"r.{k}").read_bytes() != Path(f"other/r.{k}").read_bytes()
    ]
    assert differing == []
    assert '"created": "2023-11-14T22:13:20Z"' in Path("r.json").read_text(encoding="utf-8")


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="names x86 features")
def test_rounding_on_another_cpu_is_within_tolerance(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    rng, x = np.random.default_rng(1), np.repeat([1, 2, 3, 4, 5], 6)
    ties = {"x": x, "g": np.resize(list("abc"), 30), "y": 10 + 2 * x + rng.integers(-2, 3, 30)}
    pd.DataFrame(ties).to_csv("ties.csv", index=False)
    perfect = {"x": x, "z": rng.normal(size=30), "y": 3 + 2 * x}
    pd.DataFrame(perfect).to_csv("perfect.csv", index=False)
    data = {report: f"{Path(report).stem}.csv" for report in CASES}
    steps = (f"analyze({data[r]!r}, {formula!r}).save({r!r})" for r, formula in CASES.items())
    run_python(
        "-c",
        f"from reportgen import analyze; {'; '.join(steps)}",
        directory=".",
        **BASELINE_CPU_ENVIRONMENT,
    )

    verifications = [reportgen.verify(report, data[report]) for report in CASES]
    assert (
        "\n".join(str(verification) for verification in verifications if not verification.verified)
        == ""
    )
