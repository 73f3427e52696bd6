"""The design matrix of a formula, with R's treatment contrasts, for fitted or new rows."""

import itertools
import math
from collections.abc import Mapping
from copy import replace

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array, Columns, Factor, Values
from reportgen.formula.evaluate import State, evaluate_numeric, evaluate_variable
from reportgen.formula.shapes import SHAPES, evaluate_shape_gradient, find_shape_calls
from reportgen.formula.tree import (
    Call,
    Expression,
    Formula,
    Number,
    Operation,
    Term,
    format_term,
    is_logical,
)

INTERCEPT = "Intercept"
# The state's entry for the version of the coding rules, written only where the versions differ.
_CODING_KEY = "~coding"


class Gradient(Struct, frozen=True):
    """The derivative of the fitted values by one shape parameter.

    As a design column it has coefficient 0 at the optimum, and the parameter's standard error.
    """

    call: Call
    parameter_index: int
    sources: tuple[tuple[Call, Block], ...]  # each term that depends on the parameter, by its call

    def __str__(self) -> str:
        return f"{self.call}[{SHAPES[self.call.function].parameters[self.parameter_index]}]"

    def build_column(self, columns: Columns, state: State) -> Array:
        parts = []
        for call, block in self.sources:
            entry = state[str(call)]
            with np.errstate(all="ignore"):
                x = evaluate_numeric(call.argument, columns, state)
                derivative = evaluate_shape_gradient(call, x, entry, self.parameter_index)
                matrix = build_term_columns(block, columns, state, {call: derivative})
                parts.append(matrix @ entry["slopes"][format_term(block.term)])
        return np.asarray(sum(parts))


class Block(Struct, frozen=True):
    """One term's columns, followed by the gradients of the curves that first occur in it."""

    term: Term
    start_levels: tuple[int, ...]  # per variable: 1 where a factor's first level is the reference
    start: int
    width: int
    gradients: tuple[Gradient, ...] = ()

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.width)


class Design(Struct, frozen=True):
    formula: Formula
    state: State
    blocks: tuple[Block, ...]

    @property
    def width(self) -> int:
        return self.blocks[-1].start + self.blocks[-1].width

    @property
    def gradients(self) -> dict[int, Gradient]:
        """The gradient columns, by column index."""
        return {
            index: gradient
            for block in self.blocks
            for index, gradient in enumerate(
                block.gradients, block.columns.stop - len(block.gradients)
            )
        }

    def select_blocks(self, blocks: list[Block]) -> Design:
        """Return the design of `blocks` alone, with their coding unchanged."""
        starts = itertools.accumulate((block.width for block in blocks), initial=0)
        shifted = (
            replace(block, start=start) for block, start in zip(blocks, starts, strict=False)
        )
        return replace(self, blocks=tuple(shifted))

    def build_matrix(self, columns: Columns) -> Array:
        row_count = len(next(iter(columns.values())))
        matrix = np.empty((row_count, self.width), order="F")
        for block in self.blocks:
            stop = block.columns.stop - len(block.gradients)
            matrix[:, block.start : stop] = build_term_columns(block, columns, self.state, {})
        for index, gradient in self.gradients.items():
            matrix[:, index] = gradient.build_column(columns, self.state)
        return matrix

    def get_column_names(self, columns: Columns) -> list[str]:
        first_row = {name: values[:1] for name, values in columns.items()}
        names = []
        for block in self.blocks:
            parts = [
                _format_column_names(
                    variable, _evaluate_variable(variable, first_row, self.state), start_level
                )
                for variable, start_level in zip(block.term, block.start_levels, strict=True)
            ]
            combinations = itertools.product(*reversed(parts))  # the first variable runs fastest
            names += [":".join(reversed(combination)) or INTERCEPT for combination in combinations]
            names += map(str, block.gradients)
        return names


def build_term_columns(
    block: Block, columns: Columns, state: State, overrides: Mapping[Expression, Array]
) -> Array:
    """Return a block's columns without its gradients. `overrides` replaces variables' values."""
    row_count, product = len(next(iter(columns.values()))), None
    for variable, start_level in zip(block.term, block.start_levels, strict=True):
        if overrides and variable in overrides:
            values: Values = overrides[variable]
        else:
            values = _evaluate_variable(variable, columns, state)
        part = _expand_to_matrix(values, row_count)[:, start_level:]
        if product is not None:
            with np.errstate(all="ignore"):
                part = (part[:, :, None] * product[:, None, :]).reshape(row_count, -1)
        product = part
    return np.ones((row_count, 1)) if product is None else product


