"""Designs against R's lm() on simulated data. reference.R writes the expected values."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from reportgen import InputError
from reportgen.core.settings import Settings
from reportgen.formula.parser import parse_formula
from reportgen.inputs.load import load_inputs
from reportgen.model.model import fit_model
from reportgen.model.sample import select_sample

DIRECTORY = Path(__file__).parent
DATA = DIRECTORY / "simulated.csv"
EXPECTED = json.loads((DIRECTORY / "reference.json").read_text())


@pytest.fixture(scope="module")
def table():
    return load_inputs(DATA, Settings(formula="y ~ .")).table


def fit_formula(table, text):
    formula = parse_formula(
        text, dtype_kinds={name: t.kind for name, t in table.frame.dtypes.items()}
    )
    return fit_model(formula, select_sample(table, formula, Settings(formula=text)))


@pytest.mark.parametrize("text", EXPECTED)
def test_rank_and_fitted_values_equal_r(table, text):
    model, expected = fit_formula(table, text), EXPECTED[text]
    assert model.fit.rank == expected["rank"]
    assert model.fit.rss == pytest.approx(expected["rss"], rel=1e-8)
    assert model.fitted[:3] == pytest.approx(expected["fitted"], rel=1e-7)
    assert parse_formula(str(model.formula)) == model.formula


def test_logical_term_has_level_suffixes_only_with_full_coding(table):
    assert fit_formula(table, "y ~ I(x > 5)").coefficient_names == ["Intercept", "I(x > 5)"]
    assert fit_formula(table, "y ~ 0 + I(x > 5)").coefficient_names == [
        "I(x > 5)[False]",
        "I(x > 5)[True]",
    ]


@pytest.mark.parametrize("operator", ["<", "<=", "==", "!=", ">=", ">"])
def test_a_month_literal_denotes_the_whole_month(table, operator):
    months = pd.DataFrame({"month": table.frame["day"].dt.strftime("%Y%m").astype(int)})
    model = fit_formula(table, f'y ~ I(day {operator} "2026-01")')
    actual = model.design.build_matrix(model.sample.columns)[:, 1]
    np.testing.assert_array_equal(actual, months.eval(f"month {operator} 202601"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ x + (1 | g)", "--cluster g "),
        ("y ~ x + (1 + x || g)", "--cluster g "),
        ("y ~ (x | `home town`)", "--cluster 'home town'"),
        ("y ~ x/w", r"I\(x/w\) for the ratio"),
        ("y ~ I(1 < x < 5)", "chained comparison"),
        ('y ~ I(x < "2026-01")', "numeric column 'x'"),
        ("y ~ I(day < 2026-01-15)", "quote the date"),
        ('y ~ I(day < "2026-13")', "ISO date"),
        ('y ~ I(day < "15/01/2026")', "ISO date"),
        ('y ~ I(g < "b")', "cannot order"),
        ('y ~ I(log(x) == "b")', "only a column"),
        ("y ~ I(g & x > 1)", "holds text"),
        ("y ~ I(scale(x) > 0 & flag)", "not allowed in an operand"),
    ],
)
def test_unsupported_formula_error_message(table, text, message):
    with pytest.raises(InputError, match=message):
        fit_formula(table, text)
