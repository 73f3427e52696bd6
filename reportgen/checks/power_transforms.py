"""Power estimates: Box-Cox for the response, Box-Tidwell for the predictors."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct
from scipy import special

from reportgen.core.arrays import Array, compute_column_norms
from reportgen.formula.tree import Column
from reportgen.model.absorption import build_row_basis
from reportgen.model.distributions import compute_t_p_value
from reportgen.model.model import Model
from reportgen.model.qr import compute_inverse_root, compute_residuals

_POWER_GRID = np.linspace(-3, 3, 25)
_MAX_POWER = 6.0
_CRITICAL_LIKELIHOOD_DROP = special.chdtri(1, 0.05) / 2


class BoxCox(Struct, frozen=True):
    power: float
    low: float | None  # None if the limit is outside the search range
    high: float | None
    powers: Array
    profile: Array  # log likelihood relative to the maximum


class BoxTidwell(Struct, frozen=True):
    power: float | None  # None if the iteration does not converge
    t: float
    p: float


def estimate_box_cox(model: Model) -> BoxCox | None:
    """Maximize the profile likelihood of the response's power (Box and Cox 1964)."""
    rows, fit = model.sample.subsample_indices, model.fit
    y = model.observed[rows]
    if y.min() <= 0 or fit.df < 3 or fit.is_perfect or len(np.unique(y)) < 3:
        return None
    q = build_row_basis(model, rows)
    logs, root_weights = np.log(y), model.sample.root_weights[rows, None]
    # Scaling y by its geometric mean is the Jacobian, and harmless where there is an intercept.
    centre = logs.mean() if model.spans_constant else 0

    def compute_likelihood(powers: Array) -> Array:
        with np.errstate(all="ignore"):
            z = _apply_box_cox(logs - centre, powers[:, None]).T * root_weights
            rss = np.maximum(compute_column_norms(compute_residuals(q, z)) ** 2, 1e-300)
            value = len(y) * ((logs.mean() - centre) * powers - np.log(rss) / 2)
        return np.asarray(np.nan_to_num(value, nan=-1e300, neginf=-1e300))

    power = _maximize_on_grid(compute_likelihood, _POWER_GRID)
    if abs(power) > _POWER_GRID[-1] - 1e-3:
        power = _maximize_on_grid(compute_likelihood, _POWER_GRID * _MAX_POWER / _POWER_GRID[-1])
    maximum, *adjacent = compute_likelihood(power + np.array([0, -0.01, 0.01]))
    standard_error = min(0.01 / np.sqrt(max(2 * maximum - sum(adjacent), 1e-9)), 1.5)
    powers = power + standard_error * np.linspace(-4, 4, 25)
    profile = np.minimum(compute_likelihood(powers) - maximum, 0)
    root_deviance = np.sqrt(-profile)  # nearly linear in the power
    low, high = (
        float(np.interp(_CRITICAL_LIKELIHOOD_DROP**0.5, root_deviance[side], powers[side]))
        if root_deviance[side].max() ** 2 > _CRITICAL_LIKELIHOOD_DROP
        else None
        for side in (slice(12, None, -1), slice(12, None))
    )
    return BoxCox(power, low, high, powers, profile)


def _apply_box_cox(logs: Array, powers: Array) -> Array:
    """(x^power - 1) / power, which passes smoothly through the logarithm at 0."""
    powers = np.where(powers == 0, 1e-100, powers)
    values = logs * powers
    np.expm1(np.minimum(values, 150, out=values), out=values)
    return np.asarray(np.divide(values, powers, out=values))


def _maximize_on_grid(compute_likelihood: Callable[[Array], Array], grid: Array) -> float:
    for _ in range(3):
        best = int(np.clip(compute_likelihood(grid).argmax(), 1, len(grid) - 2))
        grid = np.linspace(grid[best - 1], grid[best + 1], 9)
    values = compute_likelihood(grid)
    best = int(values.argmax())
    if not 0 < best < len(grid) - 1:
        return float(grid[best])
    left, middle, right = values[best - 1 : best + 2]
    return float(
        grid[best] + (grid[1] - grid[0]) * (right - left) / (2 * (2 * middle - left - right) or 1)
    )


