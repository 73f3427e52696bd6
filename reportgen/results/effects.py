"""Each predictor's effect as a contrast of two average predictions, in original units."""

import itertools
from collections.abc import Iterator, Sequence
from copy import replace
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array, to_factor
from reportgen.formula.tree import find_columns, is_logical
from reportgen.model.covariance import Estimates
from reportgen.model.studentized_range import compute_tukey_critical, compute_tukey_p_value
from reportgen.record.transform import ResponseTransform
from reportgen.results.averaging import AverageDesign, RowAverager
from reportgen.results.reference_grid import ReferenceGrid

ALPHA = 0.05
_EXTREME_LOG_ODDS = 3.0
_MAX_CONDITION_COUNT = 6
_MAX_SUBSET_COUNT = 30  # per predictor, of row subsets that avoid empty cells
_GRID_SIZE = 81
_MIN_DOUBLING_RATIO = 8  # of the upper to the lower quartile, to report the effect of doubling

Condition = tuple[str, float | str] | None
type EffectKind = Literal["step", "ratio", "range", "level"]


class EffectSize(NamedTuple):
    """A difference in the response, or a relative change for a multiplicative model."""

    estimate: float
    low: float
    high: float
    p: float

    @property
    def direction(self) -> int:
        """The sign of the estimate, or 0 if it is not significant at ALPHA."""
        return int(np.sign(self.estimate)) if self.p < ALPHA else 0


class Effect(Struct, frozen=True):
    column: str
    # step: adding end - start anywhere. ratio: multiplying by end / start anywhere.
    kind: EffectKind
    start: float | str
    end: float | str
    condition: Condition  # an interacting predictor's value; None for the average over the rows
    rows: Array  # of the AverageDesign at the start and at the end
    transform: ResponseTransform
    is_exact: bool = False  # a perfect fit, whose margin of error is only rounding error
    offsets: tuple[float, float] = (0.0, 0.0)  # of that AverageDesign
    is_restricted: bool = False  # averaged only over the cells in which it is estimable

    def compute_endpoints(self, estimates: Estimates) -> Array:
        """The average predictions at the start and at the end, in original units."""
        return self.transform.invert(self.rows @ estimates.coefficients + self.offsets)

    def compute_size(self, estimates: Estimates, mean_count: int = 2) -> EffectSize:
        return compute_sizes([self], estimates, mean_count)[0]

    def linearize_change(self, estimates: Estimates) -> tuple[float, Array]:
        """Return the change, on the model scale if that is multiplicative, and its gradient."""
        contrast, transform = self.rows[1] - self.rows[0], self.transform
        # The contrast avoids subtracting two values with a large offset.
        change = float(contrast @ estimates.coefficients + (self.offsets[1] - self.offsets[0]))
        if transform.is_multiplicative:
            return change, contrast
        values = self.compute_endpoints(estimates)
        derivatives = transform.compute_derivative(values)
        change = change / derivatives[0] if transform.form == "none" else values[1] - values[0]
        return float(change), self.rows[1] / derivatives[1] - self.rows[0] / derivatives[0]

    def build_size(
        self, estimates: Estimates, change: float, gradient: Array, se: float, mean_count: int
    ) -> EffectSize:
        df, transform = estimates.get_df(gradient), self.transform
        is_exact = self.is_exact or se <= 1e-13 * abs(change)
        margin = 0 if is_exact else compute_tukey_critical(mean_count, df) * se
        sizes = change + np.array([0, -margin, margin])
        if transform.is_multiplicative:
            sizes = transform.invert(sizes) / transform.invert(0) - 1
        p = compute_tukey_p_value(change / max(se, 1e-150), mean_count, df)
        estimate, *limits = sizes.tolist()
        size = EffectSize(estimate, min(limits), max(limits), p)
        is_probability = transform.form == "logit"
        return self._widen_to_link_scale(size, estimates, mean_count) if is_probability else size

    def _widen_to_link_scale(
        self, size: EffectSize, estimates: Estimates, mean_count: int
    ) -> EffectSize:
        """Near a probability of 0 or 1, the delta method understates the standard error."""
        contrast, log_odds = self.rows[1] - self.rows[0], self.rows @ estimates.coefficients
        start, end = log_odds + self.offsets
        low, high, p = size.low, size.high, size.p
        if max(abs(start), abs(end)) > _EXTREME_LOG_ODDS:
            se, df = float(estimates.compute_se(contrast)), estimates.get_df(contrast)
            shifts = np.array([-0.5, 0.5]) * compute_tukey_critical(mean_count, df) * se
            limits = self.transform.invert(end + shifts) - self.transform.invert(start - shifts)
            low, high = min(low, float(limits[0])), max(high, float(limits[1]))
            p = max(p, compute_tukey_p_value((end - start) / max(se, 1e-150), mean_count, df))
        return EffectSize(size.estimate, max(low, -1.0), min(high, 1.0), p)


