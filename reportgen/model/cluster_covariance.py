"""CR2 covariance (Bell and McCaffrey 2002) and its df (Pustejovsky and Tipton 2018).

All work is on the singular vectors of each cluster's block of q, so no n by n matrix is formed.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from msgspec import Struct, field

from reportgen.core.arrays import Array, Factor
from reportgen.model.covariance import Estimates, build_sandwich
from reportgen.model.least_squares import Fit

_MAX_LEVERAGE = 1 - 1e-9
_MIN_SPARSITY = 30  # coefficients per nonzero element of a contrast
_CHUNK_CELL_COUNT = 1_000_000
# Above this many operations, the small covariances between clusters are left out of the df.
_MAX_EXACT_COST = 20_000_000


class _Satterthwaite(Struct, frozen=True, dict=True):
    """Holds one row for each singular vector of each cluster, with a cluster's rows adjacent."""

    loadings: Array  # the right singular vector times its singular value
    adjustments: Array  # (1 - leverage)^(-1/2), or 0 for a direction that the fit absorbs
    cluster_starts: Array
    absorbed_root: Array  # the imputed covariance of those directions, relative to the errors'
    absorbed_df: float
    r_inverse: Array
    _df_cache: dict[bytes, float] = field(default_factory=dict)

    def __call__(self, contrasts: Array) -> float:
        """Satterthwaite's df for one contrast, and the df of Hotelling's T² for several."""
        if (key := contrasts.tobytes()) not in self._df_cache:
            self._df_cache[key] = self._compute_df(contrasts)
        return self._df_cache[key]

    def _compute_df(self, contrasts: Array) -> float:
        directions, z, absorbed_loadings = self._project_contrasts(contrasts)
        z *= (self.adjustments > 0)[:, None]
        absorbed = float(np.sum(absorbed_loadings**2))
        share = absorbed / (absorbed + float(np.sum(z * z)))
        if share > _MAX_LEVERAGE:
            return self.absorbed_df
        residual_df = self._match_moments(z, directions)
        inverse_df = (1 - share) ** 2 / residual_df + share**2 / self.absorbed_df
        return max(1 / inverse_df, 1.0)

    def _project_contrasts(self, contrasts: Array) -> tuple[Array, Array, Array]:
        """Return their orthonormal basis, and its products with both kinds of loadings."""
        used = contrasts[0].nonzero()[0]
        if len(contrasts) == 1 and 0 < _MIN_SPARSITY * len(used) <= contrasts.shape[1]:
            # A factor has one such contrast per level, so read only the rows that it uses.
            parts = [each[used].T @ contrasts[:, used].T for each in self._coefficient_products]
            directions, z, absorbed = (part / np.linalg.norm(parts[0]) for part in parts)
            return directions, z, absorbed
        directions = np.linalg.qr((contrasts @ self.r_inverse).T)[0]
        return directions, self.loadings @ directions, self.absorbed_root.T @ directions

    @cached_property
    def _coefficient_products(self) -> tuple[Array, Array, Array]:
        inverse = self.r_inverse
        return inverse, inverse @ self.loadings.T, inverse @ self.absorbed_root

    def _match_moments(self, z: Array, directions: Array) -> float:
        values, vectors = np.linalg.eigh(z.T @ z)
        is_estimable = values > 1e-9 * values[-1]
        z = z @ (vectors[:, is_estimable] / np.sqrt(values[is_estimable]))
        count, starts, rank = z.shape[1], self.cluster_starts, self.loadings.shape[1]
        if len(z) * count * count > _MAX_EXACT_COST:
            # Use the contrast nearest to a coefficient: the eigenvectors' basis is arbitrary.
            rows = self.r_inverse @ directions @ vectors[:, is_estimable]
            rows /= np.linalg.norm(self.r_inverse, axis=1)[:, None]
            row = rows[np.vecdot(rows, rows).round(6).argmax()]
            z, count = z @ row[:, None] / np.linalg.norm(row), 1
        products = np.add.reduceat(z[:, :, None] * z[:, None, :], starts)
        variance = np.sum(products**2) + np.sum(np.trace(products, axis1=1, axis2=2) ** 2)
        if (len(z) + len(starts) * rank * count) * rank * count <= _MAX_EXACT_COST:
            adjusted = z * self.adjustments[:, None]
            b = np.add.reduceat(adjusted[:, :, None] * self.loadings[:, None, :], starts)
            within = b @ b.transpose(0, 2, 1)
            flat = b.reshape(len(b), -1)
            between = (flat.T @ flat).reshape(count, rank, count, rank)
            variance += np.einsum("sitj,tisj", between, between) + np.sum(between**2)
            variance -= np.sum(within**2) + np.sum(np.trace(within, axis1=1, axis2=2) ** 2)
        return float(count * (count + 1) / variance)