def estimate_box_tidwell(model: Model) -> dict[str, BoxTidwell]:
    """Estimate jointly the powers of positive, untransformed predictors (Box and Tidwell 1962)."""
    rows, formula = model.sample.subsample_indices, model.formula
    coefficient_indices = {
        column.key: int(indices[0])
        for block in model.design.blocks
        if len(block.term) == 1 and isinstance(column := block.term[0], Column)
        and column.key in model.numeric_predictors
        and len(formula.terms_by_predictor[column.key]) == 1
        and len(indices := model.get_coefficient_indices(block.columns))
        and model.numeric_predictors[column.key].min() > 0
        and model.sample.count_distinct(column.key) > 2
    }  # fmt: skip
    predictor_count, df = (
        len(coefficient_indices),
        len(rows) - model.fit.rank - len(coefficient_indices),
    )
    if not predictor_count or df < 2 or model.fit.is_perfect:
        return {}
    root_weights, y = model.sample.root_weights[rows, None], model.fit.centred_y[rows]
    q = build_row_basis(model, rows, excluded=list(coefficient_indices.values()))
    logs = np.log([model.numeric_predictors[name][rows] for name in coefficient_indices]).T
    logs -= logs.mean(axis=0)
    y = compute_residuals(q, y)

    x = np.empty((len(rows), 2 * predictor_count), order="F")
    transformed, derivatives = np.hsplit(x, 2)

    def compute_update(powers: Array) -> tuple[Array, Array]:
        """Return each power's Gauss-Newton update and the t statistic of its derivative column."""
        powers = np.where(np.abs(powers) < 1e-6, 1e-6, powers)  # the derivative divides by them
        # The Box-Cox form subtracts a constant, which only a model with an intercept absorbs.
        if model.spans_constant:
            transformed[:] = _apply_box_cox(logs, powers)
            derivatives[:] = logs * transformed + (logs - transformed) / powers
        else:
            transformed[:] = np.exp(np.minimum(logs * powers, 150))
            derivatives[:] = logs * transformed
        partialled = compute_residuals(q, x * root_weights)
        gram = partialled.T @ partialled
        norms = np.maximum(np.sqrt(gram.diagonal()), 1e-150)
        gram, cross_products = gram / norms / norms[:, None], y @ partialled / norms
        own, added = slice(predictor_count), slice(predictor_count, None)
        root, own_root = (compute_inverse_root(each, 1e-13) for each in (gram, gram[own, own]))
        augmented = root @ (cross_products @ root)
        restricted = own_root @ (cross_products[own] @ own_root)
        variance = max(y @ y - augmented @ cross_products, 1e-14 * (y @ y)) / df
        with np.errstate(all="ignore"):
            update = augmented[added] / norms[added] / (restricted / norms[own])
            t = augmented[added] / np.sqrt(variance * np.vecdot(root[added], root[added]))
        return np.nan_to_num(update), t

    powers = np.ones(predictor_count)
    update, t = compute_update(powers)
    t = np.nan_to_num(t)
    for _ in range(15):
        powers = np.clip(powers + np.clip(update, -1, 1), -_MAX_POWER, _MAX_POWER)
        update = compute_update(powers)[0]
        if ((np.abs(update) < 2e-3) | (np.abs(powers) == _MAX_POWER)).all():
            break
    return {
        name: BoxTidwell(
            round(float(powers[i] + update[i]), 2) if abs(update[i]) < 0.02 else None,
            float(t[i]),
            float(compute_t_p_value(t[i], df)),
        )
        for i, name in enumerate(coefficient_indices)
    }
