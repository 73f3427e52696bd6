"""Detection of unlabelled subtotals from running sums.

The rows must partition into consecutive groups, each followed (or preceded) by its sum.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from reportgen.data.raw import FloatArray, Indices, Mask

MAX_GROUP_SIZE = 2000  # bounds the rows examined in a large table without subtotals
_MAX_COLUMN_COUNT = 40
_MAX_SKIPPED_ROW_COUNT = 100
_MAX_SCORED_GROUP_COUNT = 30
# Matching digits over all groups: -log10 of the probability of a chance match.
_MIN_EVIDENCE, _MIN_UNLABELLED_EVIDENCE = 7, 3


class _Group(NamedTuple):
    start: int
    total: int  # the row after its last member


def find_subtotals(
    numbers: list[FloatArray], rows: Indices, is_unlabelled: Mask
) -> tuple[Indices, Indices]:
    """Return the subtotals among `rows`, and rows at a subtotal's index whose sum is wrong."""
    # Reversed, a subtotal above its group is one below it. A grand total may come first.
    for order in (rows, rows[::-1], rows[1:], rows[-2::-1]) if numbers and len(rows) > 5 else ():
        head = order[: 3 * MAX_GROUP_SIZE]
        partitions = list(_generate_partitions(numbers[:_MAX_COLUMN_COUNT], head, is_unlabelled))
        if partitions and len(head) < len(order):
            partitions = list(
                _generate_partitions(numbers[:_MAX_COLUMN_COUNT], order, is_unlabelled)
            )
        if partitions:
            groups, totals = max(partitions, key=lambda partition: len(partition[1]))
            inconsistent = {group.start - 1 for group in groups} - {-1, *totals}
            return order[totals], order[sorted(inconsistent)]
    return rows[:0], rows[:0]


def _generate_partitions(
    numbers: list[FloatArray], order: Indices, is_unlabelled: Mask
) -> Iterator[tuple[list[_Group], list[int]]]:
    head = np.array([values[order[:MAX_GROUP_SIZE]] for values in numbers])
    for summed, rounding_steps in _generate_summed_columns(head):
        columns = np.nan_to_num([numbers[j][order] for j in summed])
        groups, totals = _partition_rows(columns, rounding_steps)
        if len(groups) < 2 or sum(g.total + 1 - g.start for g in groups) < len(order) / 2:
            continue
        min_evidence = (
            _MIN_UNLABELLED_EVIDENCE if is_unlabelled[order[totals]].all() else _MIN_EVIDENCE
        )
        if _score_groups(columns, rounding_steps, groups) < min_evidence:
            continue
        other_columns = [values[order] for j, values in enumerate(numbers) if j not in summed]
        if _are_other_columns_consistent(other_columns, groups, len(summed)):
            yield groups, totals


def detect_rounding_step(values: FloatArray) -> float:
    """Return the step to which `values` were rounded, such as 0.01, or 0 if unrounded."""
    sample = np.nan_to_num(values[:200])
    steps = (10.0**-k for k in range(7) if np.allclose(sample, sample.round(k), 1e-12, 0))
    return next(steps, 0.0)


def count_significant_digits(value: float) -> int:
    """Count significant digits: 1,200 has two."""
    return len(f"{abs(value):.6e}".partition("e")[0].replace(".", "").strip("0"))


def _generate_summed_columns(head: FloatArray) -> Iterator[tuple[list[int], FloatArray]]:
    """Yield column sets that sum in the first group, with the rounding step of each column."""
    head = np.nan_to_num(head)
    detected_steps = np.array([detect_rounding_step(values) for values in head])
    for rounding_steps in (np.zeros(len(head)), detected_steps):
        is_match = _match_running_sum(head, rounding_steps) & (np.cumsum(head != 0, axis=1) > 1)
        candidate_rows = np.flatnonzero(is_match.any(axis=0))[:20]
        digit_counts = {
            row: [count_significant_digits(value) for value in head[:, row]] * is_match[:, row]
            for row in candidate_rows
        }
        for row in sorted(candidate_rows, key=lambda row: -digit_counts[row].sum())[:2]:
            # A column of small numbers may match in the first group by chance alone.
            summed = np.flatnonzero(is_match[:, row]).tolist()
            yield summed, rounding_steps[summed]
            if len(summed) > 1:
                best = [int(digit_counts[row].argmax())]
                yield best, rounding_steps[best]


def _match_running_sum(columns: FloatArray, rounding_steps: FloatArray) -> Mask:
    """Test, per column and row, whether the value is the sum of all preceding values."""
    preceding_sums = np.cumsum(columns, axis=1) - columns
    tolerance = rounding_steps[:, None] * 1.01 * np.sqrt(np.arange(columns.shape[1]))
    return np.asarray(np.abs(columns - preceding_sums) <= tolerance + 1e-9 * np.abs(columns))


