"""Builds the record of an analysis."""

import hashlib
import platform
from functools import cache
from importlib import metadata
from pathlib import PurePath
from typing import Any, Literal

import msgspec

from reportgen.core.concurrency import map_concurrently
from reportgen.core.files import replace_surrogates
from reportgen.core.settings import PATH_SETTINGS, Settings
from reportgen.core.version import __version__
from reportgen.data.columns import get_column_formats
from reportgen.data.table import Table
from reportgen.inputs.load import Inputs
from reportgen.record.analysis import (
    CandidateRecord,
    HoldoutScore,
    PredictionRecord,
    PredictorsRecord,
    Record,
    SearchRecord,
    SkippedCandidateRecord,
)
from reportgen.record.codec import serialize_record
from reportgen.record.inputs import (
    ColumnFormatRecord,
    DataRecord,
    DroppedRowRecord,
    FileRecord,
    GroupRecord,
    InputsRecord,
)
from reportgen.record.predictor import PredictorRecord
from reportgen.record.storage import FORMAT_VERSION, WITHHELD
from reportgen.report.model_record import build_model_record
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.read_log import collect_data_notes, collect_dropped_rows
from reportgen.results.redaction import redact_predictor
from reportgen.results.result import ModelResult
from reportgen.text.data_notes import describe_drop_reason, describe_note
from reportgen.text.gates import (
    describe_criteria,
    describe_model_failures,
    describe_test_failures,
    find_threshold_changes,
)
from reportgen.text.recommendation import describe_skip_reason

MAX_RECORDED_PREDICTIONS = 1000
_LIBRARIES = ("numpy", "scipy", "pandas", "matplotlib", "jinja2", "weasyprint")


def build_record_data(analysis: AnalysisResult) -> dict[str, Any]:
    """Return the record as strict JSON data."""
    settings = analysis.settings
    test_failures = describe_test_failures(analysis)
    models = map_concurrently(
        lambda result: (build_model_record(result), _select_predictor(result, settings.redact)),
        analysis.results.values(),
        analysis.specified.model.cell_count,
    )
    (model, predictor), (recommended, recommended_predictor), *_ = *models, (None, None)
    record = Record(
        format_version=FORMAT_VERSION,
        created=analysis.created.strftime("%Y-%m-%dT%H:%M:%SZ"),
        versions=get_versions(),
        settings=_serialize_settings(settings),
        data=_build_data_record(analysis),
        inputs=build_inputs_record(analysis.inputs),
        model=model,
        search=_build_search_record(analysis),
        recommended=recommended,
        omitted_variables=list(analysis.omitted_variables),
        test_scores={
            key: HoldoutScore(**msgspec.to_builtins(score) | {"failure": test_failures.get(key)})
            for key, score in analysis.scores.items()
        },
        test_totals=analysis.totals.record if analysis.totals else None,
        calibration=analysis.calibration,
        criteria=describe_criteria(analysis),
        gate_failures=list(describe_model_failures(analysis)),
        changed_thresholds=find_threshold_changes(msgspec.structs.asdict(settings.thresholds)),
        changes=analysis.changes.record if analysis.changes else None,
        predictions=_build_prediction_records(analysis),
        predictor=PredictorsRecord(predictor, recommended_predictor),
    )
    return serialize_record(record)


def encode_record(record: dict[str, Any], indent: int | None = 1) -> str:
    encoded = msgspec.json.encode(record)
    return (msgspec.json.format(encoded, indent=indent) if indent else encoded).decode()


def get_versions() -> dict[str, str]:
    libraries = {name: _get_library_version(name) for name in _LIBRARIES}
    return {"reportgen": __version__, "python": platform.python_version(), **libraries}


@cache
def _get_library_version(name: str) -> str:
    """`metadata.version` parses each file twice as a mail message, which takes ten times longer."""
    distribution = next(iter(metadata.distributions(name=name)))
    text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
    return text.partition("\nVersion: ")[2].partition("\n")[0]


