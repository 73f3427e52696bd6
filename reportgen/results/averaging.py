"""Predictions averaged over the rows, with some predictors set to given values in every row."""

import math
from collections.abc import Mapping
from copy import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from reportgen.core.arrays import Array, Columns, Factor, Values
from reportgen.formula.design import Block
from reportgen.formula.tree import find_columns
from reportgen.model.model import Model

type Settings = Mapping[str, Array | float | str]

_MAX_CELL_COUNT = 4_000_000  # of a design matrix that is held in memory
_CHUNK_CELL_COUNT = 50_000  # of predictions, so that the temporaries stay in the CPU cache


class AverageDesign(NamedTuple):
    """One row per setting: `rows @ coefficients + offsets` is the transformed average prediction.

    `rows` is also its gradient, so it serves the delta method and other estimators' coefficients.
    """

    rows: Array
    offsets: Array
    full_rows: Array  # the mean design rows, with the aliased columns


class RowAverager(Struct, frozen=True, dict=True):
    model: Model
    row_indices: Array
    subsample_indices: Array  # for the corrections that have no closed form
    row_offsets: Array  # the offset term of each row of the sample, on the model scale
    _block_means: dict[tuple[int, tuple[int, ...]], Array] = field(default_factory=dict)

    def average_design(self, varied: Settings, coefficients: Array | None = None) -> AverageDesign:
        """Average in original units at `coefficients`, or on the model scale without them."""
        settings = _build_setting_columns(self.model, varied)
        count = len(next(iter(settings.values())))
        blocks = {b.start: b for name in varied for b in self._blocks_by_predictor[name]}.values()
        full_rows = np.tile(self._mean_row, (count, 1))
        for block in blocks:
            full_rows[:, block.columns] = self._average_block(block, settings)
        kept = self.model.fit.qr.independent_columns
        rows, offsets = full_rows, np.full(count, self._mean_offset)
        if coefficients is not None and self.model.transform.form != "none":
            padded = np.zeros(self.model.design.width)
            padded[kept] = coefficients
            with np.errstate(all="ignore"):
                shifts, gradients = self._compute_correction(list(blocks), settings, padded)
            is_finite = np.isfinite(shifts) & np.isfinite(gradients).all(axis=1)
            gradients[~is_finite] = 0
            rows = full_rows + gradients
            offsets += np.where(is_finite, shifts, 0) - gradients @ padded
        return AverageDesign(rows[:, kept], offsets, full_rows)

    def select_rows(self, row_indices: Array) -> RowAverager:
        return RowAverager(self.model, row_indices, row_indices, self.row_offsets)

    @cached_property
    def _blocks_by_predictor(self) -> dict[str, list[Block]]:
        blocks: dict[str, list[Block]] = {}
        for block in self.model.design.blocks:
            for name in _find_block_columns(block):
                blocks.setdefault(name, []).append(block)
        return blocks

    @cached_property
    def _mean_offset(self) -> float:
        return float(self.row_offsets[self.row_indices].mean())

    @cached_property
    def _mean_row(self) -> Array:
        design, sample = self.model.design, self.model.sample
        chunks = self._split_rows(design.width)
        total = sum(design.build_matrix(sample.take_rows(rows)).sum(axis=0) for rows in chunks)
        return np.asarray(total / len(self.row_indices))

    @cached_property
    def _subsample(self) -> tuple[Columns, Array, Array]:
        """The columns, the design matrix and the offsets of the subsample."""
        rows, max_count = self.subsample_indices, _MAX_CELL_COUNT // self.model.design.width
        if len(rows) > max_count:
            rows = rows[np.random.RandomState(0).permutation(len(rows))[:max_count]]
        columns = self.model.sample.take_rows(rows)
        return columns, self.model.design.build_matrix(columns), self.row_offsets[rows]

    def _split_rows(self, width: int) -> list[Array]:
        chunk_count = math.ceil(len(self.row_indices) * width / _MAX_CELL_COUNT)
        return list(np.array_split(self.row_indices, max(chunk_count, 1)))

    def _average_block(self, block: Block, settings: Columns) -> Array:
        """A term is a product of variables, so those that `settings` fixes factor out."""
        fixed, free, is_mixed = _partition_variables(block, settings)
        if not free:
            return self._build_product(block, fixed, settings)
        if is_mixed:
            return np.array([x.mean(axis=0) for x in self._build_per_setting(block, settings)])
        if (block.start, free) not in self._block_means:
            total = sum(
                self._build_product(block, free, self.model.sample.take_rows(rows)).sum(axis=0)
                for rows in self._split_rows(block.width)
            )
            self._block_means[block.start, free] = np.asarray(total / len(self.row_indices))
        mean = self._block_means[block.start, free]
        return np.asarray(self._build_product(block, fixed, settings) * mean)

    def _compute_correction(
        self, blocks: list[Block], settings: Columns, coefficients: Array
    ) -> tuple[Array, Array]:
        """The transformed mean prediction less the mean linear predictor, and its gradient.

        Each has one row per setting, or a single row that holds for all.
        """
        columns, x, offsets = self._subsample
        is_other = np.ones(len(coefficients), dtype=bool)
        # Each block's columns are the sum over its pairs of (settings × width) * (rows × width).
        pairs: list[tuple[slice, Array, Array]] = []
        for block in blocks:
            is_other[block.columns] = False
            fixed, free, is_mixed = _partition_variables(block, settings)
            if is_mixed:
                matrices = self._build_per_setting(block, settings)
                selectors = np.eye(len(matrices))[:, :, None]
                pairs += [(block.columns, *pair) for pair in zip(selectors, matrices, strict=True)]
            else:
                by_row = self._build_product(block, free, columns)
                pairs.append((block.columns, self._build_product(block, fixed, settings), by_row))
        others = x[:, is_other]
        linear, count = (
            others @ coefficients[is_other] + offsets,
            len(next(iter(settings.values()))),
        )
        if self.model.transform.is_multiplicative and all(len(each[2]) == 1 for each in pairs):
            # A setting scales every prediction by one factor, so all have the same correction.
            linear, count, pairs = linear - linear.mean(), 1, []
        linear = np.tile(linear, (count, 1))
        for span, by_setting, by_row in pairs:
            linear += (by_setting * coefficients[span]) @ by_row.T
        shifts, weights = -linear.mean(axis=1), linear  # each chunk's weights overwrite it
        chunk_size = _CHUNK_CELL_COUNT // len(x) + 1
        for start in range(0, len(linear), chunk_size):
            chunk = slice(start, start + chunk_size)
            averages, chunk_weights = self._average_predictions(linear[chunk])
            shifts[chunk] += averages
            weights[chunk] = chunk_weights - 1 / len(x)
        gradients = np.zeros((len(weights), len(coefficients)))
        gradients[:, is_other] = weights @ others
        for span, by_setting, by_row in pairs:
            row_weights = weights if len(by_row) > 1 else weights.sum(axis=1, keepdims=True)
            gradients[:, span] += by_setting * (row_weights @ by_row)
        return shifts, gradients

    def _average_predictions(self, linear: Array) -> tuple[Array, Array]:
        """Each setting's transformed mean prediction, and its derivative by each of `linear`."""
        transform, bounded = self.model.transform, linear
        has_pole = any(s.kind == "exp" or (s.kind == "power" and s.by < 0) for s in transform.steps)
        if has_pole:  # near the inverse's pole, one row would dominate the mean
            means, (low, high) = linear.mean(axis=1, keepdims=True), self._response_range
            bounded = np.clip(linear, np.minimum(low, means), np.maximum(high, means))
        predictions = transform.invert(bounded)
        averages = predictions.mean(axis=1)
        scales = transform.compute_derivative(averages)[:, None] / linear.shape[1]
        weights = scales / transform.compute_derivative(predictions)
        weights[predictions == 0] = 0
        if has_pole:
            # A row clipped at the mean moves with it; one clipped at the data's limit does not.
            is_clipped = bounded != linear
            at_mean = (weights * (is_clipped & (bounded == means))).mean(axis=1, keepdims=True)
            weights = weights * ~is_clipped + at_mean
        return apply_transform(self.model, averages), weights

    @cached_property
    def _response_range(self) -> tuple[float, float]:
        y = self.model.fit.y / self.model.root_weights
        return y.min(), y.max()

    def _build_per_setting(self, block: Block, settings: Columns) -> list[Array]:
        """The block on the subsample, once for each setting."""
        columns, x, _ = self._subsample
        design = self.model.design.select_blocks([block])
        return [
            design.build_matrix(
                {
                    **columns,
                    **{name: values[np.full(len(x), i)] for name, values in settings.items()},
                }
            )
            for i in range(len(next(iter(settings.values()))))
        ]

    def _build_product(self, block: Block, indices: tuple[int, ...], columns: Columns) -> Array:
        """The block with only the variables at `indices`; the others count as 1."""
        design, product = self.model.design, np.ones((1, block.width))
        if len(indices) == len(block.term):
            return design.select_blocks([block]).build_matrix(columns)
        if not indices:
            return product
        parts = [
            replace(block, term=(variable,), start_levels=(start_level,))
            for variable, start_level in zip(block.term, block.start_levels, strict=True)
        ]
        widths = [
            len(design.select_blocks([part]).get_column_names(self.model.sample.columns))
            for part in parts
        ]
        part_columns = np.unravel_index(np.arange(block.width), widths, order="F")
        for i in indices:
            matrix = design.select_blocks([replace(parts[i], width=widths[i])]).build_matrix(
                columns
            )
            product = product * matrix[:, part_columns[i]]
        return product


