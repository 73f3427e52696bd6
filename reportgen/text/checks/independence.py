"""The report text of the independence check."""

from reportgen.checks.diagnosis.dependence import SeasonalPattern
from reportgen.checks.diagnosis.nonstationarity import Nonstationarity
from reportgen.checks.independence import (
    ClusterCorrelation,
    FileOrderCorrelation,
    Finding,
    SerialCorrelation,
    SortedByResponse,
)
from reportgen.checks.verdict import NoViolation, Status
from reportgen.core.disclosure import MIN_ROW_COUNT
from reportgen.core.formatting import capitalize_first, format_fixed, format_list, format_percent
from reportgen.formula.tree import Column
from reportgen.model.model import Model
from reportgen.text.checks.base import (
    CheckText,
    FindingText,
    HypothesisText,
    describe_pass,
    describe_skip,
    is_transform_increasing,
)

_HARM = (
    "rows hold less information than their number suggests, so ordinary p values and "
    "intervals mislead."
)


def describe_finding(finding: Finding, status: Status, model: Model) -> FindingText:
    labels = model.sample.labels
    match finding:
        case NoViolation():
            return describe_pass(model, _describe_no_violation(finding, model))
        case SerialCorrelation():
            return _describe_serial_correlation(finding, model)
        case SeasonalPattern():
            return _describe_seasonal_pattern(finding, model)
        case ClusterCorrelation(cluster, correlation):
            label = labels.get_column_label(cluster)
            return FindingText(
                f"Rows of the same {label} have similar errors (correlation "
                f"{format_fixed(correlation)}){_describe_correction(model)}.",
                f"The {_HARM}",
                f"For a sharper answer, add more values of {label} rather than more rows of each.",
            )
        case FileOrderCorrelation(correlation):
            return FindingText(
                f"Neighbouring rows in the file have {'similar' if correlation > 0 else 'opposite'}"
                f" errors (correlation {format_fixed(correlation)}), which matters if their order "
                "reflects time or groups.",
                f"If the order means something: the {_HARM}",
                "If rows follow time, name that column with --time; if they come in groups, with "
                "--cluster.",
            )
        case SortedByResponse(is_piecewise):
            return describe_skip(
                f"the rows are sorted by {labels.get_column_label(model.response)}"
                f"{', in stretches,' if is_piecewise else ''} and have no dates",
                "If the rows have an order in time, name it with --time.",
            )


def _describe_no_violation(finding: NoViolation, model: Model) -> str:
    sample = model.sample
    if sample.order.time_column and finding.is_significant:
        return f"Errors {_describe_order(model)} are related, but too faintly to matter"
    if sample.order.time_column:
        return f"No sign that errors carry over {_describe_order(model)}"
    if sample.cluster_column:
        label = sample.labels.get_column_label(sample.cluster_column)
        return f"No sign that rows of the same {label} share their errors"
    return "No sign that neighbouring rows in the file share their errors"


def _describe_correction(model: Model) -> str:
    return "" if model.sample.errors in ("classical", "hc3") else "; the intervals allow for this"


def _describe_order(model: Model) -> str:
    order, labels = model.sample.order, model.sample.labels
    series = (
        f" within each {labels.get_column_label(order.series_column)}"
        if order.series_column
        else ""
    )
    return f"in order of {labels.get_column_label(str(order.time_column))}{series}"


def _describe_direction(model: Model, is_positive: bool) -> str:
    direction = "higher" if is_positive == is_transform_increasing(model) else "lower"
    return f"{model.sample.labels.get_column_label(model.response)} runs {direction}"


