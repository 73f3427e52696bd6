"""Recomputes a saved report and compares the inputs, the record and the rendered document."""

import os
from collections.abc import Iterable
from copy import replace
from typing import Any

import msgspec
from msgspec import structs

from reportgen.audit.baseline import get_recorded_baseline, load_baseline
from reportgen.audit.compare_records import Mismatch, compare_records
from reportgen.audit.conditions import Evidence
from reportgen.audit.corrections import Correction, find_corrections
from reportgen.audit.recorded_inputs import (
    Provenance,
    VerificationInputs,
    compute_sha256,
    load_recorded_inputs,
    validate_supplied_inputs,
)
from reportgen.audit.saved import SavedReport, load_report
from reportgen.audit.verification import Finding, Verification
from reportgen.core import formatting
from reportgen.core.errors import InputError
from reportgen.core.runtime import limit_threads
from reportgen.data.read import Source
from reportgen.inputs.load import Group, Inputs
from reportgen.pipeline import run_pipeline
from reportgen.record.changes import Baseline
from reportgen.report.record_builder import build_inputs_record, build_record_data, get_versions
from reportgen.results.analysis_result import AnalysisResult
from reportgen.text.gates import describe_threshold_changes, read_recorded_failures
lazy from reportgen.audit.check_signatures import check_signatures
lazy from reportgen.audit.compare_html import compare_html
lazy from reportgen.audit.compare_pdf import compare_pdf
lazy from reportgen.report.document import Document

# By setting: the input's display name, and the record keys that depend on it.
_INPUTS = {
    "test": ("the test data", ("test_scores", "test_totals")),
    "predict": ("the rows to predict", ("predictions",)),
    "templates": ("the templates", ()),
    "logo": ("the logo", ()),
}
_MODEL_INPUT_KEYS = {("model", "formula"), ("data", "time")}


@limit_threads()
def verify(
    report: str | os.PathLike[str],
    data: Source,
    *,
    sheet: str | None = None,
    group: tuple[str, str] | None = None,
    test: Source | None = None,
    predict: Source | None = None,
    templates: str | os.PathLike[str] | None = None,
    logo: str | os.PathLike[str] | None = None,
    previous: str | os.PathLike[str] | None = None,
) -> Verification:
    """Check a saved .json, .html or .pdf against its inputs. The result is true if all matches.

    `sheet` and `group` (column, value) default to those in the record.
    """
    saved_report = load_report(report)
    provenance = saved_report.convert_part(saved_report.record, Provenance)
    files = {"test": test, "predict": predict, "templates": templates, "logo": logo}
    files["previous"] = previous
    supplied = VerificationInputs(data, files, sheet, Group(*group) if group else None)
    validate_supplied_inputs(saved_report, provenance, supplied)
    missing = [name for name in _INPUTS if getattr(provenance.inputs, name) and files[name] is None]

    verification = Verification(saved_report.name, disclosures=_read_disclosures(saved_report))
    if saved_report.kind == "pdf":
        check_signatures(verification, saved_report)
    settings, version = (
        saved_report.decode_settings(),
        provenance.versions.get("reportgen", "of unknown version"),
    )
    try:
        source_table, inputs = load_recorded_inputs(settings, provenance, supplied)
    except InputError as error:
        if version == _get_current_version():
            raise
        if sha256 := compute_sha256(data):
            _check_data(verification, provenance, sha256)
        verification.unchecked.append(_describe_rejection(error, version))
        return verification
    _check_data(verification, provenance, inputs.table.sha256, inputs.group_sha256)
    if provenance.inputs.previous:
        inputs = replace(inputs, baseline=_check_baseline(verification, saved_report, previous))
    _check_other_inputs(verification, saved_report, inputs, missing)
    has_same_inputs = all(finding.subject == "signature" for finding in verification.differences)
    analysis = None
    try:
        analysis = run_pipeline(inputs, provenance.created)
    except InputError as error:
        verification.unchecked.append(_describe_rejection(error, version))
    evidence = Evidence(source_table, inputs, analysis, saved_report.record["data"])
    corrections = find_corrections(version, evidence) if has_same_inputs else []
    if analysis is None:
        verification.unchecked.extend(_describe_correction(c, version) for c in corrections)
        return verification
    _check_record(verification, saved_report, analysis, missing, version, corrections)
    if saved_report.kind != "json" and has_same_inputs:
        _check_appearance(verification, saved_report, analysis, missing, version)
    elif saved_report.kind != "json":
        verification.unchecked.append(Finding("text", "The visible text, since the inputs differ."))
    return verification


