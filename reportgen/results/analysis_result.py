"""The output of the pipeline: everything that a report states."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import pandas as pd
from msgspec import Struct

from reportgen.core.settings import Settings, make_settings
from reportgen.data.notes import Note
from reportgen.inputs.load import Inputs
from reportgen.record.analysis import HoldoutScore, OmittedVariable
from reportgen.record.calibration import CalibrationRecord
from reportgen.results.confounding import Confounding, find_confounding, select_omitted_variables
from reportgen.results.criteria import Criterion
from reportgen.results.holdout_gate import HoldoutFailure, UnpredictableRows, find_holdout_failure
from reportgen.results.period import Period, summarize_period
from reportgen.results.result import ModelResult
from reportgen.search.recommend import MAX_R2_LOSS, SearchResult
lazy from reportgen.results.changes.compare import Changes
lazy from reportgen.results.totals import Totals


class GrossError(Struct, frozen=True):
    """The largest residual of a transformed model, in original units."""

    row_index: int
    is_overprediction: bool


@dataclass(frozen=True, repr=False, eq=False)
class AnalysisResult:
    inputs: Inputs
    created: datetime
    notes: tuple[Note, ...]  # on the columns that were not chosen as predictors
    specified: ModelResult
    search: SearchResult
    recommended: ModelResult | None
    screened_columns: tuple[OmittedVariable, ...]  # unused, and significant in the residuals
    scores: dict[str, HoldoutScore]
    criteria: tuple[Criterion, ...]
    predictions: pd.DataFrame | None = None
    totals: Totals | None = None
    calibration: CalibrationRecord | None = None
    changes: Changes | None = None

    @property
    def settings(self) -> Settings:
        return self.inputs.settings

    @property
    def reported(self) -> ModelResult:
        """The model that the summary reports."""
        return self.recommended or self.specified

    @property
    def results(self) -> dict[str, ModelResult]:
        """By their keys in the record's `test_scores`, with the reported model last."""
        recommended = {"recommended": self.recommended} if self.recommended else {}
        return {"specified": self.specified} | recommended

    @property
    def is_comparison(self) -> bool:
        """Whether the test rows measure a change, instead of validating the model."""
        return self.totals is not None and self.totals.record.is_comparison

    @cached_property
    def test_failures(self) -> dict[str, HoldoutFailure]:
        """By model. Only the reported model and the one that predicts must pass the test."""
        table = self.inputs.test
        return {
            key: failure
            for key, result in self.results.items()
            if table
            and (result is self.reported or result is self.get_prediction_model())
            and (failure := find_holdout_failure(result.predictor, table))
            and (isinstance(failure, UnpredictableRows) or not self.is_comparison)
        }

    @cached_property
    def confounding(self) -> Confounding | None:
        return find_confounding(self.reported, self.screened_columns, self.inputs.table)

    @cached_property
    def omitted_variables(self) -> tuple[OmittedVariable, ...]:
        return select_omitted_variables(self.screened_columns, self.confounding)

    @cached_property
    def period(self) -> Period | None:
        return summarize_period(self.reported)

    @property
    def meets_criteria(self) -> bool:
        return all(criterion.met for criterion in self.criteria)

    @cached_property
    def gross_error(self) -> GrossError | None:
        """None unless the recommended model loses more than MAX_R2_LOSS in original units."""
        if not self.recommended:
            return None
        model, specified = self.recommended.model, self.specified.model
        if not model.compute_original_r2() < specified.compute_original_r2() - MAX_R2_LOSS:
            return None
        errors = model.transform.invert(model.fitted) - model.observed
        row_index = int(abs(errors).argmax())
        return GrossError(row_index, bool(errors[row_index] > 0))

    def get_prediction_model(self, model: str | None = None) -> ModelResult:
        model_key = make_settings({"model": model or self.settings.model}).model
        return self.specified if model_key == "specified" else self.reported
