"""The level and the effects in original units, as expected and as found in the new rows."""

from collections.abc import Sequence

import numpy as np

from reportgen.core.arrays import Array
from reportgen.model.family import get_discrete_family
from reportgen.model.irls import DiscreteResponse, solve_likelihood
from reportgen.results.changes.scoring import ScoredRows, decompose_span
from reportgen.results.predictor import Predictor


def measure_level(
    predictor: Predictor, rows: ScoredRows, is_new: Array, margin: float
) -> tuple[float, float, float, float]:
    """The actual and expected mean, and the limits `margin` from the latter on the model scale."""
    scale, fitted = predictor.scale, rows.fitted[is_new]
    if predictor.family == "gaussian":
        offsets = np.array([rows.residuals[is_new].mean(), 0, -margin, margin])
        actual, expected, *limits = scale.invert(fitted.mean() + offsets).tolist()
        return actual, expected, min(limits), max(limits)
    means = scale.invert(fitted)
    values = [rows.observed[is_new], means, margin / scale.compute_derivative(means)]
    actual, expected, margin = np.average(values, axis=1, weights=rows.weights[is_new]).tolist()
    return actual, expected, max(expected - margin, 0), expected + margin


def measure_effects(
    predictor: Predictor, rows: ScoredRows, is_new: Array, endpoints: Sequence[Array]
) -> list[tuple[float, float]]:
    """For each pair of design rows, the effect in the earlier fit and in the new rows alone."""
    if not endpoints:
        return []
    design, sd, fitted = rows.design[is_new], rows.sd[is_new], rows.fitted[is_new]
    basis, to_basis = decompose_span(design / sd[:, None])
    if predictor.family == "gaussian":
        shift = to_basis @ (basis.T @ (rows.residuals[is_new] / sd))
    else:
        basis, to_basis = decompose_span(design)
        weights, is_binomial = rows.weights[is_new], predictor.family == "binomial"
        case_weights, trials = (np.ones(len(sd)), weights) if is_binomial else (weights, 1.0)
        response = DiscreteResponse(rows.observed[is_new], case_weights, fitted, trials)
        family = get_discrete_family(predictor.family, predictor.theta)
        shift = to_basis @ solve_likelihood(family, basis, response).coefficients

    def compute_sizes(pair: Array) -> tuple[float, float]:
        before = pair @ np.array(predictor.coefficients)
        difference = (pair[1] - pair[0]) @ shift
        after = before + design.mean(axis=0) @ shift + np.array([-difference, difference]) / 2
        start, end = predictor.scale.invert([before, after]).T
        sizes = end / start - 1 if predictor.scale.is_multiplicative else end - start
        return float(sizes[0]), float(sizes[1])

    return list(map(compute_sizes, endpoints))
