"""Scores a model on held-out rows."""

import numpy as np

from reportgen.core.errors import InputError
from reportgen.data.table import Table
from reportgen.model.model import compute_r2
from reportgen.record.analysis import HoldoutScore
from reportgen.results.holdout_gate import predict_holdout_rows
from reportgen.results.prediction_notes import PredictionNote
from reportgen.results.predictor import Predictor


def score_holdout(predictor: Predictor, table: Table) -> HoldoutScore:
    rows = predict_holdout_rows(predictor, table)
    observed, predicted, quantity = rows.observed, rows.predicted, predictor.quantity
    is_scored = np.isfinite(observed) & predicted["median"].notna().to_numpy()
    missing_response = str(PredictionNote("missing", quantity))
    reasons = predicted["note"].where(predicted["median"].isna(), missing_response)
    skipped = {
        str(reason): int(count) for reason, count in reasons[~is_scored].value_counts().items()
    }
    if not is_scored.any():
        raise InputError(f"no row of {table.name} can be scored: {'; '.join(skipped)}")
    observed, predicted = observed[is_scored], predicted[is_scored]
    mean = predicted["mean"].where(np.isfinite(predicted["mean"]), predicted["median"]).to_numpy()
    return HoldoutScore(
        len(observed),
        skipped,
        float(np.sqrt(np.mean((observed - mean) ** 2))),
        float(np.abs(observed - predicted["median"]).mean()),
        compute_r2(observed, mean, np.ones(len(observed))),
        float(((predicted["pi_low"] <= observed) & (observed <= predicted["pi_high"])).mean()),
    )
