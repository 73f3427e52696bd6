"""Builds a model's predictor, with the variance function and error distribution that it needs."""

import math

import msgspec
import numpy as np

from reportgen.checks.assessment import Assessment
from reportgen.core.arrays import Array, Factor, to_factor
from reportgen.formula.tree import Column, Formula, Proportion, find_columns
from reportgen.model.absorption import build_dense_basis, build_indicators
from reportgen.model.aliasing import compute_alias_matrix
from reportgen.model.covariance import Estimates
from reportgen.model.least_squares import divide_or_zero
from reportgen.model.matrices import (
    compress_matrix,
    compute_row_squares,
    compute_weighted_gram,
    take_rows,
)
from reportgen.model.model import Model
from reportgen.record.predictor import ColumnLayout, Extrapolation
from reportgen.results import conformal
from reportgen.results.error_distribution import (
    compute_quantile_bin_means,
    estimate_error_quantiles,
)
from reportgen.results.estimators import Estimator, compute_relative_sigma
from reportgen.results.predictor import Predictor
from reportgen.search.recommend import FORM_DEPENDENT_CHECKS

# A fit that is closer than these establishes its forms, which then hold beyond the data.
_EXACT_RESPONSE_FORM_R2 = 0.99
_EXACT_PREDICTOR_FORM_R2 = 0.9999
_SERIAL_BLOCK_COUNT = 15


def build_predictor(
    assessment: Assessment, estimator: Estimator, specified: Formula | None = None
) -> Predictor:
    """`specified` is the user's formula, if the search derived the assessed model from it."""
    model, estimates = assessment.model, estimator.estimates
    fit = model.fit
    # The coefficients of a GLS fit differ from those of `fit`.
    residuals = fit.residuals + fit.qr.q @ (fit.qr.r @ (fit.coefficients - estimates.coefficients))
    predictor = msgspec.structs.replace(
        _build_modelled_predictor(assessment, estimates, residuals),
        prediction_df=_pool_df(model, estimates) if estimator.name == "cluster" else None,
        extrapolation=_plan_extrapolation(model, specified),
    )
    if model.glm or fit.is_perfect:
        return predictor
    rows = _predict_held_out_rows(predictor, model, residuals, _assign_folds(model, estimator))
    if not len(rows.observed):
        return predictor
    bounds = conformal.find_response_bounds(rows.observed, rows.median, rows.low)
    predictor = msgspec.structs.replace(predictor, bounds=bounds)
    is_sound = not any(assessment.verdicts[name].is_flagged for name in FORM_DEPENDENT_CHECKS)
    if is_sound or len(rows.observed) < conformal.MIN_ROW_COUNT:
        return predictor
    correction, median = conformal.fit_median_correction(rows, bounds)
    interval = conformal.fit_conformal_interval(rows, median, bounds)
    return msgspec.structs.replace(
        predictor, median_correction=correction, conformal_interval=interval
    )


def _pool_df(model: Model, estimates: Estimates) -> float:
    """Satterthwaite's df for the error variance plus that of a typical fitted value."""
    fit = model.fit
    fitted_variance = np.sum((fit.qr.r @ estimates.root) ** 2) / fit.n
    share = fitted_variance / (fitted_variance + fit.sigma**2)
    return float(min(1 / (share**2 / estimates.df + (1 - share) ** 2 / fit.df), fit.df))


def _plan_extrapolation(model: Model, specified: Formula | None) -> Extrapolation:
    formula = model.formula
    specified_variables = (specified or formula).variables
    searched = [variable for variable in formula.variables if variable not in specified_variables]
    keys = {column.key for column in find_columns(*searched)}
    is_searched_scale = bool(specified and (model.glm or specified.response != formula.response))
    # A probability is bounded already, and an offset changes the range of the response.
    is_searched_scale &= model.family.name != "binomial" and not formula.offset
    return Extrapolation(
        response_range=_compute_range(model.observed),
        has_response_tangents=is_searched_scale and model.r2 < _EXACT_RESPONSE_FORM_R2,
        curved_predictors=tuple(name for name in model.numeric_predictors if name in keys),
        is_exact=model.r2 > _EXACT_PREDICTOR_FORM_R2,
    )


def _assign_folds(model: Model, estimator: Estimator) -> Array:
    """Return a fold for each row. Dependent rows share one, or they would predict each other."""
    sample = model.sample
    units = np.arange(len(sample))
    if estimator.name in ("autoregressive", "newey_west"):
        units = units * _SERIAL_BLOCK_COUNT // len(sample)
    elif estimator.name == "cluster" and sample.clusters:
        units = sample.clusters.codes
    return units % conformal.FOLD_COUNT


def _predict_held_out_rows(
    predictor: Predictor, model: Model, residuals: Array, folds: Array
) -> conformal.HeldOutRows:
    sample, leverage = model.sample, model.fit.qr.leverage
    rows = sample.subsample_indices[leverage[sample.subsample_indices] < 1]
    columns, order = dict(sample.take_rows(rows)), sample.order
    x = compress_matrix(model.design.build_matrix(columns))[:, predictor.kept]
    if order.time_column and order.times is not None:
        columns.setdefault(order.time_column, order.times[rows])
    root_weights = model.root_weights[rows]
    own_effect = residuals[rows] / root_weights * leverage[rows] / (1 - leverage[rows])
    in_sample, held_out = (
        predictor.predict_design(x, columns, root_weights**2, model.offset[rows] - effect)
        for effect in (0, own_effect)
    )
    # Rounding keeps rows with equal predictors tied.
    decimals = 9 - math.floor(math.log10(np.ptp(model.observed)))
    limits = np.array([held_out[name] for name in ("median", "pi_low", "pi_high")])
    is_usable = np.isfinite(limits).all(axis=0) & (limits[1] < limits[2])
    median, low, high = limits[:, is_usable]
    return conformal.HeldOutRows(
        model.observed[rows][is_usable],
        in_sample["median"][is_usable].round(decimals),
        median,
        low,
        high,
        folds[rows][is_usable],
    )


