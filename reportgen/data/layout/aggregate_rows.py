"""Detection of totals, subtotals and other aggregate rows.

A label is insufficient, since Total is a company, SD a state and Average a rating. A complete
row is removed only on arithmetic evidence.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct

from reportgen.core.errors import InputError
from reportgen.data.layout.aggregates import UnresolvedHierarchyError, find_aggregates
from reportgen.data.layout.notes import LayoutNote
from reportgen.data.layout.subtotals import (
    count_significant_digits,
    detect_rounding_step,
    find_subtotals,
)
from reportgen.data.notes import Note
from reportgen.data.raw import (
    FloatArray,
    Indices,
    Mask,
    RawTable,
    TextColumn,
    encode_dictionary,
    match_regex,
)
from reportgen.data.values.convert import ConvertedColumn

_TOTAL = (
    r"(?:grand |sub[- ]?|sous-)?total(?:s|e|es|t)?|totaal|sum|summe|somme|suma|soma|summa"
    r"|gesamt(?:summe|ergebnis)?|insgesamt|zwischensumme|razem|итого|всего|合計|合计|总计"
)
_MEAN = r"mean|averages?|avg|moyenne|mittelwert|durchschnitt|promedio"
_STATISTICS: dict[str, Callable[[FloatArray], Any]] = {
    _TOTAL: np.sum,
    _MEAN: np.mean,
    r"all|overall": np.sum,
    r"median": np.median,
    r"min|minimum": np.min,
    r"max|maximum": np.max,
    r"n|count": len,
    r"s\.?d|std|st(?:d|andard)?\.? ?dev(?:iation)?": lambda x: np.std(x, ddof=1),
    r"se|sem|st(?:d|andard)?\.? ?err(?:or)?": lambda x: np.std(x, ddof=1) / len(x) ** 0.5,
    r"var|variance": lambda x: np.var(x, ddof=1),
    r"range": np.ptp,
}
_LABEL = rf"(?i)^\s*({'|'.join(_STATISTICS)})[\s.:*]*$|(^|\s)({_TOTAL}|{_MEAN})($|[\s:(])|^\s*all\s"
_MIN_EVIDENCE = 4.5  # matching digits required of a single unlabelled aggregate row
_KEYWORDS = [re.compile(rf"(?<!\w)(?:{pattern})(?!\w)", re.IGNORECASE) for pattern in _STATISTICS]


class _Label(Struct, frozen=True):
    """The rows that have the same aggregate keyword in one column."""

    rows: Indices
    pattern: str  # the key of `_STATISTICS`
    is_exact: bool  # the cell contains only the keyword
    is_in_numeric_column: bool


def find_aggregate_rows(
    raw: RawTable, columns: list[ConvertedColumn], name: str
) -> tuple[Mask, list[Note]]:
    """Return a mask of the rows that aggregate other rows, and notes on them."""
    is_aggregate = np.zeros(len(raw.index), dtype=bool)
    numbers = [c.values for c in columns if isinstance(c.values, np.ndarray)]
    numbers = [values for values in numbers if values.dtype.kind == "f"]
    factors = [
        c.values.codes.astype(np.intp) for c in columns if isinstance(c.values, pd.Categorical)
    ]
    if len(is_aggregate) < 3:
        return is_aggregate, []
    labels = list(_find_labels(raw, columns))
    is_labelled = is_aggregate.copy()
    for label in labels:
        is_labelled[label.rows] = True
    # Runs of labelled rows at the top and the bottom.
    is_edge = (
        np.logical_and.accumulate(is_labelled) | np.logical_and.accumulate(is_labelled[::-1])[::-1]
    )

    with np.errstate(all="ignore"):
        for label in labels:
            is_aggregate[label.rows] |= label.is_in_numeric_column or _matches_group_statistic(
                label, numbers, is_edge
            )
        sums, inconsistent = find_subtotals(
            numbers, np.flatnonzero(~is_aggregate & ~is_edge), _find_unlabelled_rows(raw)
        )
        is_aggregate[sums] = True
        for excluded in (is_edge, is_aggregate) if is_edge.any() else (is_aggregate,):
            try:
                aggregates = find_aggregates(
                    numbers, factors, np.flatnonzero(~is_aggregate & ~excluded)
                )
            except UnresolvedHierarchyError as error:
                raise InputError(
                    f"row {raw.index[error.args[0]]} of {name} is a total, and the column sums "
                    "imply subtotals that cannot be identified; delete the total and subtotal rows"
                ) from None
            is_aggregate[aggregates] = True
        unique_labels = [label for label in labels if len(label.rows) == 1]
        for label in unique_labels * 2:  # a confirmed row lowers the threshold for the others
            if not is_aggregate[row := int(label.rows[0])] and (is_edge[row] or label.is_exact):
                is_other = ~is_edge & ~is_aggregate
                is_other[row] = False
                is_in_block = bool(is_edge[row] and (is_aggregate & is_edge).any())
                is_aggregate[row] = _is_confirmed(label, numbers, is_other, is_in_block) or (
                    label.is_exact
                    and label.pattern in (_TOTAL, _MEAN)
                    and _has_unique_blank(raw, row, is_other)
                )
        for row in (len(is_aggregate) - 1, 0):
            is_aggregate[row] = is_aggregate[row] or _is_unlabelled_total(
                raw, row, numbers, is_aggregate
            )

    if rows := tuple(raw.index[inconsistent[~is_aggregate[inconsistent]]]):
        raise InputError(
            f"{name} has subtotals among its rows, but row {rows[0]} is neither the sum of a "
            "group nor part of one that adds up; delete the subtotal rows"
        )
    notes = []
    if rows := tuple(raw.index[is_aggregate & ~is_labelled]):
        notes.append(Note(LayoutNote.UNLABELLED_AGGREGATES, detail=rows, warning=True))
    unconfirmed = [
        label.rows[0]
        for label in unique_labels
        if label.is_exact and label.pattern in (_TOTAL, _MEAN)
    ]
    if rows := tuple(raw.index[[row for row in unconfirmed if not is_aggregate[row]]]):
        notes.append(Note(LayoutNote.UNCONFIRMED_AGGREGATES, warning=True, rows=rows))
    return is_aggregate, notes


def _find_labels(raw: RawTable, columns: list[ConvertedColumn]) -> Iterator[_Label]:
    for text, column in zip(raw.columns, columns, strict=True):
        assert isinstance(text, TextColumn)
        values = column.values
        is_in_numeric_column = isinstance(values, np.ndarray)
        indices = np.flatnonzero(pd.isna(values)) if is_in_numeric_column else np.arange(len(text))
        if not len(indices):
            continue
        codes, distinct = encode_dictionary(text.take(indices).cells)
        is_label = np.append(match_regex(distinct, _LABEL), False)  # code -1 is a blank cell
        indices = indices[is_label[codes]]
        rows_by_cell: dict[str, list[int]] = defaultdict(list)
        for row, cell in zip(indices.tolist(), text.get_strings(indices), strict=True):
            rows_by_cell[cell.strip(" .:*")].append(row)
        rows_by_label: dict[tuple[str, str, bool], list[int]] = defaultdict(list)
        for cell, rows in rows_by_cell.items():
            for pattern, keyword in zip(_STATISTICS, _KEYWORDS, strict=True):
                if match := keyword.search(cell):
                    rows_by_label[pattern, match[0].lower(), match[0] == cell].extend(rows)
                    break
        for (pattern, _, is_exact), rows in rows_by_label.items():
            # In a numeric column, an isolated "n" or "max" may be a typo.
            is_conclusive = is_in_numeric_column and (
                pattern in (_TOTAL, _MEAN) or min(rows) >= len(text) - 8
            )
            yield _Label(np.sort(rows), pattern, is_exact, is_conclusive)


def _matches_group_statistic(label: _Label, numbers: list[FloatArray], is_edge: Mask) -> bool:
    """Test whether the labelled rows hold the sums or means of the rows between them."""
    is_mean = label.pattern == _MEAN
    if _STATISTICS[label.pattern] is not np.sum and not (is_mean and len(label.rows) > 1):
        return False
    # One row can match one of many columns by chance.
    required_count = 2 if len(label.rows) == 1 and len(numbers) > 3 else 1
    for values in numbers:
        observed = values[label.rows]
        is_member = ~np.isnan(values) & ~is_edge
        is_member[label.rows] = False
        group = np.searchsorted(label.rows, np.flatnonzero(is_member))
        sizes = np.bincount(group, minlength=len(observed) + 1)
        sums = np.bincount(group, values[is_member], minlength=len(observed) + 1)
        expected = sums / sizes if is_mean else sums
        deviations = values[is_member] - (sums / sizes)[group]
        standard_deviations = np.sqrt(
            np.bincount(group, deviations**2, minlength=len(observed) + 1) / sizes
        )
        for side in (slice(None, -1), slice(1, None)):  # the group above, or the one below
            is_informative = (np.abs(observed) > 0) & (sizes[side] > 1)
            is_sufficient = is_informative.sum() >= len(observed) / 3
            is_match = _is_close(observed, expected[side])
            if is_mean:  # every value of a nearly constant column is close to its mean
                is_match &= (
                    np.abs(observed - expected[side]) < 0.1 * standard_deviations[side] - 1e-9
                )
            if is_sufficient and is_match[is_informative].mean() >= 0.8:
                required_count -= 1
                break
    return required_count <= 0


def _is_confirmed(
    label: _Label, numbers: list[FloatArray], is_other: Mask, is_in_block: bool
) -> bool:
    """Test whether the row holds the statistic that `label` names, over the other rows."""
    statistic = _STATISTICS[label.pattern]
    matches_by_column = []
    for values in numbers:
        observed, members = values[label.rows[0]], values[is_other & ~np.isnan(values)]
        if len(members) < 2 or not abs(observed) > 0 or not np.ptp(members):
            continue
        # "All" and "Total" also label means, as in a pivot table.
        expected = (
            [statistic(members), members.mean()] if statistic is np.sum else [statistic(members)]
        )
        is_match = any(
            _is_close(observed, np.float64(e)) and abs(observed - e) < 0.1 * members.std()
            for e in expected
        )
        # A published total may include suppressed or omitted rows.
        is_dominant = observed > max(0.9 * np.abs(members).sum(), 1.5 * np.abs(members).max())
        matches_by_column.append(is_match or (statistic is np.sum and is_dominant))
    is_weak = statistic in (np.min, np.max, np.median, np.ptp) and not is_in_block
    return sum(matches_by_column) >= max(len(matches_by_column) / 2, 1 + is_weak)


def _has_unique_blank(raw: RawTable, row: int, is_other: Mask) -> bool:
    """Test whether `row` is blank in a column that all other rows fill."""
    filled = (c.get_valid_mask() if isinstance(c, TextColumn) else ~pd.isna(c) for c in raw.columns)
    return int(is_other.sum()) > 2 and any(
        not cells[row] and cells[is_other].all() for cells in filled
    )


def _find_unlabelled_rows(raw: RawTable) -> Mask:
    """Return a mask of the rows whose first cell is blank, if under 40% are."""
    first = raw.columns[0]
    is_blank = ~first.get_valid_mask() if isinstance(first, TextColumn) else pd.isna(first)
    return np.asarray(is_blank & (is_blank.mean() < 0.4))


def _is_unlabelled_total(
    raw: RawTable, row: int, numbers: list[FloatArray], is_aggregate: Mask
) -> bool:
    is_other = ~is_aggregate
    is_other[row] = False
    if is_other.sum() < 4:
        return False
    match_count, evidence = 0, 0.0
    for values in numbers:
        # A total far exceeds any member; this excludes most rows and doubling series.
        if not abs(values[row]) > 2.1 * abs(values[is_other.argmax()]) > -1:
            continue
        members = np.nan_to_num(values[is_other])
        error = abs(values[row] - members.sum()) / abs(values[row])
        if error <= 5e-4 and abs(values[row]) > 2.1 * np.abs(members).max():
            match_count += 1
            evidence += min(count_significant_digits(values[row]), -np.log10(error))
    if match_count >= max(2, len(numbers) / 3) or (
        match_count > 0 and _has_unique_blank(raw, row, is_other)
    ):
        return True
    mean_scores = (_score_mean_match(values, row, is_other) for values in numbers)
    if match_count:  # the other columns may hold averages
        return bool(evidence + sum(mean_scores) >= _MIN_EVIDENCE)
    scores = list(takewhile(bool, mean_scores))
    return len(scores) == len(numbers) > 1 and sum(scores) >= _MIN_EVIDENCE + 1


def _score_mean_match(values: FloatArray, row: int, is_other: Mask) -> float:
    """Return log10(standard deviation / rounding step) if `row` holds the mean, else 0."""
    members = values[is_other & ~np.isnan(values)]
    step = max(detect_rounding_step(values[[row]]), 1e-9 * abs(values[row]))
    if len(members) < 4 or not abs(values[row] - members.mean()) <= 0.51 * step:
        return 0
    return float(np.log10(max(members.std() / step, 1)))


def _is_close(observed: Any, computed: Any) -> Any:
    """Test equality up to display rounding."""
    rounded = (np.round(computed, 1) == observed) | (np.round(computed, 2) == observed)
    return rounded | (np.abs(observed - computed) <= 2e-3 * np.abs(computed))
