"""Collinearity: variance inflation and aliased terms."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct
from scipy import linalg

from reportgen.checks.diagnosis.diagnose import Diagnosis
from reportgen.checks.verdict import Check, NoViolation, Status, Verdict
from reportgen.core.arrays import Array, compute_column_norms
from reportgen.core.settings import Thresholds
from reportgen.formula.tree import find_columns, format_term
from reportgen.model.aliasing import AliasedColumns
from reportgen.model.model import Model
from reportgen.model.qr import compute_residuals


class AliasedTerms(Struct, frozen=True):
    names: tuple[str, ...]


class VarianceInflation(Struct, frozen=True):
    names: tuple[str, ...]  # in descending order of VIF
    max_vif: float


type Finding = NoViolation | AliasedTerms | VarianceInflation


def compute_gvif(model: Model) -> dict[str, float]:
    """Fox and Monette's (1992) generalized variance inflation factor, for each term."""
    blocks = (block for block in model.design.blocks if block.term)
    return _compute_group_gvif(
        model, {format_term(b.term): model.get_coefficient_indices(b.columns) for b in blocks}
    )


def compute_predictor_vif(model: Model) -> dict[str, float]:
    """GVIF^(1/df) of each predictor, with its powers grouped and interactions excluded."""
    groups = _group_coefficients_by_predictor(model)
    return {
        name: value ** (1 / len(groups[name]))
        for name, value in _compute_group_gvif(model, groups).items()
    }


def _group_coefficients_by_predictor(model: Model) -> dict[str, Array]:
    groups: dict[str, list[Array]] = {}
    for block in model.design.blocks:
        columns = find_columns(*block.term)
        if columns and (len(block.term) == 1 or len(columns) == 1):
            name = columns[0].key if len(columns) == 1 else format_term(block.term)
            groups.setdefault(name, []).append(model.get_coefficient_indices(block.columns))
    return {name: np.concatenate(parts) for name, parts in groups.items()}


def _compute_centred_factor(model: Model) -> Array:
    """A small matrix whose columns have the cross-products of the centred design's.

    The design stays uncentred unless one term spans the constant. If several do so jointly, as
    the shares of a mixture, centring would alias them.
    """
    qr, root_weights = model.fit.qr, model.root_weights
    if model.formula.intercept:
        return np.asarray(qr.r[1:])
    r = qr.r / compute_column_norms(qr.r)
    if not model.spans_constant:
        return np.asarray(r)
    constant = qr.q.T @ root_weights / np.linalg.norm(root_weights)
    loadings = np.abs(linalg.solve_triangular(r, constant))
    first, last = np.flatnonzero(loadings > 1e-7 * loadings.max())[[0, -1]]
    is_one_term = model.get_coefficient_block(first) is model.get_coefficient_block(last)
    return compute_residuals(constant[:, None], r) if is_one_term else np.asarray(r)


def _compute_group_gvif(model: Model, groups: Mapping[str, Array]) -> dict[str, float]:
    groups = {name: group for name, group in groups.items() if len(group)}
    if len(groups) < 2:
        return dict.fromkeys(groups, 1.0)
    centred = _compute_centred_factor(model)
    bases = [centred[:, group] for group in groups.values()]
    if not model.formula.intercept:  # centring reduces the rank of a factor's full indicators
        bases = [_compute_orthonormal_basis(basis) for basis in bases]
    r = np.column_stack(bases)
    r = np.linalg.qr(r, mode="r") if linalg.bandwidth(r)[0] else r[: r.shape[1]]
    r /= np.maximum(np.linalg.norm(r, axis=0), 1e-150)
    r += np.diag(1e-16 * (np.diag(r) == 0))  # dtrtri rejects an exact zero
    inverse = linalg.lapack.dtrtri(r)[0]
    group_indices = np.repeat(np.arange(len(bases)), [basis.shape[1] for basis in bases])

    vifs = np.minimum(compute_column_norms(inverse.T), 1e152) ** 2

    def compute_gvif(is_member: Array) -> float:
        if len(members := is_member.nonzero()[0]) in (0, len(is_member)):  # one side is constant
            return 1.0
        if len(members) == 1:
            return max(float(vifs[members[0]]), 1.0)
        # A group and its complement have the same GVIF, so use the smaller.
        mask = is_member if is_member.mean() <= 0.5 else ~is_member
        diagonals = np.linalg.qr([r[:, mask], inverse[mask].T], mode="r").diagonal(0, 1, 2)
        return float(np.exp(np.clip(2 * np.log(np.abs(diagonals)).sum(), 0, 700)))

    return {name: compute_gvif(group_indices == index) for index, name in enumerate(groups)}


def _compute_orthonormal_basis(columns: Array) -> Array:
    """`columns` had unit norm before centring, so a constant one is now rounding error."""
    vectors, values, _ = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(vectors[:, values > 1e-13])


def evaluate_check(diagnosis: Diagnosis, thresholds: Thresholds) -> Verdict:
    model = diagnosis.model
    vifs, aliasing = compute_predictor_vif(model), AliasedColumns.from_model(model)
    inestimable = tuple(
        name
        for name, indices in _group_coefficients_by_predictor(model).items()
        if not len(indices) or aliasing.spans_coefficients(indices)
    )
    if inestimable:
        return Verdict("violated", AliasedTerms(inestimable), inestimable)
    max_vif = max(vifs.values(), default=1.0)
    if model.aliased_names and max_vif < thresholds.vif_violated:
        return Verdict("caution", AliasedTerms(tuple(model.aliased_names)))
    if max_vif < thresholds.vif_caution:
        return Verdict("ok", NoViolation())
    status: Status = "violated" if max_vif >= thresholds.vif_violated else "caution"
    inflated = (name for name, vif in vifs.items() if vif >= thresholds.vif_caution)
    names = tuple(sorted(inflated, key=lambda name: -round(vifs[name], 6)))
    return Verdict(status, VarianceInflation(names, max_vif), names)


CHECK = Check("collinearity", evaluate_check)
