"""Tall matrices, held dense or as the product of a sparse and a small dense matrix.

The orthonormal basis of a design with many indicators is dense, but it is the sparse design times
the inverse of r. In that form, a product with it costs no more than one with r.
"""

from copy import replace
from typing import Any

import numpy as np
from msgspec import Struct
from scipy import linalg
lazy from scipy import sparse

from reportgen.core.arrays import Array

# Outside either limit, dense products are faster.
_MIN_SPARSE_WIDTH = 100
_MAX_SPARSE_DENSITY = 0.1
_MIN_EIGENVALUE_RATIO = 1e-9  # leaves seven accurate digits
_CHUNK_CELL_COUNT = 100_000  # so that a chunk stays in the CPU cache
_MIN_CHUNK_ROW_COUNT = 2000


class SparseProduct(Struct, frozen=True):
    """The matrix `left @ right`, where `left` is in compressed sparse row format."""

    left: Array
    right: Array

    __array_ufunc__ = None  # makes `array @ product` call __rmatmul__

    @property
    def shape(self) -> tuple[int, int]:
        return self.left.shape[0], self.right.shape[1]

    def __getitem__(self, rows: Array | slice) -> SparseProduct:
        return replace(self, left=self.left[rows])

    def __matmul__(self, other: Array) -> Array:
        return self.left @ (self.right @ other)

    def __rmatmul__(self, other: Array) -> Array:
        return (other @ self.left) @ self.right


type Matrix = Array | SparseProduct


def compress_matrix(x: Array) -> Array:
    """Return `x` in compressed sparse row format, unless it is too narrow or too dense."""
    if x.shape[1] < _MIN_SPARSE_WIDTH:
        return x
    is_nonzero = x.T != 0
    if np.count_nonzero(is_nonzero) > _MAX_SPARSE_DENSITY * x.size:
        return x
    columns, rows = np.divmod(np.flatnonzero(is_nonzero), len(x))
    return sparse.csr_array((x[rows, columns], (rows, columns)), shape=x.shape)


def list_row_chunks(x: Matrix) -> list[slice]:
    row_count, width = x.shape
    size = max(_CHUNK_CELL_COUNT // max(width, 1), _MIN_CHUNK_ROW_COUNT)
    return [slice(start, start + size) for start in range(0, row_count, size)]


def take_rows(x: Matrix, rows: Array) -> Any:
    """`rows` are ascending, so that all of them need no copy. A dense copy is column-major."""
    if len(rows) == x.shape[0]:
        return x
    return x[rows] if isinstance(x, SparseProduct) else np.asfortranarray(x[rows])


def scale_rows(x: Matrix, scales: Array) -> Matrix:
    if isinstance(x, SparseProduct):
        return replace(x, left=sparse.diags_array(scales) @ x.left)
    return x * scales[:, None]


def multiply_matrices(x: Matrix, right: Array) -> tuple[Array, SparseProduct | None]:
    """Return `x @ right`, and the same as a `SparseProduct` if `x` is one."""
    if not isinstance(x, SparseProduct):
        return (right.T @ x.T).T, None  # column-major, as `x` is
    product = replace(x, right=x.right @ right)
    return product.left @ product.right, product


def compute_cross_products(first: Matrix, second: Matrix) -> Array:
    """Return `first.T @ second`."""
    if isinstance(first, SparseProduct):
        return first.right.T @ (first.left.T @ second.left @ second.right)
    return first.T @ second


def compute_weighted_gram(x: Matrix, row_scales: Array) -> Array:
    """Return the Gram matrix of `scale_rows(x, row_scales)`, without a copy of a dense `x`."""
    if isinstance(x, SparseProduct):
        scaled = scale_rows(x, row_scales)
        if _is_gram_accurate(gram := compute_cross_products(scaled, scaled), scaled):
            return gram
    gram = np.zeros((x.shape[1],) * 2)
    for rows in list_row_chunks(x):
        chunk = x.left[rows] @ x.right if isinstance(x, SparseProduct) else x[rows]
        chunk = scale_rows(chunk, row_scales[rows])
        gram += compute_cross_products(chunk, chunk)
    return gram


def _is_gram_accurate(gram: Array, x: SparseProduct) -> bool:
    """Whether its smallest eigenvalue is far above the rounding error of the sums that form it.

    Those sums cancel if the rows of a factor's reference level vanish, as under separation.
    """
    magnitude = x.left.power(2).sum(axis=0) @ np.vecdot(x.right, x.right)
    return not linalg.lapack.dpotrf(gram - _MIN_EIGENVALUE_RATIO * magnitude * np.eye(len(gram)))[1]


def compute_row_squares(x: Matrix, right: Array) -> Array:
    """Return the squared norm of each row of `x @ right`."""
    if isinstance(x, SparseProduct):
        x, right = x.left, x.right @ right
    products = (x[rows] @ right for rows in list_row_chunks(x))
    return np.concatenate([np.einsum("ij,ij->i", chunk, chunk) for chunk in products])
