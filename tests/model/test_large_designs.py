"""The algorithms for large designs must agree with the general ones."""

import msgspec
import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

import reportgen
from reportgen.audit.compare_records import compare_records
from reportgen.model import absorption
from reportgen.model.least_squares import fit_response
from reportgen.model.qr import decompose_design


def flatten_record(value, path=""):
    if not isinstance(value, dict | list | tuple):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in items for k, v in flatten_record(item, f"{path}/{key}").items()}


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z + site", {}),
        ("y ~ 0 + site + x", {"weights": "weight"}),
        ("y ~ site", {}),
        ("y ~ region + x + site", {}),
        ("drifting ~ x + site", {"time": "hour"}),
        ("count ~ x + site", {"family": "poisson"}),
    ],
)
def test_absorbed_factor_gives_the_dense_result(monkeypatch, formula, options):
    rng, row_count = np.random.default_rng(3), 360
    codes, x = rng.permutation(row_count) % 12, rng.lognormal(1, 0.6, row_count)
    mean = 0.8 * np.log(x) + rng.normal(0, 0.3, 12)[codes]
    frame = pd.DataFrame(
        {
            "x": x,
            "z": rng.normal(size=row_count),
            "site": [f"site {code}" for code in codes],
            "region": np.where(codes < 5, "north", "south"),
            "weight": rng.uniform(0.5, 2, row_count),
            "hour": np.arange(row_count),
            "y": np.exp(mean + rng.normal(0, 0.3, row_count)),
            "drifting": mean + np.convolve(rng.normal(size=row_count), [0.1] * 5, "same"),
            "count": rng.poisson(3 * np.exp(mean)),
        }
    )
    frame.loc[7, "y"] *= 12

    def compute_record():
        record = reportgen.analyze(frame, formula, **options).record
        return flatten_record(msgspec.to_builtins(replace(record, created="")))

    expected = compute_record()
    monkeypatch.setattr(absorption, "_MIN_LEVEL_COUNT", 10)
    basis_calls, build_basis = [], absorption.Indicators.build_basis
    monkeypatch.setattr(
        absorption.Indicators,
        "build_basis",
        lambda each: basis_calls.append(1) or build_basis(each),
    )
    assert compute_record() == {
        path: pytest.approx(value, rel=1e-6, abs=1e-9, nan_ok=True)
        if isinstance(value, float)
        else value
        for path, value in expected.items()
    }
    assert basis_calls


@pytest.mark.parametrize("independent_scale", [1, 0.03, 1e-6])
def test_large_decomposition_is_accurate_at_any_collinearity(independent_scale):
    rng, row_count = np.random.default_rng(0), 60_000
    a, b, c = rng.normal(size=(3, row_count))
    x = np.array([np.ones(row_count), 1e3 + a, a + independent_scale * b, 1e-8 * c]).T
    expected, root_weights = np.array([2, -1, 3, 5e8]), rng.uniform(0.5, 2, row_count)
    y = x @ expected
    qr = decompose_design(x, root_weights, slice(0, 1))
    assert qr.q.T @ qr.q == pytest.approx(np.eye(4), abs=1e-11)
    assert fit_response(qr, y, root_weights).coefficients[1:] == pytest.approx(expected[1:])


@pytest.mark.parametrize("level_count", [8, 120])
@pytest.mark.parametrize(("perturbation", "is_aliased"), [(0, True), (1e-8, False)])
def test_large_decomposition_drops_the_later_aliased_columns(level_count, perturbation, is_aliased):
    rng, row_count = np.random.default_rng(0), 20_000
    indicators = np.eye(level_count)[rng.integers(0, level_count, row_count)]
    a, b, c = rng.normal(size=(3, row_count))
    columns = [np.ones(row_count), a, 0 * a, b, a - 2 * b + perturbation * c, *indicators.T]
    x, y = np.array(columns).T, rng.normal(size=row_count)
    expected = np.delete(np.arange(x.shape[1]), [2, -1, *[4] * is_aliased])
    fitted = x[:, expected] @ np.linalg.lstsq(x[:, expected], y, rcond=1e-14)[0]
    qr = decompose_design(x.copy(order="F"), np.ones(row_count), slice(0, 1))
    assert qr.independent_columns.tolist() == expected.tolist()
    assert np.allclose(qr.q @ qr.r, x[:, expected], atol=1e-9)
    assert np.allclose(fit_response(qr, y, np.ones(row_count)).residuals, y - fitted, atol=1e-6)


@pytest.mark.parametrize(
    ("stored_root", "is_equal"),
    [
        ([[1.0, -2.0], [0.0, -3.0]], True),
        ([[2.2, 0.4], [2.4, 1.8]], True),  # rotated, with a cosine of 0.6
        ([[1.0, -2.0], [0.0, 3.0]], False),
        ([[1.0, 2.0], [0.0, 3.001]], False),
        ([[1e308, 2.0], [1e308, 3.0]], False),
        ([[1.0], ["text", 3.0]], False),
    ],
)
def test_covariance_roots_are_compared_up_to_rotation(stored_root, is_equal):
    model = {
        "fit": {"sd_response": 2.0, "sigma": 1.0},
        "condition_number": 1.0,
        "coefficients": [{"se": 1.0}, {"se": 1.0}],
    }
    stored, recomputed = (
        {"model": model, "predictor": {"specified": {"covariance_root": root}}}
        for root in (stored_root, [[1.0, 2.0], [0.0, 3.0]])
    )
    assert (not compare_records(stored, recomputed)) == is_equal
