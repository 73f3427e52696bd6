"""Detects a discrete or bounded response, for which a linear model is unsuitable."""

import re
from typing import Literal

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array
from reportgen.model.model import Model

type ResponseKind = Literal[
    "binary", "ordinal", "count", "proportion", "percentage", "left_censored", "right_censored"
]

_MIN_CENSORED_SHARE = 0.1
_MAX_MEDIAN_COUNT = 10
_PROPORTION_PATTERN = re.compile(
    r"%|per ?cent|pct|share|proportion|fraction|probab|rate|score|point", re.IGNORECASE
)


class LimitedResponse(Struct, frozen=True):
    kind: ResponseKind
    censored_share: float | None = None  # of the rows that equal the bound


def detect_limited_response(model: Model) -> LimitedResponse | None:
    if model.glm:
        return None
    if model.is_binary:
        return LimitedResponse("binary")
    y, labels = model.observed[model.sample.subsample_indices], model.sample.labels
    low, high, distinct_count = y.min(), y.max(), len(np.unique(y))
    if low >= 0 and (y == y.round()).all() and len(y) >= 2 * distinct_count:
        if low >= 1 and high <= 10 and distinct_count <= 7:
            return LimitedResponse("ordinal")
        if low <= 3 and np.median(y) <= _MAX_MEDIAN_COUNT:
            return LimitedResponse("count")
    unit = labels.units.get(model.response)
    if low >= 0 and (not unit or _PROPORTION_PATTERN.search(unit)):
        if 0.5 < high <= 1 and (low < 0.1 or high > 0.9):
            return LimitedResponse("proportion")
        if _is_bounded_by_100(y, labels.get_axis_label(model.response)):
            return LimitedResponse("percentage")
    for bound in (low, high):
        share = float(np.mean(y == bound))
        if share >= _MIN_CENSORED_SHARE and share * len(y) >= 10 and distinct_count > 10:
            return LimitedResponse("left_censored" if bound == low else "right_censored", share)
    return None


def _is_bounded_by_100(y: Array, label: str) -> bool:
    """A maximum just below 100 needs support from `label`, or from values that accumulate there."""
    top_share = np.mean(y > 97)
    if y.max() > 100 or top_share < 0.04:
        return False
    uniform_share = 3 / (100 - y.min())
    accumulates = top_share > 2 * uniform_share or np.count_nonzero(y == 100) > 1
    return bool(accumulates or _PROPORTION_PATTERN.search(label))
