"""QR decompositions, orthonormal bases, and projections on them."""

from copy import replace
from functools import cached_property

import numpy as np
from msgspec import Struct, field
from scipy import linalg

from reportgen.core.arrays import RELATIVE_ROUNDING, Array, compute_column_norms, estimate_median
from reportgen.model.matrices import (
    Matrix,
    SparseProduct,
    compress_matrix,
    compute_weighted_gram,
    multiply_matrices,
    scale_rows,
)

# Far below R's 1e-7, which would drop a term of the NIST Filip data set; far above rounding error.
ALIAS_TOLERANCE = 1e-11
_MIN_CHOLESKY_CELL_COUNT = 200_000
# Cholesky QR loses orthogonality in proportion to the sum of the variance inflation factors.
_MAX_CHOLESKY_INFLATION = 1e4
_MAX_MEAN_CHOLESKY_INFLATION = 200  # applies instead, if it allows more


class QRDecomposition(Struct, frozen=True, dict=True):
    """x[:, kept] = q @ r. Every response that is fitted on the same design shares it."""

    q: Array
    r: Array
    independent_columns: Array
    # The indices of the coefficients whose columns sum to 1, if the design has such a term.
    constant_indices: Array = field(default_factory=lambda: np.empty(0, dtype=int))
    sparse_q: SparseProduct | None = None  # equal to `q`, if the design is sparse

    @property
    def compact_q(self) -> Matrix:
        """`q` in the form that multiplies fastest with other matrices."""
        return self.sparse_q or self.q

    @cached_property
    def leverage(self) -> Array:
        return compute_leverage(self.q)

    @property
    def centred_r(self) -> Array:
        """r for the columns centred on their means, if the first column is an intercept."""
        r = self.r.copy()
        if self.constant_indices.tolist() == [0]:
            r[0, 1:] = 0
        return r

    @cached_property
    def condition_number(self) -> float:
        """That of the design with unit-norm columns (Belsley, Kuh and Welsch 1980)."""
        r = self.r / np.linalg.norm(self.r, axis=0)
        smallest, largest = np.linalg.eigvalsh(r.T @ r)[
            [0, -1]
        ]  # faster than an SVD, but less exact
        return float(np.sqrt(largest / smallest) if largest < 1e6 * smallest else np.linalg.cond(r))

    @cached_property
    def r_inverse(self) -> Array:
        return np.asarray(linalg.lapack.dtrtri(self.r)[0])


def decompose_qr(x: Array, tolerance: float = ALIAS_TOLERANCE) -> QRDecomposition:
    """Drop each column that depends linearly on earlier ones, as R does. May overwrite x."""
    qr = _compute_qr(x, tolerance)
    return _drop_aliased_columns(qr, tolerance, np.zeros(qr.r.shape[1]))


def decompose_scaled_rows(x: Matrix, row_scales: Array) -> QRDecomposition:
    """Decompose `scale_rows(x, row_scales)` by Cholesky QR. `x` must be well conditioned."""
    r = linalg.cholesky(compute_ridge_gram(x, row_scales), check_finite=False)
    q, sparse_q = multiply_matrices(x, linalg.lapack.dtrtri(r)[0])
    q *= row_scales[:, None]
    return QRDecomposition(
        q, r, np.arange(len(r)), sparse_q=sparse_q and scale_rows(sparse_q, row_scales)
    )


def compute_ridge_gram(x: Matrix, row_scales: Array) -> Array:
    """A ridge at rounding level keeps it positive definite as some `row_scales` vanish."""
    gram = compute_weighted_gram(x, row_scales)
    return gram + 1e-15 * np.trace(gram) * np.eye(len(gram))


