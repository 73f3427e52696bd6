"""Actual against expected totals over the test rows, as in ASHRAE Guideline 14 and IPMVP."""

import math

import numpy as np
import pandas as pd
from msgspec import Struct

from reportgen.core.arrays import Array
from reportgen.data.columns import find_column, get_column_labels, has_column
from reportgen.data.table import Table
from reportgen.inputs.load import Inputs
from reportgen.model.autoregressive import fit_serial_errors
from reportgen.model.distributions import compute_t_critical
from reportgen.model.model import Model
from reportgen.model.order import count_gaps, to_numeric_array
from reportgen.model.variance import FITTED_COVARIATE
from reportgen.record.calibration import TotalsRecord
from reportgen.results.holdout_gate import predict_holdout_rows
from reportgen.results.new_rows import NewRows, read_new_rows
from reportgen.results.result import ModelResult

_MAX_PERIODS_PER_ROW = 4  # bounds the time grid of irregular rows


class Totals(Struct, frozen=True):
    """The arrays cover the scored test rows."""

    record: TotalsRecord
    actual: Array
    expected: Array
    times: Array | None  # None unless every row has a time
    follows_fit: bool
    extrapolated_count: int
    skipped_count: int


def compute_totals(result: ModelResult, inputs: Inputs, table: Table) -> Totals:
    model, predictor, estimates = result.model, result.predictor, result.estimator.estimates
    rows = predict_holdout_rows(predictor, table)
    is_scored = np.isfinite(rows.actual) & np.isfinite(rows.expected)
    actual, expected = rows.actual[is_scored], rows.expected[is_scored]
    times = read_times(model, table, is_scored)
    fitted_times = model.sample.order.times
    follows_fit = (
        times is not None and fitted_times is not None and times.min() > fitted_times.max()
    )

    new_rows = read_new_rows(table, model.formula, predictor.layout, skip_unseen=True)
    x = model.design.build_matrix(new_rows.columns)[:, model.fit.qr.independent_columns]
    with np.errstate(all="ignore"):  # the delta method
        means = rows.expected / rows.trials
        slopes = np.nan_to_num(1 / model.transform.compute_derivative(means), posinf=0, neginf=0)
        error_sds = _compute_error_sds(result, new_rows, x, means, slopes)
        error_sds = (error_sds * rows.trials)[is_scored]
    gradient = (slopes * rows.trials)[is_scored] @ x[is_scored]
    variance = float(estimates.compute_se(gradient) ** 2 + error_sds @ error_sds)
    if result.estimator.name == "cluster":
        groups = _read_group_codes(inputs, table, result.estimator.cluster_column, is_scored)[1]
        variance += _compute_cluster_covariance(model, error_sds, groups)
    if result.estimator.name not in ("classical", "hc3") and fitted_times is not None:
        series = _read_group_codes(inputs, table, model.sample.order.series_column, is_scored)
        variance = max(
            variance, _compute_serial_variance(model, gradient, error_sds, times, series)
        )
    margin = float(compute_t_critical(estimates.get_df(gradient))) * math.sqrt(variance)
    difference = float(actual.sum() - expected.sum())
    record = TotalsRecord(
        actual=float(actual.sum()),
        expected=float(expected.sum()),
        difference=difference,
        ci_low=difference - margin,
        ci_high=difference + margin,
        rows=len(actual),
        is_comparison=bool(inputs.settings.test_where or follows_fit),
    )
    extrapolated_count = int(rows.predicted["extrapolated"].to_numpy()[is_scored].sum())
    skipped_count = len(is_scored) - len(actual)
    return Totals(
        record, actual, expected, times, bool(follows_fit), extrapolated_count, skipped_count
    )


def read_times(model: Model, table: Table, mask: Array) -> Array | None:
    name = model.sample.order.time_column
    if not name or not has_column(table, name) or name in table.column_errors:
        return None
    column = table.frame[find_column(table, name)][mask]
    has_times = column.dtype.kind == ("M" if name in model.sample.labels.dates else "f")
    return to_numeric_array(column) if has_times and len(column) and not column.hasnans else None


def _compute_error_sds(
    result: ModelResult, new_rows: NewRows, x: Array, means: Array, slopes: Array
) -> Array:
    """The standard deviation of each new response, in original units."""
    predictor = result.predictor
    if result.model.glm:
        return np.asarray(np.sqrt(predictor.compute_response_variance(means, new_rows.weights)))
    sds = predictor.sigma * np.abs(slopes) / np.sqrt(new_rows.weights)
    if predictor.variance_function:
        covariates = {**new_rows.columns, FITTED_COVARIATE: x @ predictor.coefficients}
        sds = sds * predictor.variance_function.compute_relative_sigma(covariates)
    if result.model.transform.is_multiplicative:  # lognormal
        sds = np.abs(means) * np.sqrt(np.expm1((sds / means) ** 2))
    return np.asarray(sds)


