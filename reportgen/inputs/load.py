"""The inputs of one report, loaded into memory so that they can be sent to a worker."""

import os
from collections.abc import Mapping
from copy import replace
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pyarrow as pa
from msgspec import Struct, field

from reportgen.core.assets import TEMPLATES
from reportgen.core.errors import InputError
from reportgen.core.files import resolve_path
from reportgen.core.settings import Settings
from reportgen.data.column_format import ColumnFormat
from reportgen.data.columns import get_column_formats, select_known_columns
from reportgen.data.read import Source, read_table
from reportgen.data.table import Table
from reportgen.formula.parser import find_column_names
from reportgen.model.row_expressions import list_expression_columns
from reportgen.model.specify import get_formula_text
from reportgen.record.changes import Baseline

LOGO_TYPES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".svg": "svg+xml"}
_MAX_LOGO_BYTES = 2_000_000


class Group(Struct, frozen=True):
    """One value of a batch's `--by` column."""

    column: str
    value: str


class Inputs(Struct, frozen=True):
    table: Table
    settings: Settings
    test: Table | None = None
    predict: Table | None = None
    templates: dict[str, str] = field(default_factory=dict)  # the user's, by file name
    logo: bytes | None = None
    group: Group | None = None
    files: tuple[Path, ...] = ()  # never to be overwritten
    baseline: Baseline | None = None  # of `settings.previous`; see `audit.baseline`
    group_sha256: str | None = None  # of the group's rows as read
    word_template: bytes | None = None


def load_inputs(data: Source, settings: Settings, group_columns: tuple[str, ...] = ()) -> Inputs:
    expected_columns = find_column_names(get_formula_text(settings))
    if settings.x:
        expected_columns += [name for x in settings.x if "," in x for name in x.split(",")]
    roles = [settings.time, settings.weights, settings.cluster, settings.id, *group_columns]
    roles += list_expression_columns(settings.weights, settings.where, settings.test_where)
    templates = read_templates(settings.templates)
    sources = [data, settings.test, settings.predict, settings.logo, settings.word_template]
    sources += [Path(str(settings.templates), name) for name in templates]
    table = read_with_settings(
        data, settings, [*expected_columns, *filter(None, roles)], settings.sheet
    )
    if not (group_columns or settings.where or settings.test_where):  # only subsets reconvert cells
        table = replace(table, source=None)
        pa.default_memory_pool().release_unused()  # numpy cannot reuse the cells' memory
    settings = msgspec.structs.replace(
        settings,
        labels=select_known_columns(table, settings.labels),
        units=select_known_columns(table, settings.units),
    )

    def read_new_rows(source: Source | None, names: list[str], keep_all_rows: bool) -> Table | None:
        return (
            None
            if source is None
            else read_with_fitted_formats(table, source, settings, names, keep_all_rows)
        )

    return Inputs(
        table,
        settings,
        test=read_new_rows(settings.test, expected_columns, keep_all_rows=False),
        predict=read_new_rows(settings.predict, expected_columns[1:], keep_all_rows=True),
        templates=templates,
        logo=_read_logo(settings.logo),
        word_template=_read_word_template(settings.word_template),
        files=tuple(resolve_path(s).resolve() for s in sources if isinstance(s, str | os.PathLike)),
    )


def read_with_fitted_formats(
    fitted: Table,
    source: Source,
    settings: Settings,
    expected_columns: list[str],
    keep_all_rows: bool = True,
) -> Table:
    """Read new rows, resolving ambiguous formats from the `fitted` table."""
    return read_with_settings(
        source,
        settings,
        expected_columns,
        fitted=get_column_formats(fitted),
        keep_all_rows=keep_all_rows,
    )


def read_with_settings(
    source: Source,
    settings: Settings,
    expected_columns: list[str],
    sheet: str | None = None,
    fitted: Mapping[str, ColumnFormat] | None = None,
    keep_all_rows: bool = True,
) -> Table:
    """Read `source` with the options in `settings`. `keep_all_rows` applies only with `fitted`."""
    return read_table(
        source,
        expected_columns=expected_columns,
        sheet=sheet,
        encoding=settings.encoding,
        decimal=settings.decimal,
        date_order=settings.date_order,
        missing=settings.missing,
        fitted=fitted,
        redact=settings.redact,
        keep_all_rows=keep_all_rows and fitted is not None,
    )


def get_report_time() -> datetime:
    """The current time, or SOURCE_DATE_EPOCH for reproducible output."""
    if not (epoch := os.environ.get("SOURCE_DATE_EPOCH")):
        return datetime.now(UTC).replace(microsecond=0)
    try:
        return datetime.fromtimestamp(int(epoch), UTC)
    except ValueError, OverflowError, OSError:
        raise InputError("SOURCE_DATE_EPOCH must be whole seconds since 1970") from None


def read_templates(directory: str | None) -> dict[str, str]:
    if directory is None:
        return {}
    paths = sorted(
        p for p in resolve_path(directory).glob("*") if p.suffix in (".html", ".css", ".txt")
    )
    builtin_names = sorted(path.name for path in TEMPLATES.glob("*.*"))
    if not any(path.name in builtin_names for path in paths):
        raise InputError(
            f"--templates {directory} must be a directory with one of: {', '.join(builtin_names)}"
        )
    try:
        return {path.name: path.read_text(encoding="utf-8-sig") for path in paths}
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read the templates in {directory} as UTF-8: {error}") from None


def _read_word_template(name: str | None) -> bytes | None:
    if name is None:
        return None
    path = resolve_path(name)
    if path.suffix.lower() not in (".docx", ".dotx") or not path.is_file():
        raise InputError(f"--word-template {name} must be an existing .docx or .dotx file")
    return path.read_bytes()


def _read_logo(name: str | None) -> bytes | None:
    if name is None:
        return None
    path = resolve_path(name)
    if path.suffix.lower() not in LOGO_TYPES or not path.is_file():
        raise InputError(f"--logo {name} must be an existing PNG, JPEG or SVG file")
    if path.stat().st_size > _MAX_LOGO_BYTES:
        raise InputError(f"--logo {name} exceeds 2 MB; use a smaller image")
    return path.read_bytes()
