"""New rows are read as the table was that the model was fitted on."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import reportgen

pytestmark = pytest.mark.usefixtures("skip_standard_candidates")

STEPS = np.arange(20)
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(10 * STEPS, "D")


def fit_position_model(cells, **options):
    """A model that predicts each cell's position."""
    Path("fit.csv").write_text("x\ty\n" + "".join(f"{c}\t{i}\n" for i, c in enumerate(cells)))
    return reportgen.analyze("fit.csv", "y ~ x", **options)


@pytest.mark.parametrize(
    ("cells", "new", "position"),
    [
        ([f"1.{50 * i:03},00" for i in STEPS], "1.500", 10),
        ([f"{i * 1000},0" for i in STEPS], "2.000", 2),
        ([f"{i * 1000}.0" for i in STEPS], "2,000", 2),
        ([f"1.{50 * i:03},00" for i in STEPS], "1500.0", 10),
        (1000 + 50 * STEPS, "1.500", 10),
        ((STEPS / 50).round(2), "20%", 10),
        (2 * STEPS, "20%", 10),
        ([f"{2 * i}%" for i in STEPS], "20", 10),
        ([f"{i / 50:.2f}%" for i in STEPS], "0.2%", 10),
        (DAYS.strftime("%d/%m/%Y"), "10/04/2024", 10),
        (DAYS.strftime("%m/%d/%Y"), "04/10/2024", 10),
        (DAYS.strftime("%m/%d/%Y"), "20/04/2024", 11),
        ([f"15 Mar {45 + i}" for i in STEPS], "15 Mar 39", -6),
        ([f"{2000 + i}/{i + 1:02}" for i in STEPS], "2010/11", 10),
        ([f"{i}:30" for i in STEPS], "10:30", 10),
    ],
)
def test_column_format_applies_to_every_prediction_path(cells, new, position):
    Path("new.csv").write_text(f"x\ty\n{new}\t{position}\n")
    analysis = fit_position_model(cells, predict="new.csv", test="new.csv", model="specified")
    analysis.save("r.json")
    fit_position_model(cells, redact=True, model="specified").save("redacted.json")
    replays = [reportgen.predict(report, "new.csv") for report in ("r.json", "redacted.json")]
    for actual in (analysis.result.predictions, analysis.predict("new.csv"), *replays):
        assert actual["mean"].tolist() == pytest.approx([position], abs=0.01)
    assert analysis.result.scores["specified"].rmse < 0.01


@pytest.mark.parametrize(
    ("cells", "new", "expected_message"),
    [
        ([f"{5 + 2 * i}%" for i in STEPS], "0.2", "with a percent sign"),
        ((STEPS / 50).round(2), "0.3%", "write plain numbers"),
    ],
)
def test_ambiguous_percentage_is_rejected(cells, new, expected_message):
    with pytest.raises(reportgen.InputError, match=expected_message):
        fit_position_model(cells).predict(pd.DataFrame({"x": [new]}))
