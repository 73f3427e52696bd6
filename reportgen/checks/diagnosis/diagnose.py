"""Detect violations jointly: correct the fit for each one, then test the corrected residuals."""

from copy import replace
from enum import Enum, auto
from functools import cached_property

import numpy as np
from msgspec import Struct, field

from reportgen.checks.diagnosis.dependence import (
    Autocorrelation,
    IntraclassCorrelation,
    SeasonalPattern,
    detect_seasonal_pattern,
    estimate_autocorrelations,
    estimate_intraclass_correlation,
    quasi_demean,
)
from reportgen.checks.diagnosis.diagnostic_sample import DiagnosticSample
from reportgen.checks.diagnosis.dispersion import (
    Dispersion,
    ZeroCount,
    confirm_terms,
    count_zeros,
    estimate_dispersion,
    find_discrete_outliers,
    refit_with_columns,
)
from reportgen.checks.diagnosis.heteroscedasticity import (
    Heteroscedasticity,
    detect_heteroscedasticity,
)
from reportgen.checks.diagnosis.nonlinearity import (
    Nonlinearity,
    build_alternatives,
    detect_nonlinearity,
    find_missing_intercept,
)
from reportgen.checks.diagnosis.nonstationarity import Nonstationarity, detect_nonstationarity
from reportgen.checks.diagnosis.outliers import NO_ROWS, find_outliers
from reportgen.core.arrays import RELATIVE_ROUNDING, Array, estimate_median, standardize_columns
from reportgen.core.settings import Thresholds
from reportgen.model.absorption import build_dense_basis, orthonormalize_design
from reportgen.model.irls import WorkingFit
from reportgen.model.least_squares import divide_or_zero
from reportgen.model.model import Model
from reportgen.model.qr import compute_leverage, compute_residuals, orthonormalize_columns
from reportgen.model.refits import whiten_ar1

MIN_RESIDUAL_DF = 4
_RSS_TOLERANCE = 1e-12
_MAX_CORRELATION = 0.98
_MIN_STRONG_NONLINEARITY = 0.35
_MAX_SMALL_SAMPLE_SIZE = 40


class SkipReason(Enum):
    """Why the residuals cannot be tested."""

    PERFECT_FIT = auto()
    TOO_FEW_ROWS = auto()
    PERFECT_FIT_WITHOUT_OUTLIERS = auto()
    PERFECT_NONLINEAR_FIT = auto()
    NOT_CONVERGED = auto()
    WRONG_DISPERSION = auto()
    FREQUENCY_WEIGHTS = auto()


class Whitening(Struct, frozen=True, dict=True):
    """The GLS transformation that removes heteroscedasticity and correlation from the errors."""

    sample: DiagnosticSample
    relative_sigma: Array | None = None
    ar1_coefficient: float = 0.0
    intraclass_correlation: float = 0.0

    def __bool__(self) -> bool:
        return self.relative_sigma is not None or bool(
            self.ar1_coefficient or self.intraclass_correlation
        )

    def __call__(self, values: Array) -> Array:
        if self.relative_sigma is not None:
            values = (values.T * self._inverse_sigma).T
        if self.intraclass_correlation and self.sample.clusters:
            values = quasi_demean(values, self.sample.clusters, self.intraclass_correlation)
        return (
            whiten_ar1(values, self.sample.is_consecutive, self.ar1_coefficient)
            if self.ar1_coefficient
            else values
        )

    @cached_property
    def _inverse_sigma(self) -> Array:
        return 1 / np.asarray(self.relative_sigma)

    def orthonormalize_design(self, x: Array) -> Array:
        """Return an orthonormal basis of `x` and `sample.indicators`, after whitening."""
        indicators = self.sample.indicators
        if indicators and (self.ar1_coefficient or self.intraclass_correlation):
            # These transformations combine rows, so the indicators lose their orthogonality.
            x, indicators = np.column_stack([indicators.build_basis().toarray(), x]), None
        elif indicators and self.relative_sigma is not None:
            indicators = indicators.divide_rows(self.relative_sigma)
        return orthonormalize_design(self(x), indicators)