def _describe_serial_correlation(finding: SerialCorrelation, model: Model) -> FindingText:
    lag, correlation = finding.autocorrelation.lag, finding.autocorrelation.correlation
    lagged_error = "the one before" if lag == 1 else f"the one {lag:,} rows earlier"
    verb = "resemble" if correlation > 0 else "reverse"
    clause = (
        f"{capitalize_first(_describe_order(model))}, each error tends to {verb} {lagged_error} "
        f"(correlation {format_fixed(correlation)})"
    )
    if model.has_lagged_response:
        return FindingText(
            f"{clause}.",
            "With a lagged response this biases the estimates themselves, not just the intervals.",
            "Add further lags of the response until the errors are unrelated.",
        )
    if finding.nonstationarity:
        return _describe_nonstationarity(finding.nonstationarity, model, clause)
    advice = "Look for a trend or a slow-moving cause that the model lacks."
    if series := finding.omitted_series:
        label = model.sample.labels.get_column_label(series)
        advice = f"Give each {label} its own level: add factor({Column(series)})."
    return FindingText(f"{clause}{_describe_correction(model)}.", f"The {_HARM}", advice)


def _describe_nonstationarity(finding: Nonstationarity, model: Model, clause: str) -> FindingText:
    labels = model.sample.labels
    link = (
        f"the link with {format_list(map(labels.get_column_label, finding.spurious_predictors), 3)}"
    )
    if shift := finding.shift:
        time = labels.format_value(shift.time, str(model.sample.order.time_column), 8)
        suffix = f"; allowing for it, {link} is gone" if finding.spurious_predictors else ""
        return FindingText(
            f"From {time} on, {_describe_direction(model, shift.is_positive)} than before, a step "
            f"that makes up {format_percent(shift.share)} of what the model misses{suffix}.",
            "Predictions are off both before and after the step, and it can distort the effects.",
            f"Find what changed around {time}, and add a column that tells before from after.",
            "the step in time",
        )
    suffix = f", and {link} in the levels may be spurious: the changes do not show it"
    return FindingText(
        f"{clause}; they drift like a random walk{suffix if finding.spurious_predictors else ''}.",
        "Series that drift over time often look related when they are not.",
        "Model the changes from one period to the next instead of the levels.",
        "the drift over time",
    )


def _describe_seasonal_pattern(pattern: SeasonalPattern, model: Model) -> FindingText:
    unit = pattern.season.unit
    if model.sample.labels.redact and pattern.extreme_row_count < MIN_ROW_COUNT:
        text = f"The errors follow a pattern by {unit}."
    else:
        text = (
            f"Errors follow a seasonal pattern by {unit}, which makes up "
            f"{format_percent(pattern.intraclass_correlation.share)} of their variation: in "
            f"{pattern.extreme_level}, {_describe_direction(model, pattern.is_positive)} "
            "than expected."
        )
    return FindingText(
        text,
        f"Predictions are off in the same direction in the same {unit}, and intervals mislead.",
        f"Add the {unit} to the table, and to the formula as a category.",
    )


TEXT = CheckText(
    name="independence",
    title="Independence",
    plain_title="Independent rows",
    violation="the dependence between rows",
    describe_finding=describe_finding,
    describe_rule=lambda thresholds: (
        f"A correlation of {thresholds.correlation_caution:g} (caution) or "
        f"{thresholds.correlation_violated:g} (violated) between errors up to 12 rows or one "
        "season apart. Without dates, caution at most."
    ),
    tests={
        "durbin_watson": HypothesisText(
            "Durbin-Watson",
            "Neighbouring errors are uncorrelated",
            "two-sided; exact below 100 rows",
            "Durbin and Watson 1971",
        ),
        "breusch_godfrey": HypothesisText(
            "Breusch-Godfrey",
            "The same, also with a lagged response",
            "order 1, χ²",
            "Godfrey 1978",
        ),
        "lag_1": HypothesisText(
            "Lag-1 correlation", "The correlation is zero", "normal approximation", "Bartlett 1946"
        ),
        "ljung_box": HypothesisText(
            "Ljung-Box",
            "No correlation at the first lags",
            "min(10, n/5) lags, χ²",
            "Ljung and Box 1978",
        ),
        "runs": HypothesisText(
            "Runs",
            "The order is random",
            "about the median; exact below 100 rows",
            "Wald and Wolfowitz 1940",
        ),
        "seasonal_lag": HypothesisText(
            "Seasonal correlation",
            "No correlation one cycle apart",
            "normal approximation",
            "Bartlett 1946",
        ),
    },
)