def _describe_rejection(error: InputError, version: str) -> Finding:
    if version == _get_current_version():
        return Finding("record", f"The analysis cannot be repeated: {error}.")
    statement = f"The figures, since this version refuses the input: {error}."
    return Finding("record", f"{statement} Check the report with reportgen {version}.")


def _describe_correction(
    correction: Correction, version: str, mismatches: Iterable[Mismatch] = ()
) -> Finding:
    statement = (
        f"Corrected in {correction.version}: {correction.description}. The report's results may "
        f"be wrong, so make it again. Only reportgen {version} can check it as it stands."
    )
    return Finding("correction", statement, tuple(map(str, mismatches)))


def _read_disclosures(saved_report: SavedReport) -> list[Finding]:
    disclosures = []
    if statement := describe_threshold_changes(
        structs.asdict(saved_report.decode_settings().thresholds)
    ):
        disclosures.append(Finding("thresholds", statement))
    try:
        failures = tuple(map(str, read_recorded_failures(saved_report.record)))
    except (AttributeError, LookupError, TypeError) as error:
        raise saved_report.make_corruption_error(
            f"invalid criteria or test_scores: {error}"
        ) from None
    if failures:
        disclosures.append(Finding("gates", "The model fails what was required of it.", failures))
    return disclosures


def _check_data(
    verification: Verification, provenance: Provenance, sha256: str, group_sha256: str | None = None
) -> None:
    recorded = provenance.data
    if sha256 == recorded.sha256:
        verification.confirmed.append(Finding("data", f"The data are the same (SHA-256 {sha256})."))
        return
    if group_sha256 and group_sha256 == recorded.group_sha256:
        statement = (
            f"The group's rows are the same (SHA-256 {group_sha256}). The rest of the file differs "
            "from the one that the report names, whose own SHA-256 is therefore not confirmed."
        )
        verification.confirmed.append(Finding("data", statement))
        return
    details = [f"the report's {recorded.name} has SHA-256 {recorded.sha256}", f"yours has {sha256}"]
    if recorded.name == "DataFrame":
        details.append("it was made from a DataFrame: pass that to reportgen.verify in Python")
    statement = "The data are not those that the report was made from."
    verification.differences.append(Finding("data", statement, tuple(details)))


def _check_baseline(
    verification: Verification, saved_report: SavedReport, previous: str | os.PathLike[str] | None
) -> Baseline:
    """The recorded baseline, since a batch may have replaced the earlier report."""
    recorded = get_recorded_baseline(saved_report)
    if previous is None:
        statement = (
            f"It is compared with a report of {recorded.date} (SHA-256 {recorded.sha256}), whose "
            "figures it quotes. Add --previous to check those."
        )
        verification.disclosures.append(Finding("previous", statement))
        return recorded
    # Each format of the earlier report has another SHA-256, and the same figures.
    actual = structs.replace(load_baseline(previous), sha256=recorded.sha256)
    if msgspec.json.encode(actual) == msgspec.json.encode(recorded):
        verification.confirmed.append(Finding("previous", "It quotes the earlier report given."))
    else:
        statement = "The report was not compared with the earlier report given."
        verification.differences.append(Finding("previous", statement))
    return recorded


def _check_other_inputs(
    verification: Verification, saved_report: SavedReport, inputs: Inputs, missing: list[str]
) -> None:
    actual = msgspec.to_builtins(build_inputs_record(inputs))
    for name, (title, record_keys) in _INPUTS.items():
        recorded = saved_report.record["inputs"][name]
        if name in missing and (record_keys or saved_report.kind != "json"):  # JSON has no styling
            statement = f"What comes from {title}: add --{name} to check it."
            verification.unchecked.append(Finding(name, statement))
        elif actual[name] and actual[name] == recorded:
            verification.confirmed.append(Finding(name, f"The report was made with {title} given."))
        elif actual[name]:
            statement = f"The report was not made with {title} given: the SHA-256 differs."
            verification.differences.append(Finding(name, statement))


