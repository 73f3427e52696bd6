"""The working correlation of the errors: AR(1) in the row order, or exchangeable in clusters."""

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array

_MAX_CORRELATION = 0.95
_NEGLIGIBLE_CORRELATION = 0.005


class Dependence(Struct, frozen=True):
    steps: Array
    clusters: Array | None
    autocorrelation: float
    intraclass_correlation: float

    def compute_inflation(self, weights: Array, rows: Array | slice = slice(None)) -> Array:
        """For each column of `weights`, var(weights @ errors[rows]) relative to independence."""
        total = np.maximum((weights**2).sum(axis=0), 1e-300)
        steps, serial, lag = self.steps[rows], np.zeros(weights.shape[1]), 1
        while lag < len(steps) and self.autocorrelation**lag > _NEGLIGIBLE_CORRELATION:
            correlations = self.autocorrelation**lag * (steps[lag:] - steps[:-lag] == lag)
            serial += 2 * correlations @ (weights[lag:] * weights[:-lag])
            lag += 1
        clustered = np.zeros(weights.shape[1])
        if self.clusters is not None:
            sums = np.array([np.bincount(self.clusters[rows], column) for column in weights.T])
            clustered = self.intraclass_correlation * ((sums**2).sum(axis=1) - total)
        return np.asarray(1 + np.maximum(np.maximum(serial, clustered), 0) / total)

    def count_effective_rows(self, row_count: float) -> float:
        return row_count * (1 - self.autocorrelation) / (1 + self.autocorrelation)


def estimate_dependence(
    residuals: Array,
    rank: int,
    steps: Array,
    clusters: Array | None,
    earlier_estimate: tuple[float, int],
) -> Dependence:
    """`earlier_estimate` is the autocorrelation and the count of the rows not in `residuals`."""
    row_count, (earlier_correlation, earlier_count) = len(residuals), earlier_estimate
    variance = float(residuals @ residuals) / row_count or 1.0
    is_adjacent = np.diff(steps) == 1
    products = float((residuals[1:] * residuals[:-1])[is_adjacent].sum()) / variance
    pair_count = max(int(is_adjacent.sum()) + earlier_count, 1)
    correlation = (products + earlier_correlation * earlier_count) / pair_count
    # Residuals understate it (Kendall 1954), more so for each fitted coefficient.
    correlation += (1 + 3 * correlation + rank * max(correlation, 0)) / pair_count
    intraclass = 0.0
    if clusters is not None:
        sums, sizes = np.bincount(clusters, residuals), np.bincount(clusters)
        intraclass = (sums @ sums / variance - row_count) / max(sizes @ (sizes - 1), 1)
    serial, intraclass = np.clip([correlation, intraclass], 0, _MAX_CORRELATION).tolist()
    return Dependence(steps, clusters, serial, intraclass)
