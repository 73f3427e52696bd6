"""Least squares over shape parameters by variable projection (Golub and Pereyra 1973).

A grid gives the starts, and Gauss-Newton steps on the projected problem (Kaufman 1975) refine them.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from copy import replace
from functools import cached_property

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array, compute_column_norms
from reportgen.formula.shapes import SHAPES, Shape
from reportgen.model.qr import compute_residuals, orthonormalize_columns

_MAX_SWEEPS = 4
_MAX_ITERATIONS = 100
_MAX_HALVINGS = 12
_MAX_SCAN_CELLS = 200_000
# On the decrease in RSS that a step predicts: relative to the RSS in the final refinement, and to
# the residual variance while starts are compared.
_FINAL_TOLERANCE = 1e-13
_START_TOLERANCE = 1e-3


class Curve(Struct, frozen=True):
    shape: Shape
    x: Array  # measured from `origin`
    origin: float
    grid: Sequence[Array]  # the starts of each parameter
    start_index: int  # of its parameters in the vector; two hinges may share a breakpoint

    @property
    def indices(self) -> slice:
        return slice(self.start_index, self.start_index + len(self.grid))


class Solution(Struct, frozen=True):
    values: Array
    rss: float
    residuals: Array
    coefficients: Array  # of the columns of `ShapeProfile.terms`, in order
    q: Array
    is_converged: bool = True


def build_curves(arguments: Sequence[tuple[str, Array]], grid_size: int) -> list[Curve]:
    """Return a curve for each pair of a function name and its argument."""
    curves: list[Curve] = []
    for name, x in arguments:
        shape = SHAPES[name]
        origin = float(x.min()) if shape.needs_origin else 0.0
        grid = shape.build_grid(np.sort(x - origin), grid_size)
        curves.append(
            Curve(shape, x - origin, origin, grid, curves[-1].indices.stop if curves else 0)
        )
    return curves


class ShapeProfile(Struct, frozen=True, dict=True):
    """The residual sum of squares as a function of the shape parameters alone."""

    curves: Sequence[Curve]
    terms: Sequence[tuple[Sequence[int], Array]]  # indices into `curves`, and the other factors
    project: Callable[[Array], Array]  # whitens columns, and partials out the linear terms
    y: Array  # already projected
    ordered_pairs: Sequence[tuple[int, int]] = ()  # curves whose breakpoints must not decrease

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        size = max(curve.indices.stop for curve in self.curves)
        low, high = np.zeros((2, size))
        for curve in self.curves:
            low[curve.indices], high[curve.indices] = np.array([g[[0, -1]] for g in curve.grid]).T
        return low, high

    def minimize_rss(self, start_count: int) -> tuple[ShapeProfile, Solution]:
        """Return the optimum and its profile, in which an ordered pair may share a breakpoint."""
        start = np.zeros(len(self.bounds[0]))
        for curve in self.curves:
            start[curve.indices] = [axis[len(axis) // 2] for axis in curve.grid]
        if not self.ordered_pairs:
            return self, self._sweep_grids(start, start_count)
        # The constraint is active where a pair shares its breakpoint, so solve that case apart.
        (lower, upper), *remaining = self.ordered_pairs
        below, above = self.curves[lower], self.curves[upper]
        curves = list(self.curves)
        curves[upper] = replace(above, start_index=below.start_index, grid=below.grid)
        shared, best = replace(self, curves=curves, ordered_pairs=remaining).minimize_rss(1)
        shared_start = start.copy()
        for curve, fitted in zip(self.curves, shared.curves, strict=True):
            shared_start[curve.indices] = best.values[fitted.indices]
        for pair in self.ordered_pairs:
            indices = [self.curves[i].start_index for i in pair]
            start[indices] = np.quantile(self.curves[pair[0]].x, [0.3, 0.7])
        solutions = [self._sweep_grids(values, start_count) for values in (start, shared_start)]
        free = min(solutions, key=lambda solution: solution.rss)
        low, high = free.values[[below.start_index, above.start_index]]
        is_separate = ((below.x >= low) & (below.x <= high)).any() and low < high
        return (
            (self, free)
            if is_separate and free.rss < best.rss * (1 - _START_TOLERANCE / len(self.y))
            else (shared, best)
        )

    def build_columns(self, values: Array) -> Array:
        bases = self._evaluate_curves(values)
        return np.column_stack(
            [
                math.prod(bases[i][:, None] for i in indices) * factors
                for indices, factors in self.terms
            ]
        )

    def solve_linear(self, values: Array) -> Solution:
        columns = self.build_columns(values)
        norms = np.maximum(compute_column_norms(columns), 1e-150)
        projected = self.project(columns / norms)
        u, singular, vt = np.linalg.svd(projected, full_matrices=False)
        kept = singular > 1e-10 * self._column_scale
        q = u[:, kept]
        projection = q.T @ self.y
        residuals = self.y - q @ projection
        rss = float(residuals @ residuals) if self._is_ordered(values) else math.inf
        return Solution(
            values, rss, residuals, vt[kept].T @ (projection / singular[kept]) / norms, q
        )

    def refine_solution(self, solution: Solution, is_final: bool = False) -> Solution:
        low, high = self.bounds
        tolerance = _FINAL_TOLERANCE if is_final else _START_TOLERANCE / len(self.y)
        for _ in range(_MAX_ITERATIONS):
            jacobian, _, is_at_kink = self.compute_jacobian(solution)
            scores, values = solution.residuals @ jacobian, solution.values
            is_blocked = np.where(scores > 0, values >= high, values <= low)
            active = np.flatnonzero(~is_blocked & ~is_at_kink)
            # A joint step can fail at a kink or a bound, where one parameter alone still descends.
            subsets = [active, *(active[:, None] if len(active) > 1 else ())]
            steps = (self._take_step(solution, jacobian, subset, tolerance) for subset in subsets)
            if not (improved := next(filter(None, steps), None)):
                return solution
            if improved.rss > solution.rss * (1 - tolerance):
                return improved
            solution = improved
        return replace(solution, is_converged=False)

    def compute_jacobian(self, solution: Solution) -> tuple[Array, Array, Array]:
        """Return the projected gradients, their left weights, and which are at a kink's minimum.

        There the weight makes the gradient orthogonal to the residuals, as at a smooth minimum.
        """
        values = solution.values
        right = self._build_gradients(solution, 0.0)
        weights, is_at_kink = np.zeros(len(values)), np.zeros(len(values), dtype=bool)
        if any(c.shape.has_kink and (c.x == values[c.start_index]).any() for c in self.curves):
            left = self._build_gradients(solution, 1.0)
            left_scores, right_scores = solution.residuals @ left, solution.residuals @ right
            is_at_kink = (left_scores > 0) & (right_scores <= 0)
            weights = 1.0 * (right_scores <= 0)
            np.divide(right_scores, right_scores - left_scores, out=weights, where=is_at_kink)
            right += weights * (left - right)
        return right, weights, is_at_kink

    @cached_property
    def _column_scale(self) -> float:
        """The norm that `project` gives to a unit column which no linear term spans."""
        probe = np.sin(np.arange(len(self.y)) ** 2.0)[:, None]
        return float(np.linalg.norm(self.project(probe)) / np.linalg.norm(probe))

    def _is_ordered(self, values: Array) -> Array:
        """`values` may have one column per candidate."""
        is_ordered = np.ones(values.shape[1:], dtype=bool)
        for lower, upper in self.ordered_pairs:
            is_ordered &= (
                values[self.curves[lower].start_index] <= values[self.curves[upper].start_index]
            )
        return is_ordered

    def _evaluate_curves(self, values: Array) -> list[Array]:
        return [curve.shape.evaluate(curve.x, *values[curve.indices]) for curve in self.curves]

    def _build_gradients(self, solution: Solution, left_weight: float) -> Array:
        values = solution.values
        bases = self._evaluate_curves(values)
        gradients, start = np.zeros((len(self.y), len(values))), 0
        for indices, factors in self.terms:
            slope = factors @ solution.coefficients[start : start + factors.shape[1]]
            start += factors.shape[1]
            for i in indices:
                curve, others = self.curves[i], math.prod(bases[j] for j in indices if j != i)
                for index in range(len(curve.grid)):
                    gradient = curve.shape.compute_gradient(
                        curve.x, values[curve.indices], index, left_weight
                    )
                    gradients[:, curve.start_index + index] += gradient * others * slope
        return compute_residuals(solution.q, self.project(gradients))

    def _take_step(
        self, solution: Solution, jacobian: Array, active: Array, tolerance: float
    ) -> Solution | None:
        """Return a Gauss-Newton step in the `active` parameters that lowers the RSS, if any."""
        norms = np.maximum(compute_column_norms(jacobian[:, active]), 1e-150)
        step = np.zeros(len(solution.values))
        step[active] = (
            np.linalg.lstsq(jacobian[:, active] / norms, solution.residuals, 1e-9)[0] / norms
        )
        if np.sum((jacobian @ step) ** 2) <= tolerance * solution.rss:
            return None
        low, high = self.bounds
        step /= max((np.abs(step) / np.maximum(high - low, 1e-150)).max(), 1)
        if not self._is_ordered(solution.values + step / 4):
            return None  # it converges to a shared breakpoint, which is solved separately
        for halving_count in range(_MAX_HALVINGS):
            values = np.clip(solution.values + step / 2**halving_count, low, high)
            trials = [values, *(self._snap_to_kinks(values) if halving_count else ())]
            best = min(map(self.solve_linear, trials), key=lambda trial: trial.rss)
            if best.rss < solution.rss:
                return best
        return None

    def _snap_to_kinks(self, values: Array) -> Iterator[Array]:
        """A step that overshoots may have crossed a minimum at a value of x."""
        for curve in self.curves:
            if curve.shape.has_kink:
                snapped = values.copy()
                snapped[curve.indices] = curve.x[np.abs(curve.x - values[curve.indices]).argmin()]
                yield np.clip(snapped, *self.bounds)

    def _sweep_grids(self, values: Array, start_count: int) -> Solution:
        """Scan each curve's grid in turn, given the other curves, and refine the best starts."""
        best = self.solve_linear(values)
        leaders = list({curve.start_index: curve for curve in self.curves}.values())
        for _ in range(_MAX_SWEEPS if len(leaders) > 1 else 1):
            previous_rss = best.rss
            for curve in leaders:
                starts = map(self.solve_linear, self._scan_grid(best.values, curve)[:start_count])
                best = min([best, *map(self.refine_solution, starts)], key=lambda s: s.rss)
            if best.rss > previous_rss * (1 - 10 * _START_TOLERANCE / len(self.y)):
                break
        return best

    def _scan_grid(self, values: Array, curve: Curve) -> Array:
        """Return `values` at each grid point of `curve`, one per row, by increasing RSS."""
        points = np.array(list(itertools.product(*curve.grid)))
        candidates = np.tile(values, (len(points), 1))
        candidates[:, curve.indices] = points
        candidates = candidates[self._is_ordered(candidates.T)]
        scanned = {i for i, c in enumerate(self.curves) if c.start_index == curve.start_index}
        varying = [term for term in self.terms if scanned & set(term[0])]
        bases = self._evaluate_curves(values)
        q = np.empty((len(self.y), 0))
        if constant := [term for term in self.terms if not scanned & set(term[0])]:
            q = orthonormalize_columns(
                self.project(replace(self, terms=constant).build_columns(values))
            )
        row_count, width = len(self.y), sum(factors.shape[1] for _, factors in varying)
        chunk_size, explained = max(_MAX_SCAN_CELLS // (row_count * width), 1), [np.empty(0)]
        for start in range(0, len(candidates), chunk_size):
            chunk = candidates[start : start + chunk_size].T
            grids = [
                c.shape.evaluate(c.x, *chunk[c.indices, :, None])
                if i in scanned
                else bases[i][None]
                for i, c in enumerate(self.curves)
            ]
            products = [
                math.prod(grids[i][:, None] for i in indices) * factors.T
                for indices, factors in varying
            ]
            columns = np.concatenate(products, axis=1).reshape(-1, row_count).T
            columns /= np.maximum(compute_column_norms(columns), 1e-150) * self._column_scale
            columns = self.project(columns)
            columns = compute_residuals(q, columns) if constant else columns
            stacked = columns.T.reshape(-1, width, row_count)
            xty = stacked @ self.y
            grams = stacked @ stacked.transpose(0, 2, 1) + 1e-13 * np.eye(width)
            explained.append((np.linalg.solve(grams, xty[:, :, None])[:, :, 0] * xty).sum(axis=1))
        return np.asarray(candidates[np.argsort(-np.concatenate(explained), kind="stable")])
