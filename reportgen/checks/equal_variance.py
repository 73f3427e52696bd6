"""Equal variance (homoscedasticity) of the errors."""

import numpy as np

from reportgen.checks.diagnosis.diagnose import Diagnosis, SkipReason
from reportgen.checks.diagnosis.heteroscedasticity import MIN_ROW_COUNT, Heteroscedasticity
from reportgen.checks.dispersion import evaluate_dispersion
from reportgen.checks.verdict import Check, NoViolation, Verdict, classify_status
from reportgen.core.arrays import Array, compute_column_norms, standardize_columns
from reportgen.core.settings import Thresholds
from reportgen.model.distributions import (
    Caveat,
    HypothesisTest,
    Note,
    Subsample,
    run_chi2_test,
    run_f_test,
)
from reportgen.model.model import Model
from reportgen.model.qr import compute_residuals, decompose_qr

_MAX_WHITE_COLUMN_COUNT = 300

type Finding = NoViolation | Heteroscedasticity


def compute_breusch_pagan(model: Model) -> HypothesisTest:
    """The studentized Breusch-Pagan test (Koenker 1981)."""
    squares = _compute_squared_residuals(model)
    if model.formula.intercept and not (model.sample.weights_column or model.glm):
        q = model.fit.qr.q
    else:
        q = _build_basis_with_constant(_build_regressors(model, slice(None)))
    return _run_lagrange_multiplier_test(q, squares)


def compute_white(model: Model) -> HypothesisTest:
    """The test on the regressors, their squares and their products (White 1980)."""
    if (columns := build_white_columns(model)) is None:
        return HypothesisTest(note=Caveat.TOO_MANY_TERMS)
    rows = model.sample.subsample_indices
    q = _build_basis_with_constant(columns[:, ~find_zero_columns(columns)])
    note = Subsample(len(rows)) if len(rows) < model.fit.n else None
    return _run_lagrange_multiplier_test(q, _compute_squared_residuals(model)[rows], note)


def build_white_columns(model: Model) -> Array | None:
    """Standardized regressors and their products, or None if there are too many."""
    count = model.fit.rank - model.formula.intercept
    if count * (count + 1) // 2 > _MAX_WHITE_COLUMN_COUNT:
        return None
    x = _build_regressors(model, model.sample.subsample_indices)
    if not model.formula.intercept:  # standardizing a constant column would amplify its rounding
        x = _build_basis_with_constant(x)[:, 1:]
    z, (left, right) = standardize_columns(x), np.triu_indices(x.shape[1])
    return np.column_stack([z, z[:, left] * z[:, right]])


def find_zero_columns(columns: Array) -> Array:
    """Mask the products that are only rounding error, as of contrasts on disjoint rows."""
    return compute_column_norms(columns) < 1e-7 * len(columns) ** 0.5


def compute_white_fitted(model: Model) -> HypothesisTest:
    """White's test on the fitted values and their squares, in F form."""
    z = standardize_columns(model.centred_fitted)
    q, squares = (
        _build_basis_with_constant(np.array([z, z * z]).T),
        _compute_squared_residuals(model),
    )
    residuals = compute_residuals(q, squares)
    explained = np.sum((squares - residuals) ** 2)
    return run_f_test(explained, float(residuals @ residuals), q.shape[1] - 1, len(z) - q.shape[1])


def _compute_squared_residuals(model: Model) -> Array:
    return standardize_columns((model.fit.normalized_residuals / model.fit.sigma) ** 2)


def _build_regressors(model: Model, rows: Array | slice) -> Array:
    """Columns that span the unweighted design, without its constant."""
    q = model.fit.qr.q[rows, int(model.formula.intercept) :]
    return np.asarray(q / model.root_weights[rows, None])


def _build_basis_with_constant(columns: Array) -> Array:
    return decompose_qr(np.vstack([np.ones(len(columns)), columns.T]).T, tolerance=1e-7).q


def _run_lagrange_multiplier_test(
    q: Array, squares: Array, note: Note | None = None
) -> HypothesisTest:
    if not 1 < q.shape[1] < len(q):
        return HypothesisTest(note=Caveat.TOO_FEW_ROWS_FOR_TERMS)
    return run_chi2_test(np.sum((q.T @ standardize_columns(squares)) ** 2), q.shape[1] - 1, note)


def evaluate_check(diagnosis: Diagnosis, thresholds: Thresholds) -> Verdict:
    if diagnosis.skip_reason or len(diagnosis.errors) < MIN_ROW_COUNT:
        return Verdict("not_assessed", diagnosis.skip_reason or SkipReason.TOO_FEW_ROWS)
    if diagnosis.model.glm:
        return evaluate_dispersion(diagnosis, thresholds)
    if not (finding := diagnosis.heteroscedasticity):
        return Verdict("ok", NoViolation())
    size_thresholds = thresholds.spread_caution, thresholds.spread_violated
    status = classify_status(finding.p, finding.ratio, size_thresholds, thresholds)
    if status == "ok":
        return Verdict("ok", NoViolation(finding.p < thresholds.p_violated))
    return Verdict(status, finding, columns=(finding.covariate,))


CHECK = Check(
    "equal_variance",
    evaluate_check,
    {
        "breusch_pagan": compute_breusch_pagan,
        "white": compute_white,
        "white_fitted": compute_white_fitted,
    },
)
