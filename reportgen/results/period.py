"""The period that dated rows cover, its gaps and repeats, and its unusual rows."""

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array
from reportgen.core.periods import PeriodUnit, number_periods
from reportgen.model.distributions import compute_t_p_value
from reportgen.model.model import Model
from reportgen.results.estimators import compute_relative_sigma
from reportgen.results.result import ModelResult

_MIN_COVERAGE = 0.7  # of the periods in the range, for a series to count as regular
_MAX_REPEATED_SHARE = 0.2  # above this, several rows in a period are the design
_MAX_HOLIDAY_LENGTH = 2  # in working days
_LATEST_ALPHA = 0.002  # for the latest period, which is chosen in advance
_OUTLIER_ALPHA = 0.01  # for all the other rows together
_MAX_UNUSUAL_COUNT = 3


class UnusualRow(Struct, frozen=True):
    """`expected` is the prediction without this row. Both values are in original units."""

    index: int  # in the sample
    period: int
    actual: float
    expected: float


class Period(Struct, frozen=True):
    """Periods are numbered by `number_periods`."""

    unit: PeriodUnit
    start: int
    end: int
    is_regular: bool
    missing: tuple[int, ...]
    repeated: tuple[int, ...]
    unusual_rows: tuple[UnusualRow, ...]  # those of the latest period first


def summarize_period(result: ModelResult) -> Period | None:
    """None for undated rows, and under --redact, where a date could identify a row."""
    sample = result.model.sample
    if (days := sample.labels.days) is None or sample.labels.redact:
        return None
    unit = sample.labels.period_unit
    numbers = number_periods(days, unit)
    distinct = np.unique(numbers)
    expected = _list_expected_periods(distinct, unit)
    is_regular = bool(
        np.isin(distinct, expected).all() and len(distinct) >= _MIN_COVERAGE * len(expected)
    )
    missing = np.setdiff1d(expected, distinct) if is_regular else distinct[:0]
    if unit == "day" and len(expected) <= np.ptp(distinct):  # working days, which have holidays
        gaps = np.searchsorted(distinct, missing)
        missing = missing[np.bincount(gaps)[gaps] > _MAX_HOLIDAY_LENGTH]
    if any(each.lag for each in result.model.formula.inputs):
        missing = missing[:0]  # a lag drops rows that the table has
    series = (
        sample.clusters.codes if sample.clusters and sample.order.series_column else 0 * numbers
    )
    ordering = np.lexsort((numbers, series))
    is_repeat = (np.diff(numbers[ordering]) == 0) & (np.diff(series[ordering]) == 0)
    has_repeats = is_regular and is_repeat.mean() <= _MAX_REPEATED_SHARE
    return Period(
        unit,
        int(distinct[0]),
        int(distinct[-1]),
        is_regular,
        tuple(missing.tolist()),
        tuple(np.unique(numbers[ordering][1:][is_repeat]).tolist()) if has_repeats else (),
        _find_unusual_rows(result, numbers),
    )


def _list_expected_periods(distinct: Array, unit: PeriodUnit) -> Array:
    if unit == "time" or len(distinct) < 2:  # local times skip and repeat an hour each year
        return distinct[:0]
    step = int(np.quantile(np.diff(distinct), 0.5, method="lower"))
    periods = np.arange(distinct[0], distinct[-1] + 1, step)
    return periods[np.isin(periods % 7, distinct % 7)] if unit == "day" else periods


def _find_unusual_rows(result: ModelResult, numbers: Array) -> tuple[UnusualRow, ...]:
    """Tests externally studentized residuals, allowing for the fitted variance function."""
    model, fit = result.model, result.model.fit
    if fit.is_perfect or fit.df < 4 or model.is_binary:
        return ()
    relative_sigma = compute_relative_sigma(result.assessment)
    scales = np.ones(fit.n) if relative_sigma is None else relative_sigma
    errors, t = _studentize_residuals(model, scales)
    is_latest = numbers == numbers.max()
    candidates = np.flatnonzero(t > 3)  # no smaller value is significant
    p_values = compute_t_p_value(t[candidates], fit.df - 1)
    if model.glm:  # Pearson residuals of small counts have heavier tails than t
        z = fit.normalized_residuals[candidates]
        p_values = np.maximum(p_values, compute_t_p_value(z, fit.df - 1))
    limits = np.where(
        is_latest[candidates], _LATEST_ALPHA / is_latest.sum(), _OUTLIER_ALPHA / fit.n
    )
    indices = sorted(
        candidates[p_values < limits].tolist(), key=lambda i: (not is_latest[i], -t[i])
    )
    if result.verdicts["influence"].status == "ok" and result.verdicts["normality"].is_flagged:
        indices = [i for i in indices if is_latest[i]]  # the others are the distribution's tail
    fitted = model.fitted - (errors - fit.residuals) / model.root_weights
    expected = model.transform.invert(fitted)
    return tuple(
        UnusualRow(i, int(numbers[i]), float(model.observed[i]), float(expected[i]))
        for i in indices[:_MAX_UNUSUAL_COUNT]
    )


def _studentize_residuals(model: Model, scales: Array) -> tuple[Array, Array]:
    """Each row's leave-one-out error and its |t|. In a panel, relative to the row's own series."""
    fit, sample = model.fit, model.sample
    scaled, errors = fit.residuals / scales, fit.deleted_residuals
    leverage, series_variance = fit.qr.leverage, np.zeros(fit.n)
    codes = sample.clusters.codes if sample.clusters and sample.order.series_column else None
    if codes is not None:
        sizes = np.bincount(codes)[codes]
        scaled = scaled - np.bincount(codes, scaled)[codes] / sizes
        leverage = np.maximum(leverage, 1 / sizes)
        errors = scaled * scales / np.maximum(1 - leverage, 1e-9)
    squares = np.where(leverage < 1, scaled**2 / np.maximum(1 - leverage, 1e-9), 0)
    if codes is not None:
        remainder = np.bincount(codes, scaled**2)[codes] - squares
        series_variance = remainder / np.maximum(sizes - 2, 1)
    variance = np.maximum((scaled @ scaled - squares) / (fit.df - 1), series_variance)
    return errors, np.sqrt(squares / np.maximum(variance, 1e-12 * squares.max() + 1e-300))
