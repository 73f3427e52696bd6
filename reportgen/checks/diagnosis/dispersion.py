"""Outliers, dispersion and excess zeros of a binomial or count response."""

from copy import replace

import numpy as np
from msgspec import Struct
from scipy import special

from reportgen.checks.diagnosis.nonlinearity import Nonlinearity
from reportgen.core.arrays import Array, find_largest_indices
from reportgen.model.family import NegativeBinomial
from reportgen.model.irls import Solution, WorkingFit, solve_likelihood
from reportgen.model.qr import orthonormalize_columns

_MAX_OUTLIER_COUNT = 5
_MAX_QUANTILE_RESIDUAL = 7.0  # beyond it, the tail probability is lost in rounding error
_MIN_ZERO_VARIANCE = 1.0  # for the normal approximation to the zero count
_OVERDISPERSION_ALPHA = 0.05
_RATIO_TEST_MULTIPLIER = 2.0  # the term was the best of several


class Dispersion(Struct, frozen=True):
    ratio: float  # Pearson's chi-squared over its df
    p: float


class ZeroCount(Struct, frozen=True):
    observed: int
    expected: float
    p: float  # one-sided, of an excess
    row_count: int


def find_discrete_outliers(fit: WorkingFit, p: float) -> Array:
    """Return rows that fail Bonferroni's test at level `p`, after allowing for overdispersion."""
    solution = fit.solution
    magnitudes = np.abs(solution.quantile_residuals)
    if (is_extreme := magnitudes > _MAX_QUANTILE_RESIDUAL).any():
        response = solution.response
        deviances = response.trials * solution.family.compute_unit_deviance(
            response.y, solution.mean
        )
        magnitudes = np.where(is_extreme, np.sqrt(np.abs(deviances)), magnitudes)
    rows = find_largest_indices(magnitudes, min(_MAX_OUTLIER_COUNT, fit.n // 20 + 1))
    scale = np.sqrt(np.mean(np.delete(magnitudes, rows) ** 2))
    # Overdispersed counts have a longer tail than a rescaled normal distribution.
    scale = max(1.0, min(scale**2, 1.6 * scale))
    return np.asarray(rows[magnitudes[rows] > -scale * special.ndtri(p / (2 * fit.n))])


def refit_with_columns(fit: WorkingFit, rows: Array, added: list[Array]) -> tuple[Solution, Array]:
    """Refit `rows` with the unweighted columns `added`. Returns the solution and its basis."""
    root_weights = np.asarray(fit.root_weights)[rows]
    basis = orthonormalize_columns(
        np.column_stack([fit.qr.q[rows] / root_weights[:, None], *added])
    )
    solution = fit.solution
    if added or len(rows) < fit.n:
        solution = solve_likelihood(solution.family, basis, solution.response.take_rows(rows))
    return solution, basis


def confirm_terms(
    fit: WorkingFit, rows: Array, terms: list[Nonlinearity], p: float
) -> list[Nonlinearity]:
    """Require a likelihood ratio test too, since one rare event can decide a score test."""
    if not terms:
        return terms
    confirmed: list[Nonlinearity] = []
    base, base_basis = refit_with_columns(fit, rows, [])
    for term in terms:
        solution, basis = refit_with_columns(fit, rows, [t.columns for t in (*confirmed, term)])
        before, after = ((s.unpenalized or s).log_likelihood for s in (base, solution))
        df = max(basis.shape[1] - base_basis.shape[1], 1)
        ratio_p = float(special.chdtrc(df, max(2 * (after - before), 0)))
        if ratio_p < p:
            confirmed.append(replace(term, p=max(term.p, ratio_p * _RATIO_TEST_MULTIPLIER)))
            base, base_basis = solution, basis
    return confirmed


def estimate_dispersion(solution: Solution, rank: int) -> Dispersion:
    """Test on the quantile residuals, whose null distribution holds for small counts too."""
    response = solution.response
    df = max(len(response.y) - rank, 1)
    weights = response.case_weights / response.case_weights.mean()
    pearson = solution.compute_working_values()[1] ** 2 / response.case_weights
    squares = weights @ solution.quantile_residuals**2
    # Randomization adds variance that the fitted coefficients do not absorb, so the null df lie
    # between `df` and the row count. Unequal weights reduce them (Kish 1965).
    efficiency = 1 / np.mean(weights**2)
    upper = special.chdtrc((df + rank / 2) * efficiency, squares * efficiency)
    lower = special.chdtr(df * efficiency, squares * efficiency)
    return Dispersion(float(weights @ pearson / df), float(min(2 * min(upper, lower), 1)))


def count_zeros(solution: Solution, basis: Array) -> ZeroCount:
    """A score-type test of the zero count, allowing for the estimated parameters.

    Overdispersion also adds zeros, so an overdispersed Poisson model is refitted as a negative
    binomial first.
    """
    dispersion = estimate_dispersion(solution, basis.shape[1])
    is_overdispersed = dispersion.p < _OVERDISPERSION_ALPHA and dispersion.ratio > 1
    if is_overdispersed and solution.family.name == "poisson":
        solution = solve_likelihood(NegativeBinomial(), basis, solution.response)
    family, response, mean = solution.family, solution.response, solution.mean
    zeros = np.zeros(len(mean))
    probabilities = np.exp(family.compute_log_mass(zeros, mean, response.trials))
    root_weights, _ = solution.compute_working_values()
    zero_solution = replace(solution, response=replace(response, y=zeros))
    covariances = probabilities * zero_solution.compute_working_values()[1]
    q = orthonormalize_columns(basis * root_weights[:, None])
    variance = probabilities @ (1 - probabilities) - np.sum((covariances @ q) ** 2)
    if isinstance(family, NegativeBinomial):
        shifted = replace(family, theta=family.theta * 1.01)
        scores, zero_scores = (
            shifted.compute_log_mass(y, mean, 1.0) - family.compute_log_mass(y, mean, 1.0)
            for y in (response.y, zeros)
        )
        # The information is estimated, so bound the share of the variance that theta removes.
        explained = (probabilities @ zero_scores) ** 2 / max(scores @ scores, 1e-300)
        variance = max(variance - explained, variance / 5)
    observed, expected = np.count_nonzero(response.y == 0), float(probabilities.sum())
    z = (observed - expected - 0.5) / np.sqrt(max(variance, _MIN_ZERO_VARIANCE))
    return ZeroCount(int(observed), expected, float(special.ndtr(-z)), len(mean))
