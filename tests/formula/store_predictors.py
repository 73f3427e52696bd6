"""Writes predictors-0.1.0.json. Run it in this directory with the Python that has 0.1.0."""

import json
from pathlib import Path

import pandas as pd

import reportgen

FORMULAS = [
    "y ~ I(x > 5):z",
    "y ~ I(x > 5)*z",
    "y ~ 0 + I(x > 5) + g",
    "y ~ I(x > 5):g + I(scale(w) > 0):z",
    "y ~ 0 + x:z + x:g",
    "y ~ x - (1)",
    "y ~ bs(x, knots = c(5, 5)) + ns(tied, df = 5)",
    "y ~ z + I(3 < x < 7)",
]

assert reportgen.__version__ == "0.1.0"
data = pd.read_csv("simulated.csv").drop(columns="day")
lines = []
for formula in FORMULAS:
    analysis = reportgen.analyze(data, formula, keep_form=True)
    entry = {
        "predictor": analysis.to_dict()["predictor"]["specified"],
        "predictions": analysis.predict(data[:6])[["mean", "pi_low", "pi_high"]].to_dict("list"),
    }
    lines.append(f"{json.dumps(formula)}: {json.dumps(entry)}")
Path("predictors-0.1.0.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