def decompose_design(x: Array, root_weights: Array, constant_columns: slice) -> QRDecomposition:
    """Decompose the weighted design without losing precision to column offsets. Overwrites x.

    `constant_columns` sum to 1 in every row. The columns after them are centred for the QR
    decomposition, and their offsets are then restored in r only.
    """
    offsets = np.zeros(x.shape[1])
    if constant_columns.stop:
        offsets[constant_columns.stop :] = estimate_median(x[:, constant_columns.stop :])
        x -= offsets
    x *= root_weights[:, None]
    qr = _compute_qr(x, ALIAS_TOLERANCE)
    magnitudes = np.abs(offsets[qr.independent_columns]) * np.linalg.norm(root_weights)
    magnitudes += np.linalg.norm(qr.r, axis=0)
    qr = _drop_aliased_columns(qr, ALIAS_TOLERANCE, RELATIVE_ROUNDING * magnitudes)
    kept = qr.independent_columns
    constant = (kept >= constant_columns.start) & (kept < constant_columns.stop)
    if constant.sum() == constant_columns.stop - constant_columns.start:
        uncentred_r = qr.r + np.outer(qr.r[:, constant].sum(axis=1), offsets[kept])
        return replace(qr, r=uncentred_r, constant_indices=np.flatnonzero(constant))
    # An earlier column is aliased with the constant term, so project the constant itself.
    return replace(qr, r=np.triu(qr.r + np.outer(root_weights @ qr.q, offsets[kept])))


def _compute_qr(x: Array, tolerance: float) -> QRDecomposition:
    """Overwrites x. It may omit columns that are aliased within `tolerance`."""
    if x.size >= _MIN_CHOLESKY_CELL_COUNT and (qr := _compute_cholesky_qr(x, tolerance)):
        return qr
    q, r = linalg.qr(x, mode="economic", overwrite_a=True, check_finite=False)
    return QRDecomposition(q, r, np.arange(x.shape[1]))


def _compute_cholesky_qr(x: Array, tolerance: float) -> QRDecomposition | None:
    """Much faster, but None unless the columns that are not aliased are well conditioned."""
    compressed, kept = compress_matrix(x), np.arange(x.shape[1])
    with np.errstate(all="ignore"):
        gram = x.T @ x if compressed is x else (compressed.T @ compressed).toarray()
        if not (factors := decompose_gram(gram)):
            kept = _find_independent_columns(gram)
            factors = (
                decompose_gram(gram[np.ix_(kept, kept)]) if 0 < len(kept) < len(gram) else None
            )
    if not factors:
        return None
    r, inverse = factors
    independent = compressed if len(kept) == len(gram) else compressed[:, kept]
    if compressed is x:
        qr = QRDecomposition(
            linalg.blas.dtrmm(1.0, inverse, independent, side=1, overwrite_b=True), r, kept
        )
    else:
        qr = QRDecomposition(
            independent @ inverse, r, kept, sparse_q=SparseProduct(independent, inverse)
        )
    if len(kept) == len(gram):
        return qr
    # The Gram matrix has half the digits, so confirm the aliasing on the columns themselves.
    aliased = x[:, np.delete(np.arange(len(gram)), kept)]
    errors = compute_column_norms(compute_residuals(qr.q, compute_residuals(qr.q, aliased)))
    return qr if (errors <= tolerance * compute_column_norms(aliased)).all() else None


def _find_independent_columns(gram: Array) -> Array:
    """The columns that are far from the span of the earlier ones, by a ridged Cholesky factor."""
    norms = np.maximum(np.sqrt(gram.diagonal()), 1e-150)
    r, status = linalg.lapack.dpotrf(gram / norms / norms[:, None] + 1e-11 * np.eye(len(gram)))
    return np.flatnonzero((r.diagonal() > 1e-3) & (status == 0))


def decompose_gram(gram: Array) -> tuple[Array, Array] | None:
    """Return the Cholesky factor and its inverse, or None if `gram` is ill-conditioned."""
    r, status = linalg.lapack.dpotrf(gram)
    if status or gram.diagonal().min() < 1e-250:
        return None
    inverse = linalg.lapack.dtrtri(r)[0]
    inflation = gram.diagonal() @ np.vecdot(inverse, inverse)
    limit = max(_MAX_CHOLESKY_INFLATION, _MAX_MEAN_CHOLESKY_INFLATION * len(r))
    return (r, inverse) if inflation < limit else None


