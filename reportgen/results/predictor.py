"""Point predictions and intervals from the parameters that a record stores."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from reportgen.core.arrays import Array, Columns
from reportgen.data.table import Table
from reportgen.formula.design import plan_design
from reportgen.formula.evaluate import evaluate_numeric
from reportgen.formula.parser import parse_formula
from reportgen.model.covariance import Estimates
from reportgen.model.distributions import compute_t_critical
from reportgen.model.family import get_discrete_family
from reportgen.model.variance import FITTED_COVARIATE
from reportgen.record.predictor import PredictorRecord
from reportgen.results.discrete_prediction import predict_discrete
from reportgen.results.extrapolation import (
    apply_transform,
    extrapolate_design,
    invert_with_tangents,
)
from reportgen.results.new_rows import NewRows, read_new_rows
from reportgen.results.prediction_notes import PredictionNote


class Predictor(PredictorRecord, frozen=True):
    @property
    def columns(self) -> list[str]:
        return [column.name for column in parse_formula(self.formula).inputs]

    def predict(self, table: Table) -> pd.DataFrame:
        new = read_new_rows(table, parse_formula(self.formula), self.layout)
        return self.predict_rows(new).set_axis(table.frame.index)

    def predict_rows(self, new: NewRows) -> pd.DataFrame:
        full, offset = self._build_matrix(new.columns)
        if expression := parse_formula(self.formula).offset:
            with np.errstate(all="ignore"):
                offset = offset + evaluate_numeric(expression, new.columns, self.state)
        is_defined = np.isfinite(full).all(axis=1) & np.isfinite(offset)
        full[~is_defined] = np.nan
        x, aliased = full[:, self.kept], np.delete(full, self.kept, axis=1)
        predictions = self.predict_design(x, new.columns, new.weights, offset)
        implied = x @ np.reshape(self.aliases, (-1, len(self.kept))).T
        is_estimable = np.isclose(aliased, implied, atol=1e-6).all(axis=1)
        has_high_leverage = self._get_estimates().compute_se(x) > self.widest_se * 1.05
        notes = np.full(len(x), "", dtype=object)
        for mask, note in (  # in ascending precedence
            (has_high_leverage | ~is_estimable, PredictionNote("high_leverage")),
            *new.range_notes,
            (~is_defined, PredictionNote("undefined")),
            *new.missing_notes,
        ):
            notes[mask] = str(note)
        extrapolated = notes.astype(bool) & ~new.is_incomplete
        return pd.DataFrame({**predictions, "extrapolated": extrapolated, "note": notes})

    def _build_matrix(self, columns: Columns) -> tuple[Array, Array | float]:
        """Return the design matrix with its aliased columns, and an offset to the fitted values."""
        design, rule = (
            plan_design(parse_formula(self.formula), columns, self.state),
            self.extrapolation,
        )
        if not (rule and rule.curved_predictors):
            return design.build_matrix(columns), 0.0
        coefficients = np.zeros(design.width)
        coefficients[self.kept] = self.coefficients
        ranges = {name: self.layout.ranges[name] for name in rule.curved_predictors}
        return extrapolate_design(design.build_matrix, columns, ranges, coefficients, rule.is_exact)

    def predict_design(
        self, x: Array, columns: Columns, weights: Array | float = 1.0, offset: Array | float = 0.0
    ) -> dict[str, Array]:
        """Return predictions in original units for the design matrix `x`."""
        fitted = x @ np.array(self.coefficients) + offset
        if (rule := self.extrapolation) and rule.has_response_tangents:
            limited = invert_with_tangents(self.scale, fitted, *rule.response_range)
            is_limited = limited != self.scale.invert(fitted)
            fitted = np.where(is_limited, apply_transform(self.scale, limited), fitted)
        se = self._get_estimates().compute_se(x)
        if self.family == "gaussian":
            predictions = self._predict_gaussian(fitted, se, columns, weights)
        else:
            predictions = predict_discrete(self, fitted, se, compute_t_critical(self.df), weights)
        predictions |= self._compute_corrected_columns(predictions)
        return {name: np.clip(values, *self.bounds) for name, values in predictions.items()}

    def compute_response_variance(self, mean: Array, trials: Array | float) -> Array:
        """The variance of a new binomial or count response."""
        variance = get_discrete_family(self.family, self.theta).compute_variance(mean)
        return np.asarray(self.dispersion * variance / trials)

    def _compute_corrected_columns(self, modelled: dict[str, Array]) -> dict[str, Array]:
        """Return the columns that the corrections from held-out rows replace."""
        median = model_median = modelled["median"]
        low, high = modelled["pi_low"], modelled["pi_high"]
        corrected = {}
        if correction := self.median_correction:
            median = median + np.interp(model_median, correction.knots, correction.shifts)
            se = np.interp(model_median, correction.knots, correction.se)
            margin = compute_t_critical(self.rows) * se
            corrected = {
                "median": median,
                "ci_low": median - np.hypot(model_median - modelled["ci_low"], margin),
                "ci_high": median + np.hypot(modelled["ci_high"] - model_median, margin),
            }
        if interval := self.conformal_interval:
            low, high = interval.compute_limits(model_median, median, high - low, self.bounds)
        if correction or interval:
            corrected |= {"pi_low": np.minimum(low, median), "pi_high": np.maximum(high, median)}
        return corrected

    def _predict_gaussian(
        self, fitted: Array, se: Array, columns: Columns, weights: Array | float
    ) -> dict[str, Array]:
        t, invert = compute_t_critical(self.df), self._build_inverse(fitted)
        sigma = np.full(len(fitted), self.sigma) / np.sqrt(weights)
        if self.variance_function:
            sigma *= self.variance_function.compute_relative_sigma(
                {**columns, FITTED_COVARIATE: fitted}
            )
        centre, centre_se = fitted, se
        upper_offset = np.hypot(compute_t_critical(self.rows - len(self.kept)) * sigma, t * se)
        if self.prediction_df:
            upper_offset = compute_t_critical(self.prediction_df) * np.hypot(sigma, se)
        lower_offset = -upper_offset
        if self.shape:
            centre = fitted + sigma * self.shape.median
            centre_se = np.hypot(se, sigma * np.sqrt((np.pi / 2 - 1) / self.rows))
            # The residuals already include the sampling error of the intercept.
            relative_se = np.sqrt(np.maximum((se / sigma) ** 2 - 1 / self.rows, 0))
            lower_offset, upper_offset = (
                sigma * limit for limit in self.shape.interpolate_limits(relative_se)
            )
        ci = np.sort([invert(centre + side * t * centre_se) for side in (-1, 1)], axis=0)
        pi = np.sort([invert(fitted + d) for d in (lower_offset, upper_offset)], axis=0)
        mean, *mean_ci = (
            self._compute_mean(fitted + side * t * se, sigma, invert) for side in (0, -1, 1)
        )
        return {
            "median": invert(centre),
            "mean": mean,
            "ci_low": ci[0],
            "ci_high": ci[1],
            "pi_low": pi[0],
            "pi_high": pi[1],
            "mean_ci_low": np.minimum(*mean_ci),
            "mean_ci_high": np.maximum(*mean_ci),
        }

    def _compute_mean(self, fitted: Array, sigma: Array, invert: Callable[[Array], Array]) -> Array:
        """Smearing estimate (Duan 1983): the mean of the back-transformed fit plus each error."""
        if self.scale.form == "none" or self.smearing:
            return invert(fitted) * (self.smearing or 1)
        total = np.zeros(len(fitted))
        for point in self.residual_points:
            total += invert(fitted + sigma * point)
        return total / len(self.residual_points)

    def _build_inverse(self, fitted: Array) -> Callable[[Array], Array]:
        """Far beyond the data, continue straight a searched scale, or one that has a pole."""
        steps, rule = self.scale.steps, self.extrapolation
        has_pole = any(s.kind == "exp" or (s.kind == "power" and s.by < 0) for s in steps)
        if not (rule and (has_pole or rule.has_response_tangents)):
            return self.scale.invert
        low, high = rule.response_range
        if rule.has_response_tangents:  # `fitted` follows its tangent already
            median = self.scale.invert(fitted)
            low, high = np.minimum(low, median), np.maximum(high, median)
        return lambda z: invert_with_tangents(self.scale, z, 2 * low - high, 2 * high - low)

    def _get_estimates(self) -> Estimates:
        return Estimates(np.array(self.coefficients), np.array(self.covariance_root), self.df)