def compute_sizes(
    effects: Sequence[Effect], estimates: Estimates, mean_count: int = 2
) -> list[EffectSize]:
    """By the delta method, allowing for all pairs among `mean_count` means (Tukey)."""
    if not effects:
        return []
    with np.errstate(all="ignore"):
        changes, gradients = zip(*(e.linearize_change(estimates) for e in effects), strict=True)
        contrasts = np.array(gradients)  # one product for all levels
        values, errors = estimates.zero_rounding_errors(
            contrasts, np.array(changes), estimates.compute_se(contrasts)
        )
        return [
            effect.build_size(estimates, change, gradient, se, mean_count)
            for effect, change, gradient, se in zip(
                effects, values.tolist(), gradients, errors.tolist(), strict=True
            )
        ]


class PredictorEffects(Struct, frozen=True):
    """One predictor's average effects, followed by its effects under a clear interaction."""

    column: str
    effects: tuple[Effect, ...]
    p: float  # of the average effects; under a clear interaction, at most `joint_p`
    joint_p: float  # of the hypothesis that all its coefficients are zero
    importance: float  # the standard deviation of its partial fit
    turning_points: tuple[float, ...] = ()

    @property
    def average_effects(self) -> tuple[Effect, ...]:
        return tuple(effect for effect in self.effects if not effect.condition)

    @property
    def conditional_effects(self) -> tuple[Effect, ...]:
        return tuple(effect for effect in self.effects if effect.condition)

    @property
    def conditions(self) -> list[Condition]:
        return list(dict.fromkeys(effect.condition for effect in self.conditional_effects))


def compute_predictor_effects(
    reference_grid: ReferenceGrid, estimates: Estimates, focus: str | None
) -> tuple[PredictorEffects, ...]:
    """The focus first, then the significant predictors, by descending importance."""
    predictors = (
        _compute_effects(reference_grid, name, estimates)
        for name in reference_grid.model.formula.terms_by_predictor
    )
    return tuple(
        sorted(
            (predictor for predictor in predictors if predictor.effects),
            key=lambda each: (
                each.column != focus,
                each.p >= ALPHA,
                -float(f"{each.importance:.8g}"),
            ),
        )
    )


def build_effect(
    grid: ReferenceGrid,
    name: str,
    kind: EffectKind,
    values: Sequence[float | str],
    design: AverageDesign,
    indices: Sequence[int] = (0, 1),
    condition: Condition = None,
) -> Effect:
    """The effect between two of `values`, for each of which `design` has a row."""
    (start, end), model = indices, grid.model
    return Effect(
        name,
        kind,
        values[start],
        values[end],
        condition,
        design.rows[[start, end]],
        model.transform,
        model.fit.is_perfect,
        (float(design.offsets[start]), float(design.offsets[end])),
    )


