"""Resolution of the decimal mark in 1,234 from the column, `--decimal` or the rest of the file."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from msgspec import Struct

from reportgen.data.column_format import ColumnFormat
from reportgen.data.formatting import quote_value, quote_values
from reportgen.data.notes import Note, NumberFeature, ValueNote
from reportgen.data.raw import DecimalMark, FloatArray, Mask, TextColumn, match_regex
from reportgen.data.values.dates import ParsedDates
from reportgen.data.values.numbers import ParsedNumbers


class AmbiguityError(Exception):
    """A column has two valid interpretations. This is an input error only if the column is used."""

    def __init__(self, message: str, example: str = "", setting: str | None = None) -> None:
        """`setting` names the setting that would resolve the ambiguity."""
        self.message, self.example, self.setting = message, example, setting

    def format_message(self, redact: bool) -> str:
        """A batch stores and mails its errors, so a redacted message quotes no cell."""
        return self.message if redact or not self.example else f"{self.message}. See {self.example}"


class FileFormat(Struct, frozen=True):
    """The decimal marks and date orders of a file's unambiguous columns."""

    decimal_marks: frozenset[DecimalMark]
    date_orders: frozenset[str]
    separator: str | None

    @classmethod
    def infer(
        cls, columns: Sequence[ParsedNumbers | ParsedDates | None], separator: str | None
    ) -> FileFormat:
        numbers = [column for column in columns if isinstance(column, ParsedNumbers)]
        dates = [c for c in columns if isinstance(c, ParsedDates) and len(c.candidates) == 1]
        return cls(
            frozenset(mark for n in numbers for mark in n.decimal_marks or _infer_from_grouping(n)),
            frozenset(order for column in dates for order in column.candidates if order),
            separator,
        )


def get_single_item[T](choices: Collection[T]) -> T | None:
    return next(iter(choices)) if len(choices) == 1 else None


def resolve_number_format(
    name: str,
    text: TextColumn,
    numbers: ParsedNumbers,
    file_format: FileFormat,
    index: pd.Index,
    option: DecimalMark | None,
    fitted: ColumnFormat | None,
) -> tuple[FloatArray, list[Note], ColumnFormat]:
    _validate_units(name, text, numbers, index)
    values, decimal_marks = numbers.values, numbers.decimal_marks
    features, warning = [*numbers.features], False
    if numbers.ambiguous_cells:
        decimal = _infer_decimal_mark(text, numbers, file_format, option, fitted)
        if decimal is None:
            raise AmbiguityError(
                f"the numbers in column {quote_value(name)} may have a decimal mark or a thousands "
                "separator; add --decimal point (1,234.5) or --decimal comma (1.234,5)",
                format_first_cell(text, next(iter(numbers.ambiguous_cells.values())), index),
                "decimal",
            )
        values, decimal_marks = numbers.apply_decimal_mark(decimal), decimal_marks | {decimal}
        if numbers.ambiguous_cells.keys() - {decimal}:
            is_point = decimal == "point"
            features.append(
                NumberFeature.COMMA_THOUSANDS if is_point else NumberFeature.POINT_THOUSANDS
            )
            # 1.234 among decimal commas may have been pasted in from elsewhere.
            warning = decimal == "comma" and not numbers.decimal_marks and option is None
    if "comma" in decimal_marks:
        is_mixed = len(decimal_marks) > 1
        features.append(
            NumberFeature.MIXED_DECIMAL_MARKS if is_mixed else NumberFeature.DECIMAL_COMMA
        )
        warning |= is_mixed
    percent = NumberFeature.PERCENT
    if fitted and fitted.span and _is_fitted_on_fractions(name, values, numbers, fitted):
        values, percent = values / 100, NumberFeature.PERCENT_AS_FRACTION
    arguments = (*dict.fromkeys(features), *(percent if u == "%" else u for u in numbers.units))
    note = Note(ValueNote.NUMBER_FORMAT, name, values=arguments, warning=warning)
    decimal = get_single_item(decimal_marks or file_format.decimal_marks)
    return values, [note] if arguments else [], ColumnFormat(numbers.kind, decimal)


def _is_fitted_on_fractions(
    name: str, values: FloatArray, numbers: ParsedNumbers, fitted: ColumnFormat
) -> bool:
    """Return whether 20% in new rows corresponds to 0.2 in the fitted data, and not to 20."""
    assert fitted.span is not None
    nonzero = values[np.isfinite(values) & (values != 0)]
    if not len(nonzero) or {numbers.kind, fitted.kind} != {"number", "percent"}:
        return False
    low, high = fitted.span
    fits_unscaled, fits_as_fraction, fits_as_percent = (
        ((low <= scaled) & (scaled <= high)).mean() > 0.5
        for scaled in (nonzero, nonzero / 100, nonzero * 100)
    )
    if fitted.kind == "percent":
        if fits_as_percent and not fits_unscaled and np.abs(nonzero).max() <= 1:
            raise AmbiguityError(
                f"column {quote_value(name)} held percentages in the fit, but here it seems "
                "to hold fractions; write them with a percent sign, as in 20%"
            )
        return False
    max_magnitude = max(abs(low), abs(high))
    if np.median(np.abs(nonzero)) > 10 * max_magnitude and max_magnitude < 10:
        return True
    if max_magnitude <= 2 and fits_unscaled == fits_as_fraction:
        raise AmbiguityError(
            f"column {quote_value(name)} had no percent signs in the fit, so 20% may be 20 or 0.2; "
            "write plain numbers, as in the fit"
        )
    return bool(max_magnitude <= 2 and fits_as_fraction)


