"""The text of the tables of holdout scores and predictions."""

import math

import pandas as pd

from reportgen.core import formatting
from reportgen.core.labels import format_row_label
from reportgen.data.columns import get_column_labels, has_column
from reportgen.data.table import Table
from reportgen.model.irls import Solution
from reportgen.results.analysis_result import AnalysisResult
from reportgen.text.families import describe_event, format_probability
from reportgen.text.gates import MODEL_TITLES
from reportgen.text.recommendation import format_r2
from reportgen.text.tables import MODEL_HEADINGS, TableText

TITLE = "Predictions"
_MAX_ROW_COUNT = 25


def describe_scores(analysis: AnalysisResult) -> TableText:
    scores, table = analysis.scores, analysis.inputs.test
    assert table
    rows = [
        (
            MODEL_HEADINGS[key],
            f"{score.rows:,}",
            formatting.format_number(score.rmse),
            formatting.format_number(score.mae),
            format_r2(score.r2),
            formatting.format_percent(score.coverage),
        )
        for key, score in scores.items()
    ]
    note = "RMSE and MAE, the mean absolute error, are in original units."
    skipped = {reason: n for score in scores.values() for reason, n in score.skipped.items()}
    for reason, count in skipped.items():
        note += f" {formatting.format_count(count, 'row')} not scored: {reason}."
    if "recommended" in scores and scores["recommended"].rmse > scores["specified"].rmse:
        note += " On these rows the recommended model has the larger RMSE."
    headings = "Model", "Rows", "RMSE", "MAE", "R²", "Inside 95% interval"
    return TableText(f"Scores on held-out data: {table.name}", headings, rows, note)


def describe_predictions(analysis: AnalysisResult, predictions: pd.DataFrame) -> TableText:
    table, result = analysis.inputs.predict, analysis.get_prediction_model()
    assert table
    labels = _format_row_labels(table, [analysis.settings.id, *result.predictor.columns])
    rows = [
        (label, *_format_prediction(row), row["note"])
        for label, (_, row) in zip(labels, predictions.head(_MAX_ROW_COUNT).iterrows(), strict=True)
    ]
    model_title = MODEL_TITLES["recommended" if result is analysis.recommended else "specified"]
    total = formatting.format_count(len(predictions), "row")
    note = (
        f"From {model_title}. Outside the data's range, and so untested: "
        f"{int(predictions['extrapolated'].sum()):,} of {total}."
    )
    if len(predictions) > _MAX_ROW_COUNT:
        note += f" The first {_MAX_ROW_COUNT} are shown; reportgen predict writes them all."
    response = result.model.sample.labels.get_axis_label(result.model.response)
    headings = "Row", "Median", "Mean", "95% for the median", "95% for one case", "Note"
    if glm := result.model.glm:
        is_binomial = result.model.family.name == "binomial"
        response = f"chance of {describe_event(result.model)}" if is_binomial else response
        headings = "Row", "Median", "Mean", "95% for the mean", "95% for one case", "Note"
        rows = [
            (label, *_format_discrete_prediction(row, glm.solution), row["note"])
            for label, (_, row) in zip(labels, predictions.iterrows(), strict=False)
        ]
    return TableText(f"Predicted {response} for {table.name}", headings, rows, note)


def _format_discrete_prediction(row: pd.Series, solution: Solution) -> tuple[str, ...]:
    if math.isnan(row["mean"]):
        return formatting.NOT_AVAILABLE, formatting.NOT_AVAILABLE, "", ""
    means, limits = row[["mean", "mean_ci_low", "mean_ci_high"]], row[["pi_low", "pi_high"]]
    if solution.family.name != "binomial":
        mean, low, high = map(formatting.format_number, means)
        cases = " to ".join(f"{limit:,.0f}" for limit in limits)
        return f"{row['median']:,.0f}", mean, f"{low} to {high}", cases
    mean, low, high = map(format_probability, means)
    cases = " to ".join(map(formatting.format_percent, limits))
    if solution.is_bernoulli:
        cases = " or ".join(dict.fromkeys("yes" if limit else "no" for limit in limits))
    return formatting.NOT_AVAILABLE, mean, f"{low} to {high}", cases


def _format_row_labels(table: Table, names: list[str | None]) -> list[str]:
    """Label each row by its index and its values in the first three columns of `names`."""
    columns = [name for name in dict.fromkeys(names) if name and has_column(table, name)]
    values = {
        name: get_column_labels(table, name).head(_MAX_ROW_COUNT).fillna("–")
        for name in columns[:3]
    }
    return [
        f"{format_row_label(row)}: {', '.join(f'{name} {v.iloc[i]}' for name, v in values.items())}"
        for i, row in enumerate(table.frame.index[:_MAX_ROW_COUNT])
    ]


def _format_prediction(row: pd.Series) -> tuple[str, ...]:
    if math.isnan(median := row["median"]):
        return formatting.NOT_AVAILABLE, formatting.NOT_AVAILABLE, "", ""
    decimals = (
        0 if math.isinf(median) else formatting.choose_decimals(median, row.ci_low, row.ci_high)
    )

    def format_cell(name: str) -> str:
        if math.isinf(row[name]):
            return "unbounded"
        return formatting.format_fixed(row[name], decimals, formatting.FLOAT_DIGITS)

    intervals = (f"{format_cell(f'{k}_low')} to {format_cell(f'{k}_high')}" for k in ("ci", "pi"))
    return format_cell("median"), format_cell("mean"), *intervals
