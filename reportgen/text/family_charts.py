"""The text of the charts of a binomial or count model."""

from reportgen.checks.assessment import Assessment
from reportgen.model.model import Model
from reportgen.text.charts import ChartText
from reportgen.text.families import describe_event

EXPECTED_LEGEND = "expected by the model"


def format_probability_label(model: Model) -> str:
    return f"Chance of {describe_event(model)}, %"


def describe_probability_plot(model: Model, column: str) -> str:
    is_adjusted = len(model.formula.terms_by_predictor) > 1
    suffix = ", adjusted for the other predictors." if is_adjusted else "."
    if column in model.factors:
        return f"Dots are chances and bars their 95% intervals{suffix}"
    return f"Each dot is the share observed in a group of similar rows{suffix}"


def describe_calibration_plot(assessment: Assessment) -> ChartText:
    is_flagged = assessment.verdicts["linearity"].is_flagged
    return ChartText(
        "Predicted chances against what happened"
        if is_flagged
        else "Predicted chances match what happened",
        "Calibration plot: observed against predicted percentages",
        "Predicted chance, %",
        "Observed share, %",
        "Each dot is a group of rows. The band should hold about 95% of the dots.",
        name="calibration",
    )


def describe_binned_residual_plot(model: Model, column: str, is_nonlinear: bool) -> ChartText:
    label = model.sample.labels.get_column_label(column)
    return ChartText(
        f"The model misses a curve in {label}" if is_nonlinear else f"Errors across {label}",
        f"Binned residuals against {label}",
        y_label="Excess, in standard errors",
        note="Each dot is a group of rows. The band should hold about 95% of the dots.",
        name=f"binned_residuals:{column}",
    )


def describe_frequency_plot(assessment: Assessment) -> ChartText:
    model, is_flagged = assessment.model, assessment.verdicts["equal_variance"].is_flagged
    return ChartText(
        "Counts are not spread as expected" if is_flagged else "Counts are spread as expected",
        "Observed and expected frequencies of each count",
        model.sample.labels.get_axis_label(model.response),
        "Share of rows, %",
        "Bars are observed. The largest counts are left out.",
        name="frequencies",
    )
