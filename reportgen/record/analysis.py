"""The top level of the record. Each docstring is also the description in the JSON schema."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from reportgen.record.calibration import CalibrationRecord, TotalsRecord
from reportgen.record.changes import ChangesRecord
from reportgen.record.inputs import DataRecord, InputsRecord
from reportgen.record.model import ModelRecord, RowLabel, Status
from reportgen.record.predictor import PredictorRecord


class CandidateRecord(Struct, frozen=True):
    """A model that the transformation search fitted."""

    formula: str
    name: str
    response_form: str
    predictor_forms: dict[str, str]
    r2: float
    r2_original: float | None
    cv_r2: float | None
    verdicts: dict[str, Status]
    family: str = "gaussian"


class SkippedCandidateRecord(Struct, frozen=True):
    """A model that the transformation search could not fit."""

    name: str
    formula: str
    reason: str


class SearchRecord(Struct, frozen=True):
    """`best` is the formula that outperforms the specified one, even with keep_form."""

    candidates: list[CandidateRecord]
    skipped: list[SkippedCandidateRecord]
    best: str | None


class OmittedVariable(Struct, frozen=True):
    """An unused column that explains `share` of the residual variation; `p` is adjusted for the
    number of columns screened. For a factor, `groups` lists the predictors that are constant
    within its levels. For the column that page one names, `reverses`, `erases` and `reveals` list
    the predictors whose effect changes sign, mostly vanishes or becomes significant given it.
    """

    column: str
    share: float
    p: float
    groups: tuple[str, ...] = ()
    reverses: tuple[str, ...] = ()
    erases: tuple[str, ...] = ()
    reveals: tuple[str, ...] = ()


class HoldoutScore(Struct, frozen=True):
    """In original units: `rmse` of the predicted mean, `mae` of the median, `coverage` of the 95%
    prediction intervals. `skipped` counts rows by reason. `failure` is null if the model passes,
    or is neither reported nor used to predict.
    """

    rows: int
    skipped: dict[str, int]
    rmse: float
    mae: float
    r2: float
    coverage: float
    failure: str | None = None


class CriterionOutcome(Struct, frozen=True):
    """One model's result on an acceptance criterion."""

    found: str
    met: bool


class Criterion(Struct, frozen=True):
    """`met` holds for every model. `found` is of the first that fails, else the reported one."""

    name: str
    required: str
    found: str
    met: bool
    models: dict[str, CriterionOutcome] = {}


class ThresholdChange(Struct, frozen=True):
    """A check's threshold that differs from its default."""

    name: str
    value: float
    default: float


class PredictionRecord(Struct, frozen=True):
    """One row of --predict in original units, with 95% intervals."""

    row: RowLabel
    median: float
    mean: float
    ci_low: float
    ci_high: float
    pi_low: float
    pi_high: float
    mean_ci_low: float
    mean_ci_high: float
    extrapolated: bool
    note: str


class PredictorsRecord(Struct, frozen=True):
    """--redact withholds a predictor that contains values of individual rows."""

    specified: PredictorRecord | Literal["withheld"]
    recommended: PredictorRecord | Literal["withheld"] | None


class Record(Struct, frozen=True, kw_only=True):
    """The record of an analysis. A null number is not computed or not finite. Keys may be added
    anywhere without a new `format_version`.

    `settings` has every setting except email_to and sign, with files as base names. `model` is the
    specified model; `recommended` is null if that form is kept. `predictions` has the first 1,000
    rows, and is null under --redact. `gate_failures` covers criteria and fail_on; it and
    `changed_thresholds` are absent from records of 0.1.0.
    """

    format_version: Literal[1]
    created: Annotated[str, Meta(pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$")]
    versions: dict[str, str]
    settings: dict[str, Any]
    data: DataRecord
    inputs: InputsRecord
    model: ModelRecord
    search: SearchRecord
    recommended: ModelRecord | None
    omitted_variables: list[OmittedVariable]
    test_scores: dict[str, HoldoutScore]
    test_totals: TotalsRecord | None = None
    calibration: CalibrationRecord | None = None
    criteria: list[Criterion]
    gate_failures: list[str] | None = None
    changed_thresholds: list[ThresholdChange] | None = None
    predictions: list[PredictionRecord] | None
    predictor: PredictorsRecord
    changes: ChangesRecord | None = None
