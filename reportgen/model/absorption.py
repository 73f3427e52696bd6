"""Sparse orthonormal bases for a design that has a factor with many levels.

The levels' indicators stay orthogonal under any row weights, so a refit orthonormalizes only the
other columns (Frisch-Waugh-Lovell), and its cost is independent of the level count.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
lazy from scipy import sparse

from reportgen.core.arrays import Array, Factor
from reportgen.formula.design import Block
from reportgen.formula.evaluate import evaluate_variable
from reportgen.model.matrices import take_rows
from reportgen.model.model import Model
from reportgen.model.qr import compute_residuals, orthonormalize_columns

# Below either, dense matrix products are faster.
_MIN_LEVEL_COUNT = 50
_MIN_COEFFICIENT_SHARE = 0.75


class Indicators(Struct, frozen=True):
    """One column per level of `factor`, equal to `weights` in the rows of that level."""

    factor: Factor
    weights: Array

    def divide_rows(self, divisors: Array) -> Indicators:
        return Indicators(self.factor, self.weights / divisors)

    def build_basis(self) -> Array:
        """Return the nonzero columns with norm 1, as a sparse matrix."""
        codes = self.factor.drop_unused_levels().codes
        values = self.weights / np.sqrt(np.bincount(codes, self.weights**2))[codes]
        return sparse.csr_array((values, codes, np.arange(len(codes) + 1)))


def find_absorbed_block(model: Model) -> Block | None:
    """Return the widest term, if it is a large factor whose indicators the design spans."""
    block = max(model.design.blocks, key=lambda block: block.width)
    level_count = len(_get_spanning_indices(model, block))
    is_absorbed = (
        level_count >= max(_MIN_LEVEL_COUNT, _MIN_COEFFICIENT_SHARE * model.fit.rank)
        and len(block.term) == 1
        and "levels" in model.design.state.get(str(block.term[0]), {})
        and (model.formula.intercept or not any(block.start_levels))
        and not model.sample.order.seasons  # their tests need the dense design
    )
    return block if is_absorbed else None


def build_indicators(model: Model, rows: Array) -> Indicators | None:
    """Return the absorbed factor's weighted indicators in `rows`, if `model` has one."""
    if not (block := find_absorbed_block(model)):
        return None
    factor = evaluate_variable(block.term[0], model.sample.columns, model.design.state)
    assert isinstance(factor, Factor)
    return Indicators(factor[rows], model.root_weights[rows])


def build_dense_basis(model: Model, rows: Array, excluded: Sequence[int] = ()) -> Array:
    """Return `rows` of an orthonormal basis that, with `build_indicators`, spans the design.

    `excluded` holds the indices of coefficients whose columns are left out of the design.
    """
    qr, block = model.fit.qr, find_absorbed_block(model)
    q = take_rows(qr.q, rows)
    if not (block or excluded):
        return q
    absorbed = _get_spanning_indices(model, block) if block else []
    others = np.setdiff1d(np.arange(model.fit.rank), [*excluded, *absorbed])
    # Row j of r's inverse is orthogonal to every column of r except column j.
    rotation = np.linalg.qr(qr.r_inverse[[*excluded, *others]].T).Q[:, len(excluded) :]
    return np.asarray((rotation.T @ q.T).T)


def build_row_basis(model: Model, rows: Array, excluded: Sequence[int] = ()) -> Array:
    """Return an orthonormal basis of the design in `rows`, without the `excluded` coefficients."""
    x, indicators = build_dense_basis(model, rows, excluded), build_indicators(model, rows)
    return orthonormalize_design(x, indicators) if indicators or len(rows) < model.fit.n else x


def orthonormalize_design(x: Array, indicators: Indicators | None) -> Array:
    """Return an orthonormal basis of `x` and `indicators`; sparse, if there are `indicators`."""
    if not indicators:
        return orthonormalize_columns(x)
    basis = indicators.build_basis()
    partialled = compute_residuals(basis, x)
    is_independent = np.linalg.norm(partialled, axis=0) > 1e-5 * np.linalg.norm(x, axis=0)
    return append_columns(basis, orthonormalize_columns(partialled[:, is_independent]))


def append_columns(basis: Array, columns: Array) -> Array:
    """`basis` is dense or sparse, and so is the result."""
    if isinstance(basis, np.ndarray):
        return np.column_stack([basis, columns])
    row_count, width = columns.shape  # converting `columns` would scan for zeros
    indices, row_starts = np.tile(np.arange(width), row_count), np.arange(row_count + 1) * width
    added = sparse.csr_array((columns.ravel(), indices, row_starts), shape=columns.shape)
    return sparse.hstack([basis, added], format="csr")


def _get_spanning_indices(model: Model, block: Block) -> Array:
    """Indices of the coefficients of `block` and of the constant term."""
    return np.union1d(model.get_coefficient_indices(block.columns), model.fit.qr.constant_indices)