def apply_transform(model: Model, values: Array) -> Array:
    """Convert `values` from original units to the model scale."""
    with np.errstate(all="ignore"):
        for step in model.transform.steps:
            values = step.apply_forward(values)
    return values


def _find_block_columns(block: Block) -> set[str]:
    sources = (source for gradient in block.gradients for _, source in gradient.sources)
    return {column.key for each in (block, *sources) for column in find_columns(*each.term)}


def _partition_variables(
    block: Block, settings: Columns
) -> tuple[tuple[int, ...], tuple[int, ...], bool]:
    """The fixed variables, the free ones, and whether a free one depends on `settings`."""
    names = [{column.key for column in find_columns(variable)} for variable in block.term]
    if block.gradients:  # not a product of the term's variables
        names = [_find_block_columns(block)] * len(names)
    fixed = tuple(i for i, each in enumerate(names) if each <= settings.keys())
    free = tuple(i for i in range(len(names)) if i not in fixed)
    return fixed, free, any(names[i] & settings.keys() for i in free)


def _build_setting_columns(model: Model, varied: Settings) -> dict[str, Values]:
    count = max(np.size(value) for value in varied.values())
    columns: dict[str, Values] = {}
    for name, value in varied.items():
        original = model.sample.columns[name]
        if isinstance(original, Factor):
            codes = [original.levels.index(level) for level in np.atleast_1d(value).tolist()]
            columns[name] = Factor(np.broadcast_to(codes, count), original.levels)
        else:
            columns[name] = np.broadcast_to(np.asarray(value, dtype=float), count)
    return columns
