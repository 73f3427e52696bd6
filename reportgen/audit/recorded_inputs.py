"""Reloads a report's inputs: settings from its record, and files only from the caller."""

import hashlib
from copy import replace
from datetime import datetime
from pathlib import PurePath
from typing import Annotated, Any

import pandas as pd
from msgspec import Meta, Struct, structs

from reportgen.audit.saved import SavedReport
from reportgen.core.errors import InputError
from reportgen.core.files import resolve_path
from reportgen.core.settings import PATH_SETTINGS, Settings
from reportgen.data.read import Source
from reportgen.data.readers.files import load_source
from reportgen.data.readers.frames import (
    ArrowStream,
    compute_fingerprint,
    convert_to_pandas,
    read_frame,
)
from reportgen.data.table import Table
from reportgen.inputs.groups import select_group
from reportgen.inputs.load import LOGO_TYPES, Group, Inputs, load_inputs
from reportgen.record.inputs import FileRecord, InputsRecord


class _DataProvenance(FileRecord, frozen=True):
    group: Group | None
    group_sha256: str | None = None


class Provenance(Struct):
    """The part of `Record` that verification requires; other keys may be absent or invalid."""

    created: Annotated[datetime, Meta(tz=True)]
    versions: dict[str, str]
    data: _DataProvenance
    inputs: InputsRecord


class VerificationInputs(Struct, frozen=True):
    """The inputs that the caller of `verify` supplies."""

    data: Source
    files: dict[str, Any]  # by setting: test, predict, templates and logo; None if omitted
    sheet: str | None
    group: Group | None


def validate_supplied_inputs(
    report: SavedReport, provenance: Provenance, supplied: VerificationInputs
) -> None:
    recorded = report.decode_settings()
    for name in PATH_SETTINGS:
        if supplied.files[name] is not None and not getattr(provenance.inputs, name):
            raise InputError(f"{report.name} was made without --{name}; leave that option out")
    if provenance.inputs.logo and PurePath(recorded.logo or "").suffix.lower() not in LOGO_TYPES:
        raise report.make_corruption_error("settings.logo has no image suffix")


def load_recorded_inputs(
    recorded: Settings, provenance: Provenance, supplied: VerificationInputs
) -> tuple[Table, Inputs]:
    """Return the whole table, and the inputs narrowed to the report's group."""
    # Passing an auto-detected sheet explicitly would change the notes in the read log.
    sheet = recorded.sheet if supplied.sheet in (None, provenance.data.sheet) else supplied.sheet
    group = supplied.group or provenance.data.group
    read_settings = structs.replace(recorded, sheet=sheet, **supplied.files)
    inputs = load_inputs(supplied.data, read_settings, (group.column,) if group else ())
    source_table = inputs.table
    if group:
        inputs = select_group(inputs, group.column, group.value)
    # Files are identified by hash, so each takes its recorded name.
    return source_table, replace(
        inputs,
        settings=recorded,
        table=replace(inputs.table, name=provenance.data.name),
        test=_rename_table(inputs.test, provenance.inputs.test),
        predict=_rename_table(inputs.predict, provenance.inputs.predict),
    )


def compute_sha256(source: Source) -> str | None:
    """Return `Table.sha256` without parsing `source`; None for a pipe, which was consumed."""
    if isinstance(source, pd.DataFrame | ArrowStream):
        return compute_fingerprint(read_frame(convert_to_pandas(source), "DataFrame"))
    if source == "-" or resolve_path(source).is_fifo():
        return None
    return hashlib.sha256(load_source(source)[0]).hexdigest()


def _rename_table(table: Table | None, file: FileRecord | None) -> Table | None:
    return replace(table, name=file.name) if table and file else None