def _compute_effects(grid: ReferenceGrid, name: str, estimates: Estimates) -> PredictorEffects:
    turning_points: tuple[float, ...] = ()
    values: Array
    if factor := grid.factors.get(name):
        values, counts = np.array(factor.levels), factor.count_levels()
    else:
        values, counts = grid.sorted_values[name], None
        values = values[(np.linspace(0.02, 0.98, _GRID_SIZE) * len(values)).astype(int)]
        turning_points = _find_turning_points(grid, name, values, estimates)

    def build_effects(condition: Condition) -> list[Effect]:
        comparisons = (
            _list_level_comparisons(grid, name, condition)
            if factor
            else _list_numeric_comparisons(grid, name, condition, turning_points)
        )
        return list(_estimate_comparisons(grid, name, condition, comparisons, estimates))

    def compute_importance(condition: Condition) -> float:
        rows = grid.average_design(dict([condition] if condition else []) | {name: values}).rows
        partial_fit = (rows - rows[0]) @ estimates.coefficients
        deviations = partial_fit - np.average(partial_fit, weights=counts)
        return float(np.nan_to_num(np.sqrt(np.average(deviations**2, weights=counts))))

    averages, conditions = build_effects(None), []
    p = joint_p = _compute_joint_p(grid, name, estimates)
    if moderators := _test_interactions(grid, name, estimates):
        moderator = min(moderators, key=moderators.__getitem__)
        if len(averages) == 1:
            p = averages[0].compute_size(estimates).p
        elif averages:
            p = estimates.test_jointly(np.array([e.rows[1] - e.rows[0] for e in averages])).p
        if moderators[moderator] * len(moderators) < ALPHA or not averages:
            conditions, p = _list_conditions(grid, moderator), min(p, joint_p)
    effects = (*averages, *itertools.chain.from_iterable(map(build_effects, conditions)))
    importance = max(map(compute_importance, [None, *conditions]))
    return PredictorEffects(name, effects, p, joint_p, importance, turning_points)


def _find_moderators(grid: ReferenceGrid, name: str) -> list[str]:
    terms = grid.model.formula.terms_by_predictor[name]
    keys = (column.key for term in terms for column in find_columns(*term))
    return [key for key in dict.fromkeys(keys) if key != name]


def _test_interactions(grid: ReferenceGrid, name: str, estimates: Estimates) -> dict[str, float]:
    """For each moderator of `name`, the p value of all the terms that contain both."""
    model, p_values = grid.model, {}
    for moderator in _find_moderators(grid, name):
        indices = np.intersect1d(*(grid.coefficient_indices[key] for key in (name, moderator)))
        if len(indices):
            p_values[moderator] = estimates.test_jointly(np.eye(model.fit.rank)[indices]).p
    return p_values


def _list_conditions(grid: ReferenceGrid, moderator: str) -> list[Condition]:
    if not (factor := grid.factors.get(moderator)):
        values = grid.get_levels(moderator) or grid.get_typical_range(moderator)
        return [(moderator, value) for value in values]
    frequent_codes = np.argsort(-factor.count_levels(), kind="stable")[:_MAX_CONDITION_COUNT]
    return [(moderator, factor.levels[code]) for code in np.sort(frequent_codes)]


class _Comparisons(NamedTuple):
    kind: EffectKind
    values: Sequence[float | str]
    pairs: Sequence[tuple[int, int]] = ((0, 1),)  # indices of `values`


def _list_level_comparisons(grid: ReferenceGrid, name: str, condition: Condition) -> _Comparisons:
    factor, model = grid.factors[name], grid.model
    is_observed = factor[_find_condition_rows(grid, condition)].count_levels() > 0
    variable = next(v for v in model.formula.variables if name in (c.key for c in find_columns(v)))
    reference_level = model.design.state[str(variable)]["levels"][0]
    codes = sorted(
        np.flatnonzero(is_observed).tolist(),
        key=lambda code: factor.levels[code] != reference_level,
    )
    return _Comparisons("level", factor.levels, [(codes[0], code) for code in codes[1:]])


