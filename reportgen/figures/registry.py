"""The charts of each check, and the sparklines of the data section."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from reportgen.checks.assessment import Assessment
from reportgen.core.arrays import Factor, Values
from reportgen.figures import (
    collinearity,
    equal_variance,
    independence,
    influence,
    linearity,
    normality,
)
from reportgen.figures.chart import Axis, Boxes, Chart
from reportgen.figures.density import make_redacted_histogram, redact_chart
from reportgen.figures.layers import build_histogram
from reportgen.text.charts import describe_distribution

# Each generator yields its main chart first; the others are computed on demand.
_GENERATORS: dict[str, Callable[[Assessment, bool], Iterator[Chart]]] = {
    "linearity": linearity.generate_charts,
    "equal_variance": equal_variance.generate_charts,
    "independence": independence.generate_charts,
    "normality": normality.generate_charts,
    "influence": influence.generate_charts,
    "collinearity": collinearity.generate_charts,
}


def build_check_charts(
    assessment: Assessment, check: str, all_plots: bool, main_only: bool = False
) -> list[Chart]:
    if check not in _GENERATORS or (assessment.model.fit.is_perfect and check != "collinearity"):
        return []
    charts = _GENERATORS[check](assessment, all_plots)
    if assessment.model.sample.labels.redact:  # the influence charts are about single rows
        charts = map(redact_chart, () if check == "influence" else charts)
    includes_all = all_plots or (assessment.verdicts[check].is_flagged and not main_only)
    key = "main chart", check
    if includes_all or key not in assessment.cache:
        built = list(itertools.islice(charts, None if includes_all else 1))
        # Shared layers are rendered once, if the chart is repeated beside the recommended model's.
        return [*assessment.cache.setdefault(key, built[:1]), *built[1:]]
    return list(assessment.cache[key])


def build_distribution_chart(name: str, values: Values, redact: bool = False) -> Chart:
    if isinstance(values, Factor):
        counts = np.sort(values.count_levels())[::-1][:30].astype(float)
        x = np.arange(len(counts))
        bars = Boxes(x, x + 0.9, 0 * counts, counts)
    else:
        bars = (make_redacted_histogram if redact else build_histogram)(values, 24)
    text = describe_distribution(name, isinstance(values, Factor))
    return Chart(text.title, text.alt, Axis(), Axis(start=0), (bars,), "spark", name=text.name)
