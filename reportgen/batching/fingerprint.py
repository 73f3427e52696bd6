"""The cache keys of a job. They cover file contents, but neither paths nor recipients."""

import hashlib
from functools import cache

import msgspec

from reportgen.core.assets import TEMPLATES
from reportgen.core.hashing import compute_digest
from reportgen.core.settings import PATH_SETTINGS, Settings
from reportgen.core.version import __version__
from reportgen.data.names import normalize_column_name
from reportgen.data.table import Table
from reportgen.inputs.load import Inputs
from reportgen.inputs.row_hash import hash_column, hash_rows


def compute_source_key(inputs: Inputs) -> str:
    """Covers the whole table, and is computed once for all its groups."""
    return compute_digest(_hash_options(inputs), inputs.table.sha256)


def compute_fingerprint(inputs: Inputs) -> str:
    """For a group, covers its own rows and how they were read, and no row of another group."""
    if inputs.group is None:
        return compute_source_key(inputs)
    tables = filter(None, (inputs.table, inputs.test, inputs.predict))
    hashes = [_hash_subset(table, inputs.settings) for table in tables]
    return compute_digest(_hash_options(inputs), inputs.group, hashes)


@cache
def get_build_id() -> str:
    """The package version and the hash of the built-in templates."""
    content = b"".join(path.read_bytes() for path in sorted(TEMPLATES.glob("*.*")))
    return __version__ + hashlib.sha256(content).hexdigest()


def _hash_options(inputs: Inputs) -> str:
    files = [t and (t.name, t.sha256, t.sheet) for t in (inputs.test, inputs.predict)]
    names = ascii((inputs.table.name, inputs.table.sheet, files))
    settings = msgspec.structs.replace(
        inputs.settings, email_to=(), word_template=None, **dict.fromkeys(PATH_SETTINGS)
    )
    return compute_digest(
        get_build_id(), names, settings, inputs.templates, inputs.logo, inputs.word_template
    )


def _hash_subset(table: Table, settings: Settings) -> str:
    def is_measurement(name: str) -> bool:
        """Other groups' cells decide whether its source text is kept, and no report shows it."""
        column = table.frame[name]
        is_id = normalize_column_name(name) == normalize_column_name(settings.id or "")
        return column.dtype.kind == "f" and 2 * column.nunique() > len(column) and not is_id

    row_labels = (
        [] if settings.redact else table.frame.index.tolist()
    )  # a redacted report cites none
    texts = {
        name: hash_column(text)
        for name, text in table.source_text.items()
        if not is_measurement(name)
    }
    offsets = {name: offset.tolist() for name, offset in table.utc_offsets.items()}
    mappings = (texts, offsets, table.column_errors, table.column_formats)
    read_log = ascii((row_labels, table.notes, [sorted(m.items()) for m in mappings]))
    return compute_digest(hash_rows(table), read_log)
