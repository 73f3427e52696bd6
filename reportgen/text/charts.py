"""Titles, alt texts, axis labels, legends and notes of the charts."""

from collections.abc import Sequence

from msgspec import Struct

from reportgen.checks.assessment import Assessment
from reportgen.core.disclosure import MIN_ROW_COUNT
from reportgen.core.formatting import capitalize_first, format_fixed
from reportgen.core.labels import Labels
from reportgen.model.model import Model
from reportgen.model.variance import FITTED_COVARIATE
from reportgen.text.checks import describe_root_causes

LOESS_LEGEND = "smooth"
LINEAR_FIT_LEGEND = "straight line"
KERNEL_DENSITY_LEGEND = "observed"
NORMAL_DENSITY_LEGEND = "normal"
SPECIFIED_MODEL_LEGEND = "model as asked"
PREDICTION_INTERVAL_LEGEND = "95% of rows"
FITTED_CURVE_LEGEND = "fit, with 95% interval"
_STANDARDIZED_RESIDUAL = "Standardized residual"


class ChartText(Struct, frozen=True):
    title: str
    alt: str
    x_label: str = ""
    y_label: str = ""
    note: str = ""
    name: str = ""  # for `Analysis.plot`


def format_axis_label(labels: Labels, column: str, is_log: bool = False) -> str:
    is_calendar = column in labels.dates or column in labels.years
    return labels.get_axis_label(column) + (", log scale" if is_log and not is_calendar else "")


def format_row_annotation(labels: Labels, row_index: int) -> str:
    prefix = "row " if labels.ids is None and not labels.redact else ""
    return prefix + labels.get_row_label(row_index)


def format_condition_legend(labels: Labels, column: str, value: float | str) -> str:
    text = value if isinstance(value, str) else labels.format_value(value, column)
    return f"{labels.get_column_label(column)}: {text}"


def abbreviate_season_level(level: str) -> str:
    return level[:3].removesuffix(":").replace("qua", f"Q{level[-1]}")


def describe_distribution(column_label: str, is_categorical: bool) -> ChartText:
    kind = "Rows in each category" if is_categorical else "Histogram"
    return ChartText("", f"{kind} of {column_label}", name=f"distribution:{column_label}")


def describe_redacted_cells(suppressed_share: float, chart_note: str) -> str:
    note = f"Darker cells hold more rows; those with fewer than {MIN_ROW_COUNT} are left blank"
    if suppressed_share:
        note += f" ({max(suppressed_share, 0.01):.0%} of rows)"
    return f"{note}. {chart_note.strip()}".strip()


def describe_effect_plot(
    model: Model, column: str, title: str, is_adjusted: bool, is_truncated: bool
) -> ChartText:
    labels = model.sample.labels
    if labels.redact:
        note = "Rows are adjusted for the other predictors." if is_adjusted else ""
    elif is_adjusted:
        note = "Each dot is one row, adjusted for the other predictors."
    else:
        note = "Each dot is one row."
    if is_truncated:
        note += " Only the highest and the lowest categories are shown."
    response, predictor = map(labels.get_column_label, (model.response, column))
    alt = f"{response} against {predictor}, with the fitted values"
    if column in model.factors:
        note += " Bars are 95% intervals."
        return ChartText(
            title, alt, y_label=labels.get_axis_label(column), note=note, name=f"effect:{column}"
        )
    return ChartText(title, alt, note=note, name=f"effect:{column}")


def describe_difference_plot(model: Model, column: str) -> ChartText:
    labels = model.sample.labels
    response, predictor = map(labels.get_column_label, (model.response, column))
    unit = (
        f"{response}, %"
        if model.transform.is_multiplicative
        else "percentage points"
        if model.glm
        else labels.get_axis_label(model.response)
    )
    return ChartText(
        f"Differences by {predictor}",
        f"Differences in {response} between pairs of categories of {predictor}",
        x_label=f"Difference in {unit}",
        note="Bars are 95% intervals that hold for all pairs at once. A bar that crosses zero "
        "shows no clear difference.",
    )


def format_pair(start: float | str, end: float | str) -> str:
    return f"{end} vs {start}"


