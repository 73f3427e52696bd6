"""Column lookup, row selection, and the choice of default predictors."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from copy import replace
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from reportgen.core.errors import InputError
from reportgen.data.codes import is_code_column
from reportgen.data.column_format import ColumnFormat
from reportgen.data.formatting import quote_value, quote_values
from reportgen.data.names import QUANTITY_NAME, normalize_column_name
from reportgen.data.notes import Exclusion, Note
from reportgen.data.table import Table

MAX_LEVEL_COUNT = 50  # for a factor that the formula does not name
_ID_NAME = re.compile(
    r"(^|[\W_])(id|uuid|guid|key|zip|zipcode|postcode|phone|ssn|fips)$|^id[\W_]"
    r"|^unnamed|^row[\W_]?(names?|n[a-z]*)?$"
    r"|^(serial|sr|sl?|case|record|obs\w*|order|invoice|account|customer|employee|patient|subject)"
    r"[\W_]*(no|nr|num|number|#)\W*$",
    re.IGNORECASE,
)
_CAMEL_CASE_ID = re.compile(r"[a-z](ID|Id)$")
# These denote an identifier only if the values are unique: "index" may be a price index.
_COUNTER_NAME = re.compile(
    r"(#|no|nr|num|number|index|idx|obs|observation|case|record|serial|sno|subject|patient"
    r"|participant|respondent|student|sample|[a-z]{3,}id)\.?",
    re.IGNORECASE,
)
# UTF-8 decoded as Windows-1252, or a non-Latin script decoded as accented letters.
_MOJIBAKE = re.compile(r"[\ufffd\x80-\x9f]|[ÃÂ][\xa0-\xbf]|[\xa1-\xff]{3}|[a-z][¹³¿±£ƒ‚„ˆŠ][a-z]")


def has_column(table: Table, name: str) -> bool:
    return bool(_match_columns(table, name))


def find_column(table: Table, name: str) -> str:
    """Resolve `name` to a column. Raise if it is unknown or its values are ambiguous."""
    column = _resolve_column(table, name)
    if column in table.column_errors:
        raise InputError(table.column_errors[column])
    return column


def require_labelled_columns(tables: Sequence[Table], options: Mapping[str, Any]) -> None:
    """Raise if a key of `labels` or `units` in `options` is a column of none of `tables`.

    `options` are those passed directly: a configuration file may serve other tables too.
    """
    for setting, flag in (("labels", "--label"), ("units", "--unit")):
        for name in options.get(setting) or ():
            if tables and not any(has_column(table, name) for table in tables):
                raise InputError(f"{flag}: {_describe_unknown_column(tables[0], name)}")


def select_known_columns(table: Table, by_column: Mapping[str, str]) -> dict[str, str]:
    """Return the entries of `by_column` whose key is a column of `table`."""
    return {name: text for name, text in by_column.items() if has_column(table, name)}


def get_column_labels(table: Table, name: str) -> pd.Series:
    """Return a column's source text, with NaN for missing values."""
    column = _resolve_column(table, name)
    if column not in table.source_text:
        find_column(table, column)
    values = table.source_text.get(column, table.frame[column])
    text = values.astype("str").where(values.notna()).rename(column)
    if table.frame[column].dtype.kind == "f":
        return text.str.strip().str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    return text


def get_column_formats(table: Table) -> dict[str, ColumnFormat]:
    """Return the column formats, with `span` set to each column's range."""
    formats = dict(table.column_formats)
    for name, column_format in table.column_formats.items():
        column = table.frame[name]
        if column.dtype.kind in "fM" and column.count():
            extremes = pd.Series([column.min(), column.max()]).to_numpy()
            low, high = (
                extremes.astype("M8[D]") if column_format.kind == "date" else extremes
            ).astype(float)
            formats[name] = replace(column_format, span=(float(low), float(high)))
    return formats


def take_rows(table: Table, positions: Sequence[int] | npt.NDArray[np.intp]) -> Table:
    """Return the rows at `positions` as a table. Dropped rows belong to no subset."""
    indices = np.asarray(positions, dtype=np.intp)
    frame = table.frame.take(indices)
    for name, dtype in zip(frame.columns, frame.dtypes, strict=True):
        if isinstance(dtype, pd.CategoricalDtype):
            frame[name] = frame[name].cat.remove_unused_categories()
    notes = (note.restrict_rows(frame.index) for note in table.notes)
    return replace(
        table,
        frame=frame,
        dropped_rows=(),
        notes=tuple(note for note in notes if note),
        source_text={name: column.take(indices) for name, column in table.source_text.items()},
        utc_offsets={name: column.take(indices) for name, column in table.utc_offsets.items()},
    )


def is_named_identifier(name: str) -> bool:
    return bool(_ID_NAME.search(name) or _CAMEL_CASE_ID.search(name))


