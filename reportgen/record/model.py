"""The record of one fitted model. Each docstring is also the description in the JSON schema."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

type PValue = Annotated[float, Meta(ge=0, le=1)] | None
type Status = Literal["ok", "caution", "violated", "not_assessed"]
type RowLabel = Annotated[
    Any, Meta(description="The spreadsheet row number or DataFrame index label; null if redacted.")
]


class Coefficient(Struct, frozen=True):
    """`se`, `t`, `p` and the 95% confidence interval use the classical covariance."""

    term: str
    estimate: float
    se: float
    t: float | None
    p: PValue
    ci_low: float
    ci_high: float
    se_hc3: float
    standardized: float | None


class FitStatistics(Struct, frozen=True):
    """`aic` is as in R. `press_r2` is null if a row has leverage 1. `residual_range` is
    2 * t(0.975) * sigma. `cv_rmse` is the RMSE in original units over the mean response.

    In a binomial or count model, `r2` is the explained share of `null_deviance`, `sigma` is 1, `f`
    is the likelihood ratio statistic over its df, and `theta` is the negative binomial's shape.
    """

    n: int
    df_resid: int
    sigma: float
    r2: float
    adj_r2: float
    press_r2: float | None
    f: float | None
    f_p: PValue
    aic: float | None
    sd_response: float
    residual_range: float
    cv_rmse: float | None
    deviance: float | None = None
    null_deviance: float | None = None
    theta: float | None = None


class AnovaRow(Struct, frozen=True):
    """A sequential (type I) sum of squares."""

    term: str
    df: int
    sum_squares: float
    f: float | None = None
    p: PValue = None


class HypothesisTestRecord(Struct, frozen=True, omit_defaults=True):
    """`note` is the variant used, or why the test was skipped. Only Jarque-Bera has moments."""

    statistic: float | None
    p: PValue
    note: str
    skewness: float | None = None
    kurtosis: float | None = None


class BoxCoxRecord(Struct, frozen=True):
    """The Box-Cox power of the response, with its confidence interval."""

    power: float = field(name="lambda")
    ci_low: float | None
    ci_high: float | None


class BoxTidwellRecord(Struct, frozen=True):
    """The Box-Tidwell power of a predictor, with the test of linearity."""

    power: float | None = field(name="lambda")
    t: float | None
    p: PValue


class InfluenceRecord(Struct, frozen=True):
    """`id` comes from --id. The deletion diagnostics are null at leverage 1."""

    row: RowLabel
    id: str | None
    leverage: float
    cooks_d: float | None
    studentized: float | None
    dffits: float | None
    largest_dfbetas: float | None


class VerdictRecord(Struct, frozen=True):
    """The status of an assumption check, with the report's sentences."""

    status: Status
    text: str
    harm: str
    advice: str


class EstimatorRecord(Struct, frozen=True):
    """One estimator's results, in the order of the coefficients."""

    estimates: list[float]
    se: list[float]
    df: float


class EffectRecord(Struct, frozen=True):
    """The change in the response, in original units, as `column` goes from `start` to `end`.

    `condition` is an interacting predictor and its value, or null for the average over the rows.
    """

    column: str
    kind: str
    start: float | str | None
    end: float | str | None
    condition: tuple[Any, ...] | None
    unit: Literal["share", "amount"]
    estimate: float
    ci_low: float
    ci_high: float
    p: PValue


class CoefficientTest(Struct, frozen=True):
    """A coefficient with its t test on `df` degrees of freedom and its 95% interval."""

    term: str
    estimate: float
    se: float
    df: float | None
    p: PValue
    ci_low: float
    ci_high: float


class Inference(Struct, frozen=True):
    """The estimator that every sentence, table and chart uses. `cluster` is a column."""

    method: str
    cluster: str | None
    coefficients: list[CoefficientTest]


class TermTest(Struct, frozen=True):
    """A type II Wald F test under `inference`. `df` is 0 if other terms determine the term.

    Without `denominator_df`, as in a binomial or count model, the statistic is chi-squared.
    """

    term: str
    df: int
    statistic: float | None = None
    p: PValue = None
    denominator_df: float | None = None


class AdjustedMean(Struct, frozen=True):
    """The average prediction, in original units, with `column` set to `level` in every row."""

    column: str
    level: float | str
    estimate: float
    ci_low: float | None
    ci_high: float | None


class PairwiseDifference(Struct, frozen=True):
    """The adjusted mean at `end` against that at `start`, with Tukey's interval and p value."""

    column: str
    start: float | str
    end: float | str
    unit: Literal["share", "amount"]
    estimate: float
    ci_low: float
    ci_high: float
    p: PValue


class ShapeParameter(Struct, frozen=True):
    """A nonlinear parameter of `term`, under `inference`. `se` is null if it is held at a bound."""

    term: str
    name: str
    estimate: float
    se: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None


class ModelRecord(Struct, frozen=True, kw_only=True):
    """`formula` is valid input for -f. `aliased` lists the terms dropped as linearly dependent.

    `correlations` are Pearson's, with the response. `influential_rows` are in descending Cook's
    distance, and empty under --redact. `unsuitable` says why least squares does not suit the
    response. `errors` is the key in `remedies` that the effects use.
    """

    formula: str
    family: str = "gaussian"
    response_form: str
    predictor_forms: dict[str, str]
    coefficients: list[Coefficient]
    aliased: list[str]
    fit: FitStatistics
    anova: list[AnovaRow]
    correlations: dict[str, float]
    tests: dict[str, HypothesisTestRecord]
    curvature: dict[str, HypothesisTestRecord]
    box_cox: BoxCoxRecord | None
    box_tidwell: dict[str, BoxTidwellRecord]
    gvif: dict[str, float]
    condition_number: float | None
    influential_rows: list[InfluenceRecord]
    verdicts: dict[str, VerdictRecord]
    unsuitable: str | None
    errors: str
    remedies: dict[str, EstimatorRecord]
    effects: list[EffectRecord]
    inference: Inference | None = None
    term_tests: list[TermTest] = []
    adjusted_means: list[AdjustedMean] = []
    pairwise_differences: list[PairwiseDifference] = []
    shape_parameters: list[ShapeParameter] = []
