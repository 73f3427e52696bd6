"""Curves with shape parameters. A new curve is one row of `SHAPES`, plus its wording."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array
from reportgen.formula.tree import Call, Formula

LOCATION_PARAMETERS = ("breakpoint", "midpoint")  # every other parameter is positive
_MAX_EXPONENT = 120  # keeps a tail within the magnitudes that a design column may have


class Shape(Struct, frozen=True):
    parameters: tuple[str, ...]
    evaluate: Callable[..., Array]  # of x and the parameters, which broadcast
    differentiate: Callable[..., Sequence[Array]]  # the right derivative by each parameter
    # From sorted x and a grid size, each parameter's starts. The first and last are its bounds.
    build_grid: Callable[[Array, int], Sequence[Array]]
    has_kink: bool = False  # not differentiable where the parameter equals a value of x
    needs_non_negative: bool = False
    needs_origin: bool = False  # underflows far from x = 0, and a shift of x only rescales it

    def compute_gradient(self, x: Array, values: Array, index: int, left_weight: float) -> Array:
        """`left_weight` selects a subgradient between the right (0) and left (1) derivative."""
        right = self.differentiate(x, *values)[index]
        if not left_weight:
            return right
        left = self.differentiate(x, *np.nextafter(values, -np.inf))[index]
        return right + left_weight * (left - right)


def _evaluate_logistic(x: Array, midpoint: Array, scale: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(np.minimum((midpoint - x) / scale, _MAX_EXPONENT))))


def _differentiate_logistic(x: Array, midpoint: Array, scale: Array) -> list[Array]:
    value = _evaluate_logistic(x, midpoint, scale)
    slope = value * (1 - value) / scale
    return [-slope, slope * (midpoint - x) / scale]


def _build_breakpoint_grid(x: Array, size: int) -> Array:
    """Values of x, from the first up to the last that leaves two rows beyond it."""
    distinct = np.unique(x[x < x[-2]]) if x[0] < x[-2] else x[:1]
    return distinct[np.unique(np.linspace(0, len(distinct) - 1, 4 * size).round().astype(int))]


def _build_width_grid(x: Array, size: int, maximum: float) -> Array:
    """Distances along x, from a fraction of the smallest that the data resolve to `maximum`."""
    distinct = np.unique(x)
    return np.geomspace((distinct[max(len(distinct) // 50, 1)] - x[0]) / 10, maximum, size)


def _build_logistic_grid(x: Array, size: int) -> list[Array]:
    span = x[-1] - x[0]
    interior = np.quantile(x, np.linspace(0, 1, size // 2 + 1))
    midpoints = np.unique([x[0] - 2 * span, *interior, x[0] + span / 2, x[-1] + 2 * span])
    spread = np.ptp(np.quantile(x, [0.25, 0.75])) or span
    return [midpoints, np.geomspace(spread / 200, 3 * span, size // 3 + 4)]


SHAPES = {
    "hinge_above": Shape(
        ("breakpoint",),
        lambda x, c: np.maximum(x - c, 0),
        lambda x, c: [-1.0 * (x > c)],
        lambda x, size: [_build_breakpoint_grid(x, size)],
        has_kink=True,
    ),
    "hinge_below": Shape(
        ("breakpoint",),
        lambda x, c: np.maximum(c - x, 0),
        lambda x, c: [1.0 * (x <= c)],
        lambda x, size: [-_build_breakpoint_grid(-x[::-1], size)[::-1]],
        has_kink=True,
    ),
    "michaelis_menten": Shape(
        ("half_saturation",),
        lambda x, k: np.where(x < 0, np.nan, x / (k + x)),
        lambda x, k: [-x / (k + x) ** 2],
        lambda x, size: [np.geomspace(x[x > 0][0] / 100, 100 * x[-1], 2 * size)],
        needs_non_negative=True,
    ),
    "asymptotic": Shape(
        ("rate",),
        lambda x, k: np.exp(-np.minimum(k * x, _MAX_EXPONENT)),
        lambda x, k: [-x * np.exp(-k * x)],
        lambda x, size: [1 / _build_width_grid(x, 2 * size, 100 * (x[-1] - x[0]))[::-1]],
        needs_origin=True,
    ),
    "logistic": Shape(
        ("midpoint", "scale"), _evaluate_logistic, _differentiate_logistic, _build_logistic_grid
    ),
}


def is_parameter_identified(
    name: str, estimate: float, margin: float, x: Array, min_side_count: float
) -> bool:
    """Whether a positive parameter exceeds `margin`, or a location's interval is inside `x`."""
    if name not in LOCATION_PARAMETERS:
        return margin < estimate
    side_count = min(np.count_nonzero(x < estimate), np.count_nonzero(x > estimate))
    return bool(side_count >= min_side_count and x.min() + margin < estimate < x.max() - margin)


def find_shape_calls(formula: Formula) -> list[Call]:
    return [v for v in formula.variables if isinstance(v, Call) and v.function in SHAPES]


def find_bounded_calls(formula: Formula, state: dict[str, Any]) -> list[Call]:
    """Return the curves with a parameter that is held at a bound instead of being estimated."""
    entries = {call: state[str(call)] for call in find_shape_calls(formula)}
    return [
        call
        for call, entry in entries.items()
        if len(entry["estimated"]) < len(entry["shape"]) and not entry["shared_with"]
    ]


def evaluate_shape(call: Call, x: Array, entry: dict[str, Any]) -> Array:
    """`entry` is the call's entry in the state, as `model.shape_fit` writes it."""
    return SHAPES[call.function].evaluate(x - entry["origin"], *entry["shape"])


def evaluate_shape_gradient(call: Call, x: Array, entry: dict[str, Any], index: int) -> Array:
    shape, values = SHAPES[call.function], np.array(entry["shape"])
    return shape.compute_gradient(x - entry["origin"], values, index, entry["left_weight"])
