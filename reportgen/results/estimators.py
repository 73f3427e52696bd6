"""The estimators that the verdicts make relevant, and the selection of the reported one."""

from copy import replace

import numpy as np
from msgspec import Struct

from reportgen.checks.assessment import Assessment
from reportgen.core.arrays import Array, Factor
from reportgen.core.errors import InputError
from reportgen.model import covariance, refits
from reportgen.model.cluster_covariance import compute_cluster_covariance
from reportgen.model.covariance import Estimates
from reportgen.model.discrete_response import is_count
from reportgen.model.least_squares import Fit
from reportgen.model.model import Model
from reportgen.model.order import RowOrder
from reportgen.model.variance import FITTED_COVARIATE

_MIN_SERIES_COUNT = 6  # a smaller panel gets modelled errors instead of clustered ones
_AUTOCORRELATION_ALPHA = 0.1  # liberal, since a missed correlation costs more than a modelled one
_REQUIREMENTS = {
    "cluster": "groups of related rows, and none were found; add --cluster COLUMN",
    "autoregressive": "at least 8 rows in time order; add --time COLUMN",
}


class Estimator(Struct, frozen=True):
    name: str
    estimates: Estimates
    cluster_column: str = ""  # of "cluster"
    excluded_rows: tuple[int, ...] = ()  # of "without_influential", as sample indices


def compute_relative_sigma(assessment: Assessment) -> Array | None:
    """Each row's relative error standard deviation, or None without flagged heteroscedasticity."""
    heteroscedasticity, model = assessment.diagnosis.heteroscedasticity, assessment.model
    if not heteroscedasticity or not assessment.verdicts["equal_variance"].is_flagged:
        return None
    covariates = {**model.sample.columns, FITTED_COVARIATE: model.fitted}
    order = model.sample.order
    if order.time_column and order.times is not None:
        covariates.setdefault(order.time_column, order.times)
    return heteroscedasticity.function.compute_relative_sigma(covariates)


def fit_alternative_estimators(assessment: Assessment) -> dict[str, Estimator]:
    model, sample = assessment.model, assessment.model.sample
    methods = _list_applicable_methods(assessment)
    if (selected := select_inference_method(assessment)) not in methods:
        raise InputError(f"--errors {selected} needs {_REQUIREMENTS[selected]}")
    cluster_column = str(sample.cluster_column or sample.order.series_column)
    estimators = {
        method: Estimator(
            method,
            _compute_estimates(method, model, model.fit, sample.order, sample.clusters),
            cluster_column if method == "cluster" else "",
        )
        for method in methods
    }
    if (relative_sigma := compute_relative_sigma(assessment)) is not None:
        estimates = refits.refit_weighted(model.fit, relative_sigma)
        estimators["weighted"] = Estimator("weighted", estimates)
    return estimators


def select_inference_method(assessment: Assessment) -> str:
    """Return the method that `--errors` names, or else the one that the verdicts require."""
    sample, methods = assessment.model.sample, _list_applicable_methods(assessment)
    if sample.errors in methods or (
        sample.errors != "auto" and not assessment.model.fit.is_perfect
    ):
        return sample.errors
    if sample.cluster_column or _is_autocorrelated(assessment):
        for method in ("cluster", "autoregressive", "newey_west"):
            if method in methods:
                return method
    is_robust = assessment.verdicts["equal_variance"].is_flagged
    if glm := assessment.model.glm:  # fractional weights are not frequencies
        is_robust |= not is_count(glm.solution.response.case_weights).all()
    return "hc3" if is_robust else "classical"


def refit_without_influential_rows(assessment: Assessment, method: str) -> Estimator | None:
    """Apply `method` to the rows that the influence check does not flag."""
    model, rows = assessment.model, assessment.verdicts["influence"].rows
    if not rows or not (refit := refits.refit_without_rows(model, np.array(rows))):
        return None
    estimates, order, clusters = refit[0], model.sample.order, model.sample.clusters
    remaining = np.delete(np.arange(model.fit.n), rows)
    fit = None if method == "classical" else refits.fit_selected_rows(model, remaining)
    if fit and not fit.is_perfect:
        if order.times is not None:
            order = replace(order, times=order.times[remaining], steps=order.steps[remaining])
        if clusters and method == "cluster":
            clusters = clusters[remaining].drop_unused_levels()
            if len(clusters.levels) < 2:
                return None
        estimates = _compute_estimates(method, model, fit, order, clusters)
    return Estimator("without_influential", estimates, excluded_rows=rows)


def _list_applicable_methods(assessment: Assessment) -> list[str]:
    model, sample, methods = assessment.model, assessment.model.sample, ["classical", "hc3"]
    series_count = len(sample.clusters.levels) if sample.clusters else 0
    is_clustered = (
        sample.cluster_column or sample.errors == "cluster" or series_count >= _MIN_SERIES_COUNT
    )
    if sample.clusters and is_clustered and not model.fit.is_perfect:
        methods.append("cluster")
    if sample.order.time_column and assessment.verdicts["independence"].status != "not_assessed":
        methods.append("newey_west")
        # With a lagged response, the lag itself is the model of the dependence.
        is_needed = _is_autocorrelated(assessment) and not (
            is_clustered or model.has_lagged_response
        )
        if is_needed or sample.errors == "autoregressive":
            methods.append("autoregressive")
    return methods


def _compute_estimates(
    method: str, model: Model, fit: Fit, order: RowOrder, clusters: Factor | None
) -> Estimates:
    """`fit`, `order` and `clusters` cover the same rows: those of `model`, or a subset."""
    match method:
        case "hc3":
            return covariance.compute_hc3_covariance(fit)
        case "cluster":
            assert clusters
            return compute_cluster_covariance(fit, clusters)
        case "newey_west":
            return covariance.compute_newey_west_covariance(fit, model.formula.intercept)
        case "autoregressive":
            return refits.hold_shape_parameters(model, refits.refit_autoregressive(fit, order))
    return covariance.compute_classical_covariance(fit)


def _is_autocorrelated(assessment: Assessment) -> bool:
    strongest = assessment.diagnosis.autocorrelation
    is_probable = strongest.p < _AUTOCORRELATION_ALPHA and strongest.correlation > 0
    return assessment.verdicts["independence"].is_flagged or is_probable
