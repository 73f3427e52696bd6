"""No chart of a redacted report extends to an extreme row."""

import numpy as np
import pytest

import reportgen
from reportgen.report.chart_catalog import collect_charts
from reportgen.report.document import Document
from tests.support import simulate_line


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x * g", "y ~ x * z"])
def test_no_layer_contains_the_maximum(family, formula):
    frame, rng = simulate_line(150), np.random.default_rng(1)
    frame["y"] = rng.binomial(1, np.where(frame.g == "a", frame.x, 11 - frame.x) / 11)
    maximum = frame.loc[0, "x"] = 17.391
    result = reportgen.analyze(frame, formula, family=family, redact=True, keep_form=True).result
    charts = collect_charts(Document(result), result.reported)
    assert "effect:x" in charts
    for name, chart in charts.items():
        for layer in chart.layers:
            assert not np.isclose(getattr(layer, "x", 0), maximum).any(), name
