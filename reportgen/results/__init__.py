"""Inference on an assessed model: estimators, effects in original units, predictions."""
