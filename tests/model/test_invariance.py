"""Seeded properties: units and offsets change no conclusion, and finite tables never crash."""

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.core.errors import InputError


def simulate_table(scenario, row_count=80):
    """Integer columns, so that an offset up to 2**53 is exact."""
    rng = np.random.default_rng(3)
    x, z = rng.integers(100, 500, (2, row_count))
    errors = rng.normal(0, 80, row_count)
    deviations = {
        "linear": 0,
        "turning": -0.05 * (x - 300) ** 2,
        "heteroscedastic": errors * (z - 100) / 40,
        "outlier": 2000 * (np.arange(row_count) == 7),
    }
    y = (3 * x + 2 * z + errors + deviations[scenario]).round() - 1500
    weights, groups = rng.integers(2, 5, row_count), np.resize(list("abc"), row_count)
    return pd.DataFrame({"y": y, "x": x - 300.0, "z": z - 300.0, "w": weights, "g": groups})


def extract_conclusions(table, formula, **options):
    record = reportgen.analyze(table, formula, **options).to_dict()
    model = record["model"]
    reported = record["recommended"] or model
    labels = {
        "verdicts": {name: verdict["status"] for name, verdict in model["verdicts"].items()},
        "forms": (reported["response_form"], reported["predictor_forms"]),
        "errors": reported["errors"],
        "effects": [
            (e["column"], e["p"] < 0.05 and e["estimate"] > 0) for e in reported["effects"]
        ],
    }
    statistics = [row["t"] for row in model["coefficients"] if row["term"] in ("x", "z")]
    statistics += [model["fit"]["r2"], model["tests"]["reset"]["statistic"]]
    return labels, statistics


@pytest.mark.parametrize(
    ("scenario", "options"),
    [
        ("linear", {}),
        ("turning", {"weights": "w"}),
        ("heteroscedastic", {}),
        ("outlier", {"weights": "w"}),
    ],
)
@pytest.mark.usefixtures("skip_standard_candidates")
def test_shifting_or_rescaling_changes_no_conclusion(scenario, options):
    table = simulate_table(scenario)
    expected_labels, expected_statistics = extract_conclusions(table, "y ~ x + z + g", **options)
    changes = [(column, 1, offset) for column in "xy" for offset in (1e7, 1.7e15)]
    changes += [(column, factor, 0) for column in "xyw" for factor in (1e-40, 1e25)]
    for column, factor, offset in changes:
        changed = table.assign(**{column: table[column] * factor + offset})
        labels, statistics = extract_conclusions(changed, "y ~ x + z + g", **options)
        assert labels == expected_labels, (column, factor, offset)
        assert statistics == pytest.approx(expected_statistics, rel=1e-6), (column, factor, offset)


def generate_extreme_case(seed):
    rng = np.random.default_rng(seed)
    row_count = rng.choice([4, 7, 15, 60])
    table = pd.DataFrame({name: rng.uniform(1, 9, row_count) for name in "xzw"})
    table["y"] = 5 + 2 * table.x + rng.normal(0, rng.choice([0, 1, 1]), row_count)
    table["g"] = np.resize(list("abc"), row_count)
    for column in rng.choice(list("xyzw"), rng.integers(1, 3)):
        magnitude = 10.0 ** (rng.choice([6, 9, 12, 16, 30, 65, 140, 300]) * rng.choice([-1, 1, 1]))
        values = table[column].to_numpy()
        with np.errstate(all="ignore"):
            candidates = [
                values * magnitude,
                values + magnitude,
                np.where(np.arange(row_count) == 2, magnitude, values),
                np.where(np.arange(row_count) == 2, magnitude, 1.0),
                magnitude ** rng.uniform(0, 1, row_count),
                values.round(-1),
            ]
        table[column] = np.nan_to_num(candidates[rng.integers(len(candidates))])
    formulas = ["y ~ x", "y ~ x + z", "y ~ 0 + x", "y ~ 0 + g + x", "y ~ x * g", "y ~ x * z"]
    formula = str(rng.choice([*formulas, "log(y) ~ log(x) + z"]))
    if rng.random() < 0.2:
        table["date"] = pd.date_range("2024-01-01", periods=row_count)
    return table, formula, {"weights": "w"} if rng.random() < 0.4 else {}


@pytest.mark.parametrize("seed", range(40))
def test_finite_table_is_analyzed_or_refused(seed):
    table, formula, options = generate_extreme_case(seed)
    try:
        analysis = reportgen.analyze(table, formula, **options)
    except InputError:
        return
    assert 0 <= analysis.to_dict()["model"]["fit"]["r2"] <= 1
    assert "nan" not in repr(analysis).split()
