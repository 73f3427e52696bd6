"""Detection of dependent errors: autocorrelation, seasonality and intraclass correlation."""

import numpy as np
from msgspec import Struct

from reportgen.checks.diagnosis.diagnostic_sample import DiagnosticSample
from reportgen.core.arrays import Array, Factor, compute_mid_ranks, standardize_columns
from reportgen.model.distributions import compute_f_p_value, compute_normal_p_value
from reportgen.model.order import Season
from reportgen.model.qr import compute_residuals, compute_row_products, orthonormalize_columns
from reportgen.model.refits import whiten_ar1

_MAX_LAG = 12


class Autocorrelation(Struct, frozen=True):
    """A correlation between errors `lag` rows apart."""

    lag: int = 1
    correlation: float = 0.0
    p: float = 1.0


class IntraclassCorrelation(Struct, frozen=True):
    """The between-group share of the error variance."""

    share: float = 0.0
    p: float = 1.0


class SeasonalPattern(Struct, frozen=True):
    season: Season
    intraclass_correlation: IntraclassCorrelation
    extreme_level: str  # the level with the largest absolute mean residual
    is_positive: bool  # the sign of that mean

    @property
    def extreme_row_count(self) -> int:
        row_levels = self.season.row_levels
        return int(row_levels.count_levels()[row_levels.levels.index(self.extreme_level)])


def estimate_autocorrelations(
    sample: DiagnosticSample, q: Array, errors: Array
) -> tuple[Autocorrelation, Autocorrelation]:
    """Return the lag-1 and the most significant autocorrelation. Excluded `errors` must be 0."""
    order, n = sample.model.sample.order, len(errors)
    lags = [1]
    if order.time_column:
        higher_lags = {*range(2, min(_MAX_LAG, n // 5) + 1), *(s.lag for s in order.seasons)}
        lags += sorted(lag for lag in higher_lags if 1 < lag <= n // 2)
    estimates = []
    for lag in lags:
        alpha_weight = 1 if len(lags) == 1 else 0.75 if lag == 1 else 0.25 / (len(lags) - 1)
        is_paired = sample.steps[lag:] - sample.steps[:-lag] == lag
        if np.count_nonzero(is_paired) >= 5:
            correlation, z = _estimate_lag_correlation(
                q, errors, is_paired, sample.model.has_lagged_response
            )
            estimates.append(
                Autocorrelation(lag, correlation, compute_normal_p_value(z) / alpha_weight)
            )
    lag1 = estimates[0] if estimates and estimates[0].lag == 1 else Autocorrelation()
    return lag1, min(estimates, key=lambda estimate: estimate.p, default=lag1)


def _estimate_lag_correlation(
    q: Array, errors: Array, is_paired: Array, has_lagged_response: bool
) -> tuple[float, float]:
    n, df = len(errors), len(errors) - q.shape[1]
    lag, pair_count = n - len(is_paired), np.count_nonzero(is_paired)
    lagged = np.concatenate([np.zeros(lag), errors[:-lag] * is_paired])
    correlation = errors @ lagged / (errors @ errors) * n / pair_count
    # Correct the bias: least-squares residuals are correlated even if the errors are not.
    correlation += compute_row_products(q[lag:], q[:-lag]) @ is_paired / df * n / pair_count
    z = correlation * np.sqrt(pair_count * (df + 2) / n)
    if has_lagged_response:  # the estimate is biased towards 0, so use Breusch-Godfrey
        partialled = compute_residuals(q, lagged)
        correlation = errors @ partialled / (partialled @ partialled)
        z = correlation * np.sqrt(partialled @ partialled / (errors @ errors) * df)
    return float(np.clip(correlation, -1, 1)), float(z)


def estimate_intraclass_correlation(groups: Factor, errors: Array) -> IntraclassCorrelation:
    """A one-way analysis of variance, with the intraclass correlation as its size."""
    counts, n = groups.count_levels(), len(errors)
    df = np.count_nonzero(counts) - 1
    if not 0 < df < n - 2:
        return IntraclassCorrelation()
    between = float(counts @ groups.compute_level_means(standardize_columns(errors)) ** 2)
    excess = between / df - (n - between) / (n - 1 - df)
    share = excess / ((n - counts @ counts / n) / df)
    return IntraclassCorrelation(
        float(np.clip(share, 0, 1)), float(compute_f_p_value(between, n, df, n - 1))
    )


def detect_seasonal_pattern(
    sample: DiagnosticSample, q: Array, errors: Array
) -> SeasonalPattern | None:
    """Return the most significant season, tested after AR(1) whitening to exclude trends."""
    seasons = sample.model.sample.order.seasons
    if not seasons:
        return None
    rank_correlation = np.corrcoef(compute_mid_ranks(errors[1:]), compute_mid_ranks(errors[:-1]))
    ar1_coefficient = float(np.clip(rank_correlation[0, 1], 0, 1))
    patterns = []
    for season in seasons:
        groups = season.row_levels[sample.rows]
        x = whiten_ar1(
            np.column_stack([q, groups.build_indicators()]), sample.is_consecutive, ar1_coefficient
        )
        base = orthonormalize_columns(x[:, : q.shape[1]])
        seasonal_basis = orthonormalize_columns(
            compute_residuals(base, x[:, q.shape[1] :]) * _is_outside_span(base, x[:, q.shape[1] :])
        )
        innovations = compute_residuals(
            base, whiten_ar1(errors, sample.is_consecutive, ar1_coefficient)
        )
        df = len(errors) - base.shape[1]
        if not 0 < seasonal_basis.shape[1] < df - 2:
            continue
        explained = np.sum((seasonal_basis.T @ innovations) ** 2)
        p = float(
            compute_f_p_value(explained, innovations @ innovations, seasonal_basis.shape[1], df)
        )
        means = groups.compute_level_means(errors)
        extreme = int(np.abs(means).argmax())
        intraclass = IntraclassCorrelation(
            _compute_explained_share(groups, errors), p * len(seasons)
        )
        patterns.append(
            SeasonalPattern(season, intraclass, groups.levels[extreme], means[extreme] > 0)
        )
    return min(patterns, key=lambda pattern: pattern.intraclass_correlation.p, default=None)


def _compute_explained_share(groups: Factor, errors: Array) -> float:
    """The adjusted R² of `errors` on `groups`."""
    counts, row_count = groups.count_levels(), len(errors)
    r2 = counts @ groups.compute_level_means(standardize_columns(errors)) ** 2 / row_count
    return max(float(1 - (1 - r2) * (row_count - 1) / (row_count - np.count_nonzero(counts))), 0.0)


def _is_outside_span(q: Array, columns: Array) -> Array:
    return np.asarray(np.linalg.norm(compute_residuals(q, columns), axis=0) > 1e-6)


def quasi_demean(values: Array, groups: Factor, share: float) -> Array:
    """Apply the random-effects GLS transformation for the intraclass correlation `share`."""
    counts = groups.count_levels()
    shrinkage = (1 - np.sqrt((1 - share) / (1 - share + counts * share))) / np.maximum(counts, 1)
    columns = values.reshape(len(values), -1).T
    sums = np.array([np.bincount(groups.codes, column, len(counts)) for column in columns])
    shifts = (sums.reshape(-1, len(counts)) * shrinkage).take(groups.codes, axis=1)
    return np.asarray(np.subtract(columns, shifts, out=shifts).T.reshape(values.shape))