def _drop_aliased_columns(
    qr: QRDecomposition, tolerance: float, rounding: Array
) -> QRDecomposition:
    """Reduce q and r to full rank. `rounding` is the norm of each column's representation error.

    A column is aliased if its residual on the earlier ones is below `tolerance` of its norm, or
    within the error that it and they carry, as for `duration = end - start` in timestamps.
    """
    q, r = qr.q, qr.r
    min_norms = tolerance * np.linalg.norm(r, axis=0)
    is_regular = r.shape[0] == r.shape[1] and (np.abs(np.diag(r)) > min_norms).all()
    if is_regular and (not rounding.any() or (rounding @ np.abs(qr.r_inverse) < 1).all()):
        return qr
    kept: list[int] = []
    rotation, inverse = np.zeros((2, len(r), len(r)))
    for column in range(r.shape[1]):
        rank = len(kept)
        span = rotation[:, :rank]
        # Project twice: one pass of Gram-Schmidt loses orthogonality.
        residual = compute_residuals(span, compute_residuals(span, r[:, column]))
        norm = np.linalg.norm(residual)
        coefficients = inverse[:rank, :rank] @ (span.T @ r[:, column])
        error = rounding[column] + rounding[kept] @ np.abs(coefficients)
        if norm > max(min_norms[column], error) and rank < len(r):
            rotation[:, rank] = residual / norm
            inverse[: rank + 1, rank] = np.append(-coefficients, 1) / norm
            kept.append(column)
    rotation = rotation[:, : len(kept)]
    return QRDecomposition(
        q @ rotation, np.triu(rotation.T @ r[:, kept]), qr.independent_columns[kept]
    )


def compute_inverse_root(gram: Array, tolerance: float = 1e-10) -> Array:
    """Return the root of a pseudoinverse, which drops eigenvalues below `tolerance`.

    `gram` must have a diagonal of at most about 1.
    """
    if len(gram) and (factors := decompose_gram(gram)) and factors[0].diagonal().min() > 1e-3:
        return factors[1]
    eigenvalues, vectors = np.linalg.eigh(gram)
    is_nonzero = eigenvalues > tolerance
    return np.asarray(vectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero]))


def orthonormalize_columns(x: Array) -> Array:
    """Orthonormalize well-scaled columns by their Gram matrix: faster than QR, but less exact."""
    gram = x.T @ x
    norms = np.sqrt(gram.diagonal())
    norms[norms <= 1e-9 * norms.max(initial=0)] = np.inf
    rotation = compute_inverse_root(gram / norms / norms[:, None]) / norms[:, None]
    if (
        x.size >= _MIN_CHOLESKY_CELL_COUNT
        and linalg.bandwidth(rotation)[0] == 0
        and len(rotation.T) == len(gram)
    ):
        return np.asarray(linalg.blas.dtrmm(1.0, rotation, x, side=1))  # half the operations
    return np.asarray((rotation.T @ x.T).T)  # column-major, as `x` is


def compute_residuals(q: Array, y: Array) -> Array:
    projections = q.T @ y
    if q.shape[1] == 1 and isinstance(q, np.ndarray):  # BLAS is slow at an outer product
        fitted = np.multiply.outer(projections[0], q[:, 0]).T
    else:
        fitted = (projections.T @ q.T).T  # column-major, as `y` is
    return np.asarray(np.subtract(y, fitted, out=fitted))


def compute_row_products(left: Array, right: Array) -> Array:
    """The dot product of each pair of rows, of two dense or two sparse matrices."""
    if isinstance(left, np.ndarray):
        return np.asarray(np.einsum("ij,ij->i", left, right))
    return (left * right).sum(axis=1)


def compute_leverage(q: Array) -> Array:
    leverage = compute_row_products(q, q)
    leverage[leverage > 1 - 1e-9] = 1
    return leverage
