"""Detection of omitted terms: curvature in a predictor or the fitted values, or interactions."""

import itertools
from collections.abc import Callable, Iterator
from copy import replace
from functools import partial

import numpy as np
from msgspec import Struct

from reportgen.checks.diagnosis.diagnostic_sample import DiagnosticSample
from reportgen.core.arrays import Array, Factor, Values, standardize_columns
from reportgen.formula.bases import build_nonlinear_spline_basis, choose_spline_knots
from reportgen.model.distributions import compute_f_p_value

_MAX_BASIS_SIZE = 6
_MAX_TERM_COUNT = 6
_MAX_INTERACTION_PREDICTOR_COUNT = 6


class Alternative(Struct, frozen=True):
    predictors: tuple[str, ...]  # none for the fitted values, two for an interaction
    columns: Array
    simple_count: int = 0  # leading columns that are also tested alone, which has more power


class Nonlinearity(Struct, frozen=True):
    predictors: tuple[str, ...]
    columns: Array
    p: float  # adjusted for the number of alternatives
    size: float  # root mean square, in standard deviations of the remaining errors
    is_intercept: bool = False


def build_alternatives(sample: DiagnosticSample, fitted: Array) -> list[Alternative]:
    candidates = [
        sample.get_cached("curves", name, partial(_build_curve_alternative, (name,), values))
        for name, values in sample.predictors.items()
        if not isinstance(values, Factor) and sample.model.sample.can_estimate_curve(name)
    ]
    if len(sample.predictors) > 1:
        z = standardize_columns(fitted)
        candidates.append(Alternative((), standardize_columns(np.array([z * z, z * z * z]).T), 1))
    if len(sample.predictors) <= _MAX_INTERACTION_PREDICTOR_COUNT:
        candidates += sample.get_cached(
            "interactions", "", lambda: list(_build_interaction_alternatives(sample))
        )
    return candidates


def find_missing_intercept(
    sample: DiagnosticSample, q: Array, errors: Array, whiten: Callable[[Array], Array], p: float
) -> list[Nonlinearity]:
    """Return the constant column if the model does not span it and it is significant at `p`."""
    if sample.model.spans_constant:
        return []
    constant = Alternative((), np.ones((len(errors), 1)))
    return [
        replace(term, is_intercept=True)
        for term in detect_nonlinearity(q, errors, [constant], whiten, p)
    ]


