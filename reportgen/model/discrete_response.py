"""Selects the family of the specified model, and validates its response."""

import numpy as np

from reportgen.core.arrays import Array, Factor
from reportgen.core.errors import InputError
from reportgen.formula.evaluate import State, evaluate_numeric, evaluate_variable
from reportgen.formula.tree import Formula, Proportion, is_logical
from reportgen.model.family import GAUSSIAN, Binomial, Family, Poisson, get_discrete_family
from reportgen.model.irls import DiscreteResponse
from reportgen.model.sample import Sample


def select_family(formula: Formula, sample: Sample, family_name: str) -> Family:
    if family_name != "auto":
        return GAUSSIAN if family_name == "gaussian" else get_discrete_family(family_name)
    if isinstance(formula.response, Proportion) or is_logical(formula.response):
        return Binomial()
    y = evaluate_variable(formula.response, sample.columns, {})
    if isinstance(y, Factor):
        return Binomial()
    return Poisson() if formula.offset and is_count(y).all() else GAUSSIAN


def is_count(values: Array) -> Array:
    """Zero has no tolerance, because a measurement in small units is not a count of zero."""
    nearest = np.round(values)
    return np.asarray(np.abs(values - nearest) <= 1e-6 * np.minimum(nearest, 1)) & (values >= 0)


def encode_events(response: Factor) -> Array:
    """Return 1 for the last level in sorted order, 0 for the other, and NaN if missing."""
    is_event = response.codes == response.levels.index(get_event_level(response.levels))
    return np.where(response.codes < 0, np.nan, is_event)


def get_event_level(levels: tuple[str, ...]) -> str:
    return max(levels, key=lambda level: (level.casefold(), level))


def evaluate_offset(formula: Formula, sample: Sample, state: State) -> Array:
    if not formula.offset:
        return np.broadcast_to(0.0, len(sample))
    offset = evaluate_variable(formula.offset, sample.columns, state)
    if isinstance(offset, Factor) or offset.ndim != 1:
        raise InputError(f"offset({formula.offset}) must be one numeric column")
    return offset


def build_discrete_response(
    family: Family, formula: Formula, sample: Sample, y: Array, offset: Array
) -> DiscreteResponse:
    response, weights = formula.response, sample.root_weights**2

    def require_rows(is_valid: Array, requirement: str) -> None:
        if len(rows := np.flatnonzero(~is_valid)):
            raise InputError(
                f"the {family.name} family cannot fit {response} in "
                f"{sample.labels.format_rows(rows)}: {requirement}"
            )

    if family.name != "binomial":
        if isinstance(response, Proportion):
            raise InputError(f"{response} needs --family binomial, not {family.name}")
        require_rows(
            is_count(y),
            "it needs non-negative integers; for a rate, use the count as the response and add "
            "offset(log(exposure))",
        )
        return DiscreteResponse(y.round(), weights, offset)
    if isinstance(response, Proportion):
        trials = evaluate_numeric(response.right, sample.columns, {})
        require_rows(
            is_count(y * trials) & is_count((1 - y) * trials) & (trials > 0),
            "cbind(successes, failures) needs two non-negative integers",
        )
        is_grouped = (trials.round() != 1).any()
        return DiscreteResponse(y, weights, offset, trials.round() if is_grouped else 1.0)
    if ((y == 0) | (y == 1)).all():
        return DiscreteResponse(y, weights, offset)
    # As in R, the weights of a proportion are its trial counts.
    require_rows(
        (y >= 0)
        & (y <= 1)
        & is_count(weights)
        & (np.abs(y * weights - np.round(y * weights)) < 0.01 * weights),
        "it needs 0 or 1, two text levels, cbind(successes, failures), or a proportion with its "
        "trial count as --weights",
    )
    return DiscreteResponse(y, np.ones(len(y)), offset, weights.round())