def build_inputs_record(inputs: Inputs) -> InputsRecord:
    return InputsRecord(
        test=None if inputs.settings.test_where else _build_file_record(inputs.test),
        predict=_build_file_record(inputs.predict),
        templates={
            name: hashlib.sha256(text.encode()).hexdigest()
            for name, text in inputs.templates.items()
        },
        logo=hashlib.sha256(inputs.logo).hexdigest() if inputs.logo else None,
        previous=inputs.baseline.sha256 if inputs.baseline else None,
    )


def _build_file_record(table: Table | None) -> FileRecord | None:
    return FileRecord(table.name, table.sha256, table.sheet) if table else None


def _serialize_settings(settings: Settings) -> dict[str, Any]:
    """Paths become base names. Settings that affect only delivery or Word are omitted."""
    base_names = {
        name: replace_surrogates(PurePath(path).name or ".")
        if isinstance(path, str)
        else "DataFrame"
        for name in PATH_SETTINGS
        if (path := getattr(settings, name)) is not None
    }
    recorded: dict[str, Any] = msgspec.to_builtins(msgspec.structs.replace(settings, **base_names))
    del recorded["email_to"], recorded["sign"], recorded["word_template"]
    return recorded


def _build_data_record(analysis: AnalysisResult) -> DataRecord:
    table, group, redact = analysis.inputs.table, analysis.inputs.group, analysis.settings.redact
    model = analysis.specified.model
    used_columns = {
        *model.formula.names,
        model.sample.order.time_column,
        *model.sample.weight_inputs,
    }
    column_formats = table.column_formats if redact else get_column_formats(table)
    return DataRecord(
        name=table.name,
        sha256=table.sha256,
        sheet=table.sheet,
        group=GroupRecord(group.column, group.value) if group else None,
        group_sha256=analysis.inputs.group_sha256,
        rows_read=table.rows_read,
        rows_used=model.fit.n,
        dropped=[
            DroppedRowRecord(None if redact else row, describe_drop_reason(dropped))
            for dropped in collect_dropped_rows(analysis)
            for row in dropped.rows
        ],
        notes=[describe_note(note, redact) for note in collect_data_notes(analysis)],
        time=model.sample.order.time_column,
        readings={
            name: ColumnFormatRecord(**msgspec.structs.asdict(column_format))
            for name, column_format in column_formats.items()
            if name in used_columns
        },
    )


def _build_search_record(analysis: AnalysisResult) -> SearchRecord:
    search = analysis.search
    return SearchRecord(
        candidates=[
            CandidateRecord(
                formula=str(candidate.formula),
                name=candidate.name,
                response_form=candidate.response_form,
                predictor_forms=candidate.predictor_forms,
                r2=candidate.r2,
                r2_original=candidate.r2_original,
                cv_r2=candidate.cv_r2,
                verdicts=candidate.statuses,
                family=candidate.family,
            )
            for candidate in search.candidates
        ],
        skipped=[
            SkippedCandidateRecord(
                skipped.name,
                str(skipped.formula),
                describe_skip_reason(skipped.reason, analysis.specified.model.sample.labels),
            )
            for skipped in search.skipped
        ],
        best=str(search.best.formula) if search.best else None,
    )


def _build_prediction_records(analysis: AnalysisResult) -> list[PredictionRecord] | None:
    if analysis.predictions is None or analysis.settings.redact:
        return None
    predictions = analysis.predictions.head(MAX_RECORDED_PREDICTIONS)
    return [
        PredictionRecord(label, **{str(column): value for column, value in row.items()})
        for label, row in zip(predictions.index, predictions.to_dict("records"), strict=True)
    ]


def _select_predictor(result: ModelResult, redact: bool) -> PredictorRecord | Literal["withheld"]:
    return (redact_predictor(result) if redact else result.predictor) or WITHHELD