def _partition_rows(
    columns: FloatArray, rounding_steps: FloatArray
) -> tuple[list[_Group], list[int]]:
    """Return consecutive groups from the first row, and the indices of totals at all levels."""
    groups: list[_Group] = []
    totals: list[int] = []
    open_totals: list[int] = []  # not yet part of a higher total
    start = skipped_count = 0
    while start < columns.shape[1] and skipped_count < _MAX_SKIPPED_ROW_COUNT:
        size = _find_group_size(columns[:, start:], rounding_steps)
        if size is not None and (size > 1 or not skipped_count):
            groups.append(_Group(start, start + size))
            start, covered_count = start + size, 0
        elif skipped_count or not (
            covered_count := _count_covered_totals(columns, rounding_steps, open_totals, start)
        ):
            if len(groups) < 2:
                break
            start, skipped_count = start + 1, skipped_count + 1  # e.g. a suppressed value
            continue
        open_totals[len(open_totals) - covered_count :] = [start]
        totals.append(start)
        start, skipped_count = start + 1, 0
        if (
            len(groups) == _MAX_SCORED_GROUP_COUNT
            and _score_groups(columns, rounding_steps, groups) <= 0
        ):
            return [], []  # a pattern such as 1, 2, 3, 1, 2, 3
    return groups, totals


def _count_covered_totals(
    columns: FloatArray, rounding_steps: FloatArray, totals: list[int], row: int
) -> int:
    """Count the most recent `totals` that sum to `row`, as quarters sum to a year."""
    sums = np.cumsum(columns[:, totals[: -MAX_GROUP_SIZE - 1 : -1]], axis=1)
    tolerance = rounding_steps[:, None] * np.arange(sums.shape[1]) + 2e-4 * np.abs(sums)
    matching = np.flatnonzero((np.abs(sums - columns[:, [row]]) <= tolerance).all(axis=0))
    return int(next(iter(matching[matching > 0] + 1), 0))


def _find_group_size(columns: FloatArray, rounding_steps: FloatArray) -> int | None:
    for window in (50, MAX_GROUP_SIZE):
        head = columns[:, :window]
        is_sum = _match_running_sum(head, rounding_steps)
        is_match: Mask = np.logical_and.reduce(is_sum) & head.any(axis=0)
        # A group of one duplicates its member, which is evidence only with many digits.
        is_match[0] = False
        is_match[1:2] &= sum(map(count_significant_digits, head[:, 0])) > 4
        if is_match.any():
            return int(is_match.argmax())
    return None


def _score_groups(columns: FloatArray, rounding_steps: FloatArray, groups: list[_Group]) -> float:
    """Count the matching digits, minus the log10 of the number of rows searched."""
    groups = groups[:_MAX_SCORED_GROUP_COUNT]
    # A sum is no evidence if it is repeated or equals a member's value.
    seen_by_column = [
        {value for g in groups for value in values[g.start : g.total]} for values in columns
    ]
    scores = []
    for start, total in groups:
        agreement = 0.0
        for values, seen_values, is_rounded in zip(
            columns, seen_by_column, rounding_steps > 0, strict=True
        ):
            # In a series like Fibonacci's, every row is the sum of those before it.
            shift = 1 if total + 1 < len(values) else -1
            is_recurrence = np.isclose(
                values[total + shift], values[start + shift : total + shift].sum()
            )
            if values[total] not in seen_values and not is_recurrence:
                window = 1 + 2 * is_rounded * (total - start) ** 0.5
                agreement += max(
                    count_significant_digits(values[total]) - 0.5 - np.log10(window), 0
                )
            seen_values.add(values[total])
        if total - start > 1:
            scores.append(agreement - np.log10(total - start))
    return sum(scores) if scores and np.median(scores) > 0 else 0


def _are_other_columns_consistent(
    other_columns: list[FloatArray], groups: list[_Group], summed_count: int
) -> bool:
    """Test whether most columns hold a sum, a value in the group's range, or NaN in total rows."""

    def is_consistent(values: FloatArray, start: int, total: int) -> bool:
        members, subtotal = values[start:total], values[total]
        is_outside = subtotal < np.fmin.reduce(members) or subtotal > np.fmax.reduce(members)
        return not is_outside or bool(np.isclose(subtotal, np.nansum(members), rtol=0.01))

    agreement = sum(
        np.mean([is_consistent(v, *group) for group in groups[:_MAX_SCORED_GROUP_COUNT]]) > 0.8
        for v in other_columns
    )
    return bool(summed_count + agreement > (summed_count + len(other_columns)) / 2)
