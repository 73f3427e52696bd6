"""Estimability in a rank-deficient design."""

from functools import cached_property

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array
from reportgen.model.model import Model

_TOLERANCE = 1e-7


def compute_alias_matrix(model: Model) -> Array:
    """Express each aliased column as a linear combination of the estimated ones, as R's alias()."""
    qr = model.fit.qr
    if not model.aliased_names:
        return np.empty((0, model.fit.rank))
    aliased = np.delete(
        model.design.build_matrix(model.sample.columns), qr.independent_columns, axis=1
    )
    return np.asarray((qr.r_inverse @ qr.q.T @ (aliased * model.root_weights[:, None])).T)


class AliasedColumns(Struct, frozen=True, dict=True):
    """The aliased columns of partially estimated terms.

    Dropping a whole term leaves an interpretable model. Dropping one level of a factor gives an
    arbitrary coefficient to the columns that are collinear with that level.
    """

    model: Model
    columns: Array
    alias_matrix: Array  # one row per element of `columns`

    @classmethod
    def from_model(cls, model: Model) -> AliasedColumns:
        aliased = model.aliased_columns
        partial = [
            index
            for index, column in enumerate(aliased)
            if len(model.get_coefficient_indices(model.get_column_block(column).columns))
        ]
        matrix = compute_alias_matrix(model)[partial] if partial else np.empty((0, model.fit.rank))
        return cls(model, aliased[partial], matrix)

    @cached_property
    def _column_norms(self) -> Array:
        return np.asarray(np.linalg.norm(self.model.fit.qr.r, axis=0))

    def is_estimable(self, contrast: Array) -> bool:
        """Whether `contrast`, a difference of two rows of the full design, is estimable."""
        aliased, estimated = contrast[self.columns], contrast[self.model.fit.qr.independent_columns]
        norms = self._column_norms
        scale = np.abs(self.alias_matrix) @ norms * np.abs(estimated / norms).max()
        discrepancy = np.abs(aliased - self.alias_matrix @ estimated)
        return bool((discrepancy <= _TOLERANCE * (scale + np.abs(aliased))).all())

    def spans_coefficients(self, indices: Array) -> bool:
        """Whether other main effects span the coefficients at `indices`, as stores do regions."""
        other_effects = [
            row
            for row, block in enumerate(map(self.model.get_column_block, self.columns))
            if len(block.term) == 1
            and not np.isin(self.model.get_coefficient_indices(block.columns), indices).any()
        ]
        if not other_effects or not len(indices):
            return False
        loadings = self.alias_matrix[other_effects] * np.linalg.norm(self.model.fit.qr.r, axis=0)
        loadings /= np.maximum(np.abs(loadings).max(axis=1, keepdims=True), 1e-150)
        return bool(np.linalg.matrix_rank(loadings[:, indices], _TOLERANCE) == len(indices))
