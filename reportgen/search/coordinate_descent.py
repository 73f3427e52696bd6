"""Selects a form for each predictor by coordinate descent on a penalized log likelihood.

Every step works on one cached Gram matrix, so most cost nothing per row.
"""

import itertools
import math
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from scipy.linalg import lapack

from reportgen.checks.diagnosis.diagnose import Whitening
from reportgen.core.arrays import Array, compute_column_norms
from reportgen.model.absorption import append_columns
from reportgen.model.qr import compute_residuals, orthonormalize_columns
from reportgen.search.basis_matrix import BasisMatrix, TransformOptions, scale_by_maximum
from reportgen.search.curves import CurveFit, fit_curve_forms
from reportgen.search.forms import CURVE_FORMS, IDENTITY, SPLINE, Form

MAX_SWEEPS = 4
# The gain in log likelihood, in total and per row, that a form needs over a simpler class of forms.
_CLASS_PENALTY = 2.5
_CLASS_PENALTY_PER_ROW = 0.005
_TIE_MARGIN = 1.0  # in log likelihood, within which a curve is preferred to a polynomial
_MAX_CURVE_COUNT = 3  # of predictors that are offered curves with shape parameters
_RIDGE = 1e-12
_CACHED_SELECTION_COUNT = 8


class DescentResult(Struct, frozen=True):
    forms: dict[str, Form]
    score: float  # penalized log likelihood
    residuals: Array


class _PartialForms(NamedTuple):
    """One predictor's forms, with the others partialled out (Frisch-Waugh-Lovell)."""

    own_directions: Array  # orthogonal to the other predictors, in the Cholesky coordinates
    projections: Array  # of its columns on the other predictors, in the same coordinates
    inverse_grams: Array  # of each form


class _Factorization(NamedTuple):
    active: Array  # the indices of the selected forms' columns
    starts: list[int]  # of each predictor in `active`, and its length
    inverse_root: Array  # the inverse of the lower Cholesky factor of their Gram matrix
    gram_rows: Array  # their rows of the whole Gram matrix
    partials: dict[int, _PartialForms]  # by predictor index


