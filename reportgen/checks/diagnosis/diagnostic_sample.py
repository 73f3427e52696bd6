"""A model restricted to the rows used for diagnostics, with cached predictor values."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array, Factor, Values, estimate_median, to_factor
from reportgen.model.absorption import Indicators, build_indicators
from reportgen.model.model import Model


class DiagnosticSample(Struct, frozen=True, dict=True):
    model: Model
    rows: Array

    def get_cached[T](self, kind: str, name: str, compute: Callable[[], T]) -> T:
        """Cache `compute()` for the column `name`, across the candidate models with these rows."""
        key, cache = (kind, name), self._cache
        if key not in cache:
            cache[key] = compute()
        return cache[key]  # type: ignore[no-any-return]

    @cached_property
    def _cache(self) -> dict[Any, Any]:
        """Rows with added outliers rarely recur, so their entries are released with the model."""
        sample = self.model.sample
        return sample.cache if np.array_equal(self.rows, sample.subsample_indices) else {}

    @cached_property
    def root_weights(self) -> Array:
        return np.asarray(self.model.root_weights[self.rows])

    @cached_property
    def indicators(self) -> Indicators | None:
        return build_indicators(self.model, self.rows)

    def apply_weights(self, columns: Array) -> Array:
        """Weight `columns` relative to the median, so that rank tolerances are scale-invariant."""
        weights = self._relative_root_weights
        return columns if weights is None else np.asarray(columns * weights[:, None])

    @cached_property
    def _relative_root_weights(self) -> Array | None:
        weights = self.root_weights
        return weights / estimate_median(weights) if np.ptp(weights) else None

    @cached_property
    def steps(self) -> Array:
        return np.asarray(self.model.sample.order.steps[self.rows])

    @cached_property
    def is_consecutive(self) -> Array:
        """For each row after the first, whether it is one time step after the previous row."""
        return np.asarray(np.diff(self.steps) == 1)

    @cached_property
    def clusters(self) -> Factor | None:
        sample = self.model.sample
        return sample.clusters[self.rows] if sample.cluster_column and sample.clusters else None

    @cached_property
    def predictors(self) -> dict[str, Values]:
        """Untransformed values; a numeric column used as a factor is converted to a Factor."""
        return {name: self._get_predictor(name) for name in self.model.formula.terms_by_predictor}

    def _get_predictor(self, name: str) -> Values:
        values = self.model.sample.columns[name]
        if name in self.model.factors:
            return self.get_cached("factor", name, lambda: to_factor(values)[self.rows])
        return self.get_cached("values", name, lambda: values[self.rows])
