"""Validation of cells that would bias a fit whether they are used as numbers or dropped."""

import re
from collections.abc import Collection

import pandas as pd

from reportgen.core.errors import InputError
from reportgen.core.settings import Settings
from reportgen.data.formatting import format_count, quote_value
from reportgen.data.table import Table
from reportgen.data.values.missing import NON_DETECT_MARKERS, parse_numeric_markers

# A bound, a detection limit, or a number in a form that was not read, such as 10-12 or 5 lb.
_INEXACT_VALUE = re.compile(
    r"[<>≤≥＜＞]|\W*\d|(less|more|greater|under|over|below|above|up to|at least|ca|approx|about)\b"
    r"|(b[dq]l|bl[dq]|blo[dq]|[lu]?lo[dq]|mdl|tntc|tr|trace)\W*$|(not|non|un)\W?detect",
    re.IGNORECASE,
)


def reject_missing_value_codes(table: Table, names: Collection[str], settings: Settings) -> None:
    """Raise for a suspected code in `names` that `settings.not_missing` does not list."""
    valid_values = parse_numeric_markers(settings.not_missing)
    for note in table.notes:
        if note.code is None or note.code in valid_values or note.column not in names:
            continue
        if row_count := int((table.frame[note.column] == note.code).sum()):
            code = "NUMBER" if settings.redact else f"{note.code:.10g}"
            value = "a value" if settings.redact else f"{code} in {format_count(row_count, 'row')}"
            raise InputError(
                f"column {quote_value(note.column)} has {value}, far from its other values, "
                "which looks "
                f"like a missing-value code; add --missing={code} if it is one, "
                f"or --not-missing={code} if it is a real value"
            )


def find_inexact_cells(table: Table, name: str) -> pd.Series:
    """Return the unparsed cells of a numeric column that hold a censored or inexact value."""
    if name not in table.source_text or table.frame[name].dtype.kind != "f":
        return pd.Series()
    unparsed = table.source_text[name][table.frame[name].isna().to_numpy()].dropna().str.strip()
    inexact = [
        cell
        for cell in unparsed.unique()
        if _INEXACT_VALUE.match(cell) or cell.lower() in NON_DETECT_MARKERS
    ]
    return pd.Series(unparsed[unparsed.isin(inexact)])


def reject_censored_values(table: Table, names: Collection[str], settings: Settings) -> None:
    """Raise for cells such as <0.5 in `names`."""
    for name in names:
        if (cells := find_inexact_cells(table, name)).empty:
            continue
        marker = "MARK" if settings.redact else quote_value(cells.iloc[0])
        example = "" if settings.redact else f", such as {marker} (row {cells.index[0]})"
        raise InputError(
            f"column {quote_value(name)} has "
            f"{format_count(len(cells), 'censored or inexact value')}{example}, "
            "and dropping such rows can bias the fit; replace the cells with numbers, use a "
            f"censored (Tobit) regression, or add --missing={marker} to drop the rows anyway"
        )