def plan_design(formula: Formula, columns: Columns, state: State) -> Design:
    """Determine the columns, and add the parameters of stateful transforms to `state`."""
    widths, factors = {}, set()
    for variable in formula.variables:
        values = _evaluate_variable(variable, columns, state)
        if isinstance(values, Factor):
            factors.add(variable)
        widths[variable] = len(_format_column_names(variable, values))
    codings = _choose_codings(formula, factors)
    if not _uses_first_coding(state):
        has_full_comparison = any(
            is_logical(variable) and not start_level
            for term, coding in zip(formula.terms, codings, strict=True)
            for variable, start_level in zip(term, coding, strict=True)
        )
        if _expand_first_factor(formula, factors, codings) or has_full_comparison:
            state[_CODING_KEY] = {"version": 2}
    blocks = [Block((), (), 0, 1)] if formula.intercept else []
    for term, coding in zip(formula.terms, codings, strict=True):
        width = math.prod(
            widths[v] - start_level for v, start_level in zip(term, coding, strict=True)
        )
        blocks.append(Block(term, tuple(coding), blocks[-1].columns.stop if blocks else 0, width))
    design = Design(formula, state, tuple(blocks))
    return _append_gradients(design) if find_shape_calls(formula) else design


def _append_gradients(design: Design) -> Design:
    calls, state, blocks = find_shape_calls(design.formula), design.state, list(design.blocks)
    for call in calls:
        sources = tuple(
            (source, block)
            for source in calls
            if source == call or state[str(source)].get("shared_with") == str(call)
            for block in design.blocks
            if source in block.term
        )
        added = tuple(Gradient(call, i, sources) for i in state[str(call)].get("estimated", ()))
        index, block = next((i, block) for i, block in enumerate(blocks) if call in block.term)
        blocks[index] = replace(
            block, width=block.width + len(added), gradients=block.gradients + added
        )
    return design.select_blocks(blocks)


def upgrade_state(stored_state: State) -> State:
    """Pin a stored predictor to its coding. In version 1 (0.1.0), a comparison is numeric."""
    return {_CODING_KEY: {"version": 1}} | stored_state


def _uses_first_coding(state: State) -> bool:
    return bool(state.get(_CODING_KEY) == {"version": 1})


def _evaluate_variable(variable: Expression, columns: Columns, state: State) -> Values:
    values = evaluate_variable(variable, columns, state)
    if isinstance(values, Factor) or not is_logical(variable) or _uses_first_coding(state):
        return values
    return Factor(np.nan_to_num(values, nan=-1).astype(int), ("False", "True"))


def _choose_codings(formula: Formula, factors: set[Expression]) -> list[list[int]]:
    """Return the coding of each term. A factor omits a level if an earlier term has its margin."""
    codings = []
    constant_is_spanned = formula.intercept
    for index, term in enumerate(formula.terms):
        coding = []
        for variable in term:
            margin = set(term) - {variable}
            if variable not in factors:
                coding.append(0)
            elif margin:
                coding.append(int(any(margin <= set(t) for t in formula.terms[:index])))
            else:
                coding.append(int(constant_is_spanned))
                constant_is_spanned = True
        codings.append(coding)
    return codings


def _expand_first_factor(
    formula: Formula, factors: set[Expression], codings: list[list[int]]
) -> bool:
    """Without an intercept, R keeps every level of the first factor, as in 0 + x:z + x:g.

    Returns whether `codings` changed. It does not where the added column would be aliased.
    """
    if formula.intercept:
        return False
    for term, coding in zip(formula.terms, codings, strict=True):
        for index, variable in enumerate(term):
            if variable in factors:
                if not coding[index] or set(term) - {variable} in map(set, formula.terms):
                    return False
                coding[index] = 0
                return True
    return False


def _expand_to_matrix(values: Values, row_count: int) -> Array:
    if isinstance(values, Factor):
        indicators = values.build_indicators()
        indicators[values.codes < 0] = np.nan  # distinct from the reference level
        return indicators
    return values.reshape(row_count, -1) if values.ndim else np.full((row_count, 1), values)


def _format_column_names(variable: Expression, values: Values, start_level: int = 0) -> list[str]:
    if start_level and is_logical(variable):
        return [str(variable)]
    if isinstance(values, Factor):
        return [f"{variable}[{level}]" for level in values.levels[start_level:]]
    if values.ndim < 2:
        return [str(variable)]
    if isinstance(variable, Call) and dict(variable.options).get("raw"):
        powers = range(2, values.shape[1] + 1)
        base = variable.argument
        return [str(base), *(str(Operation("^", base, Number(power))) for power in powers)]
    return [f"{variable}[{number}]" for number in range(1, values.shape[1] + 1)]
