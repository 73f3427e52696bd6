"""An assessed model with its estimators, effects and fit statistics."""

from functools import cached_property

from msgspec import Struct

from reportgen.checks.assessment import Assessment
from reportgen.checks.verdict import Verdict
from reportgen.formula.tree import Formula
from reportgen.model.model import Model, compute_r2
from reportgen.record.model import FitStatistics, Inference, TermTest
from reportgen.results.adjusted_means import LevelMeans, compute_adjusted_means
from reportgen.results.build_predictor import build_predictor
from reportgen.results.effects import PredictorEffects, compute_predictor_effects
from reportgen.results.estimators import (
    Estimator,
    fit_alternative_estimators,
    refit_without_influential_rows,
    select_inference_method,
)
from reportgen.results.inference import compute_inference, compute_term_tests
from reportgen.results.predictor import Predictor
from reportgen.results.reference_grid import ReferenceGrid
from reportgen.results.statistics import compute_fit_statistics

_MAX_HEADLINE_COUNT = 3


class ModelResult(Struct, frozen=True, dict=True):
    assessment: Assessment
    estimators: dict[str, Estimator]
    estimator: Estimator  # the one that the report's sentences use
    reference_grid: ReferenceGrid
    predictor_effects: tuple[PredictorEffects, ...]
    focus: str | None
    specified: Formula | None = None  # the user's formula, if this is the recommended model
    inseparable_predictors: tuple[str, ...] = ()  # almost determine each other

    @property
    def headline_predictors(self) -> tuple[PredictorEffects, ...]:
        """The predictors whose effects the summary reports."""
        if self.focus:
            return tuple(each for each in self.predictor_effects if each.column == self.focus)
        separable = (
            e for e in self.predictor_effects if e.column not in self.inseparable_predictors
        )
        return tuple(separable)[:_MAX_HEADLINE_COUNT]

    @property
    def model(self) -> Model:
        return self.assessment.model

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return self.assessment.verdicts

    @property
    def flagged_checks(self) -> list[str]:
        return [name for name, verdict in self.verdicts.items() if verdict.is_flagged]

    @property
    def centred_r2(self) -> float:
        """R² about the mean. Without an intercept, the uncentred R² is near 1 for any offset."""
        model = self.model
        if model.glm:
            return model.r2
        return compute_r2(
            model.fit.y / model.root_weights + model.offset, model.fitted, model.root_weights**2
        )

    @cached_property
    def statistics(self) -> FitStatistics:
        return compute_fit_statistics(self.model)

    @cached_property
    def inference(self) -> Inference:
        return compute_inference(self.model, self.estimator)

    @cached_property
    def adjusted_means(self) -> dict[str, LevelMeans]:
        return compute_adjusted_means(self.reference_grid, self.estimator.estimates)

    @cached_property
    def term_tests(self) -> list[TermTest]:
        return compute_term_tests(self.model, self.estimator.estimates)

    @cached_property
    def predictor(self) -> Predictor:
        return build_predictor(self.assessment, self.estimator, self.specified)


def build_model_result(
    assessment: Assessment, focus: str | None, specified: Formula | None = None
) -> ModelResult:
    estimators = fit_alternative_estimators(assessment)
    estimator = estimators[select_inference_method(assessment)]
    if refit := refit_without_influential_rows(assessment, estimator.name):
        estimators[refit.name] = refit
    reference_grid = ReferenceGrid(assessment.model)
    effects = compute_predictor_effects(reference_grid, estimator.estimates, focus)
    return ModelResult(assessment, estimators, estimator, reference_grid, effects, focus, specified)
