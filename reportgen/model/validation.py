"""Preconditions of a least-squares fit. Each raises `FitError` with a typed cause."""

from typing import Literal

import numpy as np

from reportgen.core import formatting, limits
from reportgen.core.arrays import RELATIVE_ROUNDING, Array, Factor
from reportgen.core.errors import InputError
from reportgen.formula.design import Design
from reportgen.formula.evaluate import State, evaluate_numeric
from reportgen.formula.functions import ELEMENTWISE
from reportgen.formula.tree import (
    Call,
    Derived,
    Expression,
    Operation,
    format_term,
    walk_expression,
)
from reportgen.model.sample import Sample, format_too_few_rows_error

_MAX_MAGNITUDE = 1e70  # variances of squares take the fourth power, which must stay finite
_MAX_INPUT_MAGNITUDE = 1e150  # an untransformed column is at most squared
_CONSTANT_MESSAGE = "has the same value in every usable row"
_NEARLY_CONSTANT_MESSAGE = "varies only in its last significant digits; subtract its offset"
_UNDEFINED_MESSAGES = {  # by the first three letters of the function name
    "log": "a logarithm needs positive values, not zero or negative ones",
    "sqr": "a square root needs values that are zero or positive",
    "exp": "the result is too large",
}

type FitFailure = Literal["too_few_rows", "size_limit", "out_of_range", "undefined", "constant"]


class FitError(InputError):
    def __init__(self, message: str, failure: FitFailure) -> None:
        super().__init__(message, failure)  # both in `args`, so that it can be unpickled
        self.failure = failure

    def __str__(self) -> str:
        return str(self.args[0])


def require_defined_values(expression: Expression, sample: Sample, state: State) -> None:
    """Reject non-finite results such as log(0), naming the innermost subexpression."""
    for node in walk_expression(expression):
        if isinstance(node, Derived):
            require_defined_values(node.expression, sample, state)
        function = node.function if isinstance(node, Call) else ""
        if not (isinstance(node, Operation) or function in ELEMENTWISE):
            continue
        with np.errstate(all="ignore"):
            rows = np.flatnonzero(~np.isfinite(evaluate_numeric(node, sample.columns, state)))
        if len(rows):
            cause = _UNDEFINED_MESSAGES.get(
                function[:3], "it divides by zero, overflows or takes a root of a negative number"
            )
            raise FitError(
                f"{node} is undefined in {sample.labels.format_rows(rows)}: {cause}. Correct "
                "those rows, shift the column as in log(x + 1), or leave it untransformed",
                "undefined",
            )


def require_size_within_limits(column_count: int, row_count: int) -> None:
    if column_count > limits.COEFFICIENTS:
        raise FitError(
            f"the model has {column_count:,} coefficients, above the limit of "
            f"{limits.COEFFICIENTS:,}; use fewer categories or interactions",
            "size_limit",
        )
    if column_count * row_count > limits.DESIGN_CELLS:
        raise FitError(
            f"{row_count:,} rows by {column_count:,} coefficients is above the limit of "
            f"{limits.DESIGN_CELLS:,} cells; use fewer rows or terms",
            "size_limit",
        )


def require_safe_magnitudes(design: Design, sample: Sample, x: Array) -> None:
    """Reject weights, columns and terms whose sums of squares would overflow or underflow."""
    if sample.weights_column:
        for weight in (sample.root_weights.min() ** 2, sample.root_weights.max() ** 2):
            _require_magnitude(f"the weights column {sample.weights_column!r}", weight)
    for name, values in sample.columns.items():
        if not isinstance(values, Factor):
            _require_magnitude(repr(name), max(values.max(), -values.min()), _MAX_INPUT_MAGNITUDE)
    magnitudes = np.maximum(x.max(axis=0), -x.min(axis=0))
    for block in design.blocks:
        for magnitude in magnitudes[block.columns]:
            _require_magnitude(f"the term {format_term(block.term)}", magnitude)


def require_valid_rank(design: Design, sample: Sample, rank: int) -> None:
    """Require a residual degree of freedom, and a coefficient other than the intercept."""
    if rank >= len(sample):
        for name, values in sample.columns.items():
            if isinstance(values, Factor) and len(values.levels) > 0.8 * len(sample) > 8:
                raise FitError(
                    f"too few rows: {name!r} has {len(values.levels):,} categories in "
                    f"{len(sample):,} rows; if it is an identifier, move it from the model to --id",
                    "too_few_rows",
                )
        requirement = f"more than its {design.width:,} coefficients"
        message = format_too_few_rows_error(len(sample), requirement, sample.dropped)
        raise FitError(message, "too_few_rows")
    if rank <= design.formula.intercept:
        predictors = {c.key: sample.columns[c.key] for c in design.formula.predictors}
        ranges = [(v.min(), v.max()) for v in predictors.values() if not isinstance(v, Factor)]
        is_nearly_constant = any(0 < high - low < 1e-12 * abs(high) for low, high in ranges)
        cause = _NEARLY_CONSTANT_MESSAGE if is_nearly_constant else _CONSTANT_MESSAGE
        names = formatting.format_list(map(repr, predictors))
        raise FitError(f"no predictor varies: {names} {cause}", "constant")


def require_response_variation(response: Expression, y: Array) -> None:
    y_range = float(y.max()) - float(y.min())
    if y_range <= 4 * RELATIVE_ROUNDING * abs(y[0]):
        cause = _NEARLY_CONSTANT_MESSAGE if y_range else _CONSTANT_MESSAGE
        raise FitError(f"the response {response} {cause}", "constant")
    _require_magnitude(f"the response {response}", y_range)


def _require_magnitude(subject: str, magnitude: float, limit: float = _MAX_MAGNITUDE) -> None:
    if magnitude and not 1 / limit < magnitude < limit:
        size, bound = ("small", 1 / limit) if magnitude < 1 else ("large", limit)
        raise FitError(
            f"{subject} has values too {size} to fit (the limit is {bound:.0e}); rescale them",
            "out_of_range",
        )
