"""The public facade: `analyze` and `Analysis`."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from msgspec import Struct
from numpy.typing import ArrayLike
lazy from matplotlib.figure import Figure

from reportgen.audit.baseline import attach_baseline
from reportgen.core.errors import InputError
from reportgen.core.runtime import limit_threads
from reportgen.core.settings import make_settings
from reportgen.data.columns import require_labelled_columns
from reportgen.data.read import Source
from reportgen.inputs.load import load_inputs, read_with_fitted_formats
from reportgen.inputs.statsmodels_result import (
    StatsmodelsResult,
    is_statsmodels_object,
    require_same_fit,
    translate_result,
)
from reportgen.pipeline import run_pipeline
from reportgen.record.analysis import Record
from reportgen.record.codec import decode_record
from reportgen.record.model import AdjustedMean, PairwiseDifference, ShapeParameter, TermTest
from reportgen.results.analysis_result import AnalysisResult
from reportgen.text.gates import list_failures
lazy from reportgen.figures.matplotlib_figure import build_figure
lazy from reportgen.mail.send import send_report
lazy from reportgen.outputs import save_report
lazy from reportgen.report import record_frames
lazy from reportgen.report.chart_catalog import collect_charts
lazy from reportgen.report.document import Document
lazy from reportgen.report.record_builder import build_record_data
lazy from reportgen.results.inverse_prediction import list_response_columns, predict_inverse
lazy from reportgen.text.summary import build_summary


def analyze(
    data: Source | StatsmodelsResult, formula: str | None = None, **options: Any
) -> Analysis:
    """Fit, check and search. Draws nothing and writes nothing; bad input raises `InputError`.

    `data` is a pandas or polars DataFrame, a path, or a fitted statsmodels formula result. The
    options are the command line's, as in `keep_form=True`.
    """
    if is_statsmodels_object(data):
        if formula or "y" in options or "x" in options:
            raise InputError("a statsmodels result has its own formula; omit formula, y and x")
        frame, model_options = translate_result(data)
        analysis = analyze(frame, **model_options | options)
        require_same_fit(data, analysis.result.specified.model, options)
        return analysis
    inputs = attach_baseline(load_inputs(data, make_settings({"formula": formula, **options})))
    require_labelled_columns([inputs.table], options)
    return Analysis(run_pipeline(inputs))


@dataclass(frozen=True, repr=False, eq=False)
class Analysis:
    """A finished analysis, with the methods that export it."""

    result: AnalysisResult

    @property
    def failures(self) -> list[str]:
        """The causes of exit status 1: a failed `test`, unmet `criteria`, and `fail_on`."""
        return list_failures(self.result)

    @cached_property
    def record(self) -> Record:
        """The typed record, as in `record.model.fit.r2`."""
        return decode_record(self._record_data)

    @property
    def coefficients(self) -> pd.DataFrame:
        """By term, with the standard errors that the report uses."""
        return record_frames.build_coefficient_frame(self._reported_record).set_index("term")

    @property
    def effects(self) -> pd.DataFrame:
        """The change in the response, in original units, for each comparison."""
        return record_frames.build_effect_frame(self._reported_record)

    @property
    def term_tests(self) -> pd.DataFrame:
        """Type II Wald tests, by term."""
        return self._build_frame("term_tests", TermTest).set_index("term")

    @property
    def adjusted_means(self) -> pd.DataFrame:
        """The average prediction at each level of each factor."""
        return self._build_frame("adjusted_means", AdjustedMean)

    @property
    def pairwise_differences(self) -> pd.DataFrame:
        """Differences between adjusted means, with Tukey's intervals."""
        return self._build_frame("pairwise_differences", PairwiseDifference)

    @property
    def shape_parameters(self) -> pd.DataFrame:
        """The nonlinear parameters of curves, such as a breakpoint."""
        return self._build_frame("shape_parameters", ShapeParameter)

    @property
    def verdicts(self) -> pd.DataFrame:
        """The status and the sentences of each assumption check."""
        verdicts = self._reported_record["verdicts"]
        return record_frames.build_frame(verdicts, "check").set_index("check")

    @property
    def candidates(self) -> pd.DataFrame:
        """The models of the transformation search, in rank order."""
        return record_frames.build_candidate_frame(self._record_data)

    @property
    @limit_threads()
    def rows(self) -> pd.DataFrame:
        """Fitted values, residuals and influence for each row used, with the data's index."""
        return record_frames.build_row_frame(self.result.reported)

    @limit_threads()
    def plot(self, name: str = "summary", model: str | None = None) -> Figure:
        """Return a chart as a new matplotlib Figure; `model="specified"` selects that model's."""
        result = self.result.get_prediction_model(model or "recommended")
        charts = collect_charts(Document(self.result, self._record_data), result)
        if name not in charts:
            raise InputError(f"no chart {name!r}; choose one of: {', '.join(charts)}")
        return build_figure(charts[name])

    def predict(self, new: Source, model: str | None = None) -> pd.DataFrame:
        """Medians, means and 95% intervals in original units, from the recommended model if any."""
        predictor, inputs = self.result.get_prediction_model(model).predictor, self.result.inputs
        return predictor.predict(
            read_with_fitted_formats(inputs.table, new, inputs.settings, predictor.columns)
        )

    def inverse_predict(
        self, responses: Source | ArrayLike, replicates: int = 1, model: str | None = None
    ) -> pd.DataFrame:
        """The predictor's value and 95% interval for each response, a mean of `replicates`.

        `responses` is a number, a sequence of numbers, or a table with the response's columns.
        """
        predictor, inputs = self.result.get_prediction_model(model).predictor, self.result.inputs
        names = list_response_columns(predictor)
        if not isinstance(responses, str | os.PathLike) and not hasattr(responses, "columns"):
            responses = pd.Series(responses).to_frame(names[0])
        table = read_with_fitted_formats(inputs.table, responses, inputs.settings, names)
        return predict_inverse(predictor, table, replicates)

    @limit_threads()
    def to_dict(self) -> dict[str, Any]:
        """Return the record as plain data."""
        return build_record_data(self.result)

    @limit_threads()
    def save(self, *paths: str | os.PathLike[str]) -> None:
        """Write each path in the format that its suffix names."""
        save_report(self.result, paths)

    @limit_threads()
    def send(self) -> None:
        """Mail the summary and the PDF to `email_to`. A failure raises `DeliveryError`."""
        send_report(self.result)

    @cached_property
    def _record_data(self) -> dict[str, Any]:
        return self.to_dict()

    @property
    def _reported_record(self) -> record_frames.RecordPart:
        return record_frames.get_reported_model(self._record_data)

    def _build_frame(self, key: str, row_type: type[Struct]) -> pd.DataFrame:
        """`row_type` supplies the columns, so that an empty table has them too."""
        frame = record_frames.build_frame(self._reported_record[key])
        return frame.reindex(columns=row_type.__struct_fields__)

    def _repr_html_(self) -> str:
        return Document(self.result).render_iframe()

    def __repr__(self) -> str:
        return build_summary(self.result).format_text()
