"""Linearity: whether the model omits a nonlinear term, an interaction or the intercept."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from msgspec import Struct

from reportgen.checks.diagnosis.diagnose import Diagnosis
from reportgen.checks.diagnosis.nonlinearity import Nonlinearity
from reportgen.checks.verdict import SEVERITY, Check, NoViolation, Verdict, classify_status
from reportgen.core.arrays import Array, Factor, compute_column_norms, standardize_columns
from reportgen.core.settings import Thresholds
from reportgen.formula.evaluate import evaluate_variable
from reportgen.model.distributions import Caveat, HypothesisTest, run_f_test
from reportgen.model.model import Model
from reportgen.model.qr import compute_residuals, decompose_qr
from reportgen.model.refits import find_high_leverage_rows


class SaturatedModel(Struct, frozen=True):
    """Every combination of predictor values has its own mean."""


class ExtremeRows(Struct, frozen=True):
    rows: Array


class MissingIntercept(Struct, frozen=True):
    share: float  # of the residual variance


class MissingTerms(Struct, frozen=True):
    terms: tuple[Nonlinearity, ...]  # in descending order of size
    share: float  # of the residual variance


type Finding = NoViolation | SaturatedModel | ExtremeRows | MissingIntercept | MissingTerms


def _run_added_variable_test(model: Model, columns: Array) -> HypothesisTest:
    """The F test of adding columns to the model."""
    fit = model.fit
    weighted = columns * model.root_weights[:, None]
    partialled = compute_residuals(fit.qr.q, weighted)
    is_independent = compute_column_norms(partialled) > 1e-7 * compute_column_norms(weighted)
    q = (
        decompose_qr(partialled[:, is_independent], tolerance=1e-7).q
        if is_independent.any()
        else partialled[:, :0]
    )
    residuals = compute_residuals(q, fit.residuals)
    explained = q.T @ fit.residuals
    return run_f_test(
        explained @ explained, float(residuals @ residuals), q.shape[1], fit.df - q.shape[1]
    )


def _scale_for_powers(model: Model, values: Array) -> Array:
    """Centring would add a constant to each power, so it needs a model that spans one."""
    return (
        standardize_columns(values)
        if model.spans_constant
        else values / (np.abs(values).max() or 1)
    )


def compute_reset(model: Model) -> HypothesisTest:
    """RESET with the square and cube of the fitted values (Ramsey 1969)."""
    z = _scale_for_powers(model, model.centred_fitted)
    return _run_added_variable_test(model, np.array([z * z, z * z * z]).T)


def run_curvature_tests(model: Model) -> dict[str, HypothesisTest]:
    """For each numeric variable that is a term by itself, the test of adding its square."""
    tests = {}
    for (variable,) in (term for term in model.formula.terms if len(term) == 1):
        values = evaluate_variable(variable, model.sample.columns, model.design.state)
        if not isinstance(values, Factor) and values.ndim == 1:
            test = _run_added_variable_test(model, _scale_for_powers(model, values)[:, None] ** 2)
            if test.statistic is not None:
                tests[str(variable)] = test
    return tests


def compute_lack_of_fit(model: Model) -> HypothesisTest:
    """The F test against the pure error of replicated rows (Fisher 1922)."""
    fit, root_weights = model.fit, model.root_weights
    rows, cells = np.arange(fit.n), np.zeros(fit.n, dtype=np.int64)
    # Replicates tie in any combination of the columns, and sorting is faster than factorizing.
    combination = sum(c * (2 + i) ** 0.3 for i, c in enumerate(_generate_columns(model)))
    if np.count_nonzero(np.diff(np.sort(combination)) == 0) < 2:
        return HypothesisTest(note=Caveat.TOO_FEW_REPLICATES)
    for column in _generate_columns(model):
        codes = pd.factorize(column[rows])[0]
        cells = pd.factorize(cells * fit.n + codes)[0] if cells.any() else codes
        counts = np.bincount(cells)
        if len(rows) - len(counts) < 2:
            return HypothesisTest(note=Caveat.TOO_FEW_REPLICATES)
        is_replicated = counts[cells] > 1  # a cell of one row adds no pure error
        rows, cells = rows[is_replicated], cells[is_replicated]
    cells, residuals, root_weights = pd.factorize(cells)[0], fit.residuals[rows], root_weights[rows]
    means = np.bincount(cells, root_weights * residuals) / np.bincount(cells, root_weights**2)
    pure_error = float(np.sum((residuals - root_weights * means[cells]) ** 2))
    pure_df = len(rows) - len(means)
    return run_f_test(fit.rss - pure_error, pure_error, fit.df - pure_df, pure_df)


def _generate_columns(model: Model) -> Iterator[Array]:
    """Yield the columns of every variable, with a factor as its codes."""
    for variable in model.formula.variables:
        values = evaluate_variable(variable, model.sample.columns, model.design.state)
        yield from (
            [values.codes] if isinstance(values, Factor) else values.reshape(model.fit.n, -1).T
        )


def evaluate_check(diagnosis: Diagnosis, thresholds: Thresholds) -> Verdict:
    if not diagnosis.can_test_linearity:
        if diagnosis.skip_reason:
            return Verdict("not_assessed", diagnosis.skip_reason)
        return Verdict("ok", SaturatedModel())
    detected = diagnosis.nonlinearities
    scale = 1.0
    if glm := diagnosis.model.glm:
        # A row of a GLM carries little information, so the size also counts on the link scale.
        information = np.mean(diagnosis.model.root_weights**2)
        information /= glm.solution.response.case_weights.mean()
        scale = min(float(np.sqrt(information)) / glm.residual_scale, 1.0)
    size_thresholds = scale * thresholds.bend_caution, scale * thresholds.bend_violated
    flagged = [
        (term, status)
        for term in detected
        if (status := classify_status(term.p, term.size, size_thresholds, thresholds)) != "ok"
    ]
    if not flagged:
        return Verdict("ok", NoViolation(any(term.p < thresholds.p_violated for term in detected)))
    # An extreme row biases the slope, which the other rows then show as curvature.
    if len(rows := find_high_leverage_rows(diagnosis.model)):
        return Verdict("not_assessed", ExtremeRows(rows))
    max_status = max((status for _, status in flagged), key=SEVERITY.__getitem__)
    terms = [term for term, status in flagged if status == max_status]
    terms.sort(key=lambda term: -term.size)
    share = sum(term.size**2 for term in terms) / (1 + sum(term.size**2 for term in detected))
    if all(term.is_intercept for term, _ in flagged):
        return Verdict(max_status, MissingIntercept(share))
    columns = tuple(dict.fromkeys(name for term in terms for name in term.predictors))
    return Verdict(max_status, MissingTerms(tuple(terms), share), columns)


CHECK = Check(
    "linearity", evaluate_check, {"reset": compute_reset, "lack_of_fit": compute_lack_of_fit}
)