def detect_nonlinearity(
    q: Array,
    errors: Array,
    alternatives: list[Alternative],
    whiten: Callable[[Array], Array],
    p: float,
) -> list[Nonlinearity]:
    """Select alternatives by forward selection, with weighted Bonferroni F tests at level `p`."""
    n, df = len(errors), len(errors) - q.shape[1]
    if not alternatives or df < 3:
        return []
    owners, tests = _build_test_columns(alternatives)
    columns, norms, grams = _whiten_alternatives(alternatives, whiten, owners, tests)
    # In the basis of the model, which each selected alternative extends.
    projections, cross_products = q.T @ columns / norms, errors @ columns / norms
    grams -= _compute_inner_products(projections.T[tests])
    # Omitted interactions are less common, so their tests get a smaller weight.
    alpha_weights = np.array([0.3 if len(a.predictors) == 2 else 1.0 for a in alternatives])[owners]
    rss, selected = errors @ errors, list[tuple[tuple[str, ...], Array, float, float]]()
    for _ in range(_MAX_TERM_COUNT):
        values, vectors = np.linalg.eigh(grams)
        is_nonzero = values > 1e-9
        roots = vectors * (is_nonzero / np.sqrt(np.where(is_nonzero, values, 1)))[:, None]
        components = np.vecmat(cross_products[tests], roots)
        explained, ranks = np.vecdot(components, components), is_nonzero.sum(axis=1)
        is_testable = (ranks > 0) & (ranks <= max(df // 3, 1)) & (df - ranks >= 2)
        if not is_testable.any() or rss <= 1e-12 * (errors @ errors):
            break
        if not selected:
            alpha_weights = alpha_weights * is_testable / (alpha_weights @ is_testable)
        is_testable &= alpha_weights > 0
        p_values = np.full(len(tests), np.inf)
        p_values[is_testable] = (
            compute_f_p_value(explained[is_testable], rss, ranks[is_testable], df)
            / alpha_weights[is_testable]
        )
        best = int(np.lexsort((-explained, p_values))[0])
        if p_values[best] >= p:
            break
        is_same_owner, alternative = owners == owners[best], alternatives[owners[best]]
        full_test = int(np.flatnonzero(is_same_owner & is_testable)[-1])
        added, gain, rank = tests[full_test], explained[full_test], int(ranks[full_test])
        basis = alternative.columns[:, added[added >= 0] - tests[is_same_owner][0, 0]]
        excess_squares = max(gain - rank * (rss - gain) / df, 0)
        selected.append((alternative.predictors, basis, float(p_values[best]), excess_squares))
        products = (columns[:, added] / norms[added]).T @ columns / norms
        extension = roots[full_test].T @ (products - projections[:, added].T @ projections)
        projections = np.vstack([projections, extension])
        grams -= _compute_inner_products(extension.T[tests])
        cross_products = cross_products - components[full_test] @ extension
        rss, df = rss - gain, df - rank
    sigma = np.sqrt(max(rss, 1e-12 * (errors @ errors)) / df)
    return [
        Nonlinearity(predictors, added, p, float(np.sqrt(excess_squares / n) / sigma))
        for predictors, added, p, excess_squares in selected
    ]


def _build_curve_alternative(predictors: tuple[str, ...], x: Array) -> Alternative:
    simple_columns = [standardize_columns(x) ** 2]
    if x.min() > 0 and x.max() > 3 * x.min():
        simple_columns.append(np.log(x))
    knots = choose_spline_knots(x, 4 if len(x) >= 100 else 2)
    return Alternative(
        predictors,
        standardize_columns(
            np.concatenate([simple_columns, build_nonlinear_spline_basis(x, knots).T]).T
        ),
        len(simple_columns),
    )


def _build_interaction_alternatives(sample: DiagnosticSample) -> Iterator[Alternative]:
    parts = {name: _build_centred_columns(values) for name, values in sample.predictors.items()}
    terms_by_predictor = sample.model.formula.terms_by_predictor
    for (left_name, left), (right_name, right) in itertools.combinations(parts.items(), 2):
        common_terms = set(terms_by_predictor[left_name]) & set(terms_by_predictor[right_name])
        if not common_terms and 0 < left.shape[1] * right.shape[1] <= _MAX_BASIS_SIZE:
            product = left.T[:, None] * right.T
            yield Alternative((left_name, right_name), product.reshape(-1, len(left)).T)


def _build_centred_columns(values: Values) -> Array:
    if isinstance(values, Factor):
        is_small = len(values.levels) <= _MAX_BASIS_SIZE + 1
        return (
            standardize_columns(values.build_indicators()[:, 1:])
            if is_small
            else np.empty((len(values), 0))
        )
    return standardize_columns(values)[:, None]


def _build_test_columns(alternatives: list[Alternative]) -> tuple[Array, Array]:
    """Return each test's alternative index and column indices, padded with -1 (a zero column)."""
    alternative_indices, tests, start = [], [], 0
    for alternative_index, alternative in enumerate(alternatives):
        width = alternative.columns.shape[1]
        column_sets = [[start + column] for column in range(alternative.simple_count)]
        if width > 1 or not column_sets:
            column_sets.append(list(range(start, start + width)))
        alternative_indices += [alternative_index] * len(column_sets)
        tests += [columns + [-1] * (_MAX_BASIS_SIZE - len(columns)) for columns in column_sets]
        start += width
    return np.array(alternative_indices), np.array(tests)


def _whiten_alternatives(
    alternatives: list[Alternative], whiten: Callable[[Array], Array], owners: Array, tests: Array
) -> tuple[Array, Array, Array]:
    """Return the columns and a zero column, their norms, and each test's normalized Gram matrix."""
    starts = [0, *itertools.accumulate(each.columns.shape[1] for each in alternatives)]
    columns = np.empty((len(alternatives[0].columns), starts[-1] + 1), order="F")
    blocks = np.zeros((len(alternatives), _MAX_BASIS_SIZE + 1, _MAX_BASIS_SIZE + 1))
    columns[:, -1], squares = 0, np.zeros(starts[-1] + 1)
    for each, block, (start, stop) in zip(
        alternatives, blocks, itertools.pairwise(starts), strict=True
    ):
        columns[:, start:stop] = whitened = whiten(each.columns)  # one at a time, in the CPU cache
        block[: stop - start, : stop - start] = gram = whitened.T @ whitened
        squares[start:stop] = gram.diagonal()
    norms = np.maximum(np.sqrt(squares), 1e-150)
    local = np.where(tests < 0, -1, tests - np.array(starts)[owners, None])
    grams = blocks[owners[:, None, None], local[:, :, None], local[:, None, :]]
    return columns, norms, grams / norms[tests, None] / norms[tests][:, None]


def _compute_inner_products(rows: Array) -> Array:
    return np.asarray(rows @ rows.mT)
