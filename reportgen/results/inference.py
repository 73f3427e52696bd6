"""The coefficient tests, the overall test and the type II term tests of the reported estimator."""

import numpy as np
from scipy import linalg

from reportgen.core.arrays import Array
from reportgen.formula.tree import format_term
from reportgen.model.aliasing import compute_alias_matrix
from reportgen.model.covariance import Estimates, WaldTest
from reportgen.model.distributions import NORMAL_DF, compute_t_critical
from reportgen.model.model import Model
from reportgen.record.model import CoefficientTest, Inference, TermTest
from reportgen.results.estimators import Estimator

_ALIAS_TOLERANCE = 1e-7


def compute_inference(model: Model, estimator: Estimator) -> Inference:
    estimates, is_exact = estimator.estimates, model.fit.is_perfect
    columns = (estimates.coefficients, estimates.se * (not is_exact), estimates.coefficient_df)
    coefficients = []
    for term, estimate, se, df, p in zip(
        model.coefficient_names, *(c.tolist() for c in (*columns, estimates.p)), strict=False
    ):
        margin = compute_t_critical(df) * se
        limits = estimate - margin, estimate + margin
        coefficients.append(
            CoefficientTest(term, estimate, se, df, None if is_exact else p, *limits)
        )
    return Inference(
        estimator.name, estimator.cluster_column or None, model.drop_gradients(coefficients)
    )


def run_overall_test(model: Model, estimates: Estimates) -> WaldTest:
    """Test the model against a constant, or against zero if it spans no constant."""
    qr = model.fit.qr
    if model.formula.intercept or not model.spans_constant:
        return estimates.test_jointly(np.eye(model.fit.rank)[int(model.formula.intercept) :])
    constant = model.root_weights @ qr.q
    return estimates.test_jointly(linalg.null_space(constant[None]).T @ qr.r)


def compute_term_tests(model: Model, estimates: Estimates) -> list[TermTest]:
    """Test each term after all others except those that contain it, as car::Anova does.

    Under the classical covariance, this Wald test equals the F test of the two nested models.
    """
    qr, blocks = model.fit.qr, [block for block in model.design.blocks if block.term]
    norms = np.linalg.norm(qr.r, axis=0)
    loadings = compute_alias_matrix(model) * norms
    loadings /= np.maximum(np.abs(loadings).max(axis=1, keepdims=True), 1e-150)

    def build_hypothesis(is_dropped: Array) -> Array:
        """The estimable contrasts that are zero in the model without the columns `is_dropped`."""
        indices = np.flatnonzero(is_dropped[qr.independent_columns])
        constraints = loadings[~np.delete(is_dropped, qr.independent_columns)][:, indices]
        basis = np.eye(len(indices))
        if constraints.size:
            _, singular_values, vectors = np.linalg.svd(constraints)
            basis = vectors[np.count_nonzero(singular_values > _ALIAS_TOLERANCE) :]
        contrasts = np.zeros((len(basis), model.fit.rank))
        contrasts[:, indices] = basis * norms[indices]
        return contrasts

    tests, variable_sets = [], [set(block.term) for block in blocks]
    for block, variables in zip(blocks, variable_sets, strict=True):
        is_dropped = np.zeros(model.design.width, dtype=bool)
        for other, other_variables in zip(blocks, variable_sets, strict=True):
            if variables < other_variables:
                is_dropped[other.columns] = True
        higher_order = build_hypothesis(is_dropped)
        is_dropped[block.columns] = True
        contrasts = _orthogonalize_contrasts(build_hypothesis(is_dropped), higher_order, model)
        term = format_term(block.term)
        if len(contrasts) and not model.fit.is_perfect:
            test = estimates.test_jointly(contrasts)
            if test.denominator_df == NORMAL_DF and test.statistic is not None:
                tests.append(TermTest(term, test.df, test.statistic * test.df, test.p))
            else:
                tests.append(TermTest(term, test.df, test.statistic, test.p, test.denominator_df))
        else:
            tests.append(TermTest(term, len(contrasts)))
    return tests


def _orthogonalize_contrasts(contrasts: Array, nested: Array, model: Model) -> Array:
    """A basis of the `contrasts` whose least-squares estimates are uncorrelated with `nested`."""
    if not len(nested):
        return contrasts
    qr = model.fit.qr
    basis, nested_basis = (np.linalg.qr((c @ qr.r_inverse).T)[0] for c in (contrasts, nested))
    complement = np.linalg.qr(basis.T @ nested_basis, mode="complete")[0][:, len(nested) :]
    return np.asarray((basis @ complement).T @ qr.r)