class Diagnosis(Struct, frozen=True, dict=True):
    model: Model
    sample: DiagnosticSample
    whitening: Whitening
    skip_reason: SkipReason | None = None
    # Sample indices of the outliers of the original fit and of the corrected fit.
    outlier_candidates: Array = field(default_factory=lambda: NO_ROWS)
    outliers: Array = field(default_factory=lambda: NO_ROWS)
    nonlinearities: tuple[Nonlinearity, ...] = ()
    can_test_linearity: bool = False
    heteroscedasticity: Heteroscedasticity | None = None
    lag1_autocorrelation: Autocorrelation = field(default_factory=Autocorrelation)
    autocorrelation: Autocorrelation = field(default_factory=Autocorrelation)
    season: SeasonalPattern | None = None
    intraclass_correlation: IntraclassCorrelation = field(default_factory=IntraclassCorrelation)
    errors: Array = field(
        default_factory=lambda: np.empty(0)
    )  # standardized, after all corrections
    outlier_errors: Array = field(default_factory=lambda: np.empty(0))
    dispersion: Dispersion | None = None  # of a GLM with counts or several trials per row
    zero_count: ZeroCount | None = None

    @cached_property
    def nonstationarity(self) -> Nonstationarity | None:
        return detect_nonstationarity(
            self.sample, self.lag1_autocorrelation.correlation, self.season
        )


class _Refit(Struct, frozen=True):
    q: Array
    residuals: Array
    leverage: Array

    @property
    def usable(self) -> Array:
        return np.asarray(self.leverage < 1 - 1e-6)

    @property
    def errors(self) -> Array:
        scaled = divide_or_zero(self.residuals, np.sqrt(1 - self.leverage) * self.usable)
        return np.asarray(scaled / np.sqrt(scaled @ scaled / max(self.usable.sum(), 1) or 1))


def diagnose_model(model: Model, thresholds: Thresholds) -> Diagnosis:
    fit, subsample = model.fit, model.sample.subsample_indices
    if reason := _find_skip_reason(model):
        sample = DiagnosticSample(model, subsample)
        return Diagnosis(model, sample, Whitening(sample), skip_reason=reason)
    p, outlier_p = 2 * thresholds.p_caution, thresholds.p_violated / 2
    candidates = _find_outlier_candidates(model, outlier_p)
    sample = DiagnosticSample(model, np.union1d(subsample, candidates))
    x, y = build_dense_basis(model, sample.rows), fit.residuals[sample.rows] / fit.sigma
    model_column_count = x.shape[1]
    diagnosis = Diagnosis(model, sample, Whitening(sample))

    # A seasonal peak would be detected as outliers, so test for seasonality first.
    season = detect_seasonal_pattern(sample, x, y)
    if season and season.intraclass_correlation.p < p:
        x = np.column_stack([x, season.season.row_levels[sample.rows].build_indicators()])
        diagnosis = replace(diagnosis, season=season)
        if not model.glm:
            refit = _fit_whitened(x, y, diagnosis.whitening)
            candidates = sample.rows[_find_refit_outliers(refit, outlier_p)]

    x_deleted = _add_row_indicators(sample, x, candidates)
    fitted = model.fitted[sample.rows]
    if len(candidates):
        shift = _predict_from_model_columns(sample, x_deleted, y, model_column_count)
        fitted = fitted + shift * fit.sigma / sample.root_weights
    diagnosis, corrected = _detect_violations(diagnosis, x_deleted, y, fitted, p)
    if diagnosis.whitening:  # non-spherical errors inflate the nonlinearity tests, so repeat
        diagnosis, corrected = _detect_violations(diagnosis, x_deleted, y, fitted, p)
    diagnosis = replace(
        diagnosis,
        outlier_candidates=candidates,
        outliers=candidates,
        errors=corrected.errors[corrected.usable],
    )
    if model.glm:
        return _diagnose_distribution(diagnosis, model.glm)
    if diagnosis.skip_reason or not (
        diagnosis.nonlinearities or diagnosis.whitening or len(candidates)
    ):
        return diagnosis

    # Nonlinearity and heteroscedasticity inflate studentized residuals, so test for outliers on
    # the corrected fit. Omit weak nonlinear terms, which could fit any high-leverage row.
    strong_terms = tuple(
        term
        for term in diagnosis.nonlinearities
        if term.p < thresholds.p_violated and term.size > _MIN_STRONG_NONLINEARITY
    )
    all_rows_fit = _fit_whitened(
        _add_nonlinear_terms(replace(diagnosis, nonlinearities=strong_terms), x),
        y,
        diagnosis.whitening,
    )
    outliers = NO_ROWS if model.is_binary else _find_refit_outliers(all_rows_fit, outlier_p)
    if diagnosis.whitening.ar1_coefficient:  # AR(1) whitening propagates an outlier to the next row
        outliers = outliers[
            ~np.isin(outliers - 1, outliers) | np.isin(sample.rows[outliers], candidates)
        ]
    if set(sample.rows[outliers]) != set(candidates):
        x_deleted = _add_row_indicators(sample, x, sample.rows[outliers])
        corrected = _fit_whitened(
            _add_nonlinear_terms(diagnosis, x_deleted), y, diagnosis.whitening
        )
    sigma = (
        np.linalg.norm(corrected.residuals) / np.sqrt(max(len(y) - corrected.q.shape[1], 1)) or 1
    )
    return replace(
        diagnosis,
        outliers=sample.rows[outliers],
        errors=corrected.errors[corrected.usable],
        outlier_errors=divide_or_zero(
            all_rows_fit.residuals, sigma * np.sqrt(1 - all_rows_fit.leverage)
        )[outliers],
    )


