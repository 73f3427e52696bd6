"""Detection of level shifts and unit roots in the errors, and of spurious regression."""

import numpy as np
from msgspec import Struct

from reportgen.checks.diagnosis.dependence import SeasonalPattern
from reportgen.checks.diagnosis.diagnostic_sample import DiagnosticSample
from reportgen.core.arrays import Array, standardize_columns
from reportgen.formula.tree import find_columns
from reportgen.model.covariance import compute_classical_covariance
from reportgen.model.distributions import compute_t_critical
from reportgen.model.least_squares import Fit
from reportgen.model.qr import compute_residuals, decompose_qr, orthonormalize_columns

_MIN_UNIT_ROOT_CORRELATION = 0.85
_MIN_CORRELATION = 0.2
_MIN_SHIFT_SHARE = 0.4  # as a share of the errors' variation
_MIN_SEGMENT_LENGTH = 4

type Names = tuple[str, ...]


class LevelShift(Struct, frozen=True):
    time: float  # of the first row at the new level
    is_positive: bool
    share: float


class Nonstationarity(Struct, frozen=True):
    shift: LevelShift | None  # None for a unit root
    spurious_predictors: Names  # predictors that lose significance after the correction


def detect_nonstationarity(
    sample: DiagnosticSample, correlation: float, season: SeasonalPattern | None
) -> Nonstationarity | None:
    order, fit, n = sample.model.sample.order, sample.model.fit, len(sample.rows)
    if (
        order.times is None
        or order.series_column
        or correlation < _MIN_CORRELATION
        or sample.is_consecutive.sum() < 5
    ):
        return None
    seasons = (
        season.season.row_levels[sample.rows].build_indicators() if season else np.empty((n, 0))
    )
    q = orthonormalize_columns(np.column_stack([fit.qr.q[sample.rows], seasons]))
    errors = standardize_columns(compute_residuals(q, fit.residuals[sample.rows]))
    if change_point := _detect_level_shift(q, errors):
        start, share = change_point
        step_column = (np.arange(n) >= start) * sample.root_weights
        shift = LevelShift(
            float(order.times[sample.rows[start]]), bool(step_column @ errors > 0), share
        )
        return Nonstationarity(
            shift, _retest_predictors(sample, np.column_stack([seasons, step_column]), False)[0]
        )
    if correlation > _MIN_UNIT_ROOT_CORRELATION:
        return Nonstationarity(None, _retest_predictors(sample, seasons, True)[0])
    # Near Phillips and Ouliaris's 5% points: below them, a random walk cannot be ruled out.
    if fit.n * (1 - max(correlation, _compute_lag1_correlation(errors))) > 16 + 6 * min(
        fit.rank - 1, 5
    ):
        return None
    # A short series has no power for a unit root, so require attenuation in first differences.
    contradicted = _retest_predictors(sample, seasons, True)[1]
    return Nonstationarity(None, contradicted) if contradicted else None


def _compute_lag1_correlation(errors: Array) -> float:
    return float(errors[1:] @ errors[:-1] / (errors @ errors or 1))


def _detect_level_shift(q: Array, errors: Array) -> tuple[int, float] | None:
    """Return the index and R² of a single level shift that leaves uncorrelated residuals."""
    n = len(errors)
    sums, projections = (np.cumsum(values[::-1], axis=0)[::-1] for values in (errors, q))
    step_squares = np.arange(n, 0, -1) - np.sum(projections**2, axis=1)
    shares = sums**2 / np.maximum(step_squares, 1) / n
    start = int(shares.argmax())
    if shares[start] < _MIN_SHIFT_SHARE or min(start, n - start) < _MIN_SEGMENT_LENGTH:
        return None
    residuals = compute_residuals(
        orthonormalize_columns(compute_residuals(q, np.arange(n)[:, None] >= start)), errors
    )
    is_uncorrelated = _compute_lag1_correlation(residuals) < max(1.3 / n**0.5, 0.1)
    return (start, float(shares[start])) if is_uncorrelated else None


def _retest_predictors(
    sample: DiagnosticSample, controls: Array, use_differences: bool
) -> tuple[Names, Names]:
    """Regress the response on each term's fitted component and `controls`.

    Returns the predictors that lose significance, and the subset that is significantly attenuated.
    """
    model, fit = sample.model, sample.model.fit
    blocks = [block for block in model.design.blocks if block.term]
    term_indices = [model.get_coefficient_indices(block.columns) for block in blocks]
    q = fit.qr.q[sample.rows]
    term_fits = [
        q @ (fit.qr.centred_r[:, indices] @ fit.coefficients[indices]) for indices in term_indices
    ]

    def test_coefficients(x: Array, y: Array) -> tuple[set[int], set[int]]:
        """Return the columns with coefficients significantly above 0, and those below 1."""
        refit = Fit(decompose_qr(x), y)
        if refit.df < 2:
            return set(), set()
        margins, kept = (
            compute_t_critical(refit.df) * compute_classical_covariance(refit).se,
            refit.qr.independent_columns,
        )
        return set(kept[refit.coefficients > margins]), set(kept[refit.coefficients < 1 - margins])

    x, y = np.column_stack([*term_fits, sample.root_weights]), fit.centred_y[sample.rows]
    initially_positive, _ = test_coefficients(x.copy(), y)
    x = np.column_stack([x, controls])
    if use_differences:
        # Without a drift term, the differences of two trending series are also correlated.
        if not any(
            _is_linear_in_time(values[sample.rows], sample.steps)
            for values in model.numeric_predictors.values()
        ):
            x = np.column_stack([x, sample.steps])
        x, y = (np.diff(values, axis=0)[sample.is_consecutive] for values in (x, y))
    still_positive, attenuated = test_coefficients(x, y)

    def get_predictor_names(block_indices: set[int]) -> Names:
        terms = (block.term for j, block in enumerate(blocks) if j in block_indices)
        return tuple(dict.fromkeys(column.key for term in terms for column in find_columns(*term)))

    return get_predictor_names(initially_positive - still_positive), get_predictor_names(
        (initially_positive - still_positive) & attenuated
    )


def _is_linear_in_time(values: Array, steps: Array) -> bool:
    return bool(
        abs(standardize_columns(values) @ standardize_columns(steps)) > 0.9999 * len(values)
    )
