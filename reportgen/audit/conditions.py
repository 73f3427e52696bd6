"""The conditions under which each correction applies.

Every condition requires evidence in the data or in the recomputed analysis. The stored record can
only narrow a condition, so editing its numbers cannot make a correction apply.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct

from reportgen.checks.equal_variance import build_white_columns, find_zero_columns
from reportgen.core.arrays import Array
from reportgen.data.columns import get_column_labels
from reportgen.data.layout.notes import LayoutNote
from reportgen.data.layout.subtotals import find_subtotals
from reportgen.data.names import normalize_column_name
from reportgen.data.notes import DropReason
from reportgen.data.table import Table
from reportgen.formula.parser import find_column_names
from reportgen.inputs.groups import normalize_label
from reportgen.inputs.load import Inputs
from reportgen.model.model import Model
from reportgen.model.sample import SUBSAMPLE_SIZE
from reportgen.model.specify import get_formula_text
from reportgen.results.analysis_result import AnalysisResult

# These patterns describe what 0.1.0 acted on, so they must not follow changes in the reader.
_FOOTNOTE = (
    r"(?i)(?:data )?(?:sources?|notes?|quelle|fuente|fonte)\s*:|[*†‡©]+\s|\(\d+ rows?\b|#|//|.*:$"
    r"|(?:generated|exported|printed|downloaded|prepared|updated|created) (?:on|by|at|from)\b"
)
_SUMMARY_LABEL = (
    r"(?i)(?:.*[\s-])?(?:(?:sub)?tota+l|sum|somm?[ae]|gesamt|insgesamt|zwischensumme|razem|итого"
    r"|всего|合計|合计|总计|mean|average|avg|moyenne|mittelwert|durchschnitt|promedio)"
    r"|(?:all|overall|median|min(?:imum)?|max(?:imum)?|n|count|s\.?d|std|sem?|var|variance|range)\b"
    r"|st(?:d|andard)?\.? ?(?:dev|err)"
)
_SUMMARY_REASON = "a total or other summary of rows"  # as 0.1.0 stored it
_MULTIPLIER = r"(?i)\W*\d[\d., ]*(?:k|tsd|thousand|m|mn|mio|million|b|bn|mrd|billion)\b"
_PRECISION_LOSS_RATIO = 1e6  # of magnitude to spread; rounding error can then exceed the tolerance
_SAFE_MAGNITUDE = 1e15


class Evidence(Struct, frozen=True, dict=True):
    source_table: Table  # before a batch's group is selected
    inputs: Inputs
    analysis: AnalysisResult | None  # None if this version rejects the inputs
    stored_data: dict[str, Any]  # the record's `data`

    @cached_property
    def used_columns(self) -> pd.DataFrame:
        """The columns that the settings name; all columns if the formula has a `.` term."""
        settings, frame = self.inputs.settings, self.inputs.table.frame
        formula = get_formula_text(settings)
        if re.search(r"(?<![\w.])\.(?![\w.])", formula):
            return frame
        names = [*find_column_names(formula), *",".join(settings.x).split(",")]
        names += filter(None, (settings.time, settings.weights, settings.cluster))
        keys = set(map(normalize_column_name, names))
        return frame.filter([name for name in frame.columns if normalize_column_name(name) in keys])

    def get_levels(self) -> Iterator[pd.Index]:
        """Yield the levels of each used factor."""
        factors = self.used_columns.select_dtypes("category")
        return (column.cat.categories for _, column in factors.items())

    def get_numeric_columns(self) -> Iterator[Array]:
        """Yield the non-missing values of each used numeric column."""
        numbers = self.used_columns.select_dtypes("float")
        return (column.dropna().to_numpy() for _, column in numbers.items() if column.count())

    def get_column_kinds(self) -> set[str]:
        column_formats = self.inputs.table.column_formats
        return {
            column_formats[name].kind
            for name in self.used_columns.columns
            if name in column_formats
        }

    def get_design_states(self) -> Iterator[dict[str, Any]]:
        results = self.analysis.results.values() if self.analysis else ()
        return (result.predictor.state for result in results)

    def get_models(self) -> Iterator[Model]:
        results = self.analysis.results.values() if self.analysis else ()
        return (result.model for result in results)

    def has_other_row_count(self) -> bool:
        return self.stored_data.get("rows_read") != self.inputs.table.rows_read


def _has_cell(table: Table, pattern: str, names: Iterable[str] | None = None) -> bool:
    """Return whether a text cell of `names` (default: all columns) starts with `pattern`."""
    selected = table.source_text.keys() if names is None else table.source_text.keys() & set(names)
    return any(_has_match(table.source_text[name].dropna().unique(), pattern) for name in selected)


def _has_match(cells: Iterable[object], pattern: str) -> bool:
    return any(re.match(pattern, str(cell).strip()) for cell in cells)


def has_footnote_like_rows(evidence: Evidence) -> bool:
    table = evidence.source_table
    if not evidence.has_other_row_count():
        return False
    index = table.frame.index
    has_skipped_rows = index.dtype.kind == "i" and bool((np.diff(index) > 1).any())
    return has_skipped_rows or _has_cell(table, _FOOTNOTE)


def has_other_summary_rows(evidence: Evidence) -> bool:
    table = evidence.source_table
    if evidence.inputs.group:  # a group's record does not list the summary rows
        is_changed = evidence.has_other_row_count()
    else:
        stored_count = str(evidence.stored_data.get("dropped")).count(_SUMMARY_REASON)
        summaries = (d.rows for d in table.dropped_rows if d.reason is DropReason.AGGREGATE)
        is_changed = stored_count != sum(map(len, summaries))
    return is_changed and (
        bool(table.dropped_rows)
        or _has_cell(table, _SUMMARY_LABEL)
        or _has_match(table.frame.index, _SUMMARY_LABEL)
        or _has_aggregate_row(table)
    )


def _has_aggregate_row(table: Table) -> bool:
    """Return whether there are subtotals, or the first or last row is a column sum or mean."""
    numbers = table.frame.select_dtypes("float")
    end_rows, columns = numbers.take([0, -1]), list(numbers.to_numpy().T)
    is_sum = np.isclose(2 * end_rows, numbers.sum(), rtol=1e-3, atol=0).any()
    is_mean = ((end_rows - numbers.mean()).abs() <= 0.05 * numbers.std()).all(axis=1).any()
    is_unlabelled = table.frame.iloc[:, 0].isna().to_numpy()
    subtotals, _ = find_subtotals(columns, np.arange(len(numbers)), is_unlabelled)
    return bool(is_sum or is_mean or len(subtotals))


def has_late_percent_formats(evidence: Evidence) -> bool:
    table = evidence.source_table
    is_long_sheet = table.sheet is not None and table.frame.index[-1] > 300
    return is_long_sheet and "percent" in evidence.get_column_kinds()


def has_merged_ods_cells(evidence: Evidence) -> bool:
    table = evidence.source_table
    return table.name.lower().endswith(".ods") and any(
        note.kind is LayoutNote.MERGED_CELLS for note in table.notes
    )


def has_group_label_variants(evidence: Evidence) -> bool:
    if not (group := evidence.inputs.group):
        return False
    distinct = get_column_labels(evidence.source_table, group.column).dropna().unique()
    return list(map(normalize_label, distinct)).count(normalize_label(group.value)) > 1


def has_multiplier_suffixes(evidence: Evidence) -> bool:
    return any(_has_match(levels, _MULTIPLIER) for levels in evidence.get_levels())


def has_case_variants(evidence: Evidence) -> bool:
    return any(
        levels.str.normalize("NFKC").str.casefold().str.rstrip(".").has_duplicates
        for levels in evidence.get_levels()
    )


def has_code_columns(evidence: Evidence) -> bool:
    return "code" in evidence.get_column_kinds()


def has_missing_value_codes(evidence: Evidence) -> bool:
    notes = evidence.inputs.table.notes
    return any(note.code is not None and note.column in evidence.used_columns for note in notes)


def has_censored_values(evidence: Evidence) -> bool:
    return _has_cell(evidence.inputs.table, r"[<>≤≥]", evidence.used_columns.columns)


def has_dotted_periods(evidence: Evidence) -> bool:
    return bool(evidence.get_column_kinds() & {"year.month", "year.quarter"})


def has_local_times(evidence: Evidence) -> bool:
    """A used column has UTC offsets, or orders a lag and may repeat an hour in autumn."""
    columns = evidence.used_columns
    has_lag = "lag(" in get_formula_text(evidence.inputs.settings)
    return any(name in columns for name in evidence.source_table.utc_offsets) or any(
        has_lag and times.duplicated().any() and times.dt.hour.any()
        for _, times in columns.select_dtypes("datetime").items()
    )


def has_time_column(evidence: Evidence) -> bool:
    if evidence.analysis and evidence.analysis.specified.model.sample.order.time_column:
        return True
    return any(
        column.dtype.kind == "M"
        or (column.dtype.kind == "f" and column.dropna().between(1500, 2200).all())
        for _, column in evidence.source_table.frame.items()
    )


def has_time_ordered_sample(evidence: Evidence) -> bool:
    return len(evidence.inputs.table.frame) > SUBSAMPLE_SIZE and has_time_column(evidence)


def has_corrected_factor_coding(evidence: Evidence) -> bool:
    return any("~coding" in state for state in evidence.get_design_states())


def has_subtracted_parentheses(evidence: Evidence) -> bool:
    return bool(re.search(r"-\s*\(", get_formula_text(evidence.inputs.settings)))


def has_repeated_knots(evidence: Evidence) -> bool:
    terms = (term for state in evidence.get_design_states() for term in state.values())
    return any(len(set(term["knots"])) < len(term["knots"]) for term in terms if "knots" in term)


def has_spline_candidate_with_ties(evidence: Evidence) -> bool:
    candidates = evidence.analysis.search.candidates if evidence.analysis else ()
    if not any("ns(" in str(candidate.formula) for candidate in candidates):
        return False
    columns = evidence.get_numeric_columns()
    return any(np.unique_counts(values).counts.max() > len(values) / 6 for values in columns)


def has_specified_glm(evidence: Evidence) -> bool:
    return bool(evidence.analysis and evidence.analysis.specified.model.glm)


def has_recommended_glm(evidence: Evidence) -> bool:
    best = evidence.analysis.search.best if evidence.analysis else None
    return bool(best and best.family != "gaussian")


def has_no_intercept(evidence: Evidence) -> bool:
    return bool(evidence.analysis and not evidence.analysis.specified.model.formula.intercept)


def has_implied_intercept(evidence: Evidence) -> bool:
    """A model has no intercept, but spans the constant within the tolerance of 0.1.0."""
    return any(
        np.sum((model.root_weights @ model.fit.qr.q) ** 2)
        > (1 - 1e-9) * np.sum(model.root_weights**2)
        for model in evidence.get_models()
        if not model.formula.intercept
    )


def has_zero_white_products(evidence: Evidence) -> bool:
    matrices = map(build_white_columns, evidence.get_models())
    return any(columns is not None and find_zero_columns(columns).any() for columns in matrices)


def has_extreme_values(evidence: Evidence) -> bool:
    return any(map(_is_extreme, evidence.get_numeric_columns()))


def _is_extreme(values: Array) -> bool:
    magnitude, center = np.abs(values).max(), np.median(values)
    dispersion = np.median(np.abs(values - center)) or abs(center)
    is_safe_scale = not magnitude or 1 / _SAFE_MAGNITUDE < magnitude < _SAFE_MAGNITUDE
    return bool(not is_safe_scale or magnitude / _PRECISION_LOSS_RATIO > dispersion > 0)
