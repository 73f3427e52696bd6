"""Removes from results whatever depends on fewer than MIN_ROW_COUNT rows, or raises InputError."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import replace

import msgspec
import numpy as np

from reportgen.core import formatting
from reportgen.core.arrays import Array, Factor, to_factor
from reportgen.core.disclosure import MIN_ROW_COUNT, compute_inner_range, compute_rounded_range
from reportgen.core.errors import InputError
from reportgen.data.table import Table
from reportgen.formula.shapes import find_bounded_calls
from reportgen.formula.tree import Formula, find_columns
from reportgen.model.model import Model
from reportgen.model.sample import Sample
from reportgen.record.analysis import HoldoutScore
from reportgen.results.prediction_notes import PredictionNote
from reportgen.results.predictor import Predictor
from reportgen.results.result import ModelResult

_TAIL_SHARE = 0.025  # beyond each limit of a 95% interval


def require_redactable_sample(sample: Sample, formula: Formula) -> None:
    """Runs before the fit, whose error messages may list a factor's levels."""
    if len(sample) < 2 * MIN_ROW_COUNT:
        raise InputError(
            f"--redact needs at least {2 * MIN_ROW_COUNT} usable rows of "
            f"{formatting.format_list(map(repr, formula.names))}; add rows, or drop --redact"
        )
    for column in find_columns(*formula.variables):
        if isinstance(values := sample.columns[column.key], Factor):
            _require_cell_sizes([column.key], [values.codes])


def require_redactable_model(model: Model) -> None:
    """Raise InputError if a coefficient or a fitted value is determined by a small set of rows."""
    if _has_small_minority(model.observed):
        raise _make_small_cell_error([model.response])
    for call in find_bounded_calls(model.formula, model.design.state):
        raise InputError(
            f"--redact cannot report {call}: its shape parameter is at a bound, which would "
            f"disclose an extreme value of {call.argument}; use a linear term"
        )
    for block in model.design.blocks:
        names = [column.key for column in find_columns(*block.term)]
        codes = {
            name: to_factor(model.sample.columns[name]).codes
            for name in names
            if name in model.factors or model.sample.count_distinct(name) <= 2
        }
        if codes:
            _require_cell_sizes(codes, list(codes.values()))
        if names and any(
            map(
                _has_small_minority,
                model.design.select_blocks([block]).build_matrix(model.sample.columns).T,
            )
        ):
            raise _make_small_cell_error(names)
    if _has_saturated_cell(model):
        raise _make_small_cell_error(model.formula.terms_by_predictor)


def _require_cell_sizes(names: Iterable[str], codes: list[Array]) -> None:
    cells = np.ravel_multi_index(codes, [int(each.max()) + 1 for each in codes])
    if np.unique_counts(cells).counts.min() < MIN_ROW_COUNT:
        raise _make_small_cell_error(names)


def _has_small_minority(values: Array) -> bool:
    """Whether all but 1 to MIN_ROW_COUNT - 1 rows have the same value."""
    majority = np.median(values[: 2 * MIN_ROW_COUNT - 1])
    return bool(0 < np.count_nonzero(values != majority) < MIN_ROW_COUNT)


def _has_saturated_cell(model: Model) -> bool:
    """Rows with one design row and a total leverage of 1 are fitted by their own mean."""
    basis, root_weights = model.fit.qr, model.root_weights
    for index in np.flatnonzero(basis.leverage >= 1 / MIN_ROW_COUNT):
        hat_row = basis.q @ basis.q[index] * root_weights / root_weights[index]
        if np.count_nonzero(np.abs(hat_row) > 1e-9) < MIN_ROW_COUNT:
            return True
    return False


def _make_small_cell_error(names: Iterable[str]) -> InputError:
    return InputError(
        f"--redact cannot report this model: a level, value or combination of "
        f"{formatting.format_list(map(repr, names))} has fewer than {MIN_ROW_COUNT} rows, and its "
        "estimate would disclose them; merge rare levels, remove those rows, or remove the term"
    )


@contextmanager
def redact_errors(table: Table, option: str, enabled: bool) -> Iterator[None]:
    """Errors about new rows quote their cells, so replace the message."""
    try:
        yield
    except InputError as error:
        if not enabled:
            raise
        names = [name for name in map(str, table.frame.columns) if repr(name) in str(error)]
        columns = f" (see {formatting.format_list(map(repr, names))})" if names else ""
        raise InputError(
            f"{option} {table.name} does not match the model's columns or levels{columns}; "
            "run without --redact to see the values"
        ) from None


def redact_score(score: HoldoutScore, table: Table) -> HoldoutScore:
    """The reasons for skipping rows name their levels, so keep only the total."""
    if score.rows < MIN_ROW_COUNT:
        raise InputError(
            f"--redact needs at least {MIN_ROW_COUNT} scorable rows in --test {table.name}"
        )
    skipped_count = sum(score.skipped.values())
    skipped = {str(PredictionNote("redacted")): skipped_count}
    return msgspec.structs.replace(score, skipped=skipped if skipped_count else {})


def redact_result(result: ModelResult) -> ModelResult:
    """Drop the refit without influential rows, which would disclose them by subtraction."""
    estimators = dict(result.estimators)
    estimators.pop("without_influential", None)
    return replace(result, estimators=estimators)


def redact_predictor(result: ModelResult) -> Predictor | None:
    """None if prediction needs knots, variance limits or residual quantiles of a few rows."""
    predictor, model = result.predictor, result.model
    function, row_count = predictor.variance_function, predictor.rows
    needs_residuals = model.response_form != "none" and not predictor.smearing
    has_small_bins = row_count < MIN_ROW_COUNT * len(predictor.residual_points)
    if (
        any("knots" in state for state in predictor.state.values())
        or (function and not all(component.levels for component in function.components))
        or (predictor.shape and row_count * _TAIL_SHARE < MIN_ROW_COUNT)
        or (needs_residuals and has_small_bins)
        or predictor.median_correction
        or predictor.conformal_interval
    ):
        return None
    basis, times = model.fit.qr, model.sample.order.times
    root = basis.r @ result.estimator.estimates.root
    fitted_se = np.linalg.norm(basis.q @ root, axis=1) / model.root_weights
    layout = msgspec.structs.replace(
        predictor.layout,
        ranges={
            name: compute_rounded_range(values) for name, values in model.numeric_predictors.items()
        },
        latest=None if times is None else compute_rounded_range(times)[1],
    )
    return msgspec.structs.replace(
        predictor,
        layout=layout,
        extrapolation=predictor.extrapolation
        and msgspec.structs.replace(
            predictor.extrapolation, response_range=compute_rounded_range(model.observed)
        ),
        widest_se=float(f"{compute_inner_range(fitted_se)[1]:.2g}"),
        residual_points=predictor.residual_points if needs_residuals else (0.0,),
    )
