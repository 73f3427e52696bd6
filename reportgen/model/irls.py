"""Maximum likelihood by iteratively reweighted least squares, on the basis of one QR decomposition.

The basis is orthonormal, so each iteration needs only a well-conditioned Gram matrix.
"""

from copy import replace
from functools import cached_property

import numpy as np
from msgspec import Struct
from scipy import special

from reportgen.core.arrays import Array
from reportgen.model.distributions import NORMAL_DF
from reportgen.model.family import DiscreteFamily, Trials
from reportgen.model.least_squares import Fit
from reportgen.model.matrices import Matrix, scale_rows, take_rows
from reportgen.model.qr import (
    QRDecomposition,
    compute_residuals,
    compute_ridge_gram,
    decompose_scaled_rows,
)

MAX_ITERATIONS = 200
_MAX_HALVINGS = 25
_STEP_TOLERANCE = 1e-6  # on the linear predictor
_DIVERGENT_STEP = 0.5  # a separated row's linear predictor moves by about 1 per iteration
_MAX_SEPARATED_DEVIANCE = 1e-3
_WARM_START_SIZE = 20_000
_MIN_TAIL_PROBABILITY = 1e-15


class DiscreteResponse(Struct, frozen=True, dict=True):
    y: Array  # a count, or a proportion of `trials`
    case_weights: Array  # frequencies
    offset: Array
    trials: Trials = 1.0

    @cached_property
    def weights(self) -> Array:
        return self.case_weights * self.trials

    def take_rows(self, rows: Array | slice) -> DiscreteResponse:
        trials = self.trials[rows] if isinstance(self.trials, np.ndarray) else self.trials
        return DiscreteResponse(self.y[rows], self.case_weights[rows], self.offset[rows], trials)


class Solution(Struct, frozen=True, dict=True):
    family: DiscreteFamily
    response: DiscreteResponse
    coefficients: Array  # on the basis
    linear_predictor: Array  # with the offset
    has_converged: bool = True
    divergence: Array | None = None  # under separation, the direction of the infinite estimate
    unpenalized: Solution | None = None  # the last ML iterate, if this solution is Firth's

    @property
    def is_bernoulli(self) -> bool:
        return self.family.name == "binomial" and np.ndim(self.response.trials) == 0

    @property
    def is_completely_separated(self) -> bool:
        return self.unpenalized is not None and self.unpenalized.deviance < _MAX_SEPARATED_DEVIANCE

    @cached_property
    def mean(self) -> Array:
        return self.family.compute_mean(self.linear_predictor)

    @cached_property
    def deviance(self) -> float:
        unit_deviance = self.family.compute_unit_deviance(self.response.y, self.mean)
        return max(float(self.response.weights @ unit_deviance), 0.0)

    @cached_property
    def log_likelihood(self) -> float:
        response = self.response
        log_mass = self.family.compute_log_mass(response.y, self.mean, response.trials)
        return float(response.case_weights @ log_mass)

    @cached_property
    def quantile_residuals(self) -> Array:
        """Randomized quantile residuals (Dunn and Smyth 1996): standard normal under the model."""
        trials = self.response.trials
        count = np.round(self.response.y * trials)
        upper = self.family.compute_cdf(count, self.mean, trials)
        lower = self.family.compute_cdf(np.maximum(count - 1, 0), self.mean, trials) * (count > 0)
        # RandomState's stream is frozen. The seed is arbitrary but rarely that of simulated data.
        uniform = np.random.RandomState(19_960_236).random_sample(len(count))
        probability = lower + uniform * (upper - lower)
        return np.asarray(
            special.ndtri(probability.clip(_MIN_TAIL_PROBABILITY, 1 - _MIN_TAIL_PROBABILITY))
        )

    def compute_working_values(self, leverage: Array | None = None) -> tuple[Array, Array]:
        """Return the root working weights and Pearson residuals; with `leverage`, Firth's."""
        family, mean = self.family, self.mean
        precision = np.sqrt(self.response.weights / family.compute_variance(mean))
        root_weights = precision * family.compute_mean_derivative(mean)
        residuals = precision * (self.response.y - mean)
        if leverage is not None:
            residuals += leverage * family.compute_mean_curvature(mean) / (2 * root_weights)
        return root_weights, residuals


class WorkingFit(Fit, frozen=True, kw_only=True, dict=True):
    """The weighted least-squares fit of the last iteration. Its residuals are Pearson's."""

    solution: Solution
    null_deviance: float
    divergent_indices: tuple[int, ...] = ()  # the coefficients with an infinite ML estimate

    @property
    def sigma(self) -> float:
        return 1.0

    @cached_property
    def residual_scale(self) -> float:
        """The square root of the overdispersion, which a single trial cannot have."""
        if self.solution.is_bernoulli:
            return 1.0
        mean_weight = self.solution.response.case_weights.mean()
        return max(float(np.sqrt(self.rss / mean_weight / self.df)), 1.0)

    @property
    def test_df(self) -> int:
        return NORMAL_DF

    @cached_property
    def is_perfect(self) -> bool:
        return False

    @cached_property
    def studentized_residuals(self) -> Array:
        return self.standardized_residuals

    @property
    def normalized_residuals(self) -> Array:
        return self.solution.quantile_residuals


