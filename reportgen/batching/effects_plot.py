"""Plots one contrast across groups: a forest plot, or a caterpillar plot for many groups."""

from collections.abc import Iterable

import numpy as np

from reportgen.batching.jobs import GroupEffect, Outcome
from reportgen.core.arrays import Array
from reportgen.figures.chart import BLUE, GREY, Annotations, Axis, Boxes, Chart, Layer, Line, Points
from reportgen.text import batch as batch_text

_MAX_LABELLED_GROUPS = 15


def build_effect_charts(outcomes: Iterable[Outcome]) -> list[Chart]:
    outcomes_by_series: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        outcomes_by_series.setdefault(outcome.series, []).append(outcome)
    charts = []
    for series, members in outcomes_by_series.items():
        effects_by_column: dict[str, dict[str, GroupEffect]] = {}
        formula = ""
        for member in members:
            if member.findings and member.findings.effects:
                formula = member.findings.specified
                for effect in member.findings.effects:
                    effects_by_column.setdefault(effect.column, {})[str(member.group)] = effect
        charts += [
            _build_chart(series, formula, effects, len(members))
            for effects in effects_by_column.values()
            if len(effects) > 1
        ]
    return charts


def _build_chart(
    series: str, formula: str, effects: dict[str, GroupEffect], group_count: int
) -> Chart:
    names = sorted(effects, key=lambda name: effects[name].estimate)
    ranked = [effects[name] for name in names]
    estimate, low, high = np.array([(e.estimate, e.low, e.high) for e in ranked]).T
    positions, median = np.arange(len(names), dtype=float), np.full(2, np.median(estimate))
    effect_axis = Axis(ranked[0].axis)
    title = f"{series}: {ranked[0].comparison}" if series else ranked[0].comparison
    lower_limit, upper_limit = _compute_axis_limits(low, high)
    is_clipped = low.min() < lower_limit or high.max() > upper_limit
    note = batch_text.describe_effects_chart(
        formula, median[0], is_clipped, group_count - len(names)
    )
    estimate, low, high = (
        np.clip(values, lower_limit, upper_limit) for values in (estimate, low, high)
    )

    guide_extent = (
        np.array([-1e4, 1e4])
        if len(names) <= _MAX_LABELLED_GROUPS
        else np.array([0, len(names) + 1.0])
    )
    guides = [(np.zeros(2), False), (median, True)]
    layers: list[Layer]
    if len(names) <= _MAX_LABELLED_GROUPS:
        half_width = 0.012 * len(names)
        layers = [
            Line(level, guide_extent, GREY, dashed, is_guide=True) for level, dashed in guides
        ]
        layers += [Boxes(low, high, positions - half_width, positions + half_width, BLUE, 0.4)]
        layers += [Points(estimate, positions, BLUE, is_aggregate=True)]
        axes = effect_axis, Axis(categories=tuple(names))
    else:
        positions, half_width = positions + 1, min(len(names) / 250, 0.5)
        layers = [
            Boxes(positions - half_width, positions + half_width, low, high, BLUE, 0.25),
            Points(positions, estimate, BLUE),
        ]
        layers += [
            Line(guide_extent, level, GREY, dashed, is_guide=True) for level, dashed in guides
        ]
        layers += [Annotations(positions[[0, -1]], estimate[[0, -1]], (names[0], names[-1]))]
        note += f" {batch_text.describe_extreme_groups(names)}"
        axes = Axis(batch_text.RANK_AXIS_LABEL, "integer"), effect_axis
    alt = batch_text.format_effects_alt_text(len(names))
    return Chart(title, alt, *axes, tuple(layers), "wide", note)


def _compute_axis_limits(low: Array, high: Array) -> tuple[float, float]:
    """Robust axis limits, so that one very wide interval does not set the scale."""
    bottom = float(np.quantile(low, 0.2, method="higher"))
    top = float(np.quantile(high, 0.8, method="lower"))
    margin = 3 * (top - bottom) if top > bottom else np.inf
    return bottom - margin, top + margin
