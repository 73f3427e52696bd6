"""Adjusted means of factors and two-valued predictors, and their pairwise differences."""

import itertools

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array, standardize_columns
from reportgen.model.covariance import Estimates
from reportgen.model.distributions import compute_t_critical
from reportgen.results.averaging import AverageDesign
from reportgen.results.effects import Effect, EffectSize, build_effect, compute_sizes
from reportgen.results.reference_grid import ReferenceGrid

_MAX_COMPARED_LEVEL_COUNT = 10


class LevelMeans(Struct, frozen=True):
    """The levels whose adjusted mean is estimable, in original units with 95% intervals."""

    levels: list[float | str]
    estimates: Array
    low: Array
    high: Array
    differences: list[tuple[Effect, EffectSize]]  # by Tukey's method, for three or more levels


def compute_adjusted_means(grid: ReferenceGrid, estimates: Estimates) -> dict[str, LevelMeans]:
    means = {}
    for name in grid.model.formula.terms_by_predictor:
        if not (levels := grid.get_levels(name)):
            continue
        design = grid.average_design({name: np.array(levels)}, estimates.coefficients)
        indices = np.flatnonzero([grid.is_estimable(row) for row in design.full_rows])
        if len(indices) < 2:
            continue
        design = AverageDesign(*(values[indices] for values in design))
        levels = [levels[index] for index in indices]
        fitted, low, high = predict_average(grid, design, estimates)
        linear_predictor = design.rows @ estimates.coefficients + design.offsets
        pairs = itertools.combinations(
            _select_extreme_indices(linear_predictor, _MAX_COMPARED_LEVEL_COUNT), 2
        )
        effects = [build_effect(grid, name, "level", levels, design, pair) for pair in pairs]
        differences = list(
            zip(effects, compute_sizes(effects, estimates, len(levels)), strict=True)
        )
        means[name] = LevelMeans(levels, fitted, low, high, differences * (len(levels) > 2))
    return means


def predict_average(
    grid: ReferenceGrid, design: AverageDesign, estimates: Estimates
) -> tuple[Array, Array, Array]:
    """Return the average predictions and their 95% limits, in original units."""
    fitted, transform = design.rows @ estimates.coefficients + design.offsets, grid.model.transform
    critical = np.array([compute_t_critical(estimates.get_df(row)) for row in design.rows])
    margin = critical * estimates.compute_se(design.rows) * (not grid.model.fit.is_perfect)
    return transform.invert(fitted), *transform.invert_interval(fitted - margin, fitted + margin)


def select_clearest_differences(means: LevelMeans, count: int) -> list[tuple[Effect, EffectSize]]:
    """The `count` differences with the smallest p values, in their original order."""
    p_values = np.array([size.p for _, size in means.differences], dtype=np.float32)
    return [means.differences[i] for i in np.sort(np.argsort(p_values, kind="stable")[:count])]


def _select_extreme_indices(values: Array, count: int) -> list[int]:
    """The ascending indices of at most `count` values: the lowest and the highest."""
    # Rounding keeps equal means tied.
    order = np.argsort(standardize_columns(values).round(7), kind="stable").tolist()
    return sorted({*order[: count // 2], *order[-(count // 2) :]})