def _infer_decimal_mark(
    text: TextColumn,
    numbers: ParsedNumbers,
    file_format: FileFormat,
    option: DecimalMark | None,
    fitted: ColumnFormat | None,
) -> DecimalMark | None:
    if len(numbers.decimal_marks) == 1:
        return next(iter(numbers.decimal_marks))
    if option or numbers.decimal_marks:
        return option
    by_magnitude = _infer_from_other_cells(text, numbers)
    evidence = [by_magnitude, _infer_from_grouping(numbers), file_format.decimal_marks]
    if fitted:
        evidence.append(_infer_from_magnitude(numbers, np.array(fitted.span or [])))
        evidence.append({fitted.decimal} if fitted.decimal else set())
    for decimal_marks in evidence:
        if len(decimal_marks) == 1:
            return next(iter(decimal_marks))
    if "comma" in numbers.ambiguous_cells or (by_magnitude and text.is_stored_number is not None):
        return None
    if "point" in file_format.decimal_marks:
        return "point"
    # 1.234 is a decimal unless the format looks European: semicolon delimiters, or 950 and
    # 1.200 in one column, where a program that writes decimals would have put 950.000 or 1.2.
    is_padded = match_regex(text.cells, r"\.\d\d0\D*$").any()
    is_european_format = (
        file_format.separator == ";"
        or "€" in numbers.units
        or (_has_hundreds(numbers) and is_padded)
    )
    return None if is_european_format else "point"


def _infer_from_other_cells(text: TextColumn, numbers: ParsedNumbers) -> set[DecimalMark]:
    """Infer the decimal mark from a workbook's numeric cells, or a majority of unambiguous ones."""
    others = numbers.values[~numbers.is_ambiguous & np.isfinite(numbers.values)]
    has_numeric_cells = text.is_stored_number is not None and text.is_stored_number.any()
    is_majority = len(others) >= 2 * numbers.is_ambiguous.sum()
    if has_numeric_cells or (is_majority and len(np.unique(others[:1000])) >= 5):
        return _infer_from_magnitude(numbers, others[others != 0])
    return set()


def _infer_from_magnitude(numbers: ParsedNumbers, reference: FloatArray) -> set[DecimalMark]:
    """Return the decimal marks that put the ambiguous cells within 10x of `reference`."""
    if not len(reference):
        return set()
    spans_zero = len(reference) == 2 and reference.prod() < 0
    low, high = 0 if spans_zero else np.abs(reference).min(), np.abs(reference).max()
    marks: tuple[DecimalMark, ...] = ("point", "comma")
    candidates = {mark: numbers.apply_decimal_mark(mark)[numbers.is_ambiguous] for mark in marks}
    return {mark for mark in marks if low / 10 <= np.median(np.abs(candidates[mark])) <= high * 10}


def _infer_from_grouping(numbers: ParsedNumbers) -> set[DecimalMark]:
    """950 alongside 1,200, or a dollar sign, implies that the comma separates thousands."""
    if numbers.ambiguous_cells.keys() != {"comma"}:
        return set()
    return {"point"} if numbers.units.keys() & {"$", "£"} or _has_hundreds(numbers) else set()


def _has_hundreds(numbers: ParsedNumbers) -> bool:
    """Return whether the cells without a separator reach 100 but not 1000."""
    unmarked = np.abs(numbers.values[~numbers.is_ambiguous])
    return bool((unmarked >= 100).any() and not (unmarked >= 1000).any())


def _validate_units(name: str, text: TextColumn, numbers: ParsedNumbers, index: pd.Index) -> None:
    for unit, cells in numbers.units.items():
        if unit.upper() in ("CR", "DR") and (~cells & (np.abs(numbers.values) > 0)).any():
            raise AmbiguityError(
                f"column {quote_value(name)} marks debits or credits, and either may be the "
                "negative "
                "one; write the amounts with a minus sign instead",
                format_first_cell(text, cells, index),
            )
    if len(numbers.units) > 1:
        raise AmbiguityError(
            f"column {quote_value(name)} mixes the units {quote_values(numbers.units)}; "
            "convert it to one"
        )
    if (percent := numbers.units.get("%")) is not None:
        magnitude = np.abs(numbers.values)
        unmarked = ~percent & (magnitude > 0)
        if unmarked.any() and magnitude[unmarked].max() <= 1 and (magnitude[percent] > 1).any():
            raise AmbiguityError(
                f"column {quote_value(name)} mixes percentages with fractions; write them "
                "all in one way",
                format_first_cell(text, unmarked, index),
            )


def format_first_cell(text: TextColumn, mask: Mask, index: pd.Index) -> str:
    indices = np.flatnonzero(mask)[:1]
    return f"{quote_value(text.get_strings(indices)[0])} (row {index[int(indices[0])]})"
