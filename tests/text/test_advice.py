import numpy as np
import pandas as pd

import reportgen
from reportgen.text.summary import build_summary


def simulate_panel(series_column):
    """Eight yearly series whose intercepts differ."""
    rng = np.random.default_rng(0)
    codes = np.repeat(np.arange(8), 20)
    x = rng.normal(size=len(codes))
    y = 50 + 2 * x + np.linspace(-1, 1, 8)[codes] + rng.normal(0, 0.7, len(codes))
    series = np.array(list("abcdefgh"))[codes]
    years = np.tile(np.arange(2000, 2020), 8)
    return pd.DataFrame({series_column: series, "year": years, "x": x, "y": y})


def test_series_column_is_suggested_once():
    result = reportgen.analyze(simulate_panel("site name"), "y ~ x", keep_form=True).result
    assert result.omitted_variables[0].column == "site name"
    (step,) = (step for step in build_summary(result).next_steps if "site name" in step)
    assert "its own level" in step