def _read_group_codes(
    inputs: Inputs, table: Table, name: str | None, mask: Array
) -> tuple[Array | None, Array | None]:
    """Common codes of column `name`, for `inputs.table` and the `mask` rows of `table`."""
    if not name:
        return None, None
    fitted = get_column_labels(inputs.table, name)
    parts = [fitted, get_column_labels(table, name)[mask]] if has_column(table, name) else [fitted]
    codes = pd.factorize(pd.concat(parts), use_na_sentinel=False)[0]
    return codes[: len(fitted)], codes[len(fitted) :] if len(parts) > 1 else None


def _compute_cluster_covariance(model: Model, error_sds: Array, groups: Array | None) -> float:
    """The sum of the covariances of distinct test rows, under exchangeable correlation."""
    clusters, residuals = model.sample.clusters, model.fit.residuals
    assert clusters
    sizes, sums = clusters.count_levels(), np.bincount(clusters.codes, residuals)
    pair_count = float(sizes @ (sizes - 1.0))
    if not pair_count:
        return 0.0
    # The fit removes one cluster's share of the between-cluster variance.
    between = sums @ sums * len(sizes) / (len(sizes) - 1) - model.fit.rss
    correlation = np.clip(between / pair_count / model.fit.sigma**2, 0, 1)
    if groups is None:  # assume clusters of the fitted size
        groups = np.arange(len(error_sds)) // math.ceil(sizes.mean())
    return float(
        correlation * (np.sum(np.bincount(groups, error_sds) ** 2) - error_sds @ error_sds)
    )


def _compute_serial_variance(
    model: Model,
    gradient: Array,
    error_sds: Array,
    times: Array | None,
    series: tuple[Array | None, Array | None],
) -> float:
    """The difference is a linear filter of the fitted and the test rows' errors. Its variance is
    the integral of the squared gain times their spectrum, which stays finite near a unit root.
    """
    fit, order = model.fit, model.sample.order
    assert order.times is not None
    gaps, distinct_times = count_gaps(order), np.unique(order.times)
    if fit.is_perfect or len(distinct_times) < 2:
        return 0.0
    errors = fit_serial_errors(fit.qr.q, fit.residuals, gaps, 0)
    whitened = errors.whiten(np.column_stack([fit.qr.q, fit.residuals]), gaps)
    innovations = (
        whitened[:, -1] - whitened[:, :-1] @ np.linalg.lstsq(whitened[:, :-1], whitened[:, -1])[0]
    )
    step = float(np.median(np.diff(distinct_times)))
    if times is None:  # assume that the rows directly follow the fitted ones
        times = distinct_times[-1] + step * np.arange(1, len(error_sds) + 1)
    elapsed = np.concatenate([order.times, times])
    elapsed -= elapsed.min()
    step = max(step, elapsed.max() / (_MAX_PERIODS_PER_ROW * len(elapsed)))
    periods = np.rint(elapsed / step).astype(int)
    codes = np.zeros(len(periods), dtype=int)
    if series[0] is not None:
        codes[: fit.n] = series[0][model.sample.row_indices]
        codes[fit.n :] = 0 if series[1] is None else series[1]
    loadings = np.concatenate([-fit.qr.q @ (gradient @ fit.qr.r_inverse), error_sds / fit.sigma])
    # Midpoint frequencies avoid the pole at zero.
    size = 4 * (int(periods.max()) + 1)
    rotation = np.exp(-2j * np.pi * (np.arange(size) + 0.5) / size)
    spectrum = 1 / np.abs(1 - errors.ar1_coefficient * rotation) ** 2 + errors.noise_ratio
    spectrum /= np.abs(np.polyval([*(-a for a in errors.ar_coefficients[::-1]), 1], rotation)) ** 2
    filters = np.zeros((codes.max() + 1, size // 4))
    np.add.at(filters, (codes, periods), loadings)
    gains = np.abs(np.fft.fft(filters * np.exp(-1j * np.pi * np.arange(size // 4) / size), size))
    return float(innovations @ innovations / fit.df * np.mean((gains**2).sum(axis=0) * spectrum))
