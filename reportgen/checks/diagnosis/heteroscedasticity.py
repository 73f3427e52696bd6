"""Detection of the covariates on which the error variance depends."""

from functools import partial

import numpy as np
from msgspec import Struct

from reportgen.checks.diagnosis.diagnostic_sample import DiagnosticSample
from reportgen.core.arrays import (
    Array,
    Factor,
    Values,
    compute_mid_ranks,
    compute_quantiles,
    standardize_columns,
)
from reportgen.model.distributions import compute_f_p_value
from reportgen.model.variance import FITTED_COVARIATE, fit_variance_component
from reportgen.record.variance import VarianceComponent, VarianceFunction

_MAX_COVARIATE_COUNT = 3
MIN_ROW_COUNT = 10
_QUANTILE_LEVELS = np.linspace(0.1, 0.9, 9)


class Heteroscedasticity(Struct, frozen=True):
    function: VarianceFunction
    relative_sigma: Array  # relative to a typical row
    covariate: str
    p: float
    ratio: float
    widest: float | str  # a factor level, or a quantile level of the covariate
    narrowest: float | str


def get_variance_covariates(sample: DiagnosticSample, fitted: Array) -> dict[str, Values]:
    covariates = dict(sample.predictors)
    # With one predictor, the fitted values are a function of it and are redundant.
    if len(covariates) > 1:
        covariates[FITTED_COVARIATE] = fitted
    order = sample.model.sample.order
    if order.time_column and order.times is not None:
        covariates.setdefault(order.time_column, order.times[sample.rows])
    return covariates


def detect_heteroscedasticity(
    sample: DiagnosticSample, fitted: Array, errors: Array, usable: Array, p: float
) -> Heteroscedasticity | None:
    """Select variance covariates stepwise. `errors` are standardized, and masked by `usable`."""
    if usable.sum() < MIN_ROW_COUNT:
        return None
    covariates = get_variance_covariates(sample, fitted)
    bases = {name: _get_rank_basis(sample, name, v, usable) for name, v in covariates.items()}
    errors = errors[usable]
    # The residuals of a fit with many terms are correlated, so they count as fewer than n values.
    total_df = (len(errors) - 1) * min(sample.model.fit.df / (sample.model.fit.n - 1), 1)
    components: list[tuple[VarianceComponent, float]] = []
    while bases and len(components) < _MAX_COVARIATE_COUNT:
        magnitudes = _compute_magnitudes(errors)
        results = _test_covariates(bases, magnitudes, total_df)
        # Covariates with the same ranks tie, and the first is selected.
        max_p = min(result[0] for result in results.values()) * (1 + 1e-9)
        covariate = min(bases, key=lambda name: results[name][0] > max_p)
        adjusted_p = results[covariate][0] * len(results)
        if adjusted_p >= (p / 5 if components else p):
            break
        values = covariates[covariate][usable]
        component = fit_variance_component(
            covariate, values, errors, allow_quadratic=results[covariate][1]
        )
        components.append((component, adjusted_p))
        errors = errors / np.exp(component.compute_log_sigma(values))
        del bases[covariate]
    if not components:
        return None
    function = VarianceFunction(tuple(component for component, _ in components))
    contrasts = [
        _compute_sigma_contrast(component, covariates[component.driver][usable])
        for component, _ in components
    ]
    main_index = max(
        range(len(components)), key=lambda i: contrasts[i][0] if components[i][1] < p / 10 else -i
    )
    component, adjusted_p = components[main_index]
    return Heteroscedasticity(
        function,
        function.compute_relative_sigma(covariates),
        component.driver,
        adjusted_p,
        *contrasts[main_index],
    )


