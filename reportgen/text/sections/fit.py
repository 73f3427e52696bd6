"""The text of a model's equation, fit statistics, coefficients and term tests."""

import math

from reportgen.core import formatting
from reportgen.core.formatting import format_compact, format_fixed, format_number, format_p_value
from reportgen.formula.design import INTERCEPT
from reportgen.model.distributions import NORMAL_DF
from reportgen.record.transform import TransformStep
from reportgen.results.inference import run_overall_test
from reportgen.results.result import ModelResult
from reportgen.results.statistics import standardize_coefficients
from reportgen.text.estimators import describe_estimator
from reportgen.text.families import describe_event, describe_family
from reportgen.text.recommendation import format_r2
from reportgen.text.tables import TableText

TITLE = "The model as asked"
FORMULA_LABEL = "Formula: "
_MAX_REPEATED_LENGTH = 200
_MAX_LOG_RATIO = 10


def describe_fit(result: ModelResult) -> str:
    model, statistics = result.model, result.statistics
    if model.glm:
        return _describe_glm_fit(result)
    variants = f"adjusted {format_r2(statistics.adj_r2)}"
    if statistics.press_r2 is not None:
        variants += f", predicted (PRESS) {format_r2(statistics.press_r2)}"
    if not model.spans_constant:
        variants += "; measured from zero, as there is no intercept"
    residuals = "weighted residuals" if model.sample.weights_column else "residuals"
    text = (
        f"R² is {format_r2(statistics.r2)} ({variants}). The standard deviation of "
        f"{model.response_label} is {format_number(statistics.sd_response)}, and that of the "
        f"{residuals} {format_number(statistics.sigma)}"
    )
    if model.fit.is_perfect:
        return f"{text}. The fit is exact, so there is nothing to test."
    text += f" (a 95% range, 2·t·s, of {format_number(statistics.residual_range)}). "
    overall = run_overall_test(model, result.estimator.estimates)
    if overall.statistic is not None:
        text += (
            f"Overall F is {format_number(overall.statistic)} on {overall.df:,} and "
            f"{_format_df(overall.denominator_df)} degrees of freedom "
            f"({formatting.format_p_clause(overall.p)}); "
        )
    return f"{text}AIC is {format_fixed(statistics.aic, 1)}."


def _describe_glm_fit(result: ModelResult) -> str:
    model, statistics = result.model, result.statistics
    assert model.glm
    text = (
        f"This is {describe_family(model)}. Its deviance is "
        f"{format_fixed(statistics.deviance, 1)} on {statistics.df_resid:,} degrees of freedom, "
        f"against {format_fixed(statistics.null_deviance, 1)} without predictors (R² "
        f"{format_r2(statistics.r2)}). AIC is {format_fixed(statistics.aic, 1)}."
    )
    if statistics.theta:
        text += f" The variance is mean + mean² / {format_number(statistics.theta)}."
    if model.glm.solution.divergence is not None:
        text += " Because of separation, the estimates are Firth's (1993) bias-reduced ones."
    return text + " The fit did not converge." * (not model.glm.solution.has_converged)


def describe_term_tests(result: ModelResult) -> TableText:
    rows = [
        (
            test.term,
            f"{test.df:,}",
            _format_df(test.denominator_df),
            format_number(test.statistic),
            format_p_value(test.p),
        )
        for test in result.term_tests
    ]
    note = (
        "Each term is tested after all the others, except interactions that contain it (type II), "
        f"with {describe_estimator(result.estimator, result.model.sample.labels)}."
    )
    if not all(test.df for test in result.term_tests):
        note += " A term with 0 df is determined by the others, and cannot be tested."
    statistic = "χ²" if result.estimator.estimates.df == NORMAL_DF else "F"
    headings = "Term", "df", "Error df", statistic, "p"
    return TableText("Does each term matter?", headings, rows, note)