def _build_modelled_predictor(
    assessment: Assessment, estimates: Estimates, residuals: Array
) -> Predictor:
    model, diagnosis = assessment.model, assessment.diagnosis
    fit, sample, rows = model.fit, model.sample, model.sample.subsample_indices
    relative_sigma = None if sample.errors == "classical" else compute_relative_sigma(assessment)
    sigma = fit.sigma if model.glm else math.sqrt(residuals @ residuals / fit.df)
    function = (
        diagnosis.heteroscedasticity.function
        if diagnosis.heteroscedasticity and relative_sigma is not None
        else None
    )
    if relative_sigma is None:
        relative_sigma = np.ones(fit.n)
    else:  # E[e²] is the diagonal of (I - H) Σ (I - H), for the hat matrix H
        q = take_rows(fit.qr.compact_q, rows)
        gram = compute_weighted_gram(q, relative_sigma[rows])
        projected_variance = np.vecdot(q @ gram, take_rows(fit.qr.q, rows)) * fit.n / len(rows)
        expected = 1 - 2 * fit.qr.leverage[rows] + projected_variance / relative_sigma[rows] ** 2
        sigma = math.sqrt(np.sum((residuals[rows] / relative_sigma[rows]) ** 2) / expected.sum())
    standardized = divide_or_zero(residuals[rows], relative_sigma[rows] * sigma)
    quantiles = None
    if assessment.verdicts["normality"].is_flagged and not model.glm:
        indicators = build_indicators(model, rows)
        quantiles = estimate_error_quantiles(
            build_dense_basis(model, rows) / relative_sigma[rows, None],
            standardized,
            indicators and indicators.divide_rows(relative_sigma[rows]),
        )
    smearing = None
    if model.transform.is_multiplicative and not (function or sample.weights_column or model.glm):
        with np.errstate(over="ignore"):
            smearing = float(np.mean(model.transform.invert(residuals) / model.transform.invert(0)))
    is_dispersed = assessment.verdicts["equal_variance"].is_flagged
    return Predictor(
        formula=str(model.formula),
        quantity=str(model.quantity),
        layout=_build_layout(model),
        state=model.design.state,
        scale=model.transform,
        kept=fit.qr.independent_columns.tolist(),
        aliases=compute_alias_matrix(model).tolist(),
        coefficients=estimates.coefficients.tolist(),
        covariance_root=estimates.root.tolist(),
        df=estimates.df,
        rows=fit.n,
        sigma=sigma,
        widest_se=_compute_max_fitted_se(model, estimates),
        variance_function=function,
        shape=quantiles,
        residual_points=compute_quantile_bin_means(
            standardized * (not (fit.is_perfect or model.glm))
        ),
        smearing=smearing if smearing and math.isfinite(smearing) else None,
        family=model.family.name,
        theta=model.family.theta,
        dispersion=fit.residual_scale**2 if model.glm and is_dispersed else 1.0,
    )


def _compute_max_fitted_se(model: Model, estimates: Estimates) -> float:
    variances = compute_row_squares(model.fit.qr.compact_q, model.fit.qr.r @ estimates.root)
    return math.sqrt((variances / model.root_weights**2).max())


def _build_layout(model: Model) -> ColumnLayout:
    sample, order = model.sample, model.sample.order
    columns = find_columns(model.quantity, *model.formula.variables)
    used_keys = [column.key for column in (*columns, *model.formula.inputs)]
    text_levels = {
        name: values.levels
        for name in used_keys
        if isinstance(values := sample.columns[name], Factor)
    }
    numeric_factors = [
        name for name in used_keys if name in model.factors and name not in text_levels
    ]
    weight = float(np.median(sample.root_weights[sample.subsample_indices]) ** 2)
    weights, is_expression = sample.weights_column, not isinstance(sample.weights, Column | None)
    if model.glm:  # only a trial count affects the intervals
        trials = model.glm.solution.response.trials
        weight, weights = float(np.median(trials)), weights if np.ndim(trials) else None
        if isinstance(model.quantity, Proportion):
            weights, is_expression = str(model.quantity.right), True
    return ColumnLayout(
        ranges={name: _compute_range(values) for name, values in model.numeric_predictors.items()},
        levels=text_levels,
        numeric_levels={name: to_factor(sample.columns[name]).levels for name in numeric_factors},
        dates=tuple(sorted(sample.labels.dates & {*model.formula.names, order.time_column})),
        time=order.time_column,
        latest=None if order.times is None else float(order.times.max()),
        series=order.series_column,
        weights=weights,
        is_weight_expression=is_expression,
        typical_weight=float(f"{weight:.2g}") if sample.labels.redact else weight,
    )


def _compute_range(values: Array) -> tuple[float, float]:
    return float(values.min()), float(values.max())
