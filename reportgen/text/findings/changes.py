"""The sentences on what changed since an earlier report."""

from collections.abc import Iterator

from reportgen.core.disclosure import MIN_ROW_COUNT
from reportgen.core.formatting import capitalize_first, format_count, format_list, format_number
from reportgen.model.model import Model
from reportgen.record.changes import ChangesRecord, EffectChange
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.effects import Effect
from reportgen.text.charts import ChartText
from reportgen.text.checks import list_check_texts
from reportgen.text.deviations import describe_deviation, format_value_pair
from reportgen.text.effect_phrases import describe_comparison, describe_condition
from reportgen.text.findings.base import Finding
lazy from reportgen.results.changes.compare import Changes

EXPECTED_LEGEND = "expected"
LEVEL_CATEGORIES = ("Expected", "Actual")
_MAX_DESCRIBED_EFFECTS = 2


def find_changes(analysis: AnalysisResult) -> Iterator[Finding]:
    changes, period = analysis.changes, analysis.period
    if not changes or not changes.record.is_changed:
        return
    if period and any(row.period == period.end for row in period.unusual_rows):
        return  # the finding on the latest period leads, and is more specific
    headline = f"Since last time, {_list_changes(changes.record, analysis.reported.model)}"
    yield Finding(
        "change",
        headline=headline,
        lead=f"{headline}.",
        advice="Find out what changed since last time: the process, or how it is measured.",
    )


def summarize_changes(changes: Changes, model: Model) -> str:
    """One line for a batch's index."""
    record = changes.record
    if record.is_changed:
        return capitalize_first(_list_changes(record, model))
    if record.level:
        return "Nothing has changed beyond chance"
    has_new_rows = record.new_rows or record.skipped_rows
    return "The new rows cannot be compared" if has_new_rows else "No new rows"


def _list_changes(record: ChangesRecord, model: Model) -> str:
    labels = model.sample.labels
    response, clauses = labels.get_column_label(model.response), []
    if record.level and record.level.is_changed:
        deviation = describe_deviation(record.level.actual, record.level.expected, model)
        clauses.append(f"{response} is {deviation}")
    if columns := dict.fromkeys(each.column for each in record.effects if each.is_changed):
        names = format_list(map(labels.get_column_label, columns), 3)
        clauses.append(f"the link between {response} and {names} has changed")
    return ", and ".join(clauses)


def describe_changes(analysis: AnalysisResult) -> tuple[str, ...]:
    """The paragraphs of "Since last time"."""
    if not (changes := analysis.changes):
        return ()
    record, model = changes.record, analysis.reported.model
    changed = sorted(
        (pair for pair in zip(record.effects, changes.effects, strict=True) if pair[0].is_changed),
        key=lambda pair: pair[0].p,
    )
    sentences = [_describe_level(record, model)]
    sentences += [_describe_effect(*pair, model) for pair in changed[:_MAX_DESCRIBED_EFFECTS]]
    if omitted_count := len(changed[_MAX_DESCRIBED_EFFECTS:]):
        sentences.append(f"The record lists {format_count(omitted_count, 'more changed effect')}.")
    if record.level and not record.effects:
        sentences.append("The new rows are too few or too alike to compare effects.")
    if record.skipped_rows and record.baseline.predictor:
        count = (
            "some rows" if model.sample.labels.redact else format_count(record.skipped_rows, "row")
        )
        sentences.append(f"The earlier model cannot predict {count}, as in a new category.")
    return tuple(filter(None, (" ".join(sentences), _describe_verdicts(record))))


def describe_changes_chart(changes: Changes, model: Model, is_dated: bool) -> ChartText:
    labels = model.sample.labels
    response = labels.get_column_label(model.response)
    if labels.redact:
        note = "The bar is the range that chance allows."
    else:
        shared = " and grey ones were in the earlier report" * bool(changes.record.shared_rows)
        note = f"Orange dots are new rows{shared}. The line is the earlier model."
    return ChartText(
        f"Actual against expected {response}",
        f"The new rows' {response}, and what the earlier report's model expects",
        x_label=""
        if is_dated or labels.redact
        else f"Expected {labels.get_axis_label(model.response)}",
        y_label=labels.get_axis_label(model.response),
        note=note,
    )


def _describe_level(record: ChangesRecord, model: Model) -> str:
    report, level = f"the report of {record.baseline.date}", record.level
    if record.baseline.predictor is None:
        return f"The figures cannot be compared, since {report} withholds its model."
    if level is None:
        if record.new_rows:
            return f"Fewer than {MIN_ROW_COUNT} rows are new since {report}; they are withheld."
        return f"There are no new rows to compare with {report}."
    actual, expected = format_value_pair(level.actual, level.expected, model)
    predictor = record.baseline.predictor
    is_mean = predictor.scale.form == "none" or predictor.family != "gaussian"
    verb = "was" if record.new_rows == 1 else "averaged" if is_mean else "was typically"
    rows = "the new row" if record.new_rows == 1 else f"the {record.new_rows:,} new rows"
    opening = "" if record.is_changed else "Nothing has changed beyond chance. "
    return (
        f"{opening}In {rows}, {model.sample.labels.get_column_label(model.response)} {verb} "
        f"{actual}, where {report} leads one to expect {expected}: a gap "
        f"{'too large for' if level.is_changed else 'within'} chance."
    )


def _describe_effect(change: EffectChange, effect: Effect, model: Model) -> str:
    labels = model.sample.labels

    def format_size(size: float) -> str:
        sign = "+" * (size > 0)
        if change.unit == "share":
            return f"{sign}{format_number(100 * size, 2)}%"
        return sign + labels.format_difference(format_number(size), model.response)

    parts = describe_condition(effect, labels), describe_comparison(effect, labels)
    return capitalize_first(
        f"{', '.join(filter(None, parts))} now goes with "
        f"{format_size(change.after)} in {labels.get_column_label(model.response)}, against "
        f"{format_size(change.before)} before."
    )


def _describe_verdicts(record: ChangesRecord) -> str:
    titles = {check.name: check.plain_title for check in list_check_texts()}
    items = [
        f"“{titles[each.check]}” from {each.before} to {each.after}".replace("_", " ")
        for each in record.verdicts
    ]
    return f"Checks that differ: {'; '.join(items)}.".replace(" ok", " OK") if items else ""
