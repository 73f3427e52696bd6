"""Polynomial and spline bases, equal to those of R's poly, bs and ns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from scipy.interpolate import BSpline

from reportgen.core.arrays import Array, compute_quantiles


def fit_polynomial_recurrence(x: Array, degree: int) -> dict[str, list[float]]:
    """Fit the three-term recurrence of the polynomials orthogonal on `x` (Forsythe 1957)."""
    centres, norms = [], [1.0, float(len(x))]
    previous, current = np.zeros_like(x), np.ones_like(x)
    for _ in range(degree):
        centres.append(float((x * current) @ current / norms[-1]))
        previous, current = current, (x - centres[-1]) * current - norms[-1] / norms[-2] * previous
        norms.append(float(current @ current))
    return {"centres": centres, "norms": norms}


def build_polynomial_basis(x: Array, centres: Sequence[float], norms: Sequence[float]) -> Array:
    columns = [np.zeros_like(x), np.ones_like(x)]
    for i, centre in enumerate(centres):
        columns.append((x - centre) * columns[-1] - norms[i + 1] / norms[i] * columns[-2])
    return np.asarray(np.column_stack(columns[2:]) / np.sqrt(norms[2:]))


def choose_spline_knots(x: Array, interior: int) -> list[float]:
    """Return the boundary knots, and up to `interior` distinct quantiles between them."""
    return list(np.unique(compute_quantiles(np.sort(x), np.linspace(0, 1, interior + 2))).tolist())


def choose_quantile_knots(x: Array, inner_count: int) -> list[float]:
    """Tied interior quantiles are repeated knots, as in R. One at a boundary is dropped."""
    low, *interior, high = compute_quantiles(
        np.sort(x), np.linspace(0, 1, inner_count + 2)
    ).tolist()
    return [low, *(knot for knot in interior if low < knot < high), high]


def build_b_spline_basis(x: Array, knots: Sequence[float], degree: int) -> Array:
    return np.asarray(_build_b_splines(knots, degree)(x)[:, 1:])


def build_natural_spline_basis(x: Array, knots: Sequence[float]) -> Array:
    """Return a basis that is cubic between the boundary knots and linear beyond them."""
    splines = _build_b_splines(knots, 3)
    clipped = np.clip(x, knots[0], knots[-1])
    columns = splines(clipped) + (x - clipped)[:, None] * splines(clipped, nu=1)
    end_curvature = splines([knots[0], knots[-1]], nu=2)[:, 1:]
    return np.asarray(columns[:, 1:] @ np.linalg.qr(end_curvature.T, mode="complete").Q[:, 2:])


def build_nonlinear_spline_basis(x: Array, knots: Sequence[float]) -> Array:
    """Return the nonlinear columns of a natural cubic spline, in the truncated power basis.

    Hastie, Tibshirani and Friedman (2009), section 5.2.1.
    """
    scaled_knots = (np.asarray(knots) - knots[0]) / (knots[-1] - knots[0])
    excess = np.maximum((x - knots[0]) / (knots[-1] - knots[0]) - scaled_knots[:, None], 0)
    cubes = excess * excess * excess
    slopes = (cubes[:-1] - cubes[-1]) / (1 - scaled_knots[:-1, None])
    return np.asarray(slopes[:-1] - slopes[-1:]).T


def _build_b_splines(knots: Sequence[float], degree: int) -> Any:
    padded = np.pad(np.asarray(knots), degree, mode="edge")
    return BSpline(padded, np.eye(len(padded) - degree - 1), degree)