def describe_coefficients(result: ModelResult) -> TableText:
    model, rows = result.model, []
    betas = standardize_coefficients(model, result.estimator.estimates.coefficients)
    for row, beta in zip(result.inference.coefficients, model.drop_gradients(betas), strict=False):
        bounds, t = (row.ci_low, row.ci_high), row.estimate / row.se if row.se else None
        decimals = formatting.choose_decimals(row.estimate, *bounds) + 1
        last_cell = "" if beta is None else format_fixed(beta)
        if model.glm and row.term != INTERCEPT and abs(row.estimate) < _MAX_LOG_RATIO:
            last_cell = format_number(math.exp(row.estimate))
        rows.append(
            (
                row.term,
                format_number(row.estimate, 4),
                format_number(row.se),
                format_fixed(t, 1 if abs(t or 0) >= 10 else 2),
                _format_df(row.df),
                format_p_value(row.p),
                " to ".join(format_fixed(x, decimals, formatting.FLOAT_DIGITS) for x in bounds),
                last_cell,
            )
        )
    statistic = "z" if result.estimator.estimates.df == NORMAL_DF else "t"
    last_heading = "Ratio" if model.glm else "Beta"
    headings = "Term", "Estimate", "Std. error", statistic, "df", "p", "95% interval", last_heading
    estimator = describe_estimator(result.estimator, model.sample.labels)
    note = f"With {estimator}, as throughout. Beta is the standardized coefficient."
    if model.glm:
        ratio = "odds" if model.family.name == "binomial" else "rate"
        note = f"With {estimator}, as throughout. Ratio is exp(estimate), the {ratio} ratio."
    if aliased := formatting.format_list(model.aliased_names):
        note += f" Left out, being determined by the other terms: {aliased}."
    return TableText("Coefficients", headings, rows, note)


def _format_df(df: float | None) -> str:
    if df is None or df > NORMAL_DF / 2:
        return "–"
    return f"{df:,.0f}" if df >= 100 else f"{df:.1f}".removesuffix(".0")


def format_equations(result: ModelResult) -> list[str]:
    """The fitted equation and, for a transformed response, its back-transformation."""
    model, coefficients = result.model, result.estimator.estimates.coefficients
    # An ill-conditioned design needs more digits for the equation to reproduce the fitted values.
    digits = min(4 + max(round(math.log10(model.fit.qr.condition_number / 100)), 0), 12)
    terms = [
        f"{'−' if value < 0 else '+'} {format_number(abs(value), digits)}"
        + ("" if term == INTERCEPT else f" × {term}")
        for term, value in model.drop_gradients(
            zip(model.coefficient_names, coefficients, strict=True)
        )
    ]
    rhs = " ".join(terms).removeprefix("+ ")
    rhs = rhs.replace("− ", "−", 1) if rhs.startswith("−") else rhs
    rhs += f" + {model.formula.offset}" if model.formula.offset else ""
    left, original = model.response_label, model.sample.labels.get_column_label(model.response)
    if model.family.name == "binomial":
        left, original = "log odds", f"chance of {describe_event(model)}"
    elif model.glm:
        left, original = f"log(expected {original})", f"expected {original}"
    equations = [f"{left} = {rhs}"]
    if model.transform.steps:
        rhs = rhs if len(rhs) < _MAX_REPEATED_LENGTH else "the right side above"
        for step in reversed(model.transform.steps):
            rhs = _format_inverse(step, rhs)
        equations.append(f"{original} = {rhs}")
    return equations


def _format_inverse(step: TransformStep, operand: str) -> str:
    if step.kind in ("log", "exp"):
        return f"{'exp' if step.kind == 'log' else 'log'}({operand})"
    if step.kind == "logit":
        return f"1 / (1 + exp(−({operand})))"
    if step.kind == "power":
        exponent = format_compact(1 / step.by, 5)
        return f"1 / ({operand})" if step.by == -1 else f"({operand})^{exponent}"
    if step.plus:
        operand += f" {'−' if step.plus > 0 else '+'} {format_compact(abs(step.plus), 8)}"
    return operand if step.by == 1 else f"{format_compact(1 / step.by, 6)} × ({operand})"
