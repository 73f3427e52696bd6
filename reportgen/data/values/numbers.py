"""Parsing of formatted numbers, such as 1.234,5 and $1,200 and (35) and 12%."""

import re
from copy import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, field

from reportgen.data.column_format import ColumnKind
from reportgen.data.notes import NumberFeature
from reportgen.data.raw import (
    DecimalMark,
    FloatArray,
    Mask,
    TextColumn,
    encode_dictionary,
    match_regex,
    sample_cells,
    to_mask,
)
from reportgen.data.values.amounts import CURRENCY, expand_omitted_cents, extract_multipliers
from reportgen.data.values.missing import is_missing_marker

_GROUPING = "[ '’\xa0\u202f\u2009]"
_EXPONENT = r"([eE][-+]?\d+)?"
_NUMBER_PATTERNS: dict[DecimalMark, str] = {
    "point": rf"^[-+]?((\d+|[1-9]\d{{0,2}}((,\d\d)*,\d{{3}}|(,\d{{3}})+|({_GROUPING}\d{{3}})+))"
    rf"(\.\d*)?|\.\d+){_EXPONENT}$",
    "comma": rf"^[-+]?((\d+|[1-9]\d{{0,2}}((\.\d{{3}})+|({_GROUPING}\d{{3}})+))"
    rf"(,\d+)?|,\d+){_EXPONENT}$",
}
_AMBIGUOUS_NUMBER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_UNAMBIGUOUS_POINT = r"\.(\d{0,2}|\d{4,})$|^[-+]?(0?|\d{4,})\.|\..*[eE]"
_PARTS = (
    rf"^(?P<before>\D*?)(?P<digits>[.,]?\d(?:(?:[\d.,]|{_GROUPING})*\d)?(?:[eE][-+]?\d+)?)"
    r"(?P<after>\D*|\s?\[\d\])$"
)
_AFFIXES = re.compile(
    rf"(?P<before>[-+(]*)(?P<currency>{CURRENCY})?(?P<inside>[-+(]?)0\.?(?P<closed>\)?)"
    rf"(?P<unit>{CURRENCY}|[%‰]|[CD][Rr]|(?P<word>°?[^\W\d_¹²³]{{1,6}}[²³]?(/\w{{1,4}})?|°))?(?P<after>[-)]?)"
    r"(?P<footnote>[*†‡¹²³⁴⁵⁶⁷⁸⁹]+|\[\w\])?"
)


class _Affixes(NamedTuple):
    sign: float = np.nan  # NaN if the affixes are invalid
    unit: str = ""
    is_word: bool = False
    has_footnote: bool = False


class ParsedNumbers(Struct, frozen=True):
    """A numeric column, with 1,234 and 1.234 provisionally parsed as decimals."""

    values: FloatArray
    decimal_marks: frozenset[DecimalMark] = frozenset()  # from the unambiguous cells
    ambiguous_cells: dict[DecimalMark, Mask] = field(default_factory=dict)  # by separator
    units: dict[str, Mask] = field(default_factory=dict)
    unparsed: Mask | None = None
    features: tuple[NumberFeature, ...] = ()
    is_plain: bool = False
    kind: ColumnKind = "number"

    @property
    def is_ambiguous(self) -> Mask:
        return np.asarray(np.logical_or.reduce(list(self.ambiguous_cells.values())))

    def apply_decimal_mark(self, decimal: DecimalMark) -> FloatArray:
        thousands = self.ambiguous_cells.get("comma" if decimal == "point" else "point")
        if thousands is None:
            return self.values
        values = self.values.copy()
        values[thousands] = np.round(values[thousands] * 1000)
        return values


def parse_numbers(text: TextColumn) -> ParsedNumbers | None:
    """Parse a column whose missing-value markers are already null. Return None if it is text."""
    return parse_plain_numbers(text) or _parse_formatted_numbers(text)