def _find_skip_reason(model: Model) -> SkipReason | None:
    if model.fit.is_perfect:
        return SkipReason.PERFECT_FIT
    if model.glm and not model.glm.solution.has_converged:
        return SkipReason.NOT_CONVERGED
    if model.glm and model.glm.solution.is_completely_separated:
        return SkipReason.PERFECT_FIT
    return SkipReason.TOO_FEW_ROWS if model.fit.df < MIN_RESIDUAL_DF else None


def _diagnose_distribution(diagnosis: Diagnosis, fit: WorkingFit) -> Diagnosis:
    """Examine a GLM's distribution on a refit with the omitted terms and without the outliers."""
    sample, outliers = diagnosis.sample, diagnosis.outliers
    if fit.solution.is_bernoulli:
        return replace(diagnosis, errors=fit.normalized_residuals[sample.rows])
    is_included = ~np.isin(sample.rows, outliers)
    added = [term.columns[is_included] for term in diagnosis.nonlinearities]
    if diagnosis.season:
        added.append(
            diagnosis.season.season.row_levels[sample.rows[is_included]].build_indicators()
        )
    solution, basis = refit_with_columns(fit, sample.rows[is_included], added)
    is_weighted = np.ptp(solution.response.case_weights) > 0
    return replace(
        diagnosis,
        errors=solution.quantile_residuals,
        outlier_errors=fit.normalized_residuals[outliers],
        dispersion=estimate_dispersion(solution, basis.shape[1]),
        zero_count=None if is_weighted else count_zeros(solution, basis),
    )


def _find_outlier_candidates(model: Model, p: float) -> Array:
    fit = model.fit
    if model.is_binary:  # a rare outcome is not an outlier
        return NO_ROWS
    if model.glm:
        return find_discrete_outliers(model.glm, p)
    candidates = find_outliers(fit.qr.q, fit.qr.leverage, fit.residuals, p)
    if len(candidates) or fit.n > _MAX_SMALL_SAMPLE_SIZE:
        return candidates
    # In a small sample, curvature and an outlier can mask each other.
    curve = standardize_columns(model.centred_fitted) ** 2 * model.root_weights
    q = orthonormalize_columns(np.column_stack([fit.qr.q, curve / (np.linalg.norm(curve) or 1)]))
    return find_outliers(q, compute_leverage(q), compute_residuals(q, fit.residuals), p / 2)


def _add_row_indicators(sample: DiagnosticSample, x: Array, rows: Array) -> Array:
    """An indicator column deletes a row from the fit but preserves the time order."""
    return np.column_stack([x, (sample.rows == rows[:, None]).T]) if len(rows) else x


def _predict_from_model_columns(
    sample: DiagnosticSample, x: Array, y: Array, column_count: int
) -> Array:
    """Regress `y` on `x` and `sample.indicators`; predict without `x[:, column_count:]`."""
    basis = sample.indicators.build_basis() if sample.indicators else x[:, :0]
    coefficients = np.linalg.lstsq(compute_residuals(basis, x), y)[0]
    level_effects = basis @ (basis.T @ (y - x @ coefficients))
    return np.asarray(x[:, :column_count] @ coefficients[:column_count] + level_effects)