def describe_residual_plot(assessment: Assessment, is_visible: bool) -> ChartText:
    flagged_title = (
        "Errors bend away from zero"
        if is_visible
        else "Against the fitted value, the missed shape barely shows"
    )
    return ChartText(
        _choose_title(assessment, "linearity", flagged_title, "Errors stay level"),
        "Residuals against fitted values, with a smooth curve",
        _format_fitted_label(assessment.model),
        _format_residual_label(assessment.model),
        name="residuals",
    )


def describe_scatter_plot(
    model: Model, column: str, correlation: float, is_nonlinear: bool
) -> ChartText:
    response, predictor = model.response_label, model.sample.labels.get_column_label(column)
    title = f"{response} against {predictor} alone: correlation {format_fixed(correlation)}"
    if is_nonlinear and len(model.formula.terms_by_predictor) == 1:
        title = f"{response} follows a curve in {predictor}"
    alt = f"{response} against {predictor}, with a straight line and a smooth curve"
    return ChartText(title, alt, y_label=response, name=f"scatter:{column}")


def describe_partial_residual_plot(
    predictor: str, *, is_ceres: bool, is_nonlinear: bool, is_visible: bool
) -> ChartText:
    others = "Allowing for the others"
    title = {
        (True, True): f"{others}, {predictor} has a curved effect",
        (True, False): f"The curve in {predictor} is hidden here by the model's other faults",
        (False, True): f"The bend in {predictor} seems to come from the model's other faults",
        (False, False): f"{others}, {predictor} shows no curve of its own that matters",
    }[is_nonlinear, is_visible]
    kind = "CERES" if is_ceres else "Component plus residual"
    return ChartText(
        title, f"{kind} plot for {predictor}", y_label=kind, name=f"partial_residuals:{predictor}"
    )


def describe_box_cox_plot(model: Model, power: float) -> ChartText:
    response = model.sample.labels.get_column_label(model.response)
    return ChartText(
        f"With these predictors, the best power of {response} is about {format_fixed(power)}",
        "The Box-Cox profile log likelihood, with the line that bounds its 95% interval",
        f"Power of {response} (0 is the logarithm, 1 no change)",
        "Log likelihood below the best",
        "Powers above the dashed line fit about equally well.",
        name="box_cox",
    )


def describe_scale_location_plot(assessment: Assessment, is_visible: bool) -> ChartText:
    flagged_title = (
        "Errors are not equally wide"
        if is_visible
        else "Against the fitted value, the uneven spread barely shows"
    )
    return ChartText(
        _choose_title(assessment, "equal_variance", flagged_title, "Errors keep an even width"),
        "Scale-location plot: the size of each residual against its fitted value",
        _format_fitted_label(assessment.model),
        "√ |standardized residual|",
        name="scale_location",
    )


def describe_variance_plot(
    assessment: Assessment, covariate: str, is_categorical: bool
) -> ChartText:
    model = assessment.model
    label, x_label = model.sample.labels.get_column_label(covariate), ""
    if covariate == FITTED_COVARIATE:
        label, x_label = f"fitted {model.response_label}", _format_fitted_label(model)
    title = _choose_title(
        assessment,
        "equal_variance",
        f"The errors' width changes with {label}",
        f"The errors' width holds across {label}",
    )
    alt, residual_label = f"Residuals against {label}", _format_residual_label(model)
    if is_categorical:
        return ChartText(title, alt, residual_label, label, name="variance")
    return ChartText(
        title,
        alt,
        x_label,
        residual_label,
        "The band should hold about 95% of rows.",
        name="variance",
    )


def describe_sequence_plot(assessment: Assessment, has_time_axis: bool) -> ChartText:
    titles = "Errors follow a pattern in order", "Errors show no pattern in order"
    return ChartText(
        _choose_title(assessment, "independence", *titles),
        "Residuals in the order of the rows",
        "" if has_time_axis else "Place in the table",
        _format_residual_label(assessment.model),
        name="sequence",
    )


def describe_lag_plot(model: Model, correlation: float) -> ChartText:
    return ChartText(
        f"Each residual against the one before: correlation {format_fixed(correlation)}",
        "Lag-1 plot of the residuals",
        "Previous residual",
        _format_residual_label(model),
        "The verdict's figure also allows for the fit and for other faults.",
        name="lag",
    )


