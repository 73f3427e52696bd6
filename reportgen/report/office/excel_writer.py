"""The Excel writer.

The sheets come from the record, whose numbers are exact, untruncated and already redacted. A table
that is added to the record therefore gets a sheet with no change here.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from reportgen.core.arrays import to_factor
from reportgen.report.blocks import Heading, ItemList, Paragraph, RichText, Span, Title, walk_blocks
from reportgen.report.document import Document
from reportgen.report.office.xlsx import Sheet, encode_workbook
from reportgen.report.record_frames import (
    RecordPart,
    build_candidate_frame,
    build_coefficient_frame,
    build_effect_frame,
    build_frame,
    flatten_row,
)
from reportgen.report.reproduce import build_command
from reportgen.report.spreadsheets import build_diagnostics_table, build_row_column
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.result import ModelResult
from reportgen.text import workbook as text
from reportgen.text.effect_phrases import describe_comparison
from reportgen.text.sections import appendix
from reportgen.text.tables import MODEL_HEADINGS

type NamedFrames = Iterator[tuple[str, pd.DataFrame]]

# Keys that are not tables, or that have a builder of their own.
_EXCLUDED_KEYS = {
    *("versions", "settings", "data", "inputs", "predictor", "predictions"),
    *("model", "recommended", "search", "coefficients", "inference", "effects"),
    *("remedies", "predictor_forms", "correlations", "aliased"),
}
_DIAGNOSTIC_KEYS = {"tests", "curvature", "box_cox", "box_tidwell", "gvif"}  # listed last
_KEY_COLUMNS = {"verdicts": "check", "tests": "test", "test_scores": "model", "gvif": "term"}


def write_excel(document: Document) -> bytes:
    analysis, record = document.analysis, document.record
    sheets = [Sheet(text.SUMMARY_SHEET, _build_summary_frame(document))]

    frames = _stack_model_frames(analysis, record) | dict(
        _generate_analysis_frames(analysis, record)
    )
    for key in sorted(frames, key=lambda key: key in _DIAGNOSTIC_KEYS):
        frame = frames[key].replace("", None).dropna(axis="columns", how="all")
        if not frame.empty:
            sheets.append(Sheet(text.get_title(key), frame.rename(columns=text.get_title)))
    if not analysis.settings.redact:
        sheets.append(Sheet(text.ROWS_SHEET, _build_rows_frame(analysis)))
    provenance = appendix.list_provenance(analysis, record)
    provenance.append((appendix.REPRODUCE_LABEL, build_command(record)))
    sheets.append(
        Sheet(text.PROVENANCE_SHEET, pd.DataFrame(provenance, columns=text.PROVENANCE_HEADINGS))
    )
    return encode_workbook(sheets, analysis.settings)


def _build_summary_frame(document: Document) -> pd.DataFrame:
    """The sentences of page one, under its title."""
    lines = []
    for block in walk_blocks(document.model.front_page.blocks):
        match block:
            case Title():
                lines += [block.kicker, *filter(None, [block.subtitle]), ""]
            case Heading():
                lines += ["", block.text]
            case Paragraph():
                lines.append(_extract_text(block.text))
            case ItemList():
                lines += [f"• {_extract_text(item)}" for item in block.items]
    return pd.DataFrame({document.model.title: [*lines, "", text.SHEET_NOTE]})


def _extract_text(rich_text: RichText) -> str:
    if isinstance(rich_text, tuple):
        return "".join(map(_extract_text, rich_text))
    if isinstance(rich_text, Span):
        return rich_text.text
    return rich_text if isinstance(rich_text, str) else " "


def _stack_model_frames(analysis: AnalysisResult, record: RecordPart) -> dict[str, pd.DataFrame]:
    """If there are two models, each table lists the reported one first, with a `model` column."""
    parts = defaultdict[str, list[pd.DataFrame]](list)
    for name, result in reversed(analysis.results.items()):
        model = record["model" if name == "specified" else name]
        for key, frame in _generate_model_frames(result, model):
            if analysis.recommended:
                frame.insert(0, "model", MODEL_HEADINGS[name])
            parts[key].append(frame)
    return {key: pd.concat(frames, ignore_index=True) for key, frames in parts.items()}


def _generate_model_frames(result: ModelResult, model: RecordPart) -> NamedFrames:
    method = model["inference"]["method"]
    yield "coefficients", build_coefficient_frame(model).assign(errors=method)
    effects, labels = build_effect_frame(model), result.model.sample.labels
    comparisons = [
        describe_comparison(effect, labels)
        for predictor in result.predictor_effects
        for effect in predictor.effects
    ]
    effects.insert(0, "comparison", comparisons)
    yield "effects", effects
    yield "sensitivity", _build_sensitivity_frame(result)
    yield from _generate_record_frames(model, _EXCLUDED_KEYS)


def _generate_analysis_frames(analysis: AnalysisResult, record: RecordPart) -> NamedFrames:
    yield "candidates", build_candidate_frame(record)
    yield from _generate_record_frames(record, _EXCLUDED_KEYS)
    yield from _generate_variable_frames(analysis, record["model"]["correlations"])
    if analysis.settings.redact:
        return
    if (predictions := analysis.predictions) is not None:
        rows = build_row_column(predictions.index)
        yield "predictions", predictions.set_axis(rows).reset_index(names="row")
    yield "rows_left_out", build_frame(record["data"]["dropped"])


def _generate_record_frames(part: RecordPart, excluded_keys: Container[str] = ()) -> NamedFrames:
    """A frame for each list and object in `part`. Lists within an object get their own frames."""
    for key, value in part.items():
        if key in excluded_keys or not isinstance(value, list | Mapping):
            continue
        if isinstance(value, Mapping):
            nested = {name: rows for name, rows in value.items() if _is_table(rows)}
            omitted = {*nested, "baseline"}  # the earlier report's stored model
            value = {name: item for name, item in value.items() if name not in omitted}
            if not all(isinstance(item, Mapping) for item in value.values()):
                value = {name: v for name, v in flatten_row(value).items() if v is not None}
            yield key, build_frame(value, _KEY_COLUMNS.get(key, "name"))
            yield from _generate_record_frames({f"{key}_{n}": rows for n, rows in nested.items()})
        else:
            yield key, build_frame(value)


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(row, Mapping) for row in value)


def _build_sensitivity_frame(result: ModelResult) -> pd.DataFrame:
    """The first effect of each predictor under every estimator."""
    return pd.DataFrame(
        {"comparison": describe_comparison(effect, result.model.sample.labels), "method": name}
        | {"unit": "share" if effect.transform.is_multiplicative else "amount"}
        | effect.compute_size(estimator.estimates)._asdict()
        for predictor in result.predictor_effects
        for effect in predictor.effects[:1]
        for name, estimator in result.estimators.items()
        if not result.model.fit.is_perfect
    )


def _generate_variable_frames(analysis: AnalysisResult, correlations: RecordPart) -> NamedFrames:
    """Descriptive statistics. A quantile can be one row's value, so --redact omits them."""
    model = analysis.specified.model
    quantiles = {} if analysis.settings.redact else {"min": 0, "median": 0.5, "max": 1}
    rows = [
        {"variable": name, "mean": values.mean(), "sd": values.std(ddof=1)}
        | {label: np.quantile(values, level) for label, level in quantiles.items()}
        | {"r": correlations.get(name)}
        | {"unit": text.DATE_UNIT if name in model.sample.labels.dates else None}
        for name, values in {model.response: model.observed, **model.numeric_predictors}.items()
    ]
    yield "numeric_variables", build_frame(rows)
    factors = {
        name: to_factor(model.sample.columns[name])
        for name in model.formula.terms_by_predictor
        if name in model.factors
    }
    levels = [
        {"variable": name, "level": level, "rows": count}
        for name, factor in factors.items()
        for level, count in zip(factor.levels, factor.count_levels(), strict=True)
    ]
    yield "categories", build_frame(levels)


def _build_rows_frame(analysis: AnalysisResult) -> pd.DataFrame:
    """The diagnostics of the .csv output, after the columns that the model uses."""
    model = analysis.specified.model
    diagnostics = build_diagnostics_table(analysis.specified, analysis.recommended)
    sample, table = model.sample, analysis.inputs.table.frame
    roles = sample.order.time_column, sample.cluster_column, sample.weights_column
    names = [name for name in dict.fromkeys([*model.formula.names, *roles]) if name in table]
    values = table[names].iloc[np.sort(sample.row_indices)].set_axis(diagnostics.index)
    split = list(diagnostics).index("observed")
    parts = [diagnostics.iloc[:, :split], values, diagnostics.iloc[:, split:]]
    return pd.DataFrame(pd.concat(parts, axis=1))
