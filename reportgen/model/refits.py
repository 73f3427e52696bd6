"""Refits of a model: case deletion, weighted least squares and serially correlated errors."""

from copy import replace

import numpy as np

from reportgen.core.arrays import Array
from reportgen.model.autoregressive import fit_serial_errors
from reportgen.model.covariance import (
    Estimates,
    build_sandwich,
    compute_hc3_covariance,
    compute_newey_west_covariance,
)
from reportgen.model.irls import WorkingFit, fit_working_model
from reportgen.model.least_squares import Fit, fit_response
from reportgen.model.model import Model, find_constant_columns
from reportgen.model.order import RowOrder, count_gaps
from reportgen.model.qr import (
    compute_residuals,
    decompose_design,
    decompose_qr,
    decompose_scaled_rows,
)
from reportgen.model.sample import SUBSAMPLE_SIZE

_DOWNDATE_TOLERANCE = 1e-6  # a downdate that leaves a smaller fraction loses too many digits


def refit_without_rows(model: Model, rows: Array) -> tuple[Estimates, float] | None:
    """Return the estimates and sigma without `rows`, or None if deleting them reduces the rank."""
    fit = model.fit
    q, df = fit.qr.q[rows], fit.df - len(rows)
    if df < 1:
        return None
    _, singular_values, directions = np.linalg.svd(q, full_matrices=False)
    eigenvalues = 1 - singular_values**2  # of I - q'q, ascending; its other eigenvalues are 1
    if model.glm:
        return None if eigenvalues[0] < _DOWNDATE_TOLERANCE else _refit_glm(model.glm, rows)
    if eigenvalues[0] < _DOWNDATE_TOLERANCE:
        return _refit_from_design(model, rows)
    update = directions.T * (1 / np.sqrt(eigenvalues) - 1)  # (I - q'q)^(-1/2) - I, in factors
    scores = q.T @ fit.residuals[rows]
    shift = scores + update @ (directions @ scores)
    rss = fit.rss - fit.residuals[rows] @ fit.residuals[rows] - shift @ shift
    if rss < _DOWNDATE_TOLERANCE * fit.rss:
        return _refit_from_design(model, rows)
    sigma = float(np.sqrt(rss / df))
    root = fit.qr.r_inverse + fit.qr.r_inverse @ update @ directions
    return Estimates(fit.coefficients - root @ shift, root * sigma, df), sigma


def _refit_glm(fit: WorkingFit, rows: Array) -> tuple[Estimates, float]:
    """Refit by IRLS; in a large sample one Newton step suffices (Pregibon 1981)."""
    if fit.n > SUBSAMPLE_SIZE:
        q = fit.qr.q[rows]
        root = fit.qr.r_inverse @ np.linalg.cholesky(np.linalg.inv(np.eye(fit.rank) - q.T @ q))
        shift = root @ root.T @ fit.qr.r.T @ q.T @ fit.residuals[rows]
        scale = fit.residual_scale
        return Estimates(fit.coefficients - shift, root * scale, fit.test_df), scale
    remaining = np.delete(np.arange(fit.n), rows)
    refit = fit_working_model(
        fit.solution.family,
        replace(
            fit.qr, q=fit.qr.q[remaining], sparse_q=fit.qr.sparse_q and fit.qr.sparse_q[remaining]
        ),
        np.asarray(fit.root_weights)[remaining],
        fit.solution.response.take_rows(remaining),
    )
    scale = refit.residual_scale
    return Estimates(refit.coefficients, refit.qr.r_inverse * scale, fit.test_df), scale


def find_high_leverage_rows(model: Model) -> Array:
    """Return the rows of leverage near 1, if deleting them preserves the rank.

    Their residuals are near zero by construction, so no outlier test detects them.
    """
    rows = np.flatnonzero(model.fit.qr.leverage > 1 - _DOWNDATE_TOLERANCE)
    return rows if len(rows) and refit_without_rows(model, rows) else rows[:0]


def fit_selected_rows(model: Model, remaining: Array) -> Fit | None:
    """Fit the rows `remaining`; None if they do not identify the same coefficients."""
    design, fit = model.design, model.fit
    root_weights = model.root_weights[remaining]
    x = design.build_matrix(model.sample.take_rows(remaining))
    qr = decompose_design(x, root_weights, find_constant_columns(design))
    if not np.array_equal(qr.independent_columns, fit.qr.independent_columns):
        return None
    return fit_response(qr, fit.centred_y[remaining] / root_weights + fit.offset, root_weights)


