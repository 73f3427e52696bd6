"""Findings on dated rows: the period, its gaps and repeats, and unusual rows."""

from collections.abc import Iterator, Sequence

from reportgen.core.formatting import format_list
from reportgen.core.periods import PeriodUnit, format_period
from reportgen.data.columns import get_column_labels
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.period import Period, UnusualRow
from reportgen.text.deviations import describe_deviation, format_value_pair
from reportgen.text.findings.base import Finding

_MAX_LISTED_PERIODS = 4


def find_period_findings(analysis: AnalysisResult) -> Iterator[Finding]:
    if not (period := analysis.period):
        return
    rows = "fitted rows" if analysis.totals else "rows"
    yield Finding("information", context=f"The {rows} cover {format_span(period)}.")
    model = analysis.reported.model
    latest = [row for row in period.unusual_rows if row.period == period.end]
    if analysis.is_comparison:  # later rows exist
        latest = []
    if latest:
        name = _name_row(latest[0], period.unit, analysis)
        deviation = describe_deviation(latest[0].actual, latest[0].expected, model)
        response = model.sample.labels.get_column_label(model.response)
        yield Finding(
            "latest_period",
            headline=f"{_get_preposition(period.unit)} {name}, {response} was {deviation}",
            lead=" ".join(_describe_row(row, period.unit, analysis) for row in latest),
            advice=f"Find out whether the figure for {name} is a real change or a mistake."
            * (latest[0].index not in analysis.reported.verdicts["influence"].rows),
        )
    if earlier := [row for row in period.unusual_rows if row not in latest]:
        warning = " ".join(_describe_row(row, period.unit, analysis) for row in earlier)
        yield Finding("unusual_row", warning=warning)
    gaps = []
    if period.missing:
        gaps.append(f"There is no usable row for {_list_periods(period.missing, period.unit)}.")
    if period.repeated:
        names = _list_periods(period.repeated, period.unit)
        gaps.append(f"There is more than one row for {names}; each is counted.")
    if gaps:
        yield Finding("data_note", warning=" ".join(gaps))


def format_span(period: Period) -> str:
    names = (format_period(number, period.unit) for number in (period.start, period.end))
    return " to ".join(dict.fromkeys(names))


def _describe_row(row: UnusualRow, unit: PeriodUnit, analysis: AnalysisResult) -> str:
    model = analysis.reported.model
    actual, expected = format_value_pair(row.actual, row.expected, model)
    return (
        f"{_get_preposition(unit)} {_name_row(row, unit, analysis)}, "
        f"{model.sample.labels.get_column_label(model.response)} was "
        f"{describe_deviation(row.actual, row.expected, model)}: {actual} against {expected}."
    )


def _get_preposition(unit: PeriodUnit) -> str:
    return "On" if unit in ("day", "time") else "In"


def _name_row(row: UnusualRow, unit: PeriodUnit, analysis: AnalysisResult) -> str:
    """In a panel, the date alone does not identify a row."""
    name, sample = format_period(row.period, unit), analysis.reported.model.sample
    if not (column := sample.order.series_column):
        return name
    series = get_column_labels(analysis.inputs.table, column).iloc[sample.row_indices[row.index]]
    return f"{name} ({sample.labels.get_column_label(column)} {series})"


def _list_periods(numbers: Sequence[int], unit: PeriodUnit) -> str:
    """The latest first, because the list is truncated."""
    return format_list((format_period(n, unit) for n in reversed(numbers)), _MAX_LISTED_PERIODS)
