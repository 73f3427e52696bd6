"""CSV output, escaped against spreadsheet formula injection."""

import numpy as np
import pandas as pd
lazy import pyarrow
lazy from pyarrow import csv

from reportgen.core.errors import InputError
from reportgen.core.labels import format_row_label
lazy from reportgen.results.result import ModelResult

_FORMULA_PREFIX = r"^(?![-+]?\d+(\.\d+)?$)(?=\s*[=+\-@]|[\t\r])"


def encode_csv(frame: pd.DataFrame) -> bytes:
    """UTF-8; with a byte-order mark for Excel if the content is not ASCII."""

    def escape_formulas(column: pd.Series) -> pd.Series:
        if column.dtype.kind in "fiub":
            return column
        return column.astype("string[python]").str.replace(_FORMULA_PREFIX, "'", regex=True)

    arrays = [
        pyarrow.array(escape_formulas(column), from_pandas=True) for _, column in frame.items()
    ]
    names = escape_formulas(pd.Series(frame.columns, dtype=object)).tolist()
    sink = pyarrow.BufferOutputStream()
    csv.write_csv(pyarrow.table(arrays, names=names), sink)
    content: bytes = sink.getvalue().to_pybytes()
    return content if content.isascii() else b"\xef\xbb\xbf" + content


def build_row_column(index: pd.Index) -> pd.Index:
    return (
        index
        if index.dtype.kind in "iu"
        else pd.Index([format_row_label(label) for label in index])
    )


def build_diagnostics_table(
    specified: ModelResult, recommended: ModelResult | None
) -> pd.DataFrame:
    """One row for each observation, in the table's order."""
    model, labels = specified.model, specified.model.sample.labels
    if labels.redact:
        raise InputError("a .csv output lists every row, which --redact forbids; drop one of them")
    columns: dict[str, object] = {"row": build_row_column(labels.rows)}
    if labels.ids is not None:
        columns["id"] = labels.ids.to_numpy()
    columns["observed"] = model.observed
    for prefix, result in (("", specified), ("recommended_", recommended)):
        if result:
            fit, model = result.model.fit, result.model
            nan_mask = np.where(fit.qr.leverage < 1, 1, np.nan)
            measures = {
                "fitted": model.fitted,
                "fitted_original": model.transform.invert(model.fitted),
                "residual": model.observed - model.glm.solution.mean
                if model.glm
                else fit.residuals / model.root_weights,
                "standardized": fit.standardized_residuals * nan_mask,
                "studentized": fit.studentized_residuals * nan_mask,
                "leverage": fit.qr.leverage,
                "cooks_d": fit.cooks_distance * nan_mask,
                "dffits": fit.compute_dffits() * nan_mask,
                "largest_dfbetas": np.abs(fit.compute_dfbetas(slice(None))).max(axis=1) * nan_mask,
            }
            columns |= {prefix + name: values for name, values in measures.items()}
    return pd.DataFrame(columns).take(np.argsort(model.sample.row_indices))