def is_identifier(column: pd.Series) -> bool:
    """Return whether a column identifies rows instead of measuring them."""
    name, values = str(column.name), column.dropna()
    if len(values) < 3 or values.dtype.kind == "M":
        return False
    has_id_name = is_named_identifier(name)
    if values.dtype.kind not in "fiu":
        return values.nunique() > (0.5 if has_id_name else 0.9) * len(values)
    numbers = values.to_numpy(dtype=float)
    if (numbers != np.floor(numbers)).any():
        return False
    if has_id_name:
        return True
    if _COUNTER_NAME.fullmatch(name):
        return values.is_unique and (
            values.is_monotonic_increasing or _is_consecutive(np.sort(numbers))
        )
    # Without a matching name, a short sequence 1, 2, 3… may be a designed dose.
    is_row_number = len(numbers) > 12 and numbers[0] in (0, 1) and _is_consecutive(numbers)
    return is_row_number and not QUANTITY_NAME.search(name)


def select_usable_predictors(
    table: Table, exclude: Collection[str]
) -> tuple[list[str], list[Note]]:
    """Return the default predictors, and a note for each column that is excluded."""
    excluded = [column for name in exclude for column in _match_columns(table, name)]
    frame = table.frame
    notes = {name: _find_exclusion(table, name) for name in frame.columns if name not in excluded}
    usable = [name for name, note in notes.items() if not note]
    present = pd.DataFrame(frame.loc[frame.filter(excluded).notna().all(axis=1), usable]).notna()
    while len(usable) > 1 and present.filter(usable).all(axis=1).mean() < 0.5:
        sparsest = str(present.filter(usable).sum().idxmin())
        usable.remove(sparsest)
        notes[sparsest] = Note(Exclusion.TOO_FEW_COMPLETE_ROWS, values=(sparsest,))
    return usable, [note for note in notes.values() if note]


def format_exclusions(notes: Sequence[Note]) -> str:
    """Format the notes of `select_usable_predictors` as the suffix of an error message."""
    return "".join(
        f" {quote_value(note.values[0])} is excluded: {note.kind.name.lower().replace('_', ' ')}."
        for note in notes
    )


def _find_exclusion(table: Table, name: str) -> Note | None:
    column = table.frame[name]
    value_count = column.count()
    if name in table.column_errors:
        return Note(Exclusion.AMBIGUOUS, values=(name,), warning=True)
    if value_count == 0:
        return Note(Exclusion.EMPTY, values=(name,))
    if value_count < len(column) / 2:
        return Note(Exclusion.MOSTLY_MISSING, values=(name, 1 - value_count / len(column)))
    if column.dtype.kind == "M":
        return Note(Exclusion.DATES, values=(name,))
    is_number = column.dtype.kind == "f"
    if column.min() == column.max() if is_number else column.nunique() == 1:
        return Note(Exclusion.CONSTANT, values=(name,))
    if is_identifier(column):
        return Note(Exclusion.IDENTIFIER, values=(name,))
    is_factor = not is_number or is_code_column(table, name)
    if is_factor and column.nunique() > min(MAX_LEVEL_COUNT, value_count / 2):
        return Note(Exclusion.TOO_MANY_LEVELS, values=(name, column.nunique()))
    return None


def _is_consecutive(numbers: npt.NDArray[np.float64]) -> bool:
    """Return whether `numbers` increase, in steps of 1 except for a few deleted rows."""
    steps = np.diff(numbers)
    return bool((steps > 0).all() and (steps == 1).mean() >= 0.8)


def _match_columns(table: Table, name: str) -> list[str]:
    if name in table.frame.columns:
        return [name]
    return [
        column
        for column in table.frame.columns
        if normalize_column_name(column) == normalize_column_name(name)
    ]


def _resolve_column(table: Table, name: str) -> str:
    matches = _match_columns(table, name)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(
            f"{quote_value(name)} could be any of {quote_values(matches)}; type one exactly"
        )
    raise InputError(_describe_unknown_column(table, name))


def _describe_unknown_column(table: Table, name: str) -> str:
    columns = {normalize_column_name(column): column for column in table.frame.columns}
    suggestions = difflib.get_close_matches(normalize_column_name(name), columns, n=1)
    suggestions = suggestions or [
        other for other in columns if other.startswith(normalize_column_name(name))
    ]
    message = f"no column {quote_value(name)}; " + (
        f"did you mean {quote_value(columns[suggestions[0]])}?"
        if suggestions
        else f"{table.name} has {quote_values(list(table.frame.columns))}."
    )
    has_non_ascii_mismatch = suggestions and not name.isascii() and not suggestions[0].isascii()
    if has_non_ascii_mismatch or any(_MOJIBAKE.search(column) for column in table.frame.columns):
        message += " If the names look garbled, give the file's encoding, as in --encoding cp1251."
    return message
