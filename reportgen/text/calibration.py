"""The sentences and the table of --calibration."""

from collections.abc import Iterator

from reportgen.core import formatting
from reportgen.core.disclosure import MIN_ROW_COUNT
from reportgen.record.calibration import CalibrationRecord, StandardRecord
from reportgen.results.calibration import DETECTION_FACTOR, MAX_LEVEL_COUNT, QUANTITATION_FACTOR
from reportgen.results.result import ModelResult
from reportgen.text.tables import TableText

TITLE = "Calibration"
NEXT_STEP = "To read samples off this curve, run reportgen predict --inverse with this report."
_MAX_RECOVERY_ERROR = 0.2  # the widest limit of ICH M10 for a chromatographic standard


def describe_calibration(result: ModelResult, calibration: CalibrationRecord) -> str:
    sentences = []
    if calibration.detection_limit and calibration.quantitation_limit:
        label = result.model.sample.labels.get_column_label(_get_column(result))
        sentences.append(
            f"The method detects {label} from "
            f"{_format_level(result, calibration.detection_limit)}, "
            f"and can quantify it from {_format_level(result, calibration.quantitation_limit)}."
        )
    standards = calibration.standards
    if recoveries := [each.recovery for each in standards if each.recovery is not None]:
        low, high = (formatting.format_percent(limit(recoveries), 1) for limit in (min, max))
        sentence = f"The standards read back at {low} to {high} of their known values"
        if rsds := [each.rsd for each in standards if each.rsd is not None]:
            sentence += f", and repeats vary by up to {formatting.format_percent(max(rsds), 1)}"
        sentences.append(f"{sentence}.")
    return " ".join(sentences)


def describe_calibration_finding(result: ModelResult, calibration: CalibrationRecord) -> str:
    if not (calibration.detection_limit and calibration.quantitation_limit):
        return ""
    return (
        f"Detection limit {_format_level(result, calibration.detection_limit)}, "
        f"quantitation limit {_format_level(result, calibration.quantitation_limit)}"
    )


def list_calibration_warnings(
    result: ModelResult, calibration: CalibrationRecord
) -> Iterator[tuple[str, str]]:
    """Yield (cause, warning). A warning with a cause lowers the reliability."""
    levels = [
        _format_level(result, each.nominal, 6)
        for each in calibration.standards
        if each.recovery is not None and abs(each.recovery - 1) > _MAX_RECOVERY_ERROR
    ]
    if levels:
        yield (
            "standards that read back poorly",
            (
                f"At {formatting.format_list(levels, 4)} the standards read back more than "
                f"{_MAX_RECOVERY_ERROR:.0%} off, so readings there are not reliable."
            ),
        )
    if count := sum(each.unresolved for each in calibration.standards):
        yield (
            "",
            (
                f"{formatting.format_count(count, 'standard')} cannot be read back, because "
                "the curve turns or levels off there."
            ),
        )
    if calibration.sigma and result.verdicts["equal_variance"].is_flagged:
        example = "" if result.model.sample.weights else f", such as 1/{_get_column(result)}^2,"
        yield (
            "limits that rest on uneven scatter",
            (
                "The scatter changes along the curve, so the two limits may be far off. Fit with "
                f"weights{example} that even it out."
            ),
        )


def describe_limits(result: ModelResult, calibration: CalibrationRecord) -> str:
    if not (calibration.sigma and calibration.detection_limit and calibration.quantitation_limit):
        return (
            "Limits of detection and quantitation are given only for an untransformed straight "
            "line with some scatter."
        )
    model = result.model
    location = " at the lowest standard" if model.sample.weights else ""
    return (
        f"The limit of detection is {_format_level(result, calibration.detection_limit)}, and the "
        f"limit of quantitation {_format_level(result, calibration.quantitation_limit)}. They are "
        f"{DETECTION_FACTOR} and {QUANTITATION_FACTOR} times the residual standard deviation"
        f"{location} ({model.sample.labels.format_value(calibration.sigma, model.response)}), "
        "divided by the slope (ICH Q2). Confirm them with samples near those levels."
    )


def describe_missing_standards(result: ModelResult) -> str:
    redacted = f", each with at least {MIN_ROW_COUNT} rows" * result.model.sample.labels.redact
    return f"Standards are calculated back only for up to {MAX_LEVEL_COUNT} levels{redacted}."


def describe_standards(result: ModelResult, calibration: CalibrationRecord) -> TableText:
    def format_row(standard: StandardRecord) -> tuple[str, ...]:
        count = f"{standard.rows - standard.unresolved:,} of " if standard.unresolved else ""
        return (
            formatting.format_compact(standard.nominal, 6),
            f"{count}{standard.rows:,}",
            formatting.format_number(standard.mean, 4),
            formatting.format_percent(standard.recovery, 1),
            formatting.format_percent(standard.rsd, 1),
        )

    labels = result.model.sample.labels
    note = (
        "Each response is read back through the curve. Recovery is the mean over the known value. "
        "RSD, the relative standard deviation, needs repeats."
    )
    return TableText(
        f"Back-calculated standards of {labels.get_axis_label(_get_column(result))}",
        ("Known value", "Rows", "Mean read back", "Recovery", "RSD"),
        [format_row(standard) for standard in calibration.standards],
        note + f" Levels with under {MIN_ROW_COUNT} rows are left out." * labels.redact,
    )


def _get_column(result: ModelResult) -> str:
    return next(iter(result.model.numeric_predictors))


def _format_level(result: ModelResult, value: float, digits: int = 3) -> str:
    return result.model.sample.labels.format_value(value, _get_column(result), digits)
