"""Missing-value markers and numeric sentinel codes."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from reportgen.data.raw import FloatArray

# These mean "missing" in any column. Compared in lower case.
MISSING_MARKERS = frozenset(
    {"", "n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "nan", "nat", "null", "(null)", "\\n"}
    | {"?", ".", "..", "...", "…", "--", "---", "–", "—", "(blank)", "#null!", "#missing"}
    | {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#nv", "#n/d"}
)
# In a text column, the additional markers can be levels.
NUMERIC_MISSING_MARKERS = MISSING_MARKERS | {
    "na",
    "-",
    "none",
    "missing",
    "nd",
    "n.d.",
    "n/d",
    "k.a.",
    ":",
}
# These stand for "not detected" as often as for "no data".
NON_DETECT_MARKERS = frozenset({"nd", "n.d.", "n/d"})

_CODES = np.array(
    [s * (10**k - 1.0) for k in range(2, 10) for s in (1, -1)]
    + [-1, -9, -88, -98, -888, -998, -8888, -9998, 888, 998, 8888, 9998]
    + [97, 98, 997, 9997, -77, -97, -777, -997, -7777]
    + [99.9, 99.99, 999.9, 999.99, 9999.9, -99.9, -99.99, -999.9, -999.25, -999.99, -9999.9]
)
_CODE_SET = frozenset(_CODES.tolist())
_TAIL_LENGTH = 6
_GEOGRAPHIC_NAME = re.compile(
    r"region|continent|countr|market|territor|geo|zone|iso", re.IGNORECASE
)
_WORLD_REGIONS = {"eu", "europe", "emea", "apac", "asia", "latam", "africa", "oceania"}


def is_missing_marker(cell: str) -> bool:
    return cell.strip().lower() in NUMERIC_MISSING_MARKERS


def parse_numeric_markers(markers: Sequence[str]) -> list[float]:
    """Return the numeric members of `markers` as floats, so that -999 also matches -999.0."""
    numbers = (marker for marker in markers if re.fullmatch(r"\s*[-+]?\d+([.,]\d+)?\s*", marker))
    return [float(marker.replace(",", ".")) for marker in numbers]


def is_na_a_level(name: str, others: Collection[str], is_na_missing_elsewhere: bool) -> bool:
    """Return whether NA is a code, such as North America or Namibia, and not a missing value."""
    if any(level.lower() in _WORLD_REGIONS for level in others):
        return not any("north america" in level.lower() for level in others)
    codes = [o for o in others if re.fullmatch(r"[A-Z]{2,5}", o) and o not in ("YES", "TRUE")]
    evidence_count = bool(_GEOGRAPHIC_NAME.search(name)) + (len(codes) > len(others) / 2)
    return evidence_count > is_na_missing_elsewhere


def detect_missing_codes(values: FloatArray, low: float, high: float) -> list[float]:
    """Return the sentinels, such as -999, that are isolated in `values` (range `low` to `high`)."""
    if low not in _CODE_SET and high not in _CODE_SET:
        return []
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    is_code = np.isin(distinct, _CODES)
    others, other_counts = distinct[~is_code], counts[~is_code]
    if len(others) < 2:
        return []
    codes = []
    for code, count in zip(distinct[is_code].tolist(), counts[is_code].tolist(), strict=True):
        nearest_first = slice(None, None, -1 if code > others[-1] else 1)
        if not others[0] < code < others[-1] and _is_isolated(
            code, count, others[nearest_first], other_counts[nearest_first]
        ):
            codes.append(code)
    return codes


def _is_isolated(code: float, count: int, others: FloatArray, counts: FloatArray) -> bool:
    """Return whether `code` lies beyond the tail of `others`, which are sorted nearest first."""
    gap, span = abs(code - others[0]), np.ptp(others)
    tail_gaps = np.abs(np.diff(others[:_TAIL_LENGTH]))
    is_spike = count >= 3 and count > 2 * counts[:3].max()
    is_only_negative = code < 0 <= others.min()
    if code == -9 and is_only_negative and gap > span:  # in a rating or a 0/1 indicator
        return True
    if abs(code) <= 9:  # -1 may be part of a scale, or a temperature
        is_separated = count >= 2 and gap > 2 * tail_gaps.max()
        return bool(is_only_negative and others.max() > 9 and (is_separated or is_spike))
    if is_only_negative:
        return True
    if len(others) < 5:  # a few designed values, such as the years 92, 95 and 99
        return bool(gap > 5 * span)
    if count == 1:  # a skewed column can end in 99 by chance
        return bool(gap > span * (2 if abs(code) < 100 else 0.5) and gap > 3 * tail_gaps.max())
    is_separated = count >= 3 and gap > (1.5 if is_spike else 3) * tail_gaps.max()
    return bool(gap > span / 2 or is_separated)