class CoordinateDescent:
    """Selects forms for any number of responses, from one basis matrix under one whitening.

    Gram matrices are of the columns scaled to norm 1, with the fixed columns partialled out.
    """

    def __init__(self, basis: BasisMatrix, whiten: Whitening) -> None:
        self._options, self._whiten = basis.options, whiten
        self._fixed_q = whiten.orthonormalize_design(scale_by_maximum(basis.fixed_columns))
        self._columns = whiten(basis.columns)
        self._norms = np.maximum(compute_column_norms(self._columns), 1e-150)
        self._projections = self._fixed_q.T @ self._columns / self._norms
        self._own_grams = [self._compute_gram(each.span, each.span) for each in basis.options]
        self._gram_rows: dict[int, Array] = {}
        self._factorizations: dict[tuple[int, ...], _Factorization] = {}
        self._multiplicity_penalty = math.log(max(len(basis.options) / 3, 1))

    def select_forms(
        self, response: Array, max_sweeps: int = MAX_SWEEPS, curved: Collection[str] | None = None
    ) -> DescentResult:
        """Unless `curved` is None, it and each transformed predictor are also offered curves."""
        y = compute_residuals(self._fixed_q, self._whiten(response))
        xty, yty = y @ self._columns / self._norms, float(y @ y)
        selection, penalties = [0] * len(self._options), [0.0] * len(self._options)
        steps: dict[tuple[int, ...], tuple[int, float, float]] = {}

        def select_form(j: int) -> tuple[int, float, float]:
            key = (j, *selection[:j], *selection[j + 1 :])  # j's current form has no effect
            if key not in steps:
                steps[key] = self._select_form(j, selection, xty, yty)
            return steps[key]

        # Visit predictors by decreasing gain, so that none absorbs the curvature of another.
        gains = [select_form(j)[2] for j in range(len(selection) if max_sweeps else 0)]
        order = sorted(range(len(gains)), key=lambda j: -gains[j])
        converged_count = 0
        for j in order * max_sweeps:
            form_index, penalties[j], _ = select_form(j)
            converged_count = converged_count + 1 if form_index == selection[j] else 1
            selection[j] = form_index
            if converged_count == len(selection):
                break
        active, _, inverse_root, *_ = self._factorize_selection(tuple(selection))
        slopes = inverse_root @ xty[active] @ inverse_root / self._norms[active]
        residuals = y - compute_residuals(self._fixed_q, self._columns[:, active] @ slopes)
        forms = [options.forms[i] for options, i in zip(self._options, selection, strict=True)]
        if max_sweeps and curved is not None:
            offered = [j for j in order if selection[j] or self._options[j].predictor in curved]
            curve_columns: dict[int, Array] = {}
            for j in offered[:_MAX_CURVE_COUNT]:
                others = [
                    curve_columns[k]
                    if k in curve_columns
                    else self._columns[:, self._options[k].form_columns[i]]
                    for k, i in enumerate(selection)
                    if k != j
                ]
                if chosen := self._select_curve(self._options[j], others, y):
                    curve, penalties[j] = chosen
                    forms[j], curve_columns[j], residuals = (
                        curve.form,
                        curve.columns,
                        curve.residuals,
                    )
        names = (options.predictor for options in self._options)
        selected = {n: form for n, form in zip(names, forms, strict=True) if form is not IDENTITY}
        rss = max(residuals @ residuals, 1e-12 * yty, 1e-300)
        return DescentResult(selected, float(-len(y) / 2 * np.log(rss) - sum(penalties)), residuals)

    def _select_curve(
        self, options: TransformOptions, others: list[Array], y: Array
    ) -> tuple[CurveFit, float] | None:
        """Return the best curve and its penalty, if it outscores the predictor's other forms."""
        if not options.curve_input:
            return None
        q = self._fixed_q
        if others:
            partialled = compute_residuals(
                q, scale_by_maximum(np.vstack([each.T for each in others]).T)
            )
            q = append_columns(q, orthonormalize_columns(partialled))
        yty, y = float(y @ y), compute_residuals(q, y)
        columns = compute_residuals(q, self._columns[:, options.span] / self._norms[options.span])
        inverse_grams = _invert_form_grams(options, columns.T @ columns)
        rss = y @ y - _compute_explained_squares(options, inverse_grams, y @ columns)
        likelihoods = self._compute_likelihoods(rss, yty)
        simple_rss = rss[[form.is_simple for form in options.forms]].min()
        projections = self._whiten, partial(compute_residuals, q)
        fits = list(
            fit_curve_forms(
                options.curve_input, *projections, y, simple_rss, SPLINE in options.forms
            )
        )
        curve_rss = np.array([fit.residuals @ fit.residuals for fit in fits])
        likelihoods = np.append(likelihoods, self._compute_likelihoods(curve_rss, yty))
        forms = [*options.forms, *(fit.form for fit in fits)]
        penalties = np.array(self._compute_penalties(forms, likelihoods.tolist()))
        is_polynomial = np.array(
            [form.column_count > 1 and form not in CURVE_FORMS for form in forms]
        )
        scores = likelihoods - penalties
        if is_polynomial[scores.argmax()]:
            scores[len(options.forms) :] += _TIE_MARGIN
        if (best := int(scores.argmax())) < len(options.forms):
            return None
        return fits[best - len(options.forms)], float(penalties[best])

    def _select_form(
        self, predictor_index: int, selection: list[int], xty: Array, yty: float
    ) -> tuple[int, float, float]:
        """Return the index, penalty and gain of a predictor's best form, given the other forms."""
        options = self._options[predictor_index]
        active, starts, inverse_root, gram_rows, partials = self._factorize_selection(
            tuple(selection)
        )
        if predictor_index not in partials:
            own = inverse_root[:, starts[predictor_index] : starts[predictor_index + 1]]
            directions = lapack.dorgqr(*lapack.dgeqrf(own)[:2])[0]
            projections = compute_residuals(directions, inverse_root @ gram_rows[:, options.span])
            gram = self._own_grams[predictor_index] - projections.T @ projections
            partials[predictor_index] = _PartialForms(
                directions, projections, _invert_form_grams(options, gram)
            )
        directions, projections, inverse_grams = partials[predictor_index]
        fitted = compute_residuals(directions, inverse_root @ xty[active])
        partial_xty = xty[options.span] - fitted @ projections
        rss = (
            yty - fitted @ fitted - _compute_explained_squares(options, inverse_grams, partial_xty)
        )
        likelihoods = self._compute_likelihoods(rss, yty).tolist()
        penalties = self._compute_penalties(options.forms, likelihoods)
        best = max(range(len(penalties)), key=lambda i: likelihoods[i] - penalties[i])
        return best, penalties[best], likelihoods[best] - penalties[best] - likelihoods[0]

    def _compute_likelihoods(self, rss: Array, yty: float) -> Array:
        return np.asarray(-len(self._columns) / 2 * np.log(np.maximum(rss, 1e-10 * yty + 1e-300)))

    def _compute_penalties(self, forms: Sequence[Form], likelihoods: list[float]) -> list[float]:
        row_count = len(self._columns)
        penalties = [form.compute_penalty(row_count) + self._multiplicity_penalty for form in forms]
        penalties[0] = 0.0  # of the identity

        def get_best_penalty(indices: list[int]) -> float:
            return penalties[max(indices, key=lambda i: likelihoods[i] - penalties[i])]

        # A quadratic must outscore the best single-column form, and other forms every simple one.
        simple = [i for i, form in enumerate(forms) if form.is_simple]
        margin = max(_CLASS_PENALTY, _CLASS_PENALTY_PER_ROW * row_count)
        min_penalty = get_best_penalty([i for i in simple if forms[i].column_count == 1]) + margin
        for i in simple:
            if forms[i].column_count > 1:
                penalties[i] = max(penalties[i], min_penalty)
        added = get_best_penalty(simple) + _CLASS_PENALTY
        return [p + added * (not f.is_simple) for f, p in zip(forms, penalties, strict=True)]

    def _compute_gram(self, rows: slice | list[int], columns: slice) -> Array:
        products = self._columns[:, rows].T @ self._columns[:, columns]
        products /= self._norms[rows, None] * self._norms[columns]
        return np.asarray(products - self._projections[:, rows].T @ self._projections[:, columns])

    def _factorize_selection(self, selection: tuple[int, ...]) -> _Factorization:
        """Cached, since each response starts from the same selection and visits similar ones."""
        if not (factorization := self._factorizations.pop(selection, None)):
            selected = [o.form_columns[i] for o, i in zip(self._options, selection, strict=True)]
            active = np.concatenate([np.empty(0, dtype=int), *selected])
            if missing := [index for index in active.tolist() if index not in self._gram_rows]:
                self._gram_rows |= zip(
                    missing, self._compute_gram(missing, slice(None)), strict=True
                )
            rows = np.reshape(
                [self._gram_rows[i] for i in active.tolist()], (len(active), len(self._norms))
            )
            root = np.linalg.cholesky(rows[:, active] + _RIDGE * np.eye(len(active)))
            inverse_root = lapack.dtrtri(root, lower=1)[0] if len(active) else root
            starts = list(itertools.accumulate(map(len, selected), initial=0))
            factorization = _Factorization(active, starts, inverse_root, rows, {})
        self._factorizations[selection] = factorization
        if len(self._factorizations) > _CACHED_SELECTION_COUNT:
            del self._factorizations[next(iter(self._factorizations))]
        return factorization


def _invert_form_grams(options: TransformOptions, gram: Array) -> Array:
    indices, padded = options.local_indices, np.zeros((len(gram) + 1, len(gram) + 1))
    padded[:-1, :-1] = gram
    grams = padded[indices[:, :, None], indices[:, None, :]]
    return np.linalg.inv(grams + _RIDGE * np.eye(indices.shape[1]))


def _compute_explained_squares(
    options: TransformOptions, inverse_grams: Array, xty: Array
) -> Array:
    padded = np.concatenate([xty, [0]])[options.local_indices]
    return np.asarray(np.vecdot(np.matvec(inverse_grams, padded), padded))
