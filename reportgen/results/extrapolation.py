"""Continues curves beyond the range of the data, no more steeply than their tangents."""

from collections.abc import Callable, Mapping

import numpy as np

from reportgen.core.arrays import Array, Columns
from reportgen.record.transform import ResponseTransform

_RELATIVE_STEP = 1e-6  # of the finite difference


def extrapolate_design(
    build_matrix: Callable[[Columns], Array],
    columns: Columns,
    ranges: Mapping[str, tuple[float, float]],
    coefficients: Array,
    follows_curves: bool,
) -> tuple[Array, Array]:
    """Return the design matrix, and an offset to its fitted values.

    Outside `ranges`, a curve that flattens is followed, and one that steepens or is undefined is
    replaced by its tangent. The offset stops a curve that turns back at its value at the boundary.
    With `follows_curves`, only an undefined curve is replaced.
    """
    clipped = {name: np.clip(columns[name], *limits) for name, limits in ranges.items()}
    boundary_columns = {**columns, **clipped}
    matrix = boundary = build_matrix(boundary_columns)
    offset = np.zeros(len(matrix))
    for name, (low, high) in ranges.items():
        distance = np.nan_to_num(columns[name] - clipped[name])
        if not distance.any():
            continue
        # The step is small against the boundary too, where log(x) and 1/x bend most.
        step = _RELATIVE_STEP * np.clip(np.abs(clipped[name]), 1e-4 * (high - low), high - low)
        inner = build_matrix({**boundary_columns, name: clipped[name] - np.sign(distance) * step})
        with np.errstate(all="ignore"):
            tangent = (boundary - inner) * (np.abs(distance) / step)[:, None]
            curve = build_matrix({**boundary_columns, name: columns[name]}) - boundary
            ratio = (curve @ coefficients) / (tangent @ coefficients)
        is_followed = np.isfinite(ratio) if follows_curves else (ratio >= 0) & (ratio <= 1)
        matrix = matrix + np.where(is_followed[:, None], curve, tangent)
        is_turning = ~is_followed & np.isfinite(ratio) & (ratio < 0)
        offset -= np.where(is_turning, tangent @ coefficients, 0)
    return matrix, offset


def invert_with_tangents(scale: ResponseTransform, z: Array, low: float, high: float) -> Array:
    """Invert `scale`; beyond `low` and `high`, follow the tangent where that is less steep."""
    exact = scale.invert(z)
    boundary = np.clip(exact, low, high)
    with np.errstate(all="ignore"):
        change = (z - apply_transform(scale, boundary)) / scale.compute_derivative(boundary)
        return np.where(np.abs(change) < np.abs(exact - boundary), boundary + change, exact)


def apply_transform(scale: ResponseTransform, values: Array) -> Array:
    with np.errstate(all="ignore"):
        for step in scale.steps:
            values = step.apply_forward(values)
    return values