def describe_correlogram(significant_count: int, lag_count: int) -> ChartText:
    verb = "lies" if significant_count == 1 else "lie"
    return ChartText(
        f"{significant_count} of {lag_count} autocorrelations {verb} beyond the range of chance",
        "Autocorrelations of the residuals, with a 95% band",
        "Rows apart",
        "Correlation",
        name="acf",
    )


def describe_seasonal_plot(model: Model, unit: str, extreme_level: str | None) -> ChartText:
    return ChartText(
        f"{capitalize_first(extreme_level or f'no {unit}')} stands out",
        f"Residuals by {unit}, with their averages",
        capitalize_first(unit),
        _format_residual_label(model),
        name="seasonal",
    )


def describe_qq_plot(assessment: Assessment, min_group_size: int | None) -> ChartText:
    titles = "Errors leave the normal line", "Errors keep to the normal line"
    return ChartText(
        _choose_title(assessment, "normality", *titles),
        "Normal Q-Q plot of the standardized residuals, with a pointwise 95% envelope",
        "Normal quantile",
        _STANDARDIZED_RESIDUAL,
        f"Each dot is the average of at least {min_group_size:,} rows." if min_group_size else "",
        name="qq",
    )


def describe_residual_histogram(assessment: Assessment) -> ChartText:
    redact = assessment.model.sample.labels.redact
    titles = "Their shape is not a bell curve", "Their shape is near a bell curve"
    curves = "the normal curve" if redact else "a kernel density and the normal curve"
    return ChartText(
        _choose_title(assessment, "normality", *titles),
        f"Histogram of the standardized residuals, with {curves}",
        _STANDARDIZED_RESIDUAL,
        "Density",
        f"Bars of fewer than {MIN_ROW_COUNT} rows are left out." if redact else "",
        name="histogram",
    )


def describe_leverage_plot(is_ok: bool, marked_count: int, has_contours: bool) -> ChartText:
    subject = "The marked rows pull" if marked_count > 1 else "The marked row pulls"
    return ChartText(
        "No row pulls the fit far by itself" if is_ok else f"{subject} the fit most",
        "Standardized residuals against leverage, with contours of Cook's distance",
        "Leverage",
        _STANDARDIZED_RESIDUAL,
        "Dashes mark Cook's distances of 0.5 and 1." if has_contours else "",
        name="leverage",
    )


def describe_added_variable_plot(model: Model, term: str, is_flagged: bool) -> ChartText:
    return ChartText(
        f"{'Marked rows pull on' if is_flagged else 'No row steers'} the slope for {term}",
        f"Added-variable plot for {term}",
        f"{term}, given the other terms",
        f"{model.response_label}, given them",
        name=f"added_variable:{term}",
    )


def describe_correlation_matrix(
    pair: Sequence[str], correlation: float, shown_count: int, predictor_count: int
) -> ChartText:
    is_truncated = shown_count < predictor_count
    return ChartText(
        f"{' and '.join(pair)} are the closest pair (correlation {format_fixed(correlation)})",
        "Pearson correlations between the numeric predictors",
        note=f"The {shown_count} most entangled predictors are shown." if is_truncated else "",
        name="correlations",
    )


def _choose_title(assessment: Assessment, check: str, flagged_title: str, ok_title: str) -> str:
    """Agree with the verdict, even where another violation leaves a pattern in the residuals."""
    verdict = assessment.verdicts[check]
    if verdict.is_flagged:
        return flagged_title
    if verdict.status == "not_assessed":
        return "Shown for reference; this could not be checked"
    causes = describe_root_causes(assessment, check)
    return f"The pattern here is a side effect of {causes[0]}" if causes else ok_title


def _format_fitted_label(model: Model) -> str:
    scale = {"logit": ", log odds", "log": ", logarithm"}[model.transform.form] if model.glm else ""
    return f"Fitted {model.response_label}{scale}"


def _format_residual_label(model: Model) -> str:
    if model.glm:
        return "Quantile residual"
    return "Weighted residual" if model.sample.weights_column else "Residual"