def _detect_violations(
    diagnosis: Diagnosis, x: Array, y: Array, fitted: Array, p: float
) -> tuple[Diagnosis, _Refit]:
    sample, whiten = diagnosis.sample, diagnosis.whitening
    uncorrected = _fit_whitened(x, y, whiten)
    fit = sample.model.fit
    tolerance = RELATIVE_ROUNDING * np.abs(fit.y).max() + 1e-11 * estimate_median(
        np.abs(fit.centred_y)
    )
    if np.abs(uncorrected.residuals).max() * fit.sigma < tolerance:
        return replace(diagnosis, skip_reason=SkipReason.PERFECT_FIT_WITHOUT_OUTLIERS), uncorrected
    alternatives = build_alternatives(sample, fitted)

    def prepare_columns(columns: Array) -> Array:
        return whiten(sample.apply_weights(columns))

    # A missing intercept is confounded with curvature, so restore it before testing.
    terms = find_missing_intercept(sample, uncorrected.q, uncorrected.residuals, prepare_columns, p)
    base = (
        _fit_whitened(
            _add_nonlinear_terms(replace(diagnosis, nonlinearities=tuple(terms)), x), y, whiten
        )
        if terms
        else uncorrected
    )
    if base.residuals @ base.residuals >= _RSS_TOLERANCE * (
        uncorrected.residuals @ uncorrected.residuals
    ):
        terms += detect_nonlinearity(base.q, base.residuals, alternatives, prepare_columns, p)
    if glm := sample.model.glm:
        terms = confirm_terms(glm, sample.rows, terms, p)
    diagnosis = replace(
        diagnosis, nonlinearities=tuple(terms), can_test_linearity=bool(alternatives or terms)
    )
    corrected = (
        _fit_whitened(_add_nonlinear_terms(diagnosis, x), y, whiten) if terms else uncorrected
    )
    if corrected.residuals @ corrected.residuals < _RSS_TOLERANCE * (
        uncorrected.residuals @ uncorrected.residuals
    ):
        return replace(diagnosis, skip_reason=SkipReason.PERFECT_NONLINEAR_FIT), corrected

    # Estimate each violation from residuals corrected for the other violations only.
    unscaled_errors = corrected.errors * (
        1 if whiten.relative_sigma is None else whiten.relative_sigma
    )
    heteroscedasticity = None
    if not glm:
        heteroscedasticity = detect_heteroscedasticity(
            sample, fitted, unscaled_errors / unscaled_errors.std(), corrected.usable, p
        )
    correlated_fit = corrected
    if whiten.ar1_coefficient or whiten.intraclass_correlation:
        correlated_fit = _fit_whitened(
            _add_nonlinear_terms(diagnosis, x), y, Whitening(sample, whiten.relative_sigma)
        )
    errors = correlated_fit.residuals * correlated_fit.usable
    serial_errors = errors
    if glm:  # two adjacent rare events would dominate the Pearson residuals' correlation
        quantile_residuals = glm.normalized_residuals[sample.rows]
        serial_errors = compute_residuals(correlated_fit.q, quantile_residuals)
    lag1, autocorrelation = estimate_autocorrelations(sample, correlated_fit.q, serial_errors)
    intraclass = (
        estimate_intraclass_correlation(sample.clusters, errors)
        if sample.clusters
        else IntraclassCorrelation()
    )
    is_serial = sample.model.sample.order.time_column and lag1.p < p
    whiten = Whitening(
        sample,
        heteroscedasticity.relative_sigma if heteroscedasticity else None,
        float(np.clip(lag1.correlation, -_MAX_CORRELATION, _MAX_CORRELATION)) if is_serial else 0.0,
        min(intraclass.share, _MAX_CORRELATION) if intraclass.p < p and not is_serial else 0.0,
    )
    diagnosis = replace(
        diagnosis,
        whitening=whiten,
        heteroscedasticity=heteroscedasticity,
        lag1_autocorrelation=lag1,
        autocorrelation=autocorrelation,
        intraclass_correlation=intraclass,
    )
    return diagnosis, corrected


def _add_nonlinear_terms(diagnosis: Diagnosis, x: Array) -> Array:
    return np.column_stack(
        [x, *(diagnosis.sample.apply_weights(term.columns) for term in diagnosis.nonlinearities)]
    )


def _fit_whitened(x: Array, y: Array, whiten: Whitening) -> _Refit:
    q = whiten.orthonormalize_design(x)
    return _Refit(q, compute_residuals(q, compute_residuals(q, whiten(y))), compute_leverage(q))


def _find_refit_outliers(refit: _Refit, p: float) -> Array:
    return find_outliers(refit.q, refit.leverage, refit.residuals, p)
