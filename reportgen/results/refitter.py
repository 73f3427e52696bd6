"""Refits of a reported model with further columns, by the normal equations on its basis."""

from copy import replace

import numpy as np

from reportgen.core.arrays import Array
from reportgen.model.covariance import Estimates
from reportgen.model.irls import Solution, solve_likelihood
from reportgen.model.matrices import take_rows
from reportgen.model.qr import compute_inverse_root, orthonormalize_columns
from reportgen.results.result import ModelResult


class Refitter:
    """Refits the model on `rows`, with added columns or without.

    The classical covariance is scaled by the reported estimator's largest design effect among the
    headline effects. With autoregressive errors, the rows are whitened instead.
    """

    def __init__(self, result: ModelResult, rows: Array) -> None:
        self.result, self.rows, self._design_factor = result, rows, 1.0
        fit, reported = result.model.fit, result.estimator.estimates
        self._q, self._residuals = take_rows(fit.qr.q, rows), fit.residuals[rows]
        self._is_whitened = result.estimator.name == "autoregressive"
        if self._is_whitened:
            whiten = result.assessment.diagnosis.whitening
            self._q, self._residuals = whiten(self._q), whiten(self._residuals)
        else:
            contrasts = np.array(
                [e.rows[1] - e.rows[0] for each in result.headline_predictors for e in each.effects]
            )
            classical_se = result.estimators["classical"].estimates.compute_se(contrasts)
            ratio = float(np.max(reported.compute_se(contrasts) / classical_se))
            self._design_factor = max(ratio, 1.0)
        is_orthonormal = len(rows) == fit.n and not self._is_whitened
        self._gram = np.eye(fit.rank) if is_orthonormal else self._q.T @ self._q
        self.baseline, _ = self._solve_normal_equations(self._q, self._gram, self._residuals)

    def add_columns(self, columns: Array) -> tuple[Estimates, Array]:
        """Return the estimates adjusted for `columns`, and their fitted contribution."""
        model, rows = self.result.model, self.rows
        added = columns * model.root_weights[rows, None]
        if self._is_whitened:
            added = self.result.assessment.diagnosis.whitening(added)
        scales = np.maximum(np.linalg.norm(added, axis=0), 1e-150)
        x, y = np.column_stack([self._q, added / scales]), self._residuals
        if model.glm and not self._is_whitened:
            x, y = _linearize_likelihood(
                model.glm.solution, x / model.root_weights[rows, None], rows
            )
            gram = x.T @ x
        else:
            border = x.T @ x[:, model.fit.rank :]
            gram = np.column_stack([np.vstack([self._gram, border[: model.fit.rank].T]), border])
        adjusted, slopes = self._solve_normal_equations(x, gram, y)
        return adjusted, columns @ (slopes / scales)

    def _solve_normal_equations(self, x: Array, gram: Array, y: Array) -> tuple[Estimates, Array]:
        model, fit = self.result.model, self.result.model.fit
        scale = gram.diagonal().max()
        root = compute_inverse_root(gram / scale) / np.sqrt(scale)
        shift, df = root @ (root.T @ (x.T @ y)), len(y) - root.shape[1]
        sigma = np.linalg.norm(y - x @ shift) / np.sqrt(max(df, 1))
        # Under separation the Pearson residuals vanish, but a GLM's dispersion is at least 1.
        sigma = max(sigma, 1.0) if model.glm else sigma
        estimates = Estimates(
            fit.coefficients + fit.qr.r_inverse @ shift[: fit.rank],
            fit.qr.r_inverse @ root[: fit.rank] * sigma * self._design_factor,
            max(min(df, self.result.estimator.estimates.df), 1),
        )
        return estimates, shift[fit.rank :]


def _linearize_likelihood(solution: Solution, basis: Array, rows: Array) -> tuple[Array, Array]:
    """Return the least-squares problem whose solution is the ML shift from `solution`."""
    offset = solution.linear_predictor[rows]
    response = replace(solution.response.take_rows(rows), offset=offset)
    refit = solve_likelihood(solution.family, orthonormalize_columns(basis), response)
    root_weights, residuals = refit.compute_working_values()
    working_response = (refit.linear_predictor - offset) * root_weights + residuals
    return basis * root_weights[:, None], working_response
