"""Typical values of the predictors, and the model's design at values that vary from them."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from msgspec import Struct

from reportgen.core import formatting
from reportgen.core.arrays import Array, Factor, Values, compute_quantiles, to_factor
from reportgen.core.disclosure import compute_inner_range
from reportgen.formula.evaluate import evaluate_numeric
from reportgen.model.aliasing import AliasedColumns
from reportgen.model.model import Model
from reportgen.results.averaging import AverageDesign, RowAverager, Settings

_MIN_STEP_COUNT = 1.5  # per standard deviation


class ReferenceGrid(Struct, frozen=True, dict=True):
    model: Model

    @cached_property
    def factors(self) -> dict[str, Factor]:
        return {name: to_factor(self.model.sample.columns[name]) for name in self.model.factors}

    @cached_property
    def sorted_values(self) -> dict[str, Array]:
        rows = self.model.sample.subsample_indices
        return {
            name: np.sort(values[rows]) for name, values in self.model.numeric_predictors.items()
        }

    @cached_property
    def values(self) -> dict[str, float | str]:
        """The mode of each factor, and the rounded median of each numeric predictor."""
        modes = {name: f.levels[f.count_levels().argmax()] for name, f in self.factors.items()}
        return {**modes, **{name: self.get_quantile(name, 0.5) for name in self.sorted_values}}

    def get_quantile(self, name: str, probability: float) -> float:
        values = self.sorted_values[name]
        return self.round_value(name, float(values[round(probability * (len(values) - 1))]))

    def round_value(self, name: str, value: float, unit: float = math.inf) -> float:
        """Round to at most `unit` and a quarter of the IQR, within the column's range."""
        values = self.sorted_values[name]
        low, high = compute_quantiles(values, [0.25, 0.75])
        spread = (high - low) or (values[-1] - values[0])
        if values[0] > 0:
            spread = min(spread, value)
        min_decimals = -formatting.get_magnitude(min(spread / 4, unit))
        if name in self.model.sample.labels.years:
            min_decimals = max(min_decimals, 0)
        for decimals in range(min_decimals, min_decimals + 3):
            if values[0] <= round(value, decimals) <= values[-1]:
                return round(value, decimals)
        return value

    def get_typical_range(self, name: str) -> tuple[float, float]:
        """A low and a high value: the quartiles, or wider where those are equal."""
        for probability in (0.25, 0.1, 0.01):
            low, high = (
                self.get_quantile(name, probability),
                self.get_quantile(name, 1 - probability),
            )
            if low < high:
                return low, high
        values = self.model.numeric_predictors[name]
        if self.model.sample.labels.redact:  # the extremes are single rows' values
            return compute_inner_range(values)
        return float(values.min()), float(values.max())

    def choose_step(self, name: str) -> float:
        """The increment for which a slope is reported: a power of ten, or a calendar period."""
        values = self.sorted_values[name]
        low, high = self.get_typical_range(name)
        spread = min(values.std(), high - low) or high - low or 1.0
        if name in self.model.sample.labels.dates:
            return next((days for days in (365.25, 7.0, 1.0) if spread >= days / 2), 1 / 24)
        step = 10.0 ** math.floor(math.log10(spread / _MIN_STEP_COUNT))
        return max(step, 1.0) if (values == values.round()).all() else step

    def build_columns(
        self, varied: Mapping[str, Array | float | str], row_count: int
    ) -> dict[str, Values]:
        """Every other predictor is at its typical value."""
        columns: dict[str, Values] = {}
        for name, value in (self.values | dict(varied)).items():
            original = self.model.sample.columns[name]
            if isinstance(original, Factor):
                codes = [original.levels.index(level) for level in np.atleast_1d(value)]
                columns[name] = Factor(np.broadcast_to(codes, row_count), original.levels)
            else:
                columns[name] = np.broadcast_to(np.asarray(value, dtype=float), row_count)
        return columns

    def build_design(self, varied: Mapping[str, Array | float | str], row_count: int) -> Array:
        return self.model.design.build_matrix(self.build_columns(varied, row_count))[
            :, self.model.fit.qr.independent_columns
        ]

    @cached_property
    def coefficient_indices(self) -> dict[str, Array]:
        """For each predictor, the coefficients of the terms that contain it."""
        model = self.model
        by_term = {b.term: model.get_coefficient_indices(b.columns) for b in model.design.blocks}
        return {
            name: np.concatenate([by_term[term] for term in terms])
            for name, terms in model.formula.terms_by_predictor.items()
        }

    def get_levels(self, name: str) -> list[float | str]:
        """The levels of a factor or the values of a two-valued predictor; otherwise empty."""
        if name in self.factors:
            return list(self.factors[name].levels)
        if name not in self.sorted_values or self.model.sample.count_distinct(name) > 2:
            return []
        values = np.unique(self.model.numeric_predictors[name])
        return values.tolist() if len(values) == 2 else []

    @cached_property
    def row_offsets(self) -> Array:
        """Each row's offset term, on the model scale."""
        model, offset = self.model, self.model.formula.offset
        values = evaluate_numeric(offset, model.sample.columns, model.design.state) if offset else 0
        return np.broadcast_to(values, model.fit.n)

    @cached_property
    def averager(self) -> RowAverager:
        sample = self.model.sample
        rows = np.arange(len(sample))
        return RowAverager(self.model, rows, sample.subsample_indices, self.row_offsets)

    def average_design(self, varied: Settings, coefficients: Array | None = None) -> AverageDesign:
        return self.averager.average_design(varied, coefficients)

    def is_estimable(self, full_row: Array) -> bool:
        """Whether the data determine a row, or a difference of rows, of the full design."""
        return not len(self._aliased_columns.columns) or self._aliased_columns.is_estimable(
            full_row
        )

    @cached_property
    def _aliased_columns(self) -> AliasedColumns:
        return AliasedColumns.from_model(self.model)
