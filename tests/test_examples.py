"""The worked examples recover the parameters that examples/simulate.py uses."""

from math import log

import pytest

import reportgen
from reportgen.text.summary import build_summary
from tests.support import EXAMPLES


@pytest.mark.parametrize(
    ("name", "family", "slopes", "headline"),
    [
        ("energy", "gaussian", [42, -180], "against an expected"),
        ("assay", "gaussian", [1250], "detects concentration"),
        (
            "pay",
            "gaussian",
            [log(0.96), *(k * log(1.22) for k in (1, 2, 3)), log(1.012)],
            "% lower",
        ),
        ("churn", "binomial", [1.1, -0.03, 0.35], "chance of leaving"),
        ("incidents", "poisson", [log(1.6), log(0.95)], "rate of injury"),
    ],
)
def test_example_recovers_the_simulated_parameters(name, family, slopes, headline):
    analysis = reportgen.analyze(EXAMPLES / f"{name}.csv", config=EXAMPLES / f"{name}.toml")
    record, summary = analysis.record, build_summary(analysis.result)
    assert (record.model.family, record.recommended, summary.status) == (family, None, "ok")
    assert headline in summary.answers[0]
    for coefficient, expected in zip(record.model.inference.coefficients[1:], slopes, strict=True):
        assert coefficient.estimate == pytest.approx(expected, abs=3 * coefficient.se)
    if totals := record.test_totals:
        assert totals.ci_low < totals.actual * (1 - 1 / 0.88) < totals.ci_high