def _list_numeric_comparisons(
    grid: ReferenceGrid, name: str, condition: Condition, turning_points: tuple[float, ...]
) -> _Comparisons:
    model, fixed = grid.model, dict([condition] if condition else [])
    low, high = grid.get_typical_range(name)

    def is_linear(values: Array) -> bool:
        rows = grid.average_design({**fixed, name: values}).rows
        second_differences = np.abs(np.diff(rows, 2, axis=0))
        return bool(
            (second_differences <= 1e-9 * np.ptp(rows, axis=0) + 1e-14 * np.abs(rows[0])).all()
        )

    def has_effect(ends: tuple[float, float]) -> bool:
        return bool(np.ptp(grid.average_design({**fixed, name: np.array(ends)}).rows, axis=0).any())

    minimum, maximum = grid.sorted_values[name][[0, -1]].tolist()
    if model.sample.count_distinct(name) > 2 and (
        model.transform.is_multiplicative or model.transform.form == "none"
    ):
        if is_linear(np.linspace(minimum, maximum, 6)):
            return _Comparisons("step", (low, low + grid.choose_step(name)))
        if low > 0 and minimum > 0 and is_linear(np.geomspace(minimum, maximum, 6)):
            factor = 2 if high > _MIN_DOUBLING_RATIO * low else 1.1
            return _Comparisons("ratio", (low, low * factor))
    if not turning_points:
        # A hinge can be flat between the quartiles, so widen the range until it has an effect.
        wide_range = grid.get_quantile(name, 0.05), grid.get_quantile(name, 0.95)
        ranges = [(low, high), wide_range, *[(minimum, maximum)] * (not model.sample.labels.redact)]
        return _Comparisons("range", next((r for r in ranges if has_effect(r)), (low, high)))
    values = grid.get_quantile(name, 0.05), *turning_points, grid.get_quantile(name, 0.95)
    return _Comparisons("range", values, list(itertools.pairwise(range(len(values)))))


def _estimate_comparisons(
    grid: ReferenceGrid,
    name: str,
    condition: Condition,
    comparisons: _Comparisons,
    estimates: Estimates,
) -> Iterator[Effect]:
    """Yield the estimable comparisons, averaged over all rows or else over the cells that allow."""
    kind, values, pairs = comparisons
    fixed = dict([condition] if condition else [])
    coefficients = select_averaging_coefficients(kind, estimates)
    design = grid.average_design({**fixed, name: np.array(values)}, coefficients)
    averagers: dict[bytes, RowAverager] = {}

    def is_estimable(full_rows: Array) -> bool:
        contrast = full_rows[1] - full_rows[0]
        return bool(np.isfinite(contrast).all() and grid.is_estimable(contrast))

    for pair in pairs:
        effect = build_effect(grid, name, kind, values, design, pair, condition)
        if not is_estimable(full_rows := design.full_rows[list(pair)]):
            rows = _find_informative_rows(grid, effect)
            if not len(rows) or len(averagers) > _MAX_SUBSET_COUNT:
                continue
            averager = averagers.setdefault(rows.tobytes(), grid.averager.select_rows(rows))
            ends = effect.start, effect.end
            subset = averager.average_design({**fixed, name: np.array(ends)}, coefficients)
            if not is_estimable(full_rows := subset.full_rows):
                continue
            effect = build_effect(grid, name, kind, ends, subset, condition=condition)
            effect = replace(effect, is_restricted=True)
        if (full_rows[0] != full_rows[1])[grid.model.fit.qr.independent_columns].any():
            yield effect


def select_averaging_coefficients(kind: EffectKind, estimates: Estimates) -> Array | None:
    """None for a step or a ratio, which holds from any start only on the model scale."""
    return None if kind in ("step", "ratio") else estimates.coefficients


