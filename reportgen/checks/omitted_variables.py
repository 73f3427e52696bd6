"""Screens the table's unused columns for a variable that the model is missing."""

import numpy as np

from reportgen.checks.diagnosis.diagnose import Diagnosis
from reportgen.checks.diagnosis.diagnostic_sample import DiagnosticSample
from reportgen.core.arrays import Array, Factor, Values, standardize_columns
from reportgen.data.columns import MAX_LEVEL_COUNT, is_identifier
from reportgen.data.table import Table
from reportgen.model.absorption import build_dense_basis
from reportgen.model.distributions import compute_f_p_value
from reportgen.model.model import Model
from reportgen.model.qr import compute_residuals, orthonormalize_columns
from reportgen.model.sample import get_column_values, is_missing
from reportgen.record.analysis import OmittedVariable

_MAX_P = 0.01


def screen_omitted_variables(
    diagnosis: Diagnosis, specified: Model, table: Table
) -> tuple[OmittedVariable, ...]:
    """Return the significant columns by descending partial R²."""
    model, whiten = diagnosis.model, diagnosis.whitening
    sample, rows = model.sample, diagnosis.sample.rows
    used = {
        *specified.formula.names,
        *table.column_errors,
        *filter(None, [sample.weights_column, sample.cluster_column]),
    }
    unused = [name for name in table.frame.columns if name not in used]
    if diagnosis.skip_reason or not unused:
        return ()
    # Control for nonlinearity and outliers, which any correlated column would otherwise explain.
    nonlinear_columns = (
        diagnosis.sample.apply_weights(term.columns) for term in diagnosis.nonlinearities
    )
    outlier_indicators = rows[:, None] == diagnosis.outliers
    q = whiten.orthonormalize_design(
        np.column_stack([build_dense_basis(model, rows), *nonlinear_columns, outlier_indicators])
    )
    errors = compute_residuals(q, whiten(model.fit.residuals[rows] / model.fit.sigma))
    df, omitted_variables = len(rows) - q.shape[1], []
    for name in unused:
        values = get_column_values(table.frame[name], sample.row_indices[rows])
        columns = encode_column(values)
        partialled = compute_residuals(q, whiten(columns * diagnosis.sample.root_weights[:, None]))
        added_basis = orthonormalize_columns(
            partialled[
                :, np.linalg.norm(partialled, axis=0) > 1e-6 * diagnosis.sample.root_weights.max()
            ]
        )
        if 0 < added_basis.shape[1] <= df / 3:
            share = float(np.sum((added_basis.T @ errors) ** 2) / (errors @ errors))
            p = float(compute_f_p_value(share, 1, added_basis.shape[1], df)) * len(unused)
            share = 1 - (1 - share) * df / (df - added_basis.shape[1])
            if p < _MAX_P and not is_identifier(table.frame[name]):
                is_factor = isinstance(values, Factor)
                groups = (
                    _find_group_level_predictors(diagnosis.sample, columns) if is_factor else ()
                )
                omitted_variables.append(OmittedVariable(name, share, p, groups))
    return tuple(sorted(omitted_variables, key=lambda omitted: -round(omitted.share, 9)))


def _find_group_level_predictors(sample: DiagnosticSample, indicators: Array) -> tuple[str, ...]:
    first_in_group = indicators.argmax(axis=0)[indicators.argmax(axis=1)]
    is_observed = indicators.any(axis=1)
    codes = {k: v.codes if isinstance(v, Factor) else v for k, v in sample.predictors.items()}
    return tuple(name for name, v in codes.items() if (v == v[first_in_group])[is_observed].all())


def encode_column(values: Values) -> Array:
    missing = is_missing(values)
    if missing.mean() > 0.5:
        return np.empty((len(values), 0))
    if not isinstance(values, Factor):
        # An unused column can have any magnitude; scaling by a power of two is exact.
        values = np.ldexp(values, -np.frexp(np.abs(values[~missing]).max())[1])
        return standardize_columns(np.where(missing, values[~missing].mean(), values))[:, None]
    factor = values.drop_unused_levels()
    return (
        factor.build_indicators()
        if len(factor.levels) <= MAX_LEVEL_COUNT
        else np.empty((len(values), 0))
    )
