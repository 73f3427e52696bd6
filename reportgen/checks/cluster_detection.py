"""Detect the sampling unit: a column within whose repeated values the residuals are correlated."""

from collections.abc import Iterator
from copy import replace

import numpy as np
import pandas as pd
from msgspec import Struct

from reportgen.core.arrays import Array, Factor, Values, compute_mid_ranks, standardize_columns
from reportgen.data.table import Table
from reportgen.formula.bases import build_nonlinear_spline_basis, choose_spline_knots
from reportgen.formula.tree import find_columns
from reportgen.model.distributions import compute_f_p_value
from reportgen.model.model import Model
from reportgen.model.qr import compute_residuals, orthonormalize_columns

MIN_CLUSTER_COUNT = 10  # fewer levels that shift the residuals are an omitted variable
MIN_TREATED_CLUSTER_COUNT = 4  # where a predictor is constant within the clusters
_MIN_BETWEEN_SHARE = 0.9  # of a predictor's variance, for it to count as constant within clusters
_MIN_MEAN_SIZE = 1.5
_MIN_DESIGN_EFFECT = 1.2
_ALPHA = 0.01  # for all candidate columns together
# A predictor assigned by cluster needs clustered errors unless the data rule correlation out.
_TREATED_ALPHA = 0.25
_MIN_MEASUREMENT_CORRELATION = 0.2
_MAX_SERIAL_CORRELATION = 0.25
_MAX_IDENTIFIER_CORRELATION = 0.5
_MAX_SIZE_RATIO = 3
_MIN_WEAK_CLUSTER_COUNT = 6
_MIN_ROUGH_SHARE = 0.3
_SCREENING_ROW_COUNT = 20_000


class _Candidate(Struct, frozen=True):
    column: str
    codes: Array
    counts: Array
    is_label: bool  # text or an integer identifier, as opposed to a measurement
    evidence: float  # log likelihood ratio of a random intercept
    design_effect: float  # variance inflation of the most affected predictor (Moulton 1990)


def attach_clusters(model: Model, table: Table, column: str) -> Model:
    """Return `model` with the clusters of `column` in its sample."""
    sample = model.sample
    # A row without a value is a cluster of its own.
    codes = pd.factorize(table.frame[column])[0][sample.row_indices]
    codes = pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]
    clusters = Factor(codes, tuple(map(str, range(codes.max() + 1))))
    return replace(model, sample=replace(sample, cluster_column=column, clusters=clusters))


def detect_cluster_column(model: Model, table: Table, focus: str | None = None) -> str | None:
    """Return the column to cluster on, judged by its values alone, if the sample has none yet."""
    if model.sample.cluster_column or model.fit.is_perfect:
        return None
    columns = list(_find_repeating_columns(model, table))
    if not columns:
        return None
    residuals, order = _remove_curvature(model), model.sample.order
    if order.time_column and not order.series_column and not order.has_ties:
        # In one series, a stretch of time or a season would pass for a unit.
        if residuals[1:] @ residuals[:-1] > _MAX_SERIAL_CORRELATION * (residuals @ residuals):
            return None
        seasons = [season.row_levels for season in order.seasons]
        columns = [
            (name, codes, distinct)
            for name, codes, distinct in columns
            if all(_compute_between_share(s, codes, np.bincount(codes)) < 0.9 for s in seasons)
        ]
    predictors = {name: model.sample.columns[name] for name in model.formula.terms_by_predictor}
    candidates = [
        candidate
        for column in columns
        if (
            candidate := _evaluate_column(
                model, residuals, predictors, focus, len(columns), *column
            )
        )
    ]
    if not candidates:
        return None
    candidates = [c for c in candidates if c.is_label] or candidates
    candidates = [c for c in candidates if c.column not in predictors] or candidates
    # Of nested columns, the one with most evidence carries the correlation; of crossed ones, the
    # one that matters is that which inflates the variance most.
    worst = max(candidates, key=lambda candidate: candidate.design_effect)
    related = [c for c in candidates if _is_nested(c, worst) or _is_nested(worst, c)]
    best = max(related, key=lambda c: round(c.evidence, 6))
    for candidate in sorted(candidates, key=lambda c: -len(c.counts)):
        if _is_coarser_unit(candidate, best, residuals):
            best = candidate
    return best.column


