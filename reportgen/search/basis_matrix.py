"""The columns of every applicable form of every searched predictor."""

from functools import cached_property

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array, estimate_median, standardize_columns
from reportgen.core.disclosure import MIN_ROW_COUNT
from reportgen.formula.bases import build_nonlinear_spline_basis, choose_spline_knots
from reportgen.formula.design import build_term_columns
from reportgen.formula.evaluate import evaluate_numeric
from reportgen.formula.tree import Column, find_columns
from reportgen.model.absorption import find_absorbed_block
from reportgen.model.model import Model
from reportgen.search.curves import CurveInput
from reportgen.search.eligibility import find_redundant_terms
from reportgen.search.forms import (
    ARGUMENT,
    IDENTITY,
    PREDICTOR_FORMS,
    SPLINE,
    Form,
    select_forms_in_domain,
)

_MIN_ROWS_PER_COLUMN = 4
_MAX_MULTIPLIER_COUNT = 12  # above it, a predictor gets only the first two single-column forms


class TransformOptions(Struct, frozen=True, dict=True):
    """The applicable forms of one predictor."""

    predictor: str
    forms: tuple[Form, ...]
    span: slice  # of `BasisMatrix.columns`
    local_indices: Array  # into `span`, one row per form, padded with -1
    curve_input: CurveInput | None

    @cached_property
    def form_columns(self) -> list[Array]:
        """The indices into `BasisMatrix.columns` of each form."""
        return [self.span.start + row[row >= 0] for row in self.local_indices]


class BasisMatrix(Struct, frozen=True):
    fixed_columns: Array  # of the terms that are neither searched nor absorbed
    columns: Array
    options: tuple[TransformOptions, ...]


def build_basis_matrix(model: Model, predictors: list[str], rows: Array) -> BasisMatrix:
    columns, state = model.sample.take_rows(rows), model.design.state
    variables = {
        key: v for v in model.formula.variables if (key := find_columns(v)[0].key) in predictors
    }
    fixed_columns, multipliers_by_name = _build_multipliers(model, rows, predictors)
    options, functions, start = [], [], 0
    for name, multipliers in multipliers_by_name.items():
        x, count = evaluate_numeric(variables[name], columns, state), multipliers.shape[1]
        forms = _list_applicable_forms(model, name, len(rows))
        curve_input = CurveInput(x, multipliers, MIN_ROW_COUNT if model.sample.labels.redact else 3)
        if count > _MAX_MULTIPLIER_COUNT:
            forms = [form for form in forms if form.column_count == 1 and form.is_simple][:2]
        if not isinstance(variables[name], Column):  # only a curve may enclose an expression
            forms = [IDENTITY]
        values, members = _evaluate_forms(forms, x, centre=model.formula.intercept)
        indices = np.full((len(forms), max(map(len, members)), count), -1)
        for row, member_indices in zip(indices, members, strict=True):
            row[: len(member_indices)] = np.c_[member_indices] * count + np.arange(count)
        span = slice(start, start := start + len(values) * count)
        functions.append((values, multipliers))
        options.append(
            TransformOptions(
                name,
                tuple(forms),
                span,
                indices.reshape(len(forms), -1),
                curve_input if count <= _MAX_MULTIPLIER_COUNT else None,
            )
        )
    transposed = np.empty((start, len(rows)))
    for each in reversed(options):
        values, multipliers = functions.pop()  # releases them
        products = transposed[each.span].reshape(len(values), -1, len(rows))
        np.multiply(values[:, None], multipliers.T, out=products)
    return BasisMatrix(fixed_columns, transposed.T, tuple(options))


def _build_multipliers(
    model: Model, rows: Array, predictors: list[str]
) -> tuple[Array, dict[str, Array]]:
    """Return the weighted fixed columns, and the columns of each predictor's terms at x = 1."""
    redundant, absorbed = find_redundant_terms(model), find_absorbed_block(model)
    design = model.design.select_blocks(
        [b for b in model.design.blocks if b.term not in redundant and b is not absorbed]
    )
    columns = model.sample.take_rows(rows)
    ones = {
        v: np.ones(len(rows))
        for v in model.formula.variables
        if find_columns(v)[0].key in predictors
    }
    matrix = design.build_matrix(columns) if design.blocks else np.empty((len(rows), 0))
    fixed, spans = [], {name: list[slice]() for name in predictors}
    for block in design.blocks:
        if searched := {column.key for column in find_columns(*block.term)} & spans.keys():
            stop = block.columns.stop - len(block.gradients)
            matrix[:, block.start : stop] = build_term_columns(block, columns, design.state, ones)
        else:
            fixed.append(block.columns)
            # Centre: a column with a large offset is numerically collinear with the intercept.
            if block.term and model.formula.intercept:
                matrix[:, block.columns] -= estimate_median(matrix[:, block.columns])
        for name in searched:
            spans[name].append(block.columns)
    matrix *= model.root_weights[rows, None]

    def stack_columns(selected: list[slice]) -> Array:
        return np.vstack([matrix.T[:0], *(matrix.T[span] for span in selected)]).T

    return stack_columns(fixed), {name: stack_columns(each) for name, each in spans.items()}


def _list_applicable_forms(model: Model, name: str, row_count: int) -> list[Form]:
    distinct_count, x = model.sample.count_distinct(name), model.numeric_predictors[name]

    def is_applicable(form: Form) -> bool:
        # With no more distinct values than columns, a form would interpolate the group means.
        if form.is_simple:
            min_distinct, min_rows = form.column_count + 1, _MIN_ROWS_PER_COLUMN * form.column_count
        else:
            min_distinct = form.column_count + 3
            min_rows = 2 * _MIN_ROWS_PER_COLUMN * max(form.column_count, 2)
        return distinct_count >= min_distinct and row_count >= min_rows

    applicable = [form for form in PREDICTOR_FORMS if form is IDENTITY or is_applicable(form)]
    return select_forms_in_domain(applicable, x)


def _evaluate_forms(forms: list[Form], x: Array, centre: bool) -> tuple[Array, list[list[int]]]:
    """Return the forms' distinct functions of `x`, one per row, and the rows of each form.

    The first form is the identity, whose row the polynomials and the spline share.
    """
    z = standardize_columns(x) if centre else x
    functions, members, powers = [z], [[0]], [0]
    with np.errstate(all="ignore"):
        for form in forms[1:]:
            count = len(functions)
            if form is SPLINE:
                knots = choose_spline_knots(x, SPLINE.column_count - 1)
                functions += list(build_nonlinear_spline_basis(x, knots).T)
                members.append([0, *range(count, len(functions))])
            elif form.column_count > 1:
                while len(powers) < form.column_count:
                    functions.append(functions[powers[-1]] * z)
                    powers.append(len(functions) - 1)
                members.append(powers[: form.column_count])
            else:
                functions.append(evaluate_numeric(form.build_expression(ARGUMENT), {"x": x}, {}))
                members.append([count])
        columns = scale_by_maximum(np.array(functions).T)
    columns[np.isnan(columns)] = 0
    return (standardize_columns(columns) if centre else columns).T, members


def scale_by_maximum(columns: Array) -> Array:
    return np.asarray(columns / np.maximum(np.abs(columns).max(axis=0), 1e-150))
