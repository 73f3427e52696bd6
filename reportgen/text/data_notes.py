"""Sentences for the read log: dropped rows, and notes on values and on the use of columns."""

from reportgen.data.formatting import (
    format_count,
    format_row_numbers,
    format_truncated_list,
    quote_value,
    quote_values,
)
from reportgen.data.notes import (
    DroppedRows,
    DropReason,
    Exclusion,
    Note,
    NumberFeature,
    UsageNote,
    ValueNote,
)
from reportgen.text.layout_notes import describe_layout_detail, describe_layout_note

_DROP_REASONS = {
    DropReason.AGGREGATE: "a total or other summary of rows",
    DropReason.SECOND_TABLE: "in another table below the first",
    DropReason.MISSING_VALUE: "no value for {}",
    DropReason.ZERO_WEIGHT: "a weight of zero in {}",
    DropReason.UNMET_CONDITION: "outside the condition {}",
    DropReason.UNKNOWN_CONDITION: "a missing value in the condition {}",
    DropReason.TEST_ROW: "set aside to compare with the model, as {}",
}
# The first field is the quoted column name; the arguments of the note follow.
_VALUE_NOTES = {
    ValueNote.MISSING_MARKERS: "In {}, {} was read as missing.",
    ValueNote.DECLARED_MISSING: "In {}, the codes given with --missing were read as missing.",
    ValueNote.INFINITE_VALUES: "In {}, infinite values were read as missing.",
    ValueNote.SUSPECTED_MISSING_CODE: (
        "In {}, a value that looks like a code for a missing one was used as a number."
    ),
    ValueNote.MOSTLY_MISSING: (
        "{} is missing in {:,} of the table's {}, and a model that uses it loses them."
    ),
    ValueNote.UNPARSED_NUMBERS: (
        "{} holds numbers; its cells that are not numbers were read as missing."
    ),
    ValueNote.UNPARSED_DATES: "{} holds dates; its cells that are not dates were read as missing.",
    ValueNote.NUMBER_FORMAT: "In {}, {}.",
    ValueNote.YEAR_PERIODS: "{} was read as {}, in years, so the middle of 2020 is 2020.5.",
    ValueNote.SERIAL_DATES: "In {}, numbers were read as a spreadsheet's serial dates.",
    ValueNote.DATE_ORDER: "In {}, dates were read {}.",
    ValueNote.DATE_ORDER_MISMATCH: "In {}, dates that do not fit that order were read as missing.",
    ValueNote.DATE_INTERVALS: "In {}, each interval was read as its start.",
    ValueNote.SWAPPED_DAY_AND_MONTH: (
        "In {}, a spreadsheet had swapped some days and months; that was undone."
    ),
    ValueNote.TWO_DIGIT_YEARS: "In {}, two-digit years were read as in the {}.",
    ValueNote.NA_IS_LEVEL: "In {}, NA is a category; if it means missing, add --missing NA.",
    ValueNote.CASE_SENSITIVE_LEVELS: (
        "In {}, short codes that differ only in case are different levels."
    ),
    ValueNote.MERGED_LEVELS: (
        "In {}, spellings that differ only in case, spaces or a stop are one level."
    ),
    ValueNote.TRIMMED_LEVELS: "In {}, spaces around the values were ignored.",
    ValueNote.CATEGORY_CODES: "{} holds codes, so each value is a category.",
    ValueNote.COLLIDING_CODES: (
        "In {}, codes that differ in a closing zero are different categories."
    ),
}
_NUMBER_FEATURES = {
    NumberFeature.COMMA_THOUSANDS: "commas separate thousands",
    NumberFeature.POINT_THOUSANDS: "points separate thousands",
    NumberFeature.DECIMAL_COMMA: "the decimal mark is a comma",
    NumberFeature.MIXED_DECIMAL_MARKS: "both comma and point are decimal marks",
    NumberFeature.PARENTHESES: "brackets mean a negative number",
    NumberFeature.DASH_FOR_CENTS: "a dash in place of the cents means a whole amount",
    NumberFeature.FOOTNOTES: "footnote marks were ignored",
    NumberFeature.MULTIPLIERS: "marks of thousands, millions and billions were multiplied out",
    NumberFeature.PERCENT: "5% is read as 5",
    NumberFeature.PERCENT_AS_FRACTION: "5% is read as 0.05",
    NumberFeature.FISCAL_YEARS: "years such as 1998/99 were read as the year in which they begin",
    NumberFeature.TIME_WITH_SECONDS: "times were read as hours, so half past one is 1.5",
    NumberFeature.TIME_WITHOUT_SECONDS: (
        "times were read as hours (minutes, if they are minutes and seconds), "
        "so half past one is 1.5"
    ),
}
_DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_UNORDERED = "The rows were not checked in order of time, because "
_USAGE_NOTES = {
    UsageNote.EXPLICIT_TIME: "Rows are taken in order of {!r}{}.",
    UsageNote.DETECTED_TIME: (
        "Rows are taken in order of {!r}, which evidently holds dates or years{}."
    ),
    UsageNote.INCOMPLETE_TIME: (
        _UNORDERED + "{!r} has gaps; --time would use it and leave those rows out."
    ),
    UsageNote.AMBIGUOUS_TIME: (
        _UNORDERED + "the dates in {!r} may be day first or month first; --date-order settles that."
    ),
    UsageNote.WEIGHTS: "Rows are weighted by {!r}, read as inverse variances.",
    UsageNote.DATE_PREDICTOR: "{!r} enters the model as days since 1 January 1970.",
}
_EXCLUSIONS = {
    Exclusion.AMBIGUOUS: "it can be read in more than one way (name it in the formula to see how)",
    Exclusion.EMPTY: "it is empty",
    Exclusion.MOSTLY_MISSING: "it is missing in {:.0%} of the rows",
    Exclusion.TOO_FEW_COMPLETE_ROWS: (
        "its gaps, with those of other columns, would cost most of the rows"
    ),
    Exclusion.DATES: "it holds dates (--time uses them to order the rows)",
    Exclusion.CONSTANT: "it has the same value in every row",
    Exclusion.IDENTIFIER: "it identifies or numbers the rows",
    Exclusion.TOO_MANY_LEVELS: "it is text with {:,} different values",
}


