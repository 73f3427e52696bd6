"""Fits the summary to page one, by measuring a layout of that page alone.

The chart takes the height that the text leaves. If that is too little, the font size is reduced.
"""

from collections.abc import Callable, Mapping
from copy import replace
from typing import Any

from msgspec import Struct

from reportgen.figures.chart import Chart

_FONT_PERCENTAGES = (100, 94, 88, 82, 76, 70)
_MIN_CHART_HEIGHT, _MAX_CHART_HEIGHT, _CATEGORY_HEIGHT = 300, 700, 120  # image pixels
_SAFETY_MARGIN = 4  # CSS pixels
_MIN_FILL_FRACTION = 0.65  # of a page that ends with a forced break
_BOTTOM_MARKER = '<div id="page-bottom" style="position: fixed; bottom: 0"></div>'
_NO_BREAK_CSS = "#summary + section { break-before: auto !important; margin-top: 2em }"


class PrintMarkup(Struct, frozen=True):
    html: str
    charts: Mapping[str, Chart]  # by image URL


def fit_front_page(
    front_page: PrintMarkup, lay_out: Callable[[PrintMarkup, str], Any]
) -> tuple[dict[str, Chart], str]:
    """Return the resized chart by URL, and additional CSS. `lay_out` takes markup and CSS."""
    wide_charts = [item for item in front_page.charts.items() if item[1].size == "wide"]
    resized = {url: replace(chart, height=_MIN_CHART_HEIGHT) for url, chart in wide_charts[:1]}
    probe = PrintMarkup(front_page.html + _BOTTOM_MARKER, {**front_page.charts, **resized})
    for percentage in _FONT_PERCENTAGES:
        css = f"#summary {{ font-size: {percentage}% }}" if percentage < 100 else ""
        first, *others = lay_out(probe, css).pages
        if "summary" not in first.anchors:  # a user's report.html
            return {}, ""
        if not any("summary" in page.anchors for page in others):
            break
    else:  # a smaller font would be illegible, so the summary continues on page two
        return {}, _NO_BREAK_CSS
    left, _, right, bottom = first.anchors["summary"]
    page_bottom = first.anchors["page-bottom"][1]
    for url, chart in resized.items():
        scale = chart.pixels[0] / (right - left)
        free_height = max(page_bottom - bottom - _SAFETY_MARGIN, 0)
        # Multiples of 10, so that rounding differences between machines rarely change the height.
        height = min(_MIN_CHART_HEIGHT + int(free_height * scale / 10) * 10, _get_max_height(chart))
        resized[url] = replace(chart, height=height)
        bottom += (height - _MIN_CHART_HEIGHT) / scale
    return resized, css + _NO_BREAK_CSS * (bottom < _MIN_FILL_FRACTION * page_bottom)


def _get_max_height(chart: Chart) -> int:
    if categories := chart.y.categories:
        return min(max(_CATEGORY_HEIGHT * (len(categories) + 1), 400), _MAX_CHART_HEIGHT)
    return _MAX_CHART_HEIGHT
