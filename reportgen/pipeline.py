"""The pipeline: sample, fit, checks, search, results."""

from copy import replace
from datetime import datetime
from functools import partial
from operator import call

from reportgen.checks.assessment import Assessment, assess_model
from reportgen.checks.cluster_detection import attach_clusters, detect_cluster_column
from reportgen.checks.omitted_variables import screen_omitted_variables
from reportgen.core.concurrency import map_concurrently
from reportgen.core.runtime import limit_threads
from reportgen.core.settings import Settings
from reportgen.data.codes import restore_codes
from reportgen.data.table import Table
from reportgen.inputs.load import Inputs, get_report_time
from reportgen.model.discrete_response import select_family
from reportgen.model.model import Model, fit_model
from reportgen.model.sample import reject_biasing_values, select_sample
from reportgen.model.specify import find_categorical_columns, resolve_focus, specify_formula
from reportgen.record.analysis import HoldoutScore
from reportgen.results import redaction
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.criteria import apply_criteria
from reportgen.results.holdout import score_holdout
from reportgen.results.result import ModelResult, build_model_result
from reportgen.results.separability import mark_inseparable_predictors
from reportgen.search.families import search_models
from reportgen.search.recommend import SearchResult
lazy from reportgen.inputs.row_conditions import apply_row_conditions
lazy from reportgen.results.calibration import compute_calibration
lazy from reportgen.results.changes.compare import compare_with_baseline
lazy from reportgen.results.totals import compute_totals


@limit_threads()
def run_pipeline(inputs: Inputs, created: datetime | None = None) -> AnalysisResult:
    if inputs.settings.where or inputs.settings.test_where:
        inputs = apply_row_conditions(inputs)
    table, settings = inputs.table, inputs.settings
    formula, notes = specify_formula(table, settings)
    table = restore_codes(table, find_categorical_columns(table, formula, settings))
    focus = resolve_focus(table, formula, settings)
    sample = select_sample(table, formula, settings)
    if inputs.test:
        reject_biasing_values(inputs.test, formula, settings)
    if settings.redact:
        redaction.require_redactable_sample(sample, formula)
    model = fit_model(formula, sample, select_family(formula, sample, settings.family))
    if settings.redact:
        redaction.require_redactable_model(model)
    assessment, search = _assess_and_search(model, table, focus, settings)
    model = assessment.model

    builders = {"specified": partial(build_model_result, assessment, focus)}
    if search.assessment and not (settings.keep_form or settings.calibration):
        builders["recommended"] = partial(build_model_result, search.assessment, focus, formula)
    built = map_concurrently(call, builders.values(), model.cell_count)
    results = mark_inseparable_predictors(dict(zip(builders, built, strict=True)))
    if settings.redact:
        results = {key: redaction.redact_result(result) for key, result in results.items()}
    *_, reported = results.values()
    analysis = AnalysisResult(
        inputs=replace(inputs, table=table),
        created=created or get_report_time(),
        notes=tuple(notes),
        specified=results["specified"],
        search=search,
        recommended=results.get("recommended"),
        screened_columns=screen_omitted_variables(reported.assessment.diagnosis, model, table),
        scores={key: _score_model(r, inputs.test) for key, r in results.items() if inputs.test},
        criteria=apply_criteria(results, settings.criteria, inputs.test),
        totals=compute_totals(reported, inputs, inputs.test) if inputs.test else None,
        calibration=compute_calibration(reported) if settings.calibration else None,
    )
    if inputs.baseline:
        analysis = replace(analysis, changes=compare_with_baseline(inputs.baseline, results, table))
    if inputs.predict:
        with redaction.redact_errors(inputs.predict, "--predict", settings.redact):
            predictions = analysis.get_prediction_model().predictor.predict(inputs.predict)
        return replace(analysis, predictions=predictions)
    return analysis


def _assess_and_search(
    model: Model, table: Table, focus: str | None, settings: Settings
) -> tuple[Assessment, SearchResult]:
    if column := detect_cluster_column(model, table, focus):
        model = attach_clusters(model, table, column)
    assessment = assess_model(model, settings.thresholds)
    search = search_models(assessment, settings)
    # A missed curve can hide the clusters, which then show only in the better model's residuals.
    best = search.assessment
    if best and (column := detect_cluster_column(best.model, table, focus)):
        assessment = assess_model(attach_clusters(model, table, column), settings.thresholds)
        search = search_models(assessment, settings)
    return assessment, search


def _score_model(result: ModelResult, table: Table) -> HoldoutScore:
    redact = result.model.sample.labels.redact
    with redaction.redact_errors(table, "--test", redact):
        score = score_holdout(result.predictor, table)
    return redaction.redact_score(score, table) if redact else score
