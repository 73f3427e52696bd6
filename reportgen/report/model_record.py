"""Builds the record of one fitted model."""

from typing import Literal

from reportgen.checks import collinearity
from reportgen.checks.normality_tests import compute_skewness_and_kurtosis
from reportgen.model.distributions import HypothesisTest
from reportgen.model.model import Model
from reportgen.record.model import (
    AdjustedMean,
    BoxCoxRecord,
    BoxTidwellRecord,
    EffectRecord,
    EstimatorRecord,
    HypothesisTestRecord,
    InfluenceRecord,
    ModelRecord,
    PairwiseDifference,
    VerdictRecord,
)
from reportgen.results.effects import Effect, compute_sizes
from reportgen.results.result import ModelResult
from reportgen.results.shape_parameters import compute_shape_parameters
from reportgen.results.statistics import (
    compute_coefficient_table,
    compute_correlations,
    compute_sequential_anova,
    find_influential_rows,
)
from reportgen.search.forms import get_predictor_forms
from reportgen.text.checks import describe_test_note, describe_verdict
from reportgen.text.suitability import describe_unsuitability


def build_model_record(result: ModelResult) -> ModelRecord:
    model, assessment = result.model, result.assessment
    box_cox = assessment.box_cox
    tests = {name: _build_test_record(test) for name, test in assessment.tests.items()}
    if not model.fit.is_perfect:
        moments = compute_skewness_and_kurtosis(model.fit.normalized_residuals)
        tests["jarque_bera"] = _build_test_record(assessment.tests["jarque_bera"], *moments)
    correlations = compute_correlations(model, list(model.numeric_predictors))[0, 1:]
    verdicts = {name: describe_verdict(assessment, name) for name in result.verdicts}
    estimates = {name: estimator.estimates for name, estimator in result.estimators.items()}
    return ModelRecord(
        formula=str(model.formula),
        family=model.family.name,
        response_form=model.response_form,
        predictor_forms=get_predictor_forms(model),
        coefficients=model.drop_gradients(compute_coefficient_table(model, estimates["hc3"])),
        aliased=list(model.aliased_names),
        fit=result.statistics,
        anova=compute_sequential_anova(model),
        correlations=dict(zip(model.numeric_predictors, correlations, strict=True)),
        tests=tests,
        curvature={name: _build_test_record(test) for name, test in assessment.curvature.items()},
        box_cox=BoxCoxRecord(box_cox.power, box_cox.low, box_cox.high) if box_cox else None,
        box_tidwell={
            name: BoxTidwellRecord(test.power, test.t, test.p)
            for name, test in assessment.box_tidwell.items()
        },
        gvif=collinearity.compute_gvif(model),
        condition_number=model.fit.qr.condition_number,
        influential_rows=[] if model.sample.labels.redact else _build_influence_records(model),
        verdicts={
            name: VerdictRecord(verdict.status, verdict.text, verdict.harm, verdict.advice)
            for name, verdict in verdicts.items()
        },
        unsuitable=describe_unsuitability(model),
        errors=result.estimator.name,
        remedies={
            name: EstimatorRecord(
                model.drop_gradients(fit.coefficients.tolist()),
                model.drop_gradients(fit.se.tolist()),
                fit.df,
            )
            for name, fit in estimates.items()
        },
        effects=_build_effect_records(result),
        inference=result.inference,
        term_tests=result.term_tests,
        shape_parameters=[each.record for each in compute_shape_parameters(result)],
        adjusted_means=[
            AdjustedMean(column, *values)
            for column, means in result.adjusted_means.items()
            for values in zip(means.levels, means.estimates, means.low, means.high, strict=True)
        ],
        pairwise_differences=[
            PairwiseDifference(column, effect.start, effect.end, _get_unit(effect), *size)
            for column, means in result.adjusted_means.items()
            for effect, size in means.differences
        ],
    )


def _build_test_record(test: HypothesisTest, *moments: float) -> HypothesisTestRecord:
    return HypothesisTestRecord(test.statistic, test.p, describe_test_note(test), *moments)


def _build_influence_records(model: Model) -> list[InfluenceRecord]:
    labels = model.sample.labels
    return [
        InfluenceRecord(
            row=labels.rows[row.row_index],
            id=labels.get_row_label(row.row_index) or None if labels.ids is not None else None,
            leverage=row.leverage,
            cooks_d=row.cooks_d,
            studentized=row.studentized,
            dffits=row.dffits,
            largest_dfbetas=row.largest_dfbetas,
        )
        for row in find_influential_rows(model)
    ]


def _get_unit(effect: Effect) -> Literal["share", "amount"]:
    return "share" if effect.transform.is_multiplicative else "amount"


def _build_effect_records(result: ModelResult) -> list[EffectRecord]:
    effects = [effect for predictor in result.predictor_effects for effect in predictor.effects]
    return [
        EffectRecord(e.column, e.kind, e.start, e.end, e.condition, _get_unit(e), *size)
        for e, size in zip(effects, compute_sizes(effects, result.estimator.estimates), strict=True)
    ]
