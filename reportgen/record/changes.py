"""The comparison with an earlier report."""

from typing import Literal

from msgspec import Struct

from reportgen.record.inputs import Sha256
from reportgen.record.model import Status
from reportgen.record.predictor import PredictorRecord


class Baseline(Struct, frozen=True):
    """All that the comparison uses of the earlier report, so that `verify` does not need the file.

    `sha256` is of that file. `predictor` is of its reported model, and null if --redact withheld
    it. `residual_sd` and `autocorrelation` are of that model's residuals, and `errors` names its
    estimator. `verdicts` has each model's statuses, by formula and any family but Gaussian.
    """

    sha256: Sha256
    date: str
    is_redacted: bool
    predictor: PredictorRecord | None
    residual_sd: float
    autocorrelation: float
    errors: str
    verdicts: dict[str, dict[str, Status]]


class LevelChange(Struct, frozen=True):
    """The new rows' mean and the earlier model's prediction of it, in original units.

    Both are averaged on the model's scale. `actual` is outside `low` to `high` if and only if
    `is_changed`. `p` is adjusted for the number of comparisons.
    """

    actual: float
    expected: float
    low: float
    high: float
    p: float
    is_changed: bool


class EffectChange(Struct, frozen=True):
    """One effect in the earlier report and in the new rows. `p` is adjusted as for the level."""

    column: str
    start: float | str
    end: float | str
    condition: tuple[str, float | str] | None
    unit: Literal["share", "amount"]
    before: float
    after: float
    p: float
    is_changed: bool


class VerdictChange(Struct, frozen=True):
    """A check whose status differs, for the same formula."""

    check: str
    before: Status
    after: Status


class ChangesRecord(Struct, frozen=True):
    """`is_changed` is true if the level or an effect differs beyond chance; verdicts do not count.

    `shared_rows` were in the earlier report, and `new_rows` are tested against it. The earlier
    model cannot predict `skipped_rows`. `level` is null if nothing could be tested.
    """

    is_changed: bool
    shared_rows: int
    new_rows: int
    skipped_rows: int
    level: LevelChange | None
    effects: list[EffectChange]
    verdicts: list[VerdictChange]
    baseline: Baseline


def format_model_key(formula: str, family: str) -> str:
    """The key in `Baseline.verdicts`. A recommended model may differ only in its family."""
    return formula if family == "gaussian" else f"{formula} ({family})"
