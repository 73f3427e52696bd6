"""Total rows that are not adjacent to their members, detected from column sums.

Each level of a hierarchy (country, regions, districts) has the same sum. So the rows of one level
sum to `1 / level_count` of the column, whatever the row order.
"""

from collections.abc import Iterator
from functools import partial
from math import comb, inf, log10

import numpy as np
import numpy.typing as npt

from reportgen.core.concurrency import map_concurrently
from reportgen.data.layout.subtotals import detect_rounding_step
from reportgen.data.raw import FloatArray, Indices, Mask

_MAX_LEVEL_COUNT = 5
_MAX_SEARCH_COLUMNS = 2
_MAX_CANDIDATES = 3  # per search strategy
_SUBSET_ROW_COUNT = 16  # every subset of this many largest rows is tested
_SAMPLE_SIZE = 2000
_BLOCK_SIZE = 1024  # rows per block in the bound on range sums
_MIN_EVIDENCE = 4  # -log10 of the probability of a chance match
_MIN_LEVEL_EVIDENCE = 2.0  # the same, for each level of the hierarchy


class UnresolvedHierarchyError(Exception):
    """The row at index `args[0]` is a total, and the sums imply subtotals that were not found."""


class _ColumnSummary:
    """Statistics of one column over `rows` that do not depend on the candidate level."""

    def __init__(self, column: FloatArray, rows: Indices):
        values = _take_rows(column, rows)
        values = np.where(np.isnan(values), 0, values)
        self.values, self.total = column, values.sum()
        self.step, self.tolerance = detect_rounding_step(values), _compute_tolerance(values)
        # median(|residuals|) * sqrt(n) <= sqrt(2) * norm(residuals) <= sqrt(2) * norm(sample)
        self.max_spread = 2**0.5 * float(np.linalg.norm(values[:_SAMPLE_SIZE]))


