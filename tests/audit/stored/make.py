"""Stores a report in today's format: python tests/audit/stored/make.py

Run it when the format is raised. A released format's directory is never regenerated, because it
represents the reports that users have stored.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import reportgen
from reportgen.record.storage import FORMAT_VERSION

directory = Path(__file__).parent / f"format-{FORMAT_VERSION}"
directory.mkdir(exist_ok=True)
rng = np.random.default_rng(0)
x, g = rng.uniform(1, 10, 24).round(1), np.resize(["a", "b"], 24)
y = np.exp(2 + 0.1 * x + 0.3 * (g == "b") + rng.normal(0, 0.1, 24)).round(2)
pd.DataFrame({"x": x, "g": g, "y": y}).to_csv(
    directory / "data.csv", index=False, lineterminator="\n"
)
analysis = reportgen.analyze(directory / "data.csv", "log(y) ~ x + g")
analysis.save(*(directory / f"report.{kind}" for kind in ("json", "html", "pdf")))
