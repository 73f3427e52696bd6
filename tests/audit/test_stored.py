"""Stored reports verify and predict, independently of later wording and layout."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import reportgen
from reportgen.record.storage import FORMAT_VERSION

STORED = Path(__file__).parent / "stored"
REPORTS = [
    f"format-{version}/report.{kind}"
    for version in range(1, FORMAT_VERSION + 1)
    for kind in ("json", "html", "pdf")
]


@pytest.mark.parametrize("name", REPORTS)
def test_later_version_confirms_stored_report(name, simulate_later_version):
    verification = reportgen.verify(STORED / name, (STORED / name).with_name("data.csv"))
    assert verification.differences == []
    assert {"data", "record"} <= {finding.subject for finding in verification.confirmed}


@pytest.mark.parametrize("name", REPORTS)
def test_stored_report_predictions_match_statsmodels(name):
    data = pd.read_csv((STORED / name).with_name("data.csv"))
    fit = smf.ols("np.log(y) ~ x + g", data).fit()
    expected = np.exp(fit.get_prediction(data).summary_frame().drop(columns="mean_se"))
    actual = reportgen.predict(STORED / name, data)
    np.testing.assert_allclose(
        actual[["median", "ci_low", "ci_high", "pi_low", "pi_high"]], expected
    )
