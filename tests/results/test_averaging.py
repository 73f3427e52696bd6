"""Average predictions of a log model, with and without a correction common to all settings."""

import numpy as np
import pytest
from scipy import special
from statsmodels.tools.numdiff import approx_fprime

import reportgen
from reportgen.results.averaging import RowAverager
from tests.support import simulate_line

pytestmark = pytest.mark.usefixtures("skip_standard_candidates")


@pytest.mark.parametrize("terms", ["g + x + z", "g + x * z"])
@pytest.mark.parametrize(("name", "values"), [("x", [2.0, 9.0]), ("g", ["a", "b", "c"])])
def test_average_and_gradient_match_predictions_for_every_row(terms, name, values):
    frame = simulate_line(80)
    frame["y"] = np.exp(frame.y / 10 + frame.z * frame.x / 8)
    model = reportgen.analyze(frame, f"log(y) ~ {terms}", keep_form=True).result.specified.model
    coefficients, rows = model.fit.coefficients, np.arange(len(frame))

    def build_design(data):
        product = [data.x * data.z] if "*" in terms else []
        return np.array([data.x**0, data.g == "b", data.g == "c", data.x, data.z, *product]).T

    designs = np.array([build_design(frame.assign(**{name: value})) for value in values])

    def compute_log_means(coefficients):
        return special.logsumexp(designs @ coefficients, axis=1) - np.log(len(frame))

    averager = RowAverager(model, rows, rows, np.zeros(len(frame)))
    design = averager.average_design({name: np.array(values)}, coefficients)
    assert design.rows @ coefficients + design.offsets == pytest.approx(
        compute_log_means(coefficients)
    )
    expected = approx_fprime(coefficients, compute_log_means, centered=True)
    assert design.rows == pytest.approx(expected, abs=1e-6)