def _check_record(
    verification: Verification,
    saved_report: SavedReport,
    analysis: AnalysisResult,
    missing: list[str],
    version: str,
    corrections: list[Correction],
) -> None:
    stored, recomputed = saved_report.record, build_record_data(analysis)
    # Inputs are compared above, and recorded versions cannot be verified.
    skipped_keys = ["versions", "inputs", *(key for name in missing for key in _INPUTS[name][1])]
    if "test" in missing and analysis.settings.criteria.max_nmbe is not None:
        skipped_keys.append("criteria")  # the mean bias is that of the test rows
    recomputed["data"]["sha256"] = stored["data"]["sha256"]
    mismatches = [
        m for m in compare_records(stored, recomputed) if m.key_path[0] not in skipped_keys
    ]
    if version != _get_current_version():  # a setting that did not exist yet has its default
        mismatches = [m for m in mismatches if not (m.is_added_key and m.key_path[0] == "settings")]
    mismatches.sort(key=lambda m: (not m.is_arithmetic, m.is_added_key))
    for correction in corrections:
        explained = [m for m in mismatches if correction.may_change(m.key_path)]
        # Wording differs between any two versions, and does not show that a correction took effect.
        if any(m.is_arithmetic or m.key_path in _MODEL_INPUT_KEYS for m in explained):
            verification.unchecked.append(_describe_correction(correction, version, explained))
    is_corrected = any(finding.subject == "correction" for finding in verification.unchecked)
    # Another version may choose other predictors, and with them other rows and candidates.
    is_same_model = all(m.key_path != ("model", "formula") for m in mismatches)
    differences: list[Mismatch] = []
    inconclusive: list[Mismatch] = []
    for mismatch in mismatches:
        if not any(correction.may_change(mismatch.key_path) for correction in corrections):
            must_match = version == _get_current_version() or (
                mismatch.is_arithmetic and is_same_model
            )
            (differences if must_match else inconclusive).append(mismatch)
        elif not is_corrected:
            inconclusive.append(mismatch)
    if differences:
        statement = f"The record differs in {formatting.format_count(len(differences), 'place')}."
        if version != _get_current_version():
            statement += f" It names reportgen {version} (this is {_get_current_version()})."
        verification.differences.append(Finding("record", statement, tuple(map(str, differences))))
    elif is_same_model and not is_corrected:
        qualifier = "other" if inconclusive or missing else "recorded"
        statement = (
            f"Every {qualifier} figure and verdict agrees with reportgen {_get_current_version()}."
        )
        verification.confirmed.append(Finding("record", statement))
    if inconclusive:
        statement = (
            f"What reportgen {version} may have judged, chosen or worded differently from "
            f"{_get_current_version()}. That version can check it."
        )
        verification.unchecked.append(Finding("record", statement, tuple(map(str, inconclusive))))


def _check_appearance(
    verification: Verification,
    saved_report: SavedReport,
    analysis: AnalysisResult,
    missing: list[str],
    version: str,
) -> None:
    """Always compared. Another version or a missing input only changes what a mismatch proves."""
    # The templates may read keys that another version did not record.
    record = (
        saved_report.record
        if version == _get_current_version()
        else _merge_records(build_record_data(analysis), saved_report.record)
    )
    document = Document(analysis, record)
    try:
        expected = document.html if saved_report.kind == "html" else document.pdf
    except InputError as error:  # a missing font, or templates written for another version
        statement = f"The visible text, since the report cannot be rendered again: {error}."
        verification.unchecked.append(Finding("text", statement))
        return
    if isinstance(expected, str):
        diff = compare_html(saved_report.content, expected)
    else:
        diff = compare_pdf(saved_report, expected)
    # Page breaks, which depend on WeasyPrint, determine the order of a PDF's text.
    writers = ["reportgen", "weasyprint"] if saved_report.kind == "pdf" else ["reportgen"]
    text_confounders = _describe_version_changes(saved_report.record, writers)
    text_confounders += [f"leaving out {_INPUTS[name][0]}" for name in missing]
    drawing_confounders = _describe_version_changes(saved_report.record, ["matplotlib"])
    drawing_confounders += ["other fonts or font libraries"] * diff.has_font_difference
    for subject, title, details, causes in (
        ("text", "The visible text", diff.text, text_confounders),
        (
            "drawing",
            "The pictures and layout",
            diff.drawing,
            text_confounders + drawing_confounders,
        ),
    ):
        if details and causes:
            statement = (
                f"{title}: what differs may be an edit, or due to {formatting.format_list(causes)}."
            )
            verification.unchecked.append(Finding(subject, statement, tuple(details)))
        elif details:
            statement = f"{title} of the report cannot have come from this analysis."
            verification.differences.append(Finding(subject, statement, tuple(details)))
    if not diff.text and not diff.drawing:
        verification.confirmed.append(
            Finding("text", "The visible text, pictures and layout match.")
        )


def _merge_records(defaults: Any, overrides: Any) -> Any:
    if not (isinstance(defaults, dict) and isinstance(overrides, dict)):
        return overrides
    return defaults | {k: _merge_records(defaults.get(k), v) for k, v in overrides.items()}


def _get_current_version() -> str:
    return get_versions()["reportgen"]


def _describe_version_changes(record: dict[str, Any], names: Iterable[str]) -> list[str]:
    recorded, current = record["versions"], get_versions()
    return [
        f"{name} {recorded.get(name, 'of unknown version')} (this is {current[name]})"
        for name in names
        if recorded.get(name) != current[name]
    ]