def _refit_from_design(model: Model, rows: Array) -> tuple[Estimates, float] | None:
    """Refit from the design matrix, for `rows` that make a downdate inaccurate."""
    fit = model.fit
    if not (refit := fit_selected_rows(model, np.delete(np.arange(fit.n), rows))):
        return None
    # An exact refit keeps a positive sigma, because callers divide by it.
    sigma = 1e-7 * min(fit.sigma, np.abs(refit.centred_y).max() or np.inf)
    sigma = float(sigma) if refit.is_perfect else refit.sigma
    return Estimates(refit.coefficients, refit.qr.r_inverse * sigma, refit.df), sigma


def refit_weighted(fit: Fit, relative_sigma: Array) -> Estimates:
    """Weighted least squares. The weights are estimated, so the covariance is HC3."""
    refit = Fit(
        decompose_scaled_rows(fit.qr.compact_q, 1 / relative_sigma), fit.centred_y / relative_sigma
    )
    return _convert_to_design_basis(fit, compute_hc3_covariance(refit))


def refit_autoregressive(fit: Fit, order: RowOrder) -> Estimates:
    """Generalized least squares for serially correlated errors.

    In each direction the covariance is the larger of the model's and HC3's.
    """
    q, gaps = fit.qr.q, count_gaps(order)
    season_lag = max((season.lag for season in order.seasons if season.lag < 60), default=0)
    errors = fit_serial_errors(q, fit.residuals, gaps, season_lag)
    whitened = errors.whiten(np.column_stack([q, fit.residuals]), gaps)
    refit = Fit(decompose_qr(whitened[:, :-1].copy(order="F"), tolerance=0), whitened[:, -1])
    # Near a unit root only a series' first row separates the intercept from a trend, so its
    # deleted residual is arbitrarily large.
    robust_root = refit.qr.r @ compute_hc3_covariance(refit, np.isinf(gaps)).root
    variances, directions = np.linalg.eigh(robust_root @ robust_root.T)
    root = refit.qr.r_inverse @ directions * np.sqrt(np.maximum(variances, refit.sigma**2))
    shift = refit.coefficients
    if len(fit.qr.constant_indices):
        # Near a unit root the level is not identified, so keep the mean residual at zero.
        level = fit.qr.r[:, fit.qr.constant_indices].sum(axis=1, keepdims=True)
        level /= np.linalg.norm(level)
        level_se = compute_newey_west_covariance(fit, True).compute_se(level[:, 0] @ fit.qr.r)
        shift = compute_residuals(level, shift)
        root = np.column_stack([compute_residuals(level, root), level * level_se])
    df = max(fit.df - 2 - len(errors.ar_coefficients), min(fit.df, 2))
    estimates = build_sandwich(fit, root @ root.T, df)
    return replace(estimates, coefficients=fit.coefficients + fit.qr.r_inverse @ shift)


def hold_shape_parameters(model: Model, estimates: Estimates) -> Estimates:
    """Constrain a refit to the model's shape parameters, and add the shift to its covariance.

    A nonzero gradient coefficient would distort the curve: a hinge would get a discontinuity.
    """
    indices = np.flatnonzero(np.isin(model.fit.qr.independent_columns, [*model.design.gradients]))
    if not len(indices):
        return estimates
    root, se = estimates.root, np.maximum(estimates.se[indices], 1e-150)
    shift = (
        root @ np.linalg.lstsq(root[indices] / se[:, None], estimates.coefficients[indices] / se)[0]
    )
    widened_root = np.linalg.qr(np.column_stack([root, shift]).T, mode="r").T
    return replace(estimates, coefficients=estimates.coefficients - shift, root=widened_root)


def whiten_ar1(values: Array, is_consecutive: Array, rho: float) -> Array:
    """Apply the Prais-Winsten transformation, which decorrelates AR(1) errors.

    `is_consecutive[i]` is whether row i + 1 directly follows row i in the same series.
    """
    whitened = np.empty_like(values, dtype=float)
    np.multiply(values[:-1], -rho, out=whitened[1:])
    whitened[1:] += values[1:]
    starts = np.flatnonzero(np.append(True, ~is_consecutive))
    whitened[starts] = values[starts] * np.sqrt(1 - rho**2)
    return whitened


def _convert_to_design_basis(fit: Fit, q_estimates: Estimates) -> Estimates:
    """Convert estimates on the columns of q to estimates on the columns of the design."""
    inverse = fit.qr.r_inverse
    coefficients = inverse @ q_estimates.coefficients
    coefficients[fit.qr.constant_indices] += fit.offset
    return Estimates(coefficients, inverse @ q_estimates.root, q_estimates.df)
