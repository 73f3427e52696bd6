"""The record of --calibration, and of the totals over test rows."""

from msgspec import Struct


class StandardRecord(Struct, frozen=True):
    """The standards of one level, calculated back from their responses. `recovery` is `mean` over
    `nominal`, and `rsd` the standard deviation over `mean`. `unresolved` counts the rows whose
    response has no unique inverse.
    """

    nominal: float
    rows: int
    unresolved: int
    mean: float | None
    recovery: float | None
    rsd: float | None


class CalibrationRecord(Struct, frozen=True):
    """The limits are 3.3 and 10 times `sigma` over the slope (ICH Q2), and null unless the model
    is an untransformed straight line. `sigma` is the residual standard deviation, for a weighted
    fit at the lowest standard. `standards` is empty above 100 levels; --redact omits small levels.
    """

    detection_limit: float | None
    quantitation_limit: float | None
    sigma: float | None
    standards: list[StandardRecord]


class TotalsRecord(Struct, frozen=True):
    """Sums over the scored test rows, in original units. `expected` sums the reported model's
    means, and the 95% interval is that of `difference`, actual minus expected. If `is_comparison`,
    the rows were chosen by test_where or follow the fitted ones, and a difference is no failure.
    """

    actual: float
    expected: float
    difference: float
    ci_low: float
    ci_high: float
    rows: int
    is_comparison: bool
