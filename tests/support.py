"""What the tests of the statistics and the report share."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
R_REFERENCE = json.loads((ROOT / "tests" / "reference.json").read_text())


def load_example(name):
    return pd.read_csv(EXAMPLES / f"{name}.csv")


def simulate_line(n=100, seed=0, noise=1.0):
    """y = 20 + 2x + error, with a factor g and a column z that play no part."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(1, 10, n)
    others = {"z": rng.normal(size=n), "g": np.resize(["a", "b", "c"], n)}
    return pd.DataFrame({"x": x, "y": 20 + 2 * x + rng.normal(0, noise, n), **others})


def get_statuses(analysis):
    return {name: verdict.status for name, verdict in analysis.result.specified.verdicts.items()}


def extract_visible_text(page):
    bare = re.sub(r"<script.*?</script>|<style.*?</style>|<[^>]+>", " ", page, flags=re.DOTALL)
    return " ".join(html.unescape(bare).split())
