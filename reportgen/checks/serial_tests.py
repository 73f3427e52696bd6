"""The tests of independence, on residuals in the order of the sample."""

import math

import numpy as np

from reportgen.core.arrays import Array
from reportgen.model.distributions import (
    Caveat,
    HypothesisTest,
    Lag,
    compute_normal_p_value,
    run_chi2_test,
)
from reportgen.model.matrices import compute_cross_products
from reportgen.model.model import Model
from reportgen.model.qr import QRDecomposition, compute_residuals

_MIN_ASYMPTOTIC_ROW_COUNT = 100


def compute_durbin_watson(model: Model) -> HypothesisTest:
    """The two-sided test, exact for small samples (Durbin and Watson 1971)."""
    fit = model.fit
    statistic = float(np.sum(np.diff(fit.residuals) ** 2) / fit.rss)
    if model.has_lagged_response:
        return HypothesisTest(statistic, note=Caveat.LAGGED_RESPONSE)
    if fit.df < 2:
        return HypothesisTest(statistic, note=Caveat.TOO_FEW_ROWS_FOR_P_VALUE)
    if fit.n < _MIN_ASYMPTOTIC_ROW_COUNT:
        cdf = _compute_durbin_watson_cdf(fit.qr.q, statistic)
        return HypothesisTest(statistic, float(np.clip(2 * min(cdf, 1 - cdf), 0, 1)))
    mean, variance = _compute_durbin_watson_moments(fit.qr)
    return HypothesisTest(
        statistic,
        compute_normal_p_value((statistic - mean) / variance**0.5),
        Caveat.NORMAL_APPROXIMATION,
    )


def _compute_durbin_watson_cdf(q: Array, statistic: float) -> float:
    """Imhof's (1961) integral for a ratio of quadratic forms, on a logarithmic grid."""
    n, rank = q.shape
    differences = np.diff(compute_residuals(q, np.eye(n)), axis=0)
    weights = np.linalg.eigvalsh(differences.T @ differences)[rank:] - statistic
    spacing = 0.08
    scaled = np.exp(np.arange(-24, 6 + 40 / len(weights), spacing))[:, None] * weights
    decay = np.exp(-np.log1p(scaled * scaled).sum(axis=1) / 4)
    return float(0.5 - np.sin(np.arctan(scaled).sum(axis=1) / 2) @ decay * spacing / np.pi)


def _compute_durbin_watson_moments(qr: QRDecomposition) -> tuple[float, float]:
    """The exact mean and variance (Durbin and Watson 1971), without an n × n matrix."""
    q, (n, rank) = qr.q, qr.q.shape
    # q'Aq and the trace of q'A²q for the differencing matrix A, from the lagged products of q.
    lag1 = compute_cross_products(qr.compact_q[1:], qr.compact_q[:-1])
    inner = 2 * np.eye(rank) - lag1 - lag1.T - q[[0, -1]].T @ q[[0, -1]]
    end_terms = np.vdot(q[[0, -1]], 2 * q[[1, -2]] - 4 * q[[0, -1]])
    lag2_trace = np.einsum("ij,ij->", q[2:], q[:-2])
    second_difference_trace = 6 * rank - 8 * np.trace(lag1) + 2 * lag2_trace + end_terms
    trace = 2 * (n - 1) - np.trace(inner)
    trace_of_square = 2 * (3 * n - 4) - 2 * second_difference_trace + np.sum(inner * inner)
    df = n - rank
    return trace / df, 2 * (trace_of_square - trace**2 / df) / (df * (df + 2))


def compute_breusch_godfrey(model: Model) -> HypothesisTest:
    """The Lagrange multiplier test of order 1 (Godfrey 1978)."""
    fit = model.fit
    lagged = compute_residuals(fit.qr.q, np.concatenate([[0], fit.residuals[:-1]]))
    if fit.df < 2 or lagged @ lagged < 1e-14 * fit.rss:
        return HypothesisTest(note=Caveat.TOO_FEW_ROWS)
    correlation = lagged @ fit.residuals / np.linalg.norm(lagged) / math.sqrt(fit.rss)
    return run_chi2_test(fit.n * correlation**2, 1)


def compute_autocorrelations(residuals: Array, lags: int) -> Array:
    centred = residuals - residuals.mean()
    sums = np.array([centred[lag:] @ centred[:-lag] for lag in range(1, lags + 1)])
    return np.asarray(sums / (centred @ centred or 1))


def compute_lag1_test(model: Model) -> HypothesisTest:
    correlation = float(compute_autocorrelations(model.fit.residuals, 1)[0])
    return HypothesisTest(correlation, compute_normal_p_value(correlation * model.fit.n**0.5))


def compute_seasonal_lag_test(model: Model) -> HypothesisTest:
    lags = [season.lag for season in model.sample.order.seasons if 1 < season.lag < model.fit.n]
    if not lags:
        return HypothesisTest(note=Caveat.TOO_FEW_CYCLES)
    centred = model.fit.residuals - model.fit.residuals.mean()
    correlation = float(centred[lags[-1] :] @ centred[: -lags[-1]] / (centred @ centred))
    return HypothesisTest(
        correlation, compute_normal_p_value(correlation * model.fit.n**0.5), Lag(lags[-1])
    )


def compute_ljung_box(model: Model) -> HypothesisTest:
    """The portmanteau test (Ljung and Box 1978)."""
    n = model.fit.n
    lags = min(10, n // 5)
    if lags < 1:
        return HypothesisTest(note=Caveat.TOO_FEW_ROWS)
    squares = compute_autocorrelations(model.fit.residuals, lags) ** 2
    return run_chi2_test(n * (n + 2) * np.sum(squares / (n - np.arange(1, lags + 1))), lags)


def compute_runs_test(values: Array) -> HypothesisTest:
    """Runs about the median (Wald and Wolfowitz 1940). Ties within rounding count as below."""
    is_above = values > np.median(values) + 1e-9 * values.std()
    run_count = 1 + int(np.count_nonzero(is_above[1:] != is_above[:-1]))
    n, above_count = len(values), int(is_above.sum())
    below_count = n - above_count
    if min(above_count, below_count) < 2:
        return HypothesisTest(note=Caveat.UNBALANCED_SIGNS)
    if n >= _MIN_ASYMPTOTIC_ROW_COUNT:
        mean = 1 + 2 * above_count * below_count / n
        z = (run_count - mean) / math.sqrt((mean - 1) * (mean - 2) / (n - 1))
        return HypothesisTest(run_count, compute_normal_p_value(z), Caveat.NORMAL_APPROXIMATION)
    arrangement_counts = [  # for 2, 3, … runs: either side may come first
        sum(math.comb(a - 1, r // 2 - 1) * math.comb(b - 1, (r - 1) // 2) for a, b in sides)
        for sides in [((above_count, below_count), (below_count, above_count))]
        for r in range(2, n + 1)
    ]
    tail = min(sum(arrangement_counts[: run_count - 1]), sum(arrangement_counts[run_count - 2 :]))
    return HypothesisTest(run_count, min(2 * tail / math.comb(n, above_count), 1.0))
