"""The text of the data section: the read log and the descriptive statistics."""

from collections.abc import Mapping

import numpy as np

from reportgen.core import formatting
from reportgen.core.arrays import Array, Factor
from reportgen.core.disclosure import MIN_ROW_COUNT, compute_inner_range
from reportgen.core.labels import Labels, format_row_label
from reportgen.data.notes import DroppedRows
from reportgen.model.model import Model
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.read_log import collect_data_notes, collect_dropped_rows
from reportgen.results.statistics import compute_correlations
from reportgen.text.checks.notes import SUBSAMPLE_PHRASE
from reportgen.text.data_notes import describe_drop_reason, describe_note
from reportgen.text.tables import TableText

TITLE = "The data"
_MAX_LISTED_ROW_COUNT = 15


def describe_source(analysis: AnalysisResult) -> str:
    table, group, n = analysis.inputs.table, analysis.inputs.group, analysis.specified.model.fit.n
    source = table.name + (f", sheet {table.sheet}" if table.sheet else "")
    source += f", where {group.column} is {group.value}" if group else ""
    dropped_count = table.rows_read - n
    usage = f"{n:,} were used and {dropped_count:,} left out" if dropped_count else "all were used"
    return f"{formatting.format_count(table.rows_read, 'row')} were read from {source}; {usage}."


def describe_read_log(analysis: AnalysisResult) -> list[str]:
    redact = analysis.settings.redact
    return [
        *(_describe_dropped_rows(dropped, redact) for dropped in collect_dropped_rows(analysis)),
        *(describe_note(note, redact) for note in collect_data_notes(analysis)),
    ]


def describe_numeric_columns(model: Model, columns: Mapping[str, Array]) -> TableText:
    """`columns` starts with the response. The last heading is for the sparklines."""
    labels = model.sample.labels
    correlations = compute_correlations(model, list(columns)[1:])[0]
    rows = [
        (
            labels.get_axis_label(name),
            *_format_descriptive_statistics(labels, name, values),
            "" if name == model.response else formatting.format_fixed(r),
        )
        for (name, values), r in zip(columns.items(), correlations, strict=False)
    ]
    note = ""
    if model.numeric_predictors:
        note = f"r is the Pearson correlation with {labels.get_column_label(model.response)}"
        note += f", {SUBSAMPLE_PHRASE}." if model.sample.is_subsampled else "."
    if model.numeric_predictors.keys() - columns.keys():
        note += f" The first {len(columns)} variables are shown."
    if labels.redact:
        note += (
            f" Low and High leave out the {MIN_ROW_COUNT - 1} most extreme rows at each end, and "
            "are rounded."
        )
    low, high = ("Low", "High") if labels.redact else ("Lowest", "Highest")
    headings = "Variable", "Mean", "Std. dev.", low, "Median", high, "r", ""
    return TableText("Numeric variables", headings, rows, note.strip())


def describe_factors(labels: Labels, factors: Mapping[str, Factor]) -> TableText:
    rows = []
    for name, factor in factors.items():
        counts = factor.count_levels()
        levels = (f"{factor.levels[i]} ({counts[i]:,})" for i in np.argsort(-counts, kind="stable"))
        rows.append(
            (labels.get_column_label(name), f"{len(counts):,}", formatting.format_list(levels, 5))
        )
    return TableText("Categories", ("Variable", "Levels", "Commonest levels (rows)", ""), rows)


def _describe_dropped_rows(dropped: DroppedRows, redact: bool) -> str:
    count = len(dropped.rows)
    row_list = ", ".join(map(format_row_label, dropped.rows[:_MAX_LISTED_ROW_COUNT]))
    if count > _MAX_LISTED_ROW_COUNT:
        row_list += f" and {count - _MAX_LISTED_ROW_COUNT:,} more, which the record lists"
    detail = "" if redact else f" ({'row' if count == 1 else 'rows'} {row_list})"
    reason = describe_drop_reason(dropped)
    return f"{formatting.format_count(count, 'row')} left out: {reason}{detail}."


def _format_descriptive_statistics(labels: Labels, name: str, values: Array) -> list[str]:
    """Mean, standard deviation, minimum, median and maximum."""
    low, high = compute_inner_range(values) if labels.redact else (values.min(), values.max())
    sd, statistics = float(values.std(ddof=1)), [values.mean(), low, np.median(values), high]
    decimals = (1 if labels.redact else 2) - formatting.get_magnitude(sd or statistics[0])
    if labels.redact:  # an unrounded quantile can disclose one row's value
        statistics = [round(float(value), decimals - 1) for value in statistics]
    is_integer = bool((values[:1000] == values[:1000].round()).all())

    def format_value(value: float, is_quantile: bool = False) -> str:
        if name in labels.dates or name in labels.years:
            return labels.format_value(value, name)
        if is_quantile and value and abs(value) < 10.0 ** (1 - decimals):
            return formatting.format_compact(value, 2)
        if is_quantile and is_integer and value == round(value):
            return formatting.format_fixed(value, 0)
        return formatting.format_fixed(value, max(decimals, 0) if sd < 1e6 else decimals)

    mean, *quantiles = statistics
    sd_text = formatting.format_number(sd) + (" d" if name in labels.dates else "")
    return [format_value(mean), sd_text, *(format_value(value, True) for value in quantiles)]
