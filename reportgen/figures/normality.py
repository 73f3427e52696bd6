"""The normal Q-Q plot and the histogram of the standardized residuals."""

from collections.abc import Iterator
from copy import replace

import numpy as np
from scipy import special

from reportgen.checks.assessment import Assessment
from reportgen.core.arrays import Array, standardize_columns
from reportgen.core.disclosure import MIN_ROW_COUNT
from reportgen.figures.axes import build_chart
from reportgen.figures.chart import BLUE, GREY, ORANGE, Axis, Band, Chart, Line, Points
from reportgen.figures.density import make_redacted_histogram
from reportgen.figures.layers import build_histogram
from reportgen.model.distributions import compute_normal_scores
from reportgen.text import charts as text

_MAX_GROUP_COUNT = 60


def generate_charts(assessment: Assessment, all_plots: bool) -> Iterator[Chart]:
    fit = assessment.model.fit
    residuals = fit.normalized_residuals if assessment.model.glm else fit.standardized_residuals
    z = np.sort(residuals[fit.qr.leverage < 1])
    yield _build_qq_plot(assessment, z)
    yield _build_residual_histogram(assessment, standardize_columns(z))


def _build_qq_plot(assessment: Assessment, z: Array) -> Chart:
    """The pointwise envelope uses the beta distribution of uniform order statistics."""
    n = len(z)
    ranks = np.unique(np.geomspace(1, (n + 1) / 2, 20).round())
    ranks = np.union1d(ranks, n + 1 - ranks)
    low, high = (special.ndtri(special.betaincinv(ranks, n + 1 - ranks, p)) for p in (0.025, 0.975))
    scores = compute_normal_scores(n)
    points, min_group_size = Points(scores, z), None
    if assessment.model.sample.labels.redact:
        group_count = min(n // MIN_ROW_COUNT, _MAX_GROUP_COUNT)
        x, y = (
            np.array([group.mean() for group in np.array_split(values, group_count)])
            for values in (scores, z)
        )
        points, min_group_size = Points(x, y, is_aggregate=True), n // group_count
    return build_chart(
        text.describe_qq_plot(assessment, min_group_size),
        Band(scores[ranks.astype(int) - 1], low, high),
        Line(scores[[0, -1]], scores[[0, -1]], GREY, True, is_guide=True),
        points,
    )


def _build_residual_histogram(assessment: Assessment, z: Array) -> Chart:
    if assessment.model.sample.labels.redact:  # the grid must not extend to the extreme residuals
        grid, bars, curves = np.linspace(-3.5, 3.5, 120), make_redacted_histogram(z, 40, True), []
    else:
        grid = np.linspace(min(z[0], -3), max(z[-1], 3), 120)
        bars, curves = build_histogram(z, 40, density=True), [_estimate_density(z, grid)]
    normal_density = np.exp(-grid * grid / 2) / np.sqrt(2 * np.pi)
    return build_chart(
        text.describe_residual_histogram(assessment),
        replace(bars, opacity=0.35),
        Line(grid, normal_density, BLUE, True, text.NORMAL_DENSITY_LEGEND),
        *curves,
        y=Axis(start=0),
    )


def _estimate_density(z: Array, grid: Array) -> Line:
    """Gaussian kernel density of sorted, standardized `z`, with Silverman's (1986) bandwidth."""
    n = len(z)
    subsample, iqr = z[:: n // 1500 + 1], z[3 * n // 4] - z[n // 4]
    bandwidth = max(0.9 * min(1, iqr / 1.34) * len(subsample) ** -0.2, grid[1] - grid[0])
    density = np.exp(-(((grid[:, None] - subsample) / bandwidth) ** 2) / 2).mean(axis=1) / bandwidth
    return Line(grid, density / np.sqrt(2 * np.pi), ORANGE, label=text.KERNEL_DENSITY_LEGEND)
