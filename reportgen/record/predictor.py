"""The parameters from which a saved report predicts."""

from typing import Any

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array
from reportgen.record.conformal import Bounds, ConformalInterval, MedianCorrection
from reportgen.record.transform import ResponseTransform
from reportgen.record.variance import VarianceFunction

# Standard errors of the fitted value, in units of sigma, at which error quantiles are tabulated.
RELATIVE_SE_GRID = (0.0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)


class ColumnLayout(Struct, frozen=True):
    """The columns as they were in the fit, with dates as days since 1970.

    `levels` is for text columns, and `numeric_levels` for numeric columns used as factors.
    """

    ranges: dict[str, tuple[float, float]]
    levels: dict[str, tuple[str, ...]]
    numeric_levels: dict[str, tuple[str, ...]]
    dates: tuple[str, ...]
    time: str | None
    latest: float | None
    series: str | None
    weights: str | None
    typical_weight: float
    is_weight_expression: bool = False  # `weights` is an expression, not a column name


class ErrorQuantiles(Struct, frozen=True):
    """Quantiles of non-normal errors, in units of sigma.

    `low` and `high` have one value for each tabulated relative standard error s of the fitted
    value, divided by sqrt(1 + s²).
    """

    median: float
    low: tuple[float, ...]
    high: tuple[float, ...]

    def interpolate_limits(self, relative_se: Array) -> tuple[Array, Array]:
        low, high = (
            np.interp(relative_se, RELATIVE_SE_GRID, quantiles) * np.hypot(1, relative_se)
            for quantiles in (self.low, self.high)
        )
        return low, high


class Extrapolation(Struct, frozen=True):
    """How the forms that the search chose continue beyond the data.

    `curved_predictors` follow their tangents, or with `is_exact` only where they are undefined.
    With `has_response_tangents`, so does the inverse transformation beyond `response_range`.
    """

    response_range: tuple[float, float]
    has_response_tangents: bool
    curved_predictors: tuple[str, ...]
    is_exact: bool


class PredictorRecord(Struct, frozen=True):
    """`quantity` is the response in original units. `state` has levels, knots and centres by term.

    `kept` indexes the design columns that have a coefficient, and `aliases` expresses the others
    in terms of them. `covariance_root` times its transpose is the coefficients' covariance.
    `widest_se` is the maximum standard error of a fitted value. `shape` is null for normal errors.
    `smearing` is Duan's factor, for a log response with constant variance.
    `prediction_df` replaces the two df of the prediction interval under clustering. In another
    `family`, `scale` is the link, and `dispersion` multiplies a variance that failed its check.
    """

    formula: str
    quantity: str
    layout: ColumnLayout
    state: dict[str, Any]
    scale: ResponseTransform
    kept: list[int]
    aliases: list[list[float]]
    coefficients: list[float]
    covariance_root: list[list[float]]
    df: int
    rows: int
    sigma: float
    widest_se: float
    variance_function: VarianceFunction | None
    shape: ErrorQuantiles | None
    residual_points: tuple[float, ...]
    smearing: float | None
    prediction_df: float | None = None
    extrapolation: Extrapolation | None = None
    bounds: Bounds = (None, None)
    median_correction: MedianCorrection | None = None
    conformal_interval: ConformalInterval | None = None
    family: str = "gaussian"
    theta: float | None = None
    dispersion: float = 1.0
