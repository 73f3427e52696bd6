"""Fit statistics as in R's summary.lm, except that an implied intercept counts as one."""

import math

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array, find_largest_indices, standardize_columns
from reportgen.formula.tree import format_term
from reportgen.model.covariance import Estimates, compute_classical_covariance
from reportgen.model.distributions import compute_t_critical, run_chi2_test, run_f_test
from reportgen.model.irls import WorkingFit
from reportgen.model.model import Model
from reportgen.record.model import AnovaRow, Coefficient, FitStatistics


class InfluentialRow(Struct, frozen=True):
    row_index: int
    leverage: float
    cooks_d: float | None = None  # these four are undefined at a leverage of 1
    studentized: float | None = None
    dffits: float | None = None
    largest_dfbetas: float | None = None


def compute_fit_statistics(model: Model) -> FitStatistics:
    if model.glm:
        return _compute_glm_statistics(model, model.glm)
    fit, total, root_weights = model.fit, model.total_sum_of_squares, model.sample.root_weights
    intercept_df = int(model.spans_constant)
    f_test = run_f_test(total - fit.rss, fit.rss, fit.rank - intercept_df, fit.df)
    press = fit.deleted_residuals @ fit.deleted_residuals
    aic = None
    if not fit.is_perfect:
        deviance = (
            fit.n * (math.log(2 * math.pi * fit.rss / fit.n) + 1) - 2 * np.log(root_weights).sum()
        )
        aic = float(deviance + 2 * (fit.rank + 1))
    errors, mean = model.observed - model.transform.invert(model.fitted), model.observed.mean()
    sigma = 0.0 if fit.is_perfect else fit.sigma
    with np.errstate(over="ignore"):
        rmse = math.sqrt(errors @ errors / fit.df) * (not fit.is_perfect)
    return FitStatistics(
        n=fit.n,
        df_resid=fit.df,
        sigma=sigma,
        r2=model.r2,
        adj_r2=1 - (1 - model.r2) * (fit.n - intercept_df) / fit.df,
        press_r2=float(1 - press / total) if fit.qr.leverage.max() < 1 else None,
        f=f_test.statistic,
        f_p=f_test.p,
        aic=aic,
        sd_response=float((fit.centred_y / root_weights).std(ddof=1)),
        residual_range=2 * compute_t_critical(fit.df) * sigma,
        cv_rmse=float(rmse / mean) if mean > 0 else None,
    )


def _compute_glm_statistics(model: Model, fit: WorkingFit) -> FitStatistics:
    solution, intercept_df = fit.solution, int(model.spans_constant)
    slope_df, theta = fit.rank - intercept_df, solution.family.theta
    test = run_chi2_test(max(fit.null_deviance - solution.deviance, 0), slope_df)
    errors = model.observed - solution.mean
    return FitStatistics(
        n=fit.n,
        df_resid=fit.df,
        sigma=fit.sigma,
        r2=model.r2,
        adj_r2=1 - (1 - model.r2) * (fit.n - intercept_df) / fit.df,
        press_r2=None,
        f=(test.statistic or 0.0) / slope_df if slope_df else None,
        f_p=test.p if slope_df else None,
        aic=2 * (fit.rank + (theta is not None) - solution.log_likelihood),
        sd_response=float(model.observed.std(ddof=1)),
        residual_range=2 * compute_t_critical(fit.test_df),
        cv_rmse=float(math.sqrt(errors @ errors / fit.df) / model.observed.mean()),
        deviance=solution.deviance,
        null_deviance=fit.null_deviance,
        theta=theta,
    )


def compute_sequential_anova(model: Model) -> list[AnovaRow]:
    """Sequential (type I) sums of squares, in the formula's order; none for a GLM."""
    if model.glm:
        return []
    fit, rows = model.fit, []
    for block in model.design.blocks:
        if block.term and len(indices := model.get_coefficient_indices(block.columns)):
            squares = float(np.sum(fit.projection[indices] ** 2))
            squares *= (
                squares > 1e-20 * model.total_sum_of_squares
            )  # smaller values are rounding error
            test = run_f_test(squares, fit.rss, len(indices), fit.df)
            f_and_p = (None, None) if fit.is_perfect else (test.statistic, test.p)
            rows.append(AnovaRow(format_term(block.term), len(indices), squares, *f_and_p))
    return [*rows, AnovaRow("Residual", fit.df, 0.0 if fit.is_perfect else fit.rss)]


def standardize_coefficients(model: Model, coefficients: Array) -> list[float | None]:
    """None for the intercept, and for every coefficient of a model without one."""
    fit = model.fit
    betas: list[float | None] = [None] * fit.rank
    if model.formula.intercept and not model.glm:
        column_norms = np.linalg.norm(fit.qr.r[1:, 1:], axis=0)
        betas[1:] = (
            coefficients[1:] * column_norms / math.sqrt(model.total_sum_of_squares)
        ).tolist()
    return betas


def compute_coefficient_table(model: Model, robust: Estimates) -> list[Coefficient]:
    fit, classical = model.fit, compute_classical_covariance(model.fit)
    betas = standardize_coefficients(model, fit.coefficients)
    if fit.is_perfect:  # only rounding error is left to test
        exact = zip(model.coefficient_names, fit.coefficients.tolist(), betas, strict=True)
        return [Coefficient(term, b, 0.0, None, None, b, b, 0.0, beta) for term, b, beta in exact]
    margin = compute_t_critical(fit.test_df) * classical.se
    limits = fit.coefficients - margin, fit.coefficients + margin
    columns = (fit.coefficients, classical.se, classical.t, classical.p, *limits, robust.se)
    return list(
        map(
            Coefficient,
            model.coefficient_names,
            *(column.tolist() for column in columns),
            betas,
            strict=False,
        )
    )


def find_influential_rows(model: Model, count: int = 5) -> list[InfluentialRow]:
    """Rank by Cook's distance (Cook 1977), which is infinite at a leverage of 1."""
    fit, leverage = model.fit, model.fit.qr.leverage
    if fit.is_perfect:  # only rounding error is left to rank
        return []
    rows = find_largest_indices(np.where(leverage < 1, fit.cooks_distance.round(12), np.inf), count)
    dfbetas = np.abs(fit.compute_dfbetas(rows)).max(axis=1)
    measures = np.column_stack(
        [
            fit.cooks_distance[rows],
            fit.studentized_residuals[rows],
            fit.compute_dffits()[rows],
            dfbetas,
        ]
    )
    return [
        InfluentialRow(int(row), float(leverage[row]), *(values if leverage[row] < 1 else ()))
        for row, values in zip(rows, measures.tolist(), strict=True)
    ]


def compute_correlations(model: Model, names: list[str]) -> Array:
    """Pearson correlations of the response and the predictors `names`, in original units."""
    rows = model.sample.subsample_indices
    z = standardize_columns(
        np.column_stack([model.observed[rows], *(model.numeric_predictors[n][rows] for n in names)])
    )
    return np.asarray(z.T @ z / len(rows))