def solve_likelihood(family: DiscreteFamily, basis: Matrix, response: DiscreteResponse) -> Solution:
    """Return the ML solution or, if that is infinite, the bias-reduced one (Firth 1993)."""
    start = None
    if (stride := basis.shape[0] // _WARM_START_SIZE) > 2:
        rows = np.arange(0, basis.shape[0], stride)
        warm = _iterate(family, take_rows(basis, rows), response.take_rows(rows))
        if warm.has_converged:
            family, start = warm.family, warm.coefficients
    solution = _iterate(family, basis, response, start)
    if solution.divergence is None:
        return solution
    penalized = _iterate(family, basis, response, is_penalized=True)
    return replace(penalized, divergence=solution.divergence, unpenalized=solution)


def fit_working_model(
    family: DiscreteFamily, qr: QRDecomposition, root_weights: Array, response: DiscreteResponse
) -> WorkingFit:
    """`qr` decomposes the design matrix multiplied by `root_weights`."""
    basis = (
        qr.compact_q if (root_weights == 1).all() else scale_rows(qr.compact_q, 1 / root_weights)
    )
    solution = solve_likelihood(family, basis, response)
    working_weights, residuals = solution.compute_working_values()
    weighted = decompose_scaled_rows(basis, working_weights)
    working_qr = replace(qr, q=weighted.q, r=weighted.r @ qr.r, sparse_q=weighted.sparse_q)
    divergent_indices: tuple[int, ...] = ()
    if solution.divergence is not None:
        residuals = solution.compute_working_values(working_qr.leverage)[1]
        shifts = np.abs(qr.r_inverse @ solution.divergence) * np.linalg.norm(qr.centred_r, axis=0)
        shifts[0] *= qr.constant_indices.tolist() != [0]
        ranked = np.argsort(-shifts, kind="stable")
        divergent_indices = tuple(ranked[shifts[ranked] > 0.01 * shifts.max()].tolist())
    if not solution.has_converged:  # keep the last iterate, without a further Newton step
        residuals = compute_residuals(weighted.q, residuals)
    return WorkingFit(
        working_qr,
        (solution.linear_predictor - response.offset) * working_weights + residuals,
        root_weights=working_weights,
        solution=solution,
        null_deviance=_compute_null_deviance(solution),
        divergent_indices=divergent_indices,
    )


def _compute_null_deviance(solution: Solution) -> float:
    """The deviance with only an intercept and the offset, at the same theta."""
    response, family = solution.response, solution.family
    if response.offset.any():
        constant = np.ones((len(response.y), 1))
        return _iterate(family, constant, response, estimates_theta=False).deviance
    average = np.full(1, np.average(response.y, weights=response.weights))
    with np.errstate(divide="ignore"):  # a refit may have no events; `compute_mean` clips
        mean = family.compute_mean(family.link.steps[0].apply_forward(average)[0])
    return float(response.weights @ family.compute_unit_deviance(response.y, mean))


def _iterate(
    family: DiscreteFamily,
    basis: Matrix,
    response: DiscreteResponse,
    start: Array | None = None,
    is_penalized: bool = False,
    estimates_theta: bool = True,
) -> Solution:
    def build_solution(coefficients: Array) -> Solution:
        return Solution(family, response, coefficients, basis @ coefficients + response.offset)

    if start is None:
        target = family.compute_start(response.y, response.weights)
        weights, _ = Solution(family, response, np.empty(0), target).compute_working_values()
        start = _solve_weighted(basis, weights, (target - response.offset) * weights)
    current = build_solution(start)
    previous_size, damping = np.inf, 1.0
    for _ in range(MAX_ITERATIONS):
        if estimates_theta and family.theta:
            family = family.estimate_theta(response.y, current.mean, response.weights)
            current = replace(current, family=family)
        weights, residuals = current.compute_working_values()
        if is_penalized:
            leverage = decompose_scaled_rows(basis, weights).leverage
            weights, residuals = current.compute_working_values(leverage)
        step = _solve_weighted(basis, weights, residuals)
        proposal = build_solution(current.coefficients + step)
        change = np.abs(proposal.linear_predictor - current.linear_predictor)
        size = float(change.max())
        if size < _STEP_TOLERANCE:
            return proposal
        if is_penalized:  # the adjusted score is not the deviance's gradient, so damp oscillation
            damping = max(damping / 2, 0.25) if size >= previous_size else damping
            scale = min(damping, 5 / float(np.median(change) or 1))
            current, previous_size = build_solution(current.coefficients + scale * step), size
            continue
        if size > _DIVERGENT_STEP:
            # Separation: the linear predictor still moves, but the deviance no longer falls.
            # With large counts, the Gram matrix's ridge stalls it first, so stop above that level.
            ridge_level = 1e-14 * len(step) * (weights @ weights)
            tolerance = max(1e-8 * min(response.weights.mean(), 1), ridge_level)
            if np.sum((change * weights) ** 2) < tolerance:
                return replace(current, has_converged=False, divergence=step)
            for _ in range(_MAX_HALVINGS):
                if proposal.deviance <= current.deviance * (1 + 1e-12):
                    break
                step = step / 2
                proposal = build_solution(current.coefficients + step)
        current = proposal
    return replace(current, has_converged=False)


def _solve_weighted(basis: Matrix, root_weights: Array, weighted_y: Array) -> Array:
    gram = compute_ridge_gram(basis, root_weights)
    return np.linalg.solve(gram, (root_weights * weighted_y) @ basis)
