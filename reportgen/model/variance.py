"""Estimates the components of a variance function from residuals."""

import numpy as np

from reportgen.core.arrays import Array, Factor, Values
from reportgen.model.qr import compute_inverse_root
from reportgen.record.variance import VarianceComponent, VarianceShape, build_variance_basis

FITTED_COVARIATE = ""  # the covariate name of the fitted values
_PRIOR_ROW_COUNT = 3  # shrinks a small level's standard deviation towards the pooled one
_QUADRATIC_PENALTY = 3  # in log likelihood
_GAMMA_SHAPE = 1.75  # squared mean over variance of a half-normal variable


def fit_variance_component(
    covariate: str, values: Values, residuals: Array, allow_quadratic: bool
) -> VarianceComponent:
    """Regress absolute residuals, which resist outliers (Davidian and Carroll 1987)."""
    magnitudes = np.abs(residuals) / np.abs(residuals).mean()
    if isinstance(values, Factor):
        counts = values.count_levels()
        totals = values.compute_level_means(magnitudes) * counts
        log_sigma = np.log((totals + _PRIOR_ROW_COUNT) / (counts + _PRIOR_ROW_COUNT))
        slopes = tuple(log_sigma.tolist())
        return VarianceComponent(covariate, "levels", slopes, levels=values.levels)
    ordered, trim_count = np.sort(values), len(values) // 100
    if ordered[trim_count] == ordered[-1 - trim_count]:
        trim_count = 0
    limits = (float(ordered[trim_count]), float(ordered[-1 - trim_count]))
    shapes: list[VarianceShape] = ["line", "log"] if limits[0] > 0 else ["line"]
    if allow_quadratic:
        shapes.append("bowl")
    fits = {
        shape: _fit_gamma_regression(build_variance_basis(shape, values, limits), magnitudes)
        for shape in shapes
    }
    best = max(shapes, key=lambda shape: fits[shape][0] - _QUADRATIC_PENALTY * (shape == "bowl"))
    return VarianceComponent(covariate, best, tuple(fits[best][1].tolist()), limits)


def _fit_gamma_regression(x: Array, y: Array) -> tuple[float, Array]:
    """Fisher scoring with a log link. Returns the log likelihood and the coefficients."""
    root = compute_inverse_root(x.T @ x / len(x), 1e-15)
    pseudoinverse = root @ root.T / len(x) @ x.T
    coefficients, ratios = np.zeros(x.shape[1]), y
    for _ in range(8):
        step = pseudoinverse @ (ratios - 1)
        max_change = np.abs(x @ step).max()
        coefficients += step / max(max_change, 1)
        log_mean = x @ coefficients
        ratios = y * np.exp(-log_mean)
        if max_change < 0.01:
            break
    return float(-_GAMMA_SHAPE * (log_mean + ratios).sum()), coefficients