def _find_repeating_columns(
    model: Model, table: Table
) -> Iterator[tuple[str, Array, Array | None]]:
    """Yield each column's name, its codes, and its distinct values if it is numeric."""
    sample, order = model.sample, model.sample.order
    excluded = {column.name for column in find_columns(model.formula.response)} | {
        sample.weights_column
    }
    screened = sample.row_indices[:: len(sample) // _SCREENING_ROW_COUNT + 1]
    for name, column in table.frame.items():
        if (
            name in excluded
            or name in table.column_errors
            or (name == order.time_column and not order.series_column)
        ):
            continue
        is_factor = isinstance(column.dtype, pd.CategoricalDtype)
        values = column.cat.codes.to_numpy() if is_factor else column.to_numpy()
        is_fractional = values.dtype.kind == "f" and (values[screened] % 1 > 0).any()
        if is_fractional and len(pd.unique(values[screened])) > 0.4 * len(screened):
            continue
        values = values[sample.row_indices]
        is_missing = values < 0 if is_factor else pd.isna(values)
        if is_missing.mean() > 0.2:
            continue
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        if MIN_TREATED_CLUSTER_COUNT <= len(distinct) <= len(sample) / _MIN_MEAN_SIZE:
            yield str(name), codes, None if is_factor else np.nan_to_num(distinct.astype(float))


def _remove_curvature(model: Model) -> Array:
    """Residuals without a cubic in the fitted value, which any related column would pick up."""
    z = standardize_columns(model.fitted)
    curvature = np.column_stack([z * z, z * z * z]) * model.root_weights[:, None]
    added = compute_residuals(model.fit.qr.q, curvature)
    is_new = np.linalg.norm(added, axis=0) > 1e-6 * np.linalg.norm(curvature, axis=0)
    basis = orthonormalize_columns(added[:, is_new])
    return compute_residuals(basis, model.fit.residuals / model.fit.sigma)


def _evaluate_column(
    model: Model,
    residuals: Array,
    predictors: dict[str, Values],
    focus: str | None,
    column_count: int,
    name: str,
    codes: Array,
    distinct: Array | None,
) -> _Candidate | None:
    counts, n = np.bincount(codes), len(codes)
    if counts.max() > n / 2 or _compute_between_share(model.observed, codes, counts) > 1 - 1e-9:
        return None
    means, df_between = np.bincount(codes, residuals) / counts, len(counts) - 1
    between, total = float(counts @ means**2), float(residuals @ residuals)
    p = float(compute_f_p_value(between, total, df_between, n - 1))
    if p > _TREATED_ALPHA or between >= total:
        return None
    f = between / df_between / ((total - between) / (n - len(counts)))
    correlation = (f - 1) / (f - 1 + n / len(counts))
    inflation = correlation * (counts @ counts / n - 1)
    is_label = distinct is None or _is_identifier(distinct, codes, counts)
    is_significant = p < _ALPHA / column_count and 1 + inflation >= _MIN_DESIGN_EFFECT
    if not (is_label or is_significant):
        return None
    shares = {
        key: _compute_between_share(values, codes, counts)
        for key, values in predictors.items()
        if key != name and not _is_recoding(values, codes, distinct)
    }
    max_share = max(shares.values(), default=0.0)
    is_treated = max_share > (_MIN_BETWEEN_SHARE if distinct is None else 1 - 1e-9)
    if len(counts) < MIN_CLUSTER_COUNT:
        # So few levels are units only in a design: of similar size, with a predictor assigned.
        is_designed = is_label and is_treated and counts.max() <= _MAX_SIZE_RATIO * counts.min()
        is_unit = is_designed and (is_significant or len(counts) >= _MIN_WEAK_CLUSTER_COUNT)
    elif is_label and is_treated:
        is_unit = True
    elif distinct is None or not is_significant:
        is_unit = is_significant
    else:
        is_plausible = is_label or (
            correlation >= _MIN_MEASUREMENT_CORRELATION
            and not _is_measurement(model, distinct, codes, counts)
        )
        is_unit = is_plausible and not _is_smooth(distinct, means, counts, f)
    if not is_unit:
        return None
    evidence = ((n - 1) * np.log1p(df_between * (f - 1) / (n - 1)) - df_between * np.log(f)) / 2
    design_effect = 1 + inflation * shares.get(focus or "", max_share)
    return _Candidate(name, codes, counts, is_label, float(evidence), design_effect)


def _is_recoding(predictor: Values, codes: Array, distinct: Array | None) -> bool:
    """Whether a numeric predictor is a monotone function of the column, as x is of its square."""
    if distinct is None or isinstance(predictor, Factor):
        return False
    values = np.zeros(len(distinct))
    values[codes] = predictor
    if len(distinct) <= MIN_CLUSTER_COUNT or (values[codes] != predictor).any():
        return False
    steps = np.diff(values[np.argsort(distinct)])
    return bool((steps > 0).all() or (steps < 0).all())


def _is_identifier(distinct: Array, codes: Array, counts: Array) -> bool:
    """Whether integers label groups: rows are adjacent, or no value is rare as in a tail."""
    if (distinct % 1).any():
        return False
    is_blocked = np.count_nonzero(np.diff(codes)) < 1.2 * len(counts) and np.median(counts) >= 2
    is_balanced = np.quantile(counts, 0.1) >= max(2, 0.3 * np.median(counts))
    return bool(is_blocked or is_balanced)


def _is_measurement(model: Model, distinct: Array, codes: Array, counts: Array) -> bool:
    """Whether values repeat by rounding: mostly unique, fractional, or related to a predictor."""
    if np.median(counts) < 2 or (distinct % 1).any():
        return True
    rows = model.sample.subsample_indices
    columns = [distinct[codes], *model.numeric_predictors.values()]
    z = standardize_columns(np.column_stack([compute_mid_ranks(c[rows]) for c in columns]))
    return bool((np.abs(z[:, 0] @ z[:, 1:]) > _MAX_IDENTIFIER_CORRELATION * len(z)).any())


def _is_smooth(distinct: Array, means: Array, counts: Array, f: float) -> bool:
    """Whether a curve in the column's values explains most of the excess variance of the means."""
    ranks = compute_mid_ranks(distinct)
    knots = choose_spline_knots(ranks, int(np.clip(len(ranks) // 8, 1, 5)))
    columns = [np.ones(len(ranks)), standardize_columns(distinct), ranks]
    trend = np.column_stack([*columns, build_nonlinear_spline_basis(ranks, knots)])
    root_counts = np.sqrt(counts)
    basis = orthonormalize_columns(trend * root_counts[:, None])
    remaining = np.sum(compute_residuals(basis, means * root_counts) ** 2)
    df = len(counts) - basis.shape[1]
    remaining_f = f * remaining / df / (counts @ means**2 / (len(counts) - 1))
    p = compute_f_p_value(remaining_f * df, remaining_f * df + counts.sum(), df, df + counts.sum())
    return bool(remaining_f - 1 < _MIN_ROUGH_SHARE * (f - 1) or p > _ALPHA)


def _compute_between_share(values: Values, codes: Array, counts: Array) -> float:
    """The share of a column's variance that lies between clusters, adjusted for their number."""
    if isinstance(values, Factor):
        cells = pd.factorize(codes * len(values.levels) + values.codes)[0]
        within = len(codes) - np.sum(np.bincount(cells)[cells] / counts[codes])
        total = len(codes) - np.sum(values.count_levels() ** 2) / len(codes)
    else:
        z = standardize_columns(values)
        total = z @ z
        within = total - np.sum(np.bincount(codes, z) ** 2 / counts)
    if not total:
        return 0.0
    return max(float(1 - within / total * (len(codes) - 1) / (len(codes) - len(counts))), 0.0)


def _map_clusters(inner: _Candidate, outer: _Candidate) -> Array:
    parents = np.zeros(len(inner.counts), dtype=int)
    parents[inner.codes] = outer.codes
    return parents


def _is_nested(inner: _Candidate, outer: _Candidate) -> bool:
    return bool((_map_clusters(inner, outer)[inner.codes] == outer.codes).all())


def _is_coarser_unit(outer: _Candidate, inner: _Candidate, residuals: Array) -> bool:
    """Whether `outer` groups the inner clusters, and their mean residuals correlate within it."""
    inner_count, outer_count = len(inner.counts), len(outer.counts)
    if not (
        outer.is_label and outer_count <= inner_count / _MIN_MEAN_SIZE and _is_nested(inner, outer)
    ):
        return False
    means = standardize_columns(np.bincount(inner.codes, residuals) / inner.counts)
    parents = _map_clusters(inner, outer)
    between = np.sum(np.bincount(parents, means) ** 2 / np.bincount(parents))
    p = compute_f_p_value(between, inner_count, outer_count - 1, inner_count - 1)
    return bool(p < 0.05 and outer_count >= MIN_CLUSTER_COUNT)
