"""The sentences, table and chart text of actual against expected totals."""

from collections.abc import Iterator

from reportgen.core import formatting
from reportgen.core.periods import convert_years, format_period, number_periods
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.totals import Totals
from reportgen.text.charts import ChartText
from reportgen.text.families import describe_event
from reportgen.text.tables import TableText

TITLE = "Actual against expected"
ACTUAL_LEGEND, EXPECTED_LEGEND, FITTED_LEGEND = "actual", "expected", "baseline"
_MAX_EXTRAPOLATED_SHARE = 0.25
_METHOD_CLAUSES = {
    "cluster": ", and for the likeness of rows in one group",
    "autoregressive": ", and for errors that carry over in time",
    "newey_west": ", and for errors that carry over in time",
}


def describe_totals_finding(analysis: AnalysisResult, totals: Totals) -> str:
    record, response = totals.record, _get_response_label(analysis)
    if not _is_significant(totals):
        return f"No clear difference from the expected total for {response}"
    size = _format_share(totals) or _format_amount(analysis, totals, abs(record.difference))
    direction = "above" if record.difference > 0 else "below"
    return f"Actual {response} was {size} {direction} the expected total"


def describe_totals(analysis: AnalysisResult, totals: Totals) -> str:
    record = totals.record

    def format_amount(value: float) -> str:
        return _format_amount(analysis, totals, value)

    def format_difference(value: float) -> str:
        return f"{format_amount(abs(value))} {'more' if value > 0 else 'less'}"

    opening = (
        f"{_describe_rows(analysis, totals)}, {_get_response_label(analysis)} totalled "
        f"{format_amount(record.actual)} against an expected {format_amount(record.expected)}"
    )
    limits = f"{format_difference(record.ci_low)} to {format_difference(record.ci_high)}"
    if not _is_significant(totals):
        return f"{opening}: no clear difference (95% interval: {limits})."
    share = f", or {share}" if (share := _format_share(totals)) else ""
    return f"{opening}: {format_difference(record.difference)}{share} (95% interval: {limits})."


def list_totals_warnings(analysis: AnalysisResult, totals: Totals) -> Iterator[tuple[str, str]]:
    """Yield (cause, warning). A warning with a cause lowers the reliability."""
    row_count = totals.record.rows
    if totals.skipped_count:
        rows = formatting.format_count(totals.skipped_count, "row")
        yield "", f"Both totals leave out {rows} with a missing or unknown value."
    if totals.extrapolated_count > _MAX_EXTRAPOLATED_SHARE * row_count:
        yield (
            "compared rows that are unlike the fitted ones",
            (
                f"{totals.extrapolated_count:,} of the {row_count:,} compared rows lie outside "
                "the range of the fitted ones, so the expected total is less sure than its "
                "interval says."
            ),
        )
    if analysis.reported.model.has_lagged_response:
        yield (
            "the lagged response",
            (
                "Each expected value starts from the actual ones before it, so a lasting change is "
                "understated. Fit without the lagged response to measure one."
            ),
        )


def describe_totals_step(totals: Totals) -> str:
    if _is_significant(totals):
        return (
            "Before crediting the difference to one cause, check what else changed between the "
            "fitted rows and the compared ones."
        )
    return "A difference within the interval cannot be ruled out; more rows would narrow it."


def describe_totals_table(analysis: AnalysisResult, totals: Totals) -> TableText:
    record = totals.record
    values = record.actual, record.expected, record.difference, record.ci_low, record.ci_high
    *cells, low, high = (_format_number(totals, value) for value in values)
    share = (
        formatting.format_percent(record.difference / record.expected, 1)
        if _format_share(totals)
        else ""
    )
    method = _METHOD_CLAUSES.get(analysis.reported.estimator.name, "")
    return TableText(
        f"Totals of {_get_axis_label(analysis)}",
        ("Rows", "Actual", "Expected", "Difference", "95% interval", "Of expected"),
        [(f"{record.rows:,}", *cells, f"{low} to {high}", share)],
        "Expected is the sum of the model's predicted means. The interval allows for the "
        f"uncertainty of the model and the scatter of the rows{method}.",
    )


def describe_totals_chart(analysis: AnalysisResult, totals: Totals, is_averaged: bool) -> ChartText:
    return ChartText(
        describe_totals_finding(analysis, totals),
        f"Actual and expected {_get_response_label(analysis)}, row by row",
        "Test row" if totals.times is None else "",
        _get_axis_label(analysis),
        "Each point is an average of several rows." if is_averaged else "",
    )


def _describe_rows(analysis: AnalysisResult, totals: Totals) -> str:
    sample, count = analysis.reported.model.sample, totals.record.rows
    time_column, labels = sample.order.time_column, sample.labels
    rows = formatting.format_count(count, "row")
    if not totals.record.is_comparison:
        return f"Over the {formatting.format_count(count, 'test row')}"
    is_dated = time_column in labels.dates | labels.years and not labels.redact
    if totals.follows_fit and totals.times is not None and is_dated:
        days = totals.times if time_column in labels.dates else convert_years(totals.times)
        numbers, unit = number_periods(days, labels.period_unit), labels.period_unit
        start, end = (format_period(int(n), unit) for n in (numbers.min(), numbers.max()))
        return f"From {start} to {end} ({rows})" if start != end else f"For {start} ({rows})"
    condition = analysis.settings.test_where
    return (
        f"In the {rows} where {condition}" if condition else f"In the {rows} after the fitted ones"
    )


def _get_response_label(analysis: AnalysisResult) -> str:
    model = analysis.reported.model
    if model.family.name == "binomial":
        return f"the count of {describe_event(model)}"
    return model.sample.labels.get_column_label(model.response)


def _get_axis_label(analysis: AnalysisResult) -> str:
    model = analysis.reported.model
    unit = model.sample.labels.units.get(model.response)
    return _get_response_label(analysis) + (f" ({unit})" if unit else "")


def _is_significant(totals: Totals) -> bool:
    """An exact fit has an interval of zero width, which rounding error alone would miss."""
    record = totals.record
    is_nonzero = abs(record.difference) > 1e-9 * abs(record.expected)
    return is_nonzero and (record.ci_low > 0 or record.ci_high < 0)


def _format_share(totals: Totals) -> str:
    """Empty unless the response is a non-negative amount."""
    record = totals.record
    if record.expected <= 0 or totals.actual.min() < 0:
        return ""
    share = abs(record.difference) / record.expected
    return formatting.format_percent(share, 1 if share >= 0.001 else 3)


def _format_number(totals: Totals, value: float) -> str:
    """All values share one precision, so that they add up."""
    record = totals.record
    width = record.ci_high - record.ci_low or abs(record.actual) * 1e-4
    resolution = min(width / 2, 10 * abs(record.ci_low), 10 * abs(record.ci_high)) or width
    decimals = 1 - formatting.get_magnitude(max(resolution, width / 200))
    is_count = value == record.actual and not (totals.actual % 1).any()
    return formatting.format_fixed(value, min(decimals, 0) if is_count else decimals, 6)


def _format_amount(analysis: AnalysisResult, totals: Totals, value: float) -> str:
    model = analysis.reported.model
    return model.sample.labels.format_amount(_format_number(totals, value), model.response)
