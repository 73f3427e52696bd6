"""Normalized mean bias error (ASHRAE Guideline 14): actual minus expected, over actual."""

import math

import numpy as np

from reportgen.core.arrays import Array
from reportgen.data.table import Table
from reportgen.model.model import Model
from reportgen.results.holdout_gate import predict_holdout_rows
from reportgen.results.result import ModelResult

_BIN_COUNT = 30


def compute_nmbe(result: ModelResult, test: Table | None) -> float | None:
    """On `test`, or else leave-one-out, since it is zero on the fitted rows.

    None unless the total response is positive.
    """
    if test:
        rows = predict_holdout_rows(result.predictor, test)
        actual, expected = rows.actual, rows.expected
    else:
        model = result.model
        trials = model.glm.solution.response.trials if model.glm else 1.0
        actual, expected = model.observed * trials, _predict_left_out_means(model) * trials
    is_scored = np.isfinite(actual) & np.isfinite(expected)
    total = float(actual[is_scored].sum())
    return 1 - float(expected[is_scored].sum()) / total if 0 < total < math.inf else None


def _predict_left_out_means(model: Model) -> Array:
    fit, root_weights = model.fit, model.root_weights
    predicted = model.fitted - (fit.deleted_residuals - fit.residuals) / root_weights
    if model.response_form == "none":
        return model.transform.invert(predicted)
    bins = np.array_split(np.sort(fit.residuals), min(_BIN_COUNT, fit.n))  # smearing (Duan 1983)
    terms = (len(b) * model.transform.invert(predicted + b.mean() / root_weights) for b in bins)
    return np.asarray(sum(terms) / fit.n)