class _SumIndex:
    """Precomputed sums of the row sets in one column that could form a level."""

    def __init__(self, column: FloatArray, factors: list[Indices], rows: Indices):
        values = _take_rows(column, rows)
        nonzero = np.flatnonzero(np.abs(values) > 0)
        self.rows, self.values = _take_rows(rows, nonzero), _take_rows(values, nonzero)
        values, sizes = self.values, np.abs(self.values)
        self.total, self.tolerance = values.sum(), _compute_tolerance(values)
        self.block_sums = np.add.reduceat(sizes, np.arange(0, len(sizes), _BLOCK_SIZE))
        # No level is larger than a third of the rows, so a long column needs only a partial sort.
        start = len(sizes) - len(sizes) // 3 if len(sizes) > _SAMPLE_SIZE else 0
        largest = np.argpartition(sizes, start)[start:] if start else np.arange(len(sizes))
        self.descending = largest[np.argsort(-sizes[largest])]
        self.descending_sums = np.cumsum(values[self.descending])
        self.codes = [_take_rows(codes, self.rows) + 1 for codes in factors]
        self.level_sums = [np.bincount(codes, values) for codes in self.codes]
        self.subset_sums = np.zeros(1)
        for value in values[self.descending[:_SUBSET_ROW_COUNT]]:
            self.subset_sums = np.append(self.subset_sums, self.subset_sums + value)

    def compute_max_level_size(self, level_count: int) -> int:
        """Equally sized sets with equal sums are a balanced design, so a level must be smaller."""
        return len(self.rows) // (2 * level_count - 1)

    def _bound_range_sum(self, row_count: int) -> float:
        """Return an upper bound on the absolute sum of any `row_count` consecutive rows."""
        window = np.ones(row_count // _BLOCK_SIZE + 2)
        return float(np.convolve(np.append(self.block_sums, 0), window).max())

    def generate_candidates(self, level_count: int) -> Iterator[tuple[Indices, int]]:
        """Yield row sets that sum to one level, each with the number of similar sets searched."""
        rows, target = self.rows, self.total / level_count

        def match_sums(sums: FloatArray) -> Indices:
            matching = np.flatnonzero(np.abs(sums - target) <= self.tolerance)
            closest: Indices = np.argsort(np.abs(sums[matching] - target))[:_MAX_CANDIDATES]
            return matching[closest]

        for codes, sums in zip(self.codes, self.level_sums, strict=True):
            for code in match_sums(sums):
                yield rows[codes == code], len(sums) * len(self.codes)
        for last in match_sums(self.descending_sums):
            yield rows[self.descending[: last + 1]], int(last) + 1
        max_range_sum = self._bound_range_sum(self.compute_max_level_size(level_count))
        if max_range_sum >= abs(target) - self.tolerance:
            cumulative = np.append(0, np.cumsum(self.values))
            for stop in match_sums(cumulative):
                yield rows[:stop], int(stop)
            for start in match_sums(cumulative[-1] - cumulative):
                yield rows[start:], len(rows) - int(start)
            stops = np.searchsorted(cumulative, cumulative + target - self.tolerance)
            stops = stops.clip(max=len(rows))
            for start in match_sums(cumulative[stops] - cumulative):
                yield rows[start : stops[start]], len(rows) * int(stops[start] - start)
        largest = rows[self.descending[:_SUBSET_ROW_COUNT]]
        for bits in match_sums(self.subset_sums):
            subset = largest[(bits >> np.arange(len(largest))) & 1 == 1]
            yield subset, comb(len(largest), len(subset)) * len(largest)


def find_aggregates(numbers: list[FloatArray], factors: list[Indices], rows: Indices) -> Indices:
    """Return the subset of `rows` that aggregates the others. `factors` holds level codes."""
    if len(rows) < 5:
        return rows[:0]
    cell_count = len(rows) * len(numbers)
    ranks = map_concurrently(
        lambda values: _rank_column(_take_rows(values, rows)), numbers, cell_count
    )
    if not any(ranks):
        return rows[:0]
    all_summaries = map_concurrently(partial(_ColumnSummary, rows=rows), numbers, cell_count)
    for index in np.argsort(ranks)[::-1][:_MAX_SEARCH_COLUMNS]:
        if not ranks[index]:
            break
        all_sums = _SumIndex(numbers[index], factors, rows)
        for level_count in range(2, _MAX_LEVEL_COUNT + 1)[::-1]:
            sums, summaries, members, evidence = all_sums, all_summaries, rows, 0.0
            for remaining_count in range(level_count, 1, -1):
                level, score = _select_level(sums, summaries, members, remaining_count)
                if not len(level):
                    break
                members, evidence = np.setdiff1d(members, level), evidence + score
                sums = _SumIndex(numbers[index], factors, members)
                summaries = [_ColumnSummary(values, members) for values in numbers]
            if len(level) and evidence >= _MIN_EVIDENCE:
                # Cross-classified tables have totals along a second factor.
                nested = find_aggregates(numbers, factors, members)
                return np.union1d(np.setdiff1d(rows, members), nested)
            if evidence >= 2 * _MIN_EVIDENCE:
                raise UnresolvedHierarchyError(np.setdiff1d(rows, members)[0])
    return rows[:0]


def _select_level(
    sums: _SumIndex, summaries: list[_ColumnSummary], rows: Indices, level_count: int
) -> tuple[Indices, float]:
    """Return the best-supported level among `rows` (empty if there is none) and its evidence."""
    numbers = [summary.values for summary in summaries]
    best_level, best_score = rows[:0], _MIN_LEVEL_EVIDENCE
    for level, trial_count in sums.generate_candidates(level_count):
        if not 0 < len(level) <= sums.compute_max_level_size(level_count):
            continue
        penalty = log10(trial_count)
        if _bound_score(summaries, level, level_count - 1) - penalty <= best_score:
            continue
        is_total = np.isin(rows, level, kind="table")
        score = _score_level(numbers, rows, is_total, level_count - 1) - penalty
        if score > best_score:
            best_level, best_score = level, score
    return best_level, best_score


def _bound_score(summaries: list[_ColumnSummary], level: Indices, multiple: int) -> float:
    """Return an upper bound on `_score_level`, in time proportional to `len(level)`."""
    bound = 0.0
    for column in summaries:
        total = np.nansum(column.values[level])
        # The margin covers the floating-point difference from summing the members directly.
        error = abs((column.total - total) / multiple - total) - 1e-3 * column.tolerance
        if error <= column.tolerance:
            window = 2 * max(error, 0) + max(column.step, 1e-9 * abs(total))
            bound += log10(max(column.max_spread / window, 1)) if window else inf
    return bound


def _score_level(numbers: list[FloatArray], rows: Indices, is_total: Mask, multiple: int) -> float:
    """Count the digits to which the other rows sum to `multiple` times the `is_total` rows."""
    score, consistent_count = 0.0, 0
    summed_columns: list[FloatArray] = []
    for column in numbers:
        totals, members = column[rows[is_total]], column[rows[~is_total]]
        values, total = np.nan_to_num(column[rows]), np.nansum(totals)
        tolerance = _compute_tolerance(values)
        error = abs(np.nansum(members) / multiple - total)
        if not error <= tolerance:  # a rate or a year must lie within the members' range
            is_outside = (totals < np.fmin.reduce(members)) | (totals > np.fmax.reduce(members))
            # Suppressed members leave a total somewhat above the sum of the remaining ones.
            has_suppressed = np.isnan(members).any() and error < 0.25 * abs(total)
            consistent_count += bool(has_suppressed or not is_outside.any())
            continue
        consistent_count += 1
        # Shares sum to a round number and deviations to 0 in every group.
        if abs(total - float(f"{total:.0e}")) <= min(tolerance, 0.002 * abs(total)):
            continue
        if not _is_additive(totals, members) or _is_geometric(values[:_SAMPLE_SIZE]):
            continue
        # A column adds evidence only where it is independent of those already counted.
        residuals = sample = values[:_SAMPLE_SIZE]
        if summed_columns:
            design = np.column_stack(summed_columns)
            residuals = sample - design @ np.linalg.lstsq(design, sample)[0]
        summed_columns.append(sample)
        spread = np.median(np.abs(residuals)) * len(np.unique(sample)) ** 0.5
        window = 2 * error + max(detect_rounding_step(values), 1e-9 * abs(total))
        trial_count = len(numbers) - len(summed_columns) + 1  # any other column might have matched
        score += log10(max(spread / window / trial_count, 1))
    return score if consistent_count > len(numbers) / 2 else 0


def _is_additive(totals: FloatArray, members: FloatArray) -> bool:
    """Test that `totals` exceed `members`; sums of mixed signs match too often to be evidence."""
    total_sizes, member_sizes = (np.abs(v[np.abs(v) > 0]) for v in (totals, members))
    if not len(total_sizes) or len(member_sizes) < 2 * len(total_sizes):
        return False
    has_one_sign = abs(np.nansum(members)) > 0.8 * member_sizes.sum()
    return bool(has_one_sign or total_sizes.min() > member_sizes.max())


def _take_rows[T: np.generic](values: npt.NDArray[T], rows: Indices) -> npt.NDArray[T]:
    """Return `values[rows]` for increasing `rows`, without a copy if all rows are selected."""
    return values if len(rows) == len(values) else values[rows]


def _compute_tolerance(values: FloatArray) -> float:
    """Bound the rounding error of the sum of `values`, at about 3.5 standard deviations."""
    return float(detect_rounding_step(values) * len(values) ** 0.5 + 1e-10 * np.abs(values).sum())


def _rank_column(values: FloatArray) -> float:
    """Estimate the significant digits of a column's sum; return 0 if it can contain no totals."""
    sizes = np.abs(values)
    sizes = sizes[sizes > 0]
    # A total exceeds its members, unlike a rate or a year; see also `_is_additive`.
    if len(sizes) < 5 or sizes.max() < 1.5 * sizes.mean():
        return 0
    column_sum = abs(np.nansum(values))
    if column_sum < 0.8 * sizes.sum() and not np.isclose(column_sum, 2 * sizes.max(), rtol=0.01):
        return 0
    return log10(1 + sizes.sum() / max(detect_rounding_step(values), 1e-3))


def _is_geometric(values: FloatArray) -> bool:
    """Detect series such as powers of 2 or Fibonacci's, in which terms are sums of other terms."""
    distinct = np.unique(np.abs(values[values != 0]))
    return len(distinct) < 3 or bool(np.median(distinct[1:] / distinct[:-1]) > 1.55)
