"""Independence of the errors: serial correlation, seasonality and clustering."""

import numpy as np
from msgspec import Struct

from reportgen.checks import serial_tests
from reportgen.checks.diagnosis.dependence import Autocorrelation, SeasonalPattern
from reportgen.checks.diagnosis.diagnose import Diagnosis, SkipReason
from reportgen.checks.diagnosis.nonstationarity import Nonstationarity
from reportgen.checks.verdict import SEVERITY, Check, NoViolation, Status, Verdict, classify_status
from reportgen.core.settings import Thresholds

_MIN_ROW_COUNT = 8
_MAX_UNSORTED_SHARE = 0.02


class SerialCorrelation(Struct, frozen=True):
    autocorrelation: Autocorrelation
    nonstationarity: Nonstationarity | None = None
    omitted_series: str | None = None  # the panel identifier, if the formula lacks it


class ClusterCorrelation(Struct, frozen=True):
    cluster: str
    correlation: float


class FileOrderCorrelation(Struct, frozen=True):
    correlation: float


class SortedByResponse(Struct, frozen=True):
    is_piecewise: bool


type Finding = (
    NoViolation
    | SerialCorrelation
    | SeasonalPattern
    | ClusterCorrelation
    | FileOrderCorrelation
    | SortedByResponse
)


def evaluate_check(diagnosis: Diagnosis, thresholds: Thresholds) -> Verdict:
    sample = diagnosis.model.sample
    if diagnosis.skip_reason or diagnosis.model.fit.n < _MIN_ROW_COUNT:
        return Verdict("not_assessed", diagnosis.skip_reason or SkipReason.TOO_FEW_ROWS)
    verdicts = []
    if sample.order.time_column:
        verdicts.append(_evaluate_time_order(diagnosis, thresholds))
    if sample.cluster_column:
        verdicts.append(_evaluate_clusters(diagnosis, sample.cluster_column, thresholds))
    return _select_most_severe(verdicts or [_evaluate_file_order(diagnosis, thresholds)])


def _select_most_severe(verdicts: list[Verdict]) -> Verdict:
    """The first verdict wins a tie."""
    return max(verdicts, key=lambda verdict: SEVERITY[verdict.status])


def _classify_correlation(p: float, correlation: float, thresholds: Thresholds) -> Status:
    size_thresholds = thresholds.correlation_caution, thresholds.correlation_violated
    return classify_status(p, abs(correlation), size_thresholds, thresholds)


def _evaluate_time_order(diagnosis: Diagnosis, thresholds: Thresholds) -> Verdict:
    serial = _evaluate_serial_correlation(diagnosis, thresholds)
    if not (pattern := diagnosis.season):
        return serial
    intraclass, autocorrelation = pattern.intraclass_correlation, diagnosis.autocorrelation
    status = _classify_correlation(intraclass.p, intraclass.share**0.5, thresholds)
    if status == "ok":
        return serial
    seasonal = Verdict(status, pattern)
    is_season_dominant = autocorrelation.lag > 1 or (
        intraclass.share > autocorrelation.correlation**2 and not diagnosis.nonstationarity
    )
    return _select_most_severe([seasonal, serial] if is_season_dominant else [serial, seasonal])


def _evaluate_serial_correlation(diagnosis: Diagnosis, thresholds: Thresholds) -> Verdict:
    autocorrelation = diagnosis.autocorrelation
    status = _classify_correlation(autocorrelation.p, autocorrelation.correlation, thresholds)
    if status == "ok":
        return Verdict("ok", NoViolation(autocorrelation.p < thresholds.p_violated))
    model = diagnosis.model
    if model.has_lagged_response:
        return Verdict(status, SerialCorrelation(autocorrelation))
    if nonstationarity := diagnosis.nonstationarity:
        finding = SerialCorrelation(autocorrelation, nonstationarity)
        return Verdict(status, finding, nonstationarity.spurious_predictors)
    if (series := model.sample.order.series_column) and series not in model.formula.names:
        return Verdict(status, SerialCorrelation(autocorrelation, None, series), (series,))
    return Verdict(status, SerialCorrelation(autocorrelation))


def _evaluate_clusters(diagnosis: Diagnosis, cluster: str, thresholds: Thresholds) -> Verdict:
    """At most a caution, because the reported standard errors are cluster-robust."""
    intraclass = diagnosis.intraclass_correlation
    is_small = intraclass.share < thresholds.correlation_caution / 2
    if intraclass.p >= thresholds.p_caution or is_small:
        return Verdict("ok", NoViolation())
    return Verdict("caution", ClusterCorrelation(cluster, intraclass.share))


def _evaluate_file_order(diagnosis: Diagnosis, thresholds: Thresholds) -> Verdict:
    """At most a caution, because the row order of a file may be arbitrary."""
    differences = np.diff(diagnosis.model.observed)
    unsorted_share = min(np.mean(differences > 0), np.mean(differences < 0))
    if unsorted_share <= _MAX_UNSORTED_SHARE * np.mean(differences != 0):
        is_piecewise = bool(differences.min() < 0 < differences.max())
        return Verdict("not_assessed", SortedByResponse(is_piecewise))
    lag1 = diagnosis.lag1_autocorrelation
    if _classify_correlation(lag1.p, lag1.correlation, thresholds) != "violated":
        return Verdict("ok", NoViolation())
    return Verdict("caution", FileOrderCorrelation(lag1.correlation))


CHECK = Check(
    "independence",
    evaluate_check,
    {
        "durbin_watson": serial_tests.compute_durbin_watson,
        "breusch_godfrey": serial_tests.compute_breusch_godfrey,
        "lag_1": serial_tests.compute_lag1_test,
        "ljung_box": serial_tests.compute_ljung_box,
        "runs": lambda model: serial_tests.compute_runs_test(model.fit.residuals),
        "seasonal_lag": serial_tests.compute_seasonal_lag_test,
    },
)