def _find_condition_rows(grid: ReferenceGrid, condition: Condition) -> Array:
    """A mask of the rows at the condition's level; of all rows unless that is a factor's."""
    if condition and (factor := grid.factors.get(condition[0])):
        return np.asarray(factor.codes == factor.levels.index(str(condition[1])))
    return np.ones(grid.model.fit.n, dtype=bool)


def _find_informative_rows(grid: ReferenceGrid, effect: Effect) -> Array:
    """The rows in the cells of the moderators in which both ends of `effect` have data."""
    name, columns = effect.column, grid.model.sample.columns
    cells = np.zeros(grid.model.fit.n, dtype=int)
    for moderator in _find_moderators(grid, name):
        if grid.get_levels(moderator) and moderator not in (effect.condition or ())[:1]:
            factor = grid.factors.get(moderator) or to_factor(columns[moderator])
            cells = np.unique_inverse(cells * len(factor.levels) + factor.codes).inverse_indices
    is_selected = _find_condition_rows(grid, effect.condition)
    if focal := grid.factors.get(name):
        masks = [focal.codes == focal.levels.index(str(end)) for end in (effect.start, effect.end)]
        informative = np.intersect1d(*(cells[mask & is_selected] for mask in masks))
    else:
        points = np.column_stack([cells, grid.model.numeric_predictors[name]])[is_selected]
        distinct_cells, value_counts = np.unique_counts(np.unique(points, axis=0)[:, 0])
        informative = distinct_cells[value_counts > 1]
    is_informative = np.isin(cells, informative)
    return np.flatnonzero(is_informative & ~is_informative.all())  # all rows were tried before


def _find_turning_points(
    reference_grid: ReferenceGrid, name: str, values: Array, estimates: Estimates
) -> tuple[float, ...]:
    """Local extrema of the fitted curve between the 10% and 90% quantiles."""
    grid = np.linspace(values[0], values[-1], 401)
    with np.errstate(all="ignore"):
        steps = np.diff(reference_grid.average_design({name: grid}).rows, axis=0)
        slopes = steps @ estimates.coefficients
        sloped = np.flatnonzero(slopes)  # between two hinges, the extremum is a flat segment
        changes = np.flatnonzero(slopes[sloped[:-1]] * slopes[sloped[1:]] < 0)
        if not len(changes):
            return ()
        indices = (sloped[changes] + sloped[changes + 1] + 1) // 2
        is_significant = np.abs(slopes) > estimates.compute_margin(steps)
    low, high = reference_grid.get_quantile(name, 0.1), reference_grid.get_quantile(name, 0.9)

    def round_point(index: int) -> float:
        """Round no more coarsely than the interval in which the slope is not significant."""
        uncertainty = np.abs(grid[1:][is_significant] - grid[index]).min(initial=high - low)
        return reference_grid.round_value(
            name, float(grid[index]), max(2 * uncertainty, np.ptp(grid) / 50)
        )

    turning_points = dict.fromkeys(map(round_point, indices.tolist()))
    interior_points = tuple(point for point in turning_points if low < point < high)
    return interior_points if len(interior_points) <= 2 else ()


def _compute_joint_p(reference_grid: ReferenceGrid, name: str, estimates: Estimates) -> float:
    """Wald F test of the coefficients of all terms that contain the predictor."""
    model = reference_grid.model
    terms = list(model.formula.terms_by_predictor[name])
    indices = reference_grid.coefficient_indices[name]
    contrasts = np.eye(model.fit.rank)[indices]
    level_count = (
        len(reference_grid.factors[name].levels) if name in reference_grid.factors else None
    )
    if len(terms) == 1 and len(terms[0]) == 1 and is_logical(terms[0][0]):
        level_count = 2
    if len(terms) == 1 and len(indices) == level_count:
        contrasts = np.diff(contrasts, axis=0)  # cell-means coding
    return estimates.test_jointly(contrasts).p