def compute_cluster_covariance(fit: Fit, clusters: Factor) -> Estimates:
    """CR2, as clubSandwich gives it, with a variance imputed where the residuals show none.

    The fit absorbs a cluster's shared error if that cluster alone identifies a coefficient. CR2
    sets its variance to zero; here it is estimated from the other clusters, on one df.
    """
    q, counts = fit.qr.q, clusters.count_levels()
    scores, totals = (_sum_by_cluster(q, v, clusters) for v in (fit.residuals, np.ones(fit.n)))
    codes, loadings = map(np.concatenate, zip(*_decompose_clusters(q, clusters), strict=True))
    leverages = np.einsum("ij,ij->i", loadings, loadings)
    is_absorbed = leverages > _MAX_LEVERAGE
    adjustments = ~is_absorbed / np.sqrt(np.where(is_absorbed, 1, 1 - leverages))
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    weights = np.einsum("ij,ij->i", loadings, scores[codes]) / np.maximum(leverages, 1e-150)
    adjusted_scores = np.add.reduceat(loadings * (weights * adjustments)[:, None], starts)

    # Each cluster's mean residual has this share of the variance of its mean error.
    residual_shares = 1 - np.sum(totals**2, axis=1) / np.maximum(counts, 1)
    has_fixed_effects = residual_shares[counts > 0].max() < 1e-6
    between_variance = 0.0
    if not has_fixed_effects:
        between = counts @ clusters.compute_level_means(fit.residuals / fit.sigma) ** 2
        between_variance = max(between - residual_shares.sum(), 0) / (counts @ residual_shares)
    absorbed, absorbed_codes = loadings[is_absorbed], codes[is_absorbed]
    exposures = np.einsum("ij,ij->i", absorbed, totals[absorbed_codes])
    # All the absorbed directions of a cluster load on its one shared error.
    absorbed_starts = np.flatnonzero(np.diff(absorbed_codes, prepend=-1))
    shared = np.add.reduceat(absorbed * exposures[:, None], absorbed_starts)
    absorbed_root = np.vstack([absorbed, between_variance**0.5 * shared]).T

    meat = adjusted_scores.T @ adjusted_scores + fit.sigma**2 * absorbed_root @ absorbed_root.T
    absorbed_df = fit.df if has_fixed_effects else 1
    df = _Satterthwaite(loadings, adjustments, starts, absorbed_root, absorbed_df, fit.qr.r_inverse)
    return build_sandwich(fit, meat, np.count_nonzero(counts) - 1, df)


def _sum_by_cluster(q: Array, weights: Array, clusters: Factor) -> Array:
    sums = [np.bincount(clusters.codes, column * weights, len(clusters.levels)) for column in q.T]
    return np.array(sums).T


def _decompose_clusters(q: Array, clusters: Factor) -> Iterator[tuple[Array, Array]]:
    """Yield cluster codes and loadings, in batches of clusters of equal size."""
    counts, rank = clusters.count_levels(), q.shape[1]
    order, starts = np.argsort(clusters.codes, kind="stable"), np.cumsum(counts) - counts
    for size in np.unique(counts[counts > 0]):
        same_size = np.flatnonzero(counts == size)
        chunk_count = min(len(same_size) * size * rank // _CHUNK_CELL_COUNT + 1, len(same_size))
        for codes in np.array_split(same_size, chunk_count):
            blocks = q[order[starts[codes, None] + np.arange(size)]]
            transposed = blocks.transpose(0, 2, 1)
            if size < rank:
                loadings = np.linalg.eigh(blocks @ transposed)[1].transpose(0, 2, 1) @ blocks
            else:
                values, vectors = np.linalg.eigh(transposed @ blocks)
                loadings = (vectors * np.sqrt(np.maximum(values, 0))[:, None]).transpose(0, 2, 1)
            loadings = loadings.reshape(-1, rank)
            is_nonzero = np.einsum("ij,ij->i", loadings, loadings) > 1e-15
            yield np.repeat(codes, min(size, rank))[is_nonzero], loadings[is_nonzero]
