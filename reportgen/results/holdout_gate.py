"""Decides whether a model fails on held-out rows. A failure needs significance and effect size."""

import numpy as np
import pandas as pd
from msgspec import Struct
from scipy import special

from reportgen.core.arrays import Array, Factor
from reportgen.data.table import Table
from reportgen.formula.evaluate import evaluate_numeric
from reportgen.formula.parser import parse_formula
from reportgen.formula.tree import find_columns
from reportgen.model.discrete_response import encode_events
from reportgen.model.distributions import compute_t_p_value
from reportgen.results.new_rows import match_levels, read_new_column, read_new_rows
from reportgen.results.predictor import Predictor

_ALPHA = 0.005  # for each of the two tests
_NOMINAL_MISS_RATE, _MAX_MISS_RATE = 0.05, 0.1
_MAX_BIAS = 0.5  # in standard deviations of the prediction error
_MAX_RELATIVE_BIAS = 0.25  # of a binomial or count model's expected value
_INTERVAL_WIDTH = 3.92  # of a 95% interval, in standard deviations
_RELATIVE_TOLERANCE = 1e-9  # an exact fit has intervals of zero width


class HoldoutRows(Struct, frozen=True):
    observed: Array
    predicted: pd.DataFrame
    weights: Array
    trials: Array | float

    @property
    def actual(self) -> Array:
        """This and `expected` can be summed: for a proportion, they count its events."""
        return self.observed * self.trials

    @property
    def expected(self) -> Array:
        """The predicted mean, or the median where the mean is unbounded."""
        mean = self.predicted["mean"].to_numpy()
        return np.where(np.isfinite(mean), mean, self.predicted["median"]) * self.trials


class UnpredictableRows(Struct, frozen=True):
    """Fewer than half of the rows that have a response can be predicted."""

    row_count: int
    response_count: int


class Miscalibration(Struct, frozen=True):
    row_count: int
    miss_count: int  # rows outside their 95% prediction intervals
    is_undercovered: bool
    bias: float  # the mean standardized error (observed - predicted), or 0 if negligible


type HoldoutFailure = UnpredictableRows | Miscalibration


def read_response(predictor: Predictor, table: Table) -> Array:
    """The response in original units, NaN where unavailable."""
    quantity, layout = parse_formula(f"{predictor.quantity} ~ 1").response, predictor.layout
    columns = {
        column.key: read_new_column(table, column, layout) for column in find_columns(quantity)
    }
    for name, values in columns.items():
        if isinstance(values, Factor):  # a response with two levels
            columns[name] = encode_events(match_levels(values, layout.levels[name]))
    with np.errstate(all="ignore"):
        return evaluate_numeric(quantity, columns, predictor.state)


def predict_holdout_rows(predictor: Predictor, table: Table) -> HoldoutRows:
    """One entry for each row of `table`, NaN where unavailable."""
    observed, layout = read_response(predictor, table), predictor.layout
    new_rows = read_new_rows(table, parse_formula(predictor.formula), layout, skip_unseen=True)
    return HoldoutRows(
        observed,
        predictor.predict_rows(new_rows),
        np.broadcast_to(new_rows.weights, observed.shape),
        new_rows.weights if predictor.family == "binomial" else 1.0,
    )


def find_holdout_failure(predictor: Predictor, table: Table) -> HoldoutFailure | None:
    rows = predict_holdout_rows(predictor, table)
    has_response = np.isfinite(rows.observed)
    is_scored = has_response & rows.predicted["median"].notna().to_numpy()
    observed, predicted = rows.observed[is_scored], rows.predicted[is_scored]
    row_count, response_count = len(observed), int(has_response.sum())
    if 2 * row_count < response_count:
        return UnpredictableRows(row_count, response_count)
    tolerance = _RELATIVE_TOLERANCE * np.abs(observed).max()
    low, high = predicted["pi_low"].to_numpy(), predicted["pi_high"].to_numpy()
    miss_count = int(np.sum(~((low - tolerance <= observed) & (observed <= high + tolerance))))
    is_undercovered = (
        miss_count > _MAX_MISS_RATE * row_count
        and compute_miss_p(miss_count, row_count, predictor.rows - len(predictor.kept)) < _ALPHA
    )
    if predictor.family == "gaussian":
        bias = _measure_bias(observed, predicted, tolerance, predictor.df)
    else:
        bias = _measure_discrete_bias(observed, predicted, predictor, rows.weights[is_scored])
    if is_undercovered or bias:
        return Miscalibration(row_count, miss_count, is_undercovered, bias)
    return None


def compute_miss_p(miss_count: int, row_count: int, residual_df: int) -> float:
    """Beta-binomial upper tail: all intervals share one fit, so their miss rate is random.

    The beta distribution is that of the coverage of a tolerance interval (Wilks 1941).
    """
    a, b = (residual_df + 1) * _NOMINAL_MISS_RATE, (residual_df + 1) * (1 - _NOMINAL_MISS_RATE)
    misses = np.arange(miss_count, row_count + 1)
    hits = row_count - misses
    log_binomial = -np.log(row_count + 1) - special.betaln(misses + 1, hits + 1)
    log_beta_ratio = special.betaln(misses + a, hits + b) - special.betaln(a, b)
    return float(np.exp(log_binomial + log_beta_ratio).sum())


def _measure_discrete_bias(
    observed: Array, predicted: pd.DataFrame, predictor: Predictor, trials: Array
) -> float:
    """As `_measure_bias`. A discrete interval can have zero width, so use the family's variance."""
    mean, low, high = predicted[["mean", "mean_ci_low", "mean_ci_high"]].to_numpy().T
    variance = max(
        float(predictor.compute_response_variance(mean, trials).mean()), np.var(observed - mean)
    )
    difference = float(np.mean(observed - mean))
    se = np.hypot(np.sqrt(variance / len(mean)), np.mean(high - low) / _INTERVAL_WIDTH)
    bias = difference / float(np.sqrt(variance))
    # A rare event's rate can double within a small fraction of a standard deviation.
    is_large = abs(bias) > _MAX_BIAS or abs(difference) > _MAX_RELATIVE_BIAS * mean.mean()
    return bias if is_large and compute_t_p_value(difference / se, predictor.df) < _ALPHA else 0.0


def _measure_bias(observed: Array, predicted: pd.DataFrame, tolerance: float, df: int) -> float:
    """The mean standardized error if it is significant and exceeds _MAX_BIAS, otherwise 0."""
    width = (predicted["pi_high"] - predicted["pi_low"]).to_numpy()
    is_bounded = np.isfinite(width) & np.isfinite(predicted["mean"].to_numpy())
    if not is_bounded.any():
        return 0.0
    predicted, width = predicted[is_bounded], np.maximum(width[is_bounded], tolerance or 1e-300)
    errors = (observed[is_bounded] - predicted["mean"].to_numpy()) / width * _INTERVAL_WIDTH
    # The estimation error of the fit is common to all rows, so it does not average out.
    fit_se = np.mean((predicted["ci_high"] - predicted["ci_low"]).to_numpy() / width)
    bias = float(errors.mean())
    se = np.sqrt(max(float(errors.var()), 1) / len(errors) + fit_se**2)
    return bias if abs(bias) > _MAX_BIAS and compute_t_p_value(bias / se, df) < _ALPHA else 0.0
