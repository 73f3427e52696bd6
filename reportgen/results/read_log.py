"""The dropped rows and the data notes that apply to an analysis."""

from reportgen.data.columns import find_column
from reportgen.data.notes import DroppedRows, Note, UsageNote
from reportgen.data.table import Table
from reportgen.model.order import detect_time_columns
from reportgen.model.row_expressions import list_expression_columns
from reportgen.results.analysis_result import AnalysisResult


def collect_dropped_rows(analysis: AnalysisResult) -> tuple[DroppedRows, ...]:
    return (*analysis.inputs.table.dropped_rows, *analysis.specified.model.sample.dropped)


def collect_data_notes(analysis: AnalysisResult) -> list[Note]:
    """Return the notes on the whole table and on the columns that the model uses."""
    model, table = analysis.specified.model, analysis.inputs.table
    sample, order, settings = model.sample, model.sample.order, analysis.settings
    used = {
        *model.formula.names,
        *filter(None, [order.time_column, sample.cluster_column]),
        *sample.weight_inputs,
        *(
            find_column(table, name)
            for name in list_expression_columns(settings.where, settings.test_where)
        ),
    }
    notes = [note for note in table.notes if note.column is None or note.column in used]
    if order.time_column:
        kind = UsageNote.EXPLICIT_TIME if analysis.settings.time else UsageNote.DETECTED_TIME
        notes.append(Note(kind, values=(order.time_column, order.series_column)))
    else:
        notes += _list_unusable_time_notes(table, used)[:1]
    if sample.weights_column:
        notes.append(Note(UsageNote.WEIGHTS, values=(sample.weights_column,)))
    for name in sorted(sample.labels.dates & model.numeric_predictors.keys()):
        notes.append(Note(UsageNote.DATE_PREDICTOR, values=(name,)))
    return [*notes, *analysis.notes]


def _list_unusable_time_notes(table: Table, used: set[str]) -> list[Note]:
    """Return a warning for each time column that has missing or ambiguous values."""
    incomplete = detect_time_columns(table.frame, used)
    ambiguous = (
        name for name, setting in table.missing_settings.items() if setting == "date_order"
    )
    return [
        *(Note(UsageNote.INCOMPLETE_TIME, values=(name,), warning=True) for name in incomplete),
        *(Note(UsageNote.AMBIGUOUS_TIME, values=(name,), warning=True) for name in ambiguous),
    ]
