"""Decomposes a response expression into a quantity and its invertible transformation."""

import math
from typing import Literal

from reportgen.core.arrays import Columns
from reportgen.formula.evaluate import evaluate_numeric
from reportgen.formula.tree import Call, Expression, Number, Operation
from reportgen.record.transform import ResponseTransform, TransformStep


def split_transform(
    expression: Expression, columns: Columns
) -> tuple[Expression, ResponseTransform]:
    """Split log(a/b) into the quantity in original units, a/b, and the steps applied to it."""
    steps: list[TransformStep] = []
    while split := _split_outer_steps(expression):
        inner, outer = split
        if (
            any(s.kind == "power" for s in outer)
            and (evaluate_numeric(inner, columns, {}) < 0).any()
        ):
            break  # a power of negative numbers is not invertible
        expression, steps = inner, [*outer, *steps]
    return expression, ResponseTransform(_simplify_steps(steps))


def _simplify_steps(steps: list[TransformStep]) -> tuple[TransformStep, ...]:
    """Merge consecutive powers, as in 1/sqrt(y), and drop identity steps."""
    chain: list[TransformStep] = []
    for step in steps:
        if chain and step.kind == chain[-1].kind == "power":
            step = TransformStep("power", chain.pop().by * step.by)
        if step.kind in ("log", "exp") or step.by != 1 or step.plus:
            chain.append(step)
    return tuple(chain)


def _split_outer_steps(expression: Expression) -> tuple[Expression, list[TransformStep]] | None:
    match expression:
        case Call("I", inner):
            return inner, []
        case Call("log" | "exp" as kind, inner):
            return inner, [TransformStep("log" if kind == "log" else "exp")]
        case Call("log10" | "log2" as name, inner):
            return inner, [
                TransformStep("log"),
                TransformStep("linear", 1 / math.log(int(name[3:]))),
            ]
        case Call("log1p", inner):
            return inner, [TransformStep("linear", 1, 1), TransformStep("log")]
        case Call("sqrt", inner):
            return inner, [TransformStep("power", 0.5)]
        case Operation(operator, left, right):
            return _split_arithmetic_steps(operator, left, right)
    return None


def _split_arithmetic_steps(
    operator: str, left: Expression, right: Expression
) -> tuple[Expression, list[TransformStep]] | None:
    if (c := _evaluate_constant(right)) is not None:
        if operator in "+-":
            return left, [TransformStep("linear", 1, c if operator == "+" else -c)]
        if c and operator in ("*", "/", "^"):
            kind: Literal["power", "linear"] = "power" if operator == "^" else "linear"
            return left, [TransformStep(kind, 1 / c if operator == "/" else c)]
    elif (c := _evaluate_constant(left)) is not None:
        if operator in "+-":
            return right, [TransformStep("linear", 1 if operator == "+" else -1, c)]
        if c and operator in ("*", "/"):
            return right, [
                TransformStep("power", -1 if operator == "/" else 1),
                TransformStep("linear", c),
            ]
    return None


def _evaluate_constant(expression: Expression) -> float | None:
    match expression:
        case Number(value):
            return value
        case Operation("/", Number(numerator), Number(denominator)) if denominator:
            return numerator / denominator
    return None
