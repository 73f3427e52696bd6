"""Selects the parts of a formula that the search may transform."""

from collections import defaultdict
from collections.abc import Collection
from typing import Literal

from reportgen.formula.functions import ELEMENTWISE
from reportgen.formula.tree import Call, Column, Expression, Term, find_columns, is_logical
from reportgen.model.model import Model

type ResponseRestriction = Literal[
    "transformed_response", "lagged_response", "binary_response", "offset"
]


def find_response_restriction(model: Model) -> ResponseRestriction | None:
    """Return the condition that rules out transforming the response, if any."""
    if not isinstance(model.formula.response, Column):
        return "transformed_response"
    if model.has_lagged_response:
        return "lagged_response"
    if model.is_binary:
        return "binary_response"
    return "offset" if model.formula.offset else None


def find_transformable_predictors(model: Model, curved: Collection[str] = ()) -> list[str]:
    """Return the untransformed continuous predictors that interact with no other such predictor.

    A predictor in `curved` may instead enter through one expression, such as log(x).
    """
    formula, sample = model.formula, model.sample
    calendar_columns = sample.labels.dates | sample.labels.years
    response_columns = {column.name for column in find_columns(formula.response)}
    estimated_terms = {
        b.term for b in model.design.blocks if len(model.get_coefficient_indices(b.columns))
    }
    variables_by_column = defaultdict(list)
    for variable in formula.variables:
        for column in find_columns(variable):
            variables_by_column[column].append(variable)
    untransformed = [
        column.key
        for column in formula.predictors
        if column.key in model.numeric_predictors
        and column.key not in calendar_columns
        and column.name not in response_columns
        and sample.can_estimate_curve(column.key)
        and len(variables := variables_by_column[column]) == 1
        and (variables[0],) in estimated_terms
        and (variables[0] == column or (column.key in curved and _is_elementwise(variables[0])))
    ]
    return [
        name
        for name in untransformed
        if all(
            sum(column.key in untransformed for column in find_columns(*term)) == 1
            for term in formula.terms_by_predictor[name]
        )
    ]


def _is_elementwise(variable: Expression) -> bool:
    is_call = isinstance(variable, Call) and variable.function in ELEMENTWISE
    return is_call and not is_logical(variable) and len(find_columns(variable)) == 1


def find_redundant_terms(model: Model) -> list[Term]:
    """Return the fully aliased numeric terms, such as `total = a + b` after `a` and `b`.

    Transforming `a` would give `total` a coefficient, although it cannot vary independently.
    """
    non_constant = {
        name for name in model.numeric_predictors if model.sample.count_distinct(name) > 1
    }
    return [
        block.term
        for block in model.design.blocks
        if not len(model.get_coefficient_indices(block.columns))
        and any(column.key in non_constant for column in find_columns(*block.term))
    ]
