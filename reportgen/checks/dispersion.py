"""The equal variance check of a binomial or count model: dispersion and excess zeros."""

from msgspec import Struct

from reportgen.checks.diagnosis.diagnose import Diagnosis
from reportgen.checks.diagnosis.dispersion import Dispersion, ZeroCount
from reportgen.checks.verdict import NoViolation, Verdict, classify_status
from reportgen.core.settings import Thresholds

EXCESS_ZERO_SHARES = (0.02, 0.05)  # of the rows: caution, violated


class FixedDispersion(Struct, frozen=True):
    """A single trial's variance is determined by its mean."""


type Finding = NoViolation | FixedDispersion | Dispersion | ZeroCount


def evaluate_dispersion(diagnosis: Diagnosis, thresholds: Thresholds) -> Verdict:
    dispersion, zeros = diagnosis.dispersion, diagnosis.zero_count
    if not dispersion:
        return Verdict("ok", FixedDispersion())
    if zeros:
        share = (zeros.observed - zeros.expected) / zeros.row_count
        if (status := classify_status(2 * zeros.p, share, EXCESS_ZERO_SHARES, thresholds)) != "ok":
            return Verdict(status, zeros)
    size = max(dispersion.ratio, 1 / max(dispersion.ratio, 1e-12))
    size_thresholds = thresholds.spread_caution, thresholds.spread_violated
    status = classify_status(dispersion.p, size, size_thresholds, thresholds)
    if status == "ok":
        return Verdict("ok", NoViolation(dispersion.p < thresholds.p_violated))
    # Underdispersion only makes the intervals conservative.
    return Verdict(status if dispersion.ratio > 1 else "caution", dispersion)