def _get_rank_basis(sample: DiagnosticSample, name: str, values: Values, usable: Array) -> Values:
    if isinstance(values, Factor):
        return values[usable]
    if name == FITTED_COVARIATE:
        return _build_rank_basis(_compute_ranks(values)[usable])
    ranks = sample.get_cached("ranks", name, partial(_compute_ranks, values))
    if usable.all():
        return sample.get_cached("rank basis", name, partial(_build_rank_basis, ranks))
    return _build_rank_basis(ranks[usable])


def _compute_ranks(values: Array) -> Array:
    # Rounding keeps rows with equal fitted values tied.
    return standardize_columns(compute_mid_ranks(standardize_columns(values).round(9)))


def _build_rank_basis(ranks: Array) -> Array:
    """Return standardized, orthogonal linear and quadratic terms, one per row."""
    linear, squares = standardize_columns(ranks), ranks * ranks
    quadratic = squares - linear * (linear @ squares / len(ranks))
    return np.array([linear, standardize_columns(quadratic.round(9))])


def _compute_magnitudes(errors: Array) -> Array:
    """Return two measures of each error's magnitude; requiring both is robust to skewness.

    The first is Glejser's with Im's (2000) correction, the second is by rank.
    """
    rounded = errors.round(9)  # so that rounding error has no sign, and breaks no tie
    corrected = np.abs(errors) - np.sign(rounded).mean() * errors
    squared_ranks = compute_mid_ranks(np.abs(rounded)) ** 2
    return standardize_columns(np.array([corrected, squared_ranks]).T)


def _test_covariates(
    bases: dict[str, Values], magnitudes: Array, total_df: float
) -> dict[str, tuple[float, bool]]:
    """Return the larger p value of the two measures, and whether to try a quadratic term."""
    n = len(magnitudes)
    results = {
        name: (_test_factor(basis, magnitudes, total_df), False)
        for name, basis in bases.items()
        if isinstance(basis, Factor)
    }
    products = {name: b @ magnitudes for name, b in bases.items() if not isinstance(b, Factor)}
    squares = np.reshape(list(products.values()), (-1, 2, 2)) ** 2 / n  # covariate, term, measure
    explained = squares.cumsum(axis=1).min(axis=2)
    p_values = compute_f_p_value(explained, n, np.array([1, 2]), max(total_df, 3)) / [0.8, 0.2]
    outcomes = zip(
        p_values.min(axis=1).tolist(), (squares[:, 1].min(axis=1) > 4).tolist(), strict=True
    )
    return results | dict(zip(products, outcomes, strict=True))


def _test_factor(factor: Factor, magnitudes: Array, total_df: float) -> float:
    counts, n = factor.count_levels(), len(magnitudes)
    df = np.count_nonzero(counts) - 1
    if not 0 < df <= n / 3:
        return 1.0
    between = min(counts @ factor.compute_level_means(measure) ** 2 for measure in magnitudes.T)
    return float(compute_f_p_value(between, n, df, max(total_df, df + 1)))


def _compute_sigma_contrast(
    component: VarianceComponent, values: Values
) -> tuple[float, float | str, float | str]:
    """Return the ratio of the largest to the smallest sigma, and the location of each."""
    locations: list[float | str]
    if isinstance(values, Factor):
        log_sigmas, locations = np.array(component.slopes), list(values.levels)
    else:
        quantiles = compute_quantiles(np.sort(values), _QUANTILE_LEVELS)
        if quantiles[0] == quantiles[-1]:
            quantiles[[0, -1]] = values.min(), values.max()
        log_sigmas, locations = component.compute_log_sigma(quantiles), [*_QUANTILE_LEVELS.tolist()]
    high, low = (
        np.flatnonzero(np.abs(log_sigmas - extreme) < 1e-9)
        for extreme in (log_sigmas.max(), log_sigmas.min())
    )
    outermost = [
        int(tied[-1] if tied[-1] == len(log_sigmas) - 1 else tied[0]) for tied in (high, low)
    ]
    return float(np.exp(np.ptp(log_sigmas))), locations[outermost[0]], locations[outermost[1]]