def parse_plain_numbers(text: TextColumn) -> ParsedNumbers | None:
    """Parse a column of unformatted float literals (the fast path), or return None."""
    try:
        text.cells.slice(0, 500).cast(pa.float64())  # a failing cast is slow, so fail early
        values = np.asarray(text.cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    text_cells = (
        text.cells if text.is_stored_number is None else text.cells.filter(~text.is_stored_number)
    )
    if any(
        cell and re.search(_UNAMBIGUOUS_POINT, cell) for cell in text_cells.slice(0, 20).to_pylist()
    ):
        return ParsedNumbers(values, frozenset({"point"}), is_plain=True)
    has_point = to_mask(pc.match_substring(text.cells, "."))
    has_point = has_point if text.is_stored_number is None else has_point & ~text.is_stored_number
    if not has_point.any():
        return ParsedNumbers(values, is_plain=True)
    if match_regex(text_cells, _UNAMBIGUOUS_POINT).any():
        return ParsedNumbers(values, frozenset({"point"}), is_plain=True)
    return ParsedNumbers(values, ambiguous_cells={"point": has_point}, is_plain=True)


def _parse_formatted_numbers(text: TextColumn) -> ParsedNumbers | None:
    sampled_cells = [cell for cell in sample_cells(text.cells) if not is_missing_marker(cell)]
    if (
        sum(bool(re.match(r"\W*(\w{1,3}\W+)?\d", cell)) for cell in sampled_cells)
        < len(sampled_cells) / 5
    ):
        return None
    cells, multipliers = extract_multipliers(text.cells)
    digits, signs, units, features = _strip_affixes(replace(text, cells=cells))
    stored = (
        np.zeros(len(text), dtype=bool) if text.is_stored_number is None else text.is_stored_number
    )
    as_point = match_regex(digits, _NUMBER_PATTERNS["point"]) & ~np.isnan(signs)
    as_comma = match_regex(digits, _NUMBER_PATTERNS["comma"]) & ~np.isnan(signs) & ~stored
    has_comma = to_mask(pc.match_substring(digits, ","))
    is_ambiguous = match_regex(digits, _AMBIGUOUS_NUMBER) & as_point & as_comma
    by_comma = as_comma & (~as_point | has_comma)
    values = np.full(len(text), np.nan)
    for mask, separator in [(as_point & ~by_comma, ","), (by_comma, ".")]:
        part = pc.replace_substring(digits.filter(mask), separator, "")
        if match_regex(part, _GROUPING).any():
            part = pc.replace_substring_regex(part, _GROUPING, "")
        values[mask] = pc.replace_substring(part, ",", ".").cast(pa.float64())
    values *= signs
    if multipliers is not None:
        values = np.where(multipliers > 1, np.round(values * multipliers, 4), values)
        features.append(NumberFeature.MULTIPLIERS)
    unparsed = text.get_valid_mask() & np.isnan(values)
    if unparsed.any():
        values[match_regex(text.cells, r"(?i)^[-+]?(inf|infinity|∞)$")] = np.inf
        unparsed &= np.isnan(values)
        if not _is_mostly_numeric(values, text.cells.filter(unparsed)):
            return None

    unambiguous: dict[DecimalMark, Mask] = {
        "point": as_point & ~as_comma & ~stored,
        "comma": as_comma & ~as_point,
    }
    ambiguous: dict[DecimalMark, Mask] = {
        "point": is_ambiguous & ~has_comma,
        "comma": is_ambiguous & has_comma,
    }
    if (has_comma & as_point & ~is_ambiguous).any():
        features.append(NumberFeature.COMMA_THOUSANDS)
    return ParsedNumbers(
        values,
        frozenset(mark for mark, mask in unambiguous.items() if mask.any()),
        {mark: mask for mark, mask in ambiguous.items() if mask.any()},
        units,
        unparsed if unparsed.any() else None,
        tuple(features),
        kind="percent" if "%" in units else "number",
    )


def _strip_affixes(
    text: TextColumn,
) -> tuple[pa.Array, FloatArray, dict[str, Mask], list[NumberFeature]]:
    """Return each cell's digits and sign, a mask for each unit, and the features of the format."""
    cells = text.cells.combine_chunks() if hasattr(text.cells, "chunks") else text.cells
    signs = np.ones(len(cells))
    has_affix = text.get_valid_mask() & ~match_regex(cells, rf"^[-+]?[\d.,]+{_EXPONENT}$")
    if not has_affix.any():
        return cells, signs, {}, []
    # Accounting formats show zero as a dash beside the currency sign.
    affixed = pc.replace_substring_regex(
        cells.filter(has_affix), r"^([$€£]) *-$|^- *(€)$", r"\1\20"
    )
    if match_regex(affixed, "[０-９]").any():  # typed with an East Asian keyboard
        affixed = pc.utf8_normalize(affixed, "NFKC")
    affixed, original = expand_omitted_cents(affixed), affixed
    parts = pc.extract_regex(affixed, _PARTS)
    before, digits, after = (pc.struct_field(parts, i) for i in range(3))
    codes, templates = encode_dictionary(pc.binary_join_element_wise(before, after, "0"))
    affixes = [*map(_parse_affixes, templates.to_pylist()), _Affixes()]
    if templates.to_pylist() == ["0-"] and has_affix.sum() == text.get_valid_mask().sum():
        affixes[0] = _Affixes()  # "50-", "55-" throughout are age bands, not debits
    signs[has_affix] = np.array([d.sign for d in affixes])[codes]
    units = {}
    counts = np.bincount(codes % len(affixes), minlength=len(affixes))
    for unit in sorted({d.unit for d in affixes} - {""}):
        has_unit = np.array([d.unit == unit for d in affixes])
        # "12 kg" throughout is a unit; "5k" or "3rd" among other spellings is not a number.
        if (
            affixes[has_unit.argmax()].is_word
            and counts[has_unit].sum() < 0.9 * text.get_valid_mask().sum()
        ):
            continue
        units[unit] = has_affix.copy()
        units[unit][has_affix] = has_unit[codes]
    signs[has_affix] *= np.array([1 if d.unit in {"", *units} else np.nan for d in affixes])[codes]
    negative = [
        template for template, d in zip(templates.to_pylist(), affixes, strict=False) if d.sign < 0
    ]
    has_feature = {
        NumberFeature.PARENTHESES: any("(" in template for template in negative),
        NumberFeature.DASH_FOR_CENTS: affixed is not original,
        NumberFeature.FOOTNOTES: any(d.has_footnote for d in affixes),
    }
    features = [feature for feature, is_present in has_feature.items() if is_present]
    return pc.replace_with_mask(cells, pa.array(has_affix), digits), signs, units, features


def _parse_affixes(template: str) -> _Affixes:
    """Parse the prefix and suffix of `template`, a cell with its digits replaced by 0."""
    compact = "".join(template.split()).lstrip("'").replace("−", "-").replace("–", "-")
    if not (parts := _AFFIXES.fullmatch(compact)) or (parts["currency"] and parts["unit"]):
        return _Affixes()
    signs = parts["before"] + parts["inside"] + parts["closed"] + parts["after"]
    if signs not in ("", "+", "-", "()"):
        return _Affixes()
    unit = parts["currency"] or parts["unit"] or ""
    sign = -1 if signs in ("-", "()") else 1
    return _Affixes(sign, unit, bool(parts["word"]), bool(parts["footnote"]))


def _is_mostly_numeric(values: FloatArray, unparsed: pa.Array) -> bool:
    numbers = values[~np.isnan(values)]
    max_frequency = pc.max(pc.value_counts(unparsed).field("counts")).as_py() or 0
    if len(np.unique(numbers[:5000])) > 10:  # a measurement, however many cells say "<0.5"
        return len(numbers) > len(unparsed) or pc.count_distinct(unparsed).as_py() <= 3
    # With few distinct values, a recurring string is a level: 1, 2, "3 or more".
    is_recurring = max_frequency >= 3 and max_frequency > 0.05 * len(values)
    return (
        not is_recurring
        and len(unparsed) < len(numbers)
        and len(unparsed) <= max(2, len(numbers) / 4)
    )
