"""Hashes of a table's values, independent of the file that they were read from.

Records and batch directories store them, so the encoding must not change.
"""

import hashlib

import numpy as np
import pandas as pd

from reportgen.core.hashing import compute_digest
from reportgen.data.table import Table


def hash_rows(table: Table) -> str:
    """Covers every column's name and values in row order, but not the row numbers."""
    return compute_digest([(ascii(name), hash_column(c)) for name, c in table.frame.items()])


def hash_column(column: pd.Series) -> str:
    """Independent of the datetime resolution, the level order and the byte order."""
    levels = []
    if column.dtype.kind == "M":
        values = column.to_numpy().astype("M8[us]").astype("<i8")
    elif column.dtype.kind == "f":
        values = np.nan_to_num(column.to_numpy() + 0.0, nan=np.inf).astype("<f8")
    else:
        codes, uniques = pd.factorize(column)
        values, levels = codes.astype("<i8"), [str(level) for level in uniques]
    return compute_digest(hashlib.sha256(values.tobytes()).hexdigest(), levels)