def describe_drop_reason(dropped: DroppedRows) -> str:
    """Return a phrase that quotes no cell, and so needs no redaction."""
    return _DROP_REASONS[dropped.reason].format(dropped.column)


def describe_note(note: Note, redact: bool = False) -> str:
    """Return the note's sentences, with its rows and cells unless `redact`."""
    sentence = _describe_kind(note)
    return sentence if redact else f"{sentence} {_describe_detail(note)}".rstrip()


def _describe_kind(note: Note) -> str:
    match note.kind:
        case ValueNote():
            return _VALUE_NOTES[note.kind].format(quote_value(note.column), *_format_values(note))
        case UsageNote():
            name, *series = note.values
            suffix = f", as one series for each {series[0]!r}" if any(series) else ""
            return _USAGE_NOTES[note.kind].format(name, suffix)
        case Exclusion():
            name, *values = note.values
            reason = _EXCLUSIONS[note.kind].format(*values)
            return f"{quote_value(name)} is not used as a predictor: {reason}."
    return describe_layout_note(note)


def _format_values(note: Note) -> tuple[object, ...]:
    values = note.values
    match note.kind:
        case ValueNote.MISSING_MARKERS:
            return (" or ".join(map(quote_value, values)),)
        case ValueNote.MOSTLY_MISSING:
            return values[0], format_count(values[1], "row")
        case ValueNote.NUMBER_FORMAT:
            phrases = (_NUMBER_FEATURES.get(v, f"the unit {v} was dropped") for v in values)
            return ("; ".join(phrases),)
        case ValueNote.DATE_ORDER:
            return (_DATE_ORDERS[values[0]],)
        case ValueNote.TWO_DIGIT_YEARS:
            return (" and ".join(f"{century}00s" for century in values),)
    return values


def _describe_detail(note: Note) -> str:
    detail, rows = note.detail, note.rows
    if not detail:
        return format_row_numbers(rows) if rows else ""
    match note.kind:
        case ValueNote.SUSPECTED_MISSING_CODE:
            code = f"{detail[0]:.10g}"
            return f"If {code} is a code, add --missing={code}. {format_row_numbers(rows)}"
        case ValueNote.UNPARSED_NUMBERS | ValueNote.UNPARSED_DATES | ValueNote.DATE_ORDER_MISMATCH:
            cells = (
                f"row {row}: {quote_value(cell)}" for row, cell in zip(rows, detail, strict=True)
            )
            return f"R{format_truncated_list(cells, len(rows))[1:]}."
        case ValueNote.TWO_DIGIT_YEARS:
            return f"They run from {detail[0]} to {detail[1]}."
        case ValueNote.CASE_SENSITIVE_LEVELS:
            return f"{quote_values(detail)}."
        case ValueNote.MERGED_LEVELS:
            levels = (" = ".join(dict.fromkeys(map(quote_value, variants))) for variants in detail)
            return f"{format_truncated_list(levels, len(detail))}."
    return describe_layout_detail(note)
