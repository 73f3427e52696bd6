"""Abbreviated currency amounts: 1.806,- for zero cents, and $1.2M."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen.data.raw import FloatArray, encode_dictionary, match_regex

CURRENCY = (
    r"(?:US|[ACRS]|AU|CA|NZ|HK|MX)?\$|[€£¥₹₩₽₺₪₫฿₱₦¢]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD"
    r"|SEK|NOK|DKK|PLN|BRL|Rs\.?|kr\.?|S?Fr\.?|zł|Kč"
)
_DASH = r" ?[-–—−=]{1,2}(?P<rest>\D*)$"
# An amount without cents is an integer, so any separator in it is a thousands separator.
_NO_CENTS = [
    (rf"(\.\d{{3}})[.,:/]{_DASH}", r"\1,00\2"),
    (rf"(,\d{{3}})[.,:/]{_DASH}", r"\1.00\2"),
    (rf"(\d),{_DASH}", r"\1,00\2"),
    (rf"(\d)[.:/]{_DASH}", r"\1\2"),
]
_POWERS = {
    **dict.fromkeys(["k", "tsd", "thousand"], 3),
    **dict.fromkeys(["m", "mn", "mio", "million"], 6),
    **dict.fromkeys(["b", "bn", "mrd", "billion"], 9),
}
_MAX_LABEL_COUNT = 10
_MULTIPLIER = (
    rf"(?P<last>\d)\s?(?P<word>(?i:{'|'.join(_POWERS)}))\.?(?P<rest>\s?(?:{CURRENCY})?\)?)$"
)


def expand_omitted_cents(cells: pa.Array) -> pa.Array:
    if match_regex(cells, rf"\d[.,:/]{_DASH}").any():
        for pattern, replacement in _NO_CENTS:
            cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def extract_multipliers(cells: pa.Array) -> tuple[pa.Array, FloatArray | None]:
    """Return the cells without K, M or bn suffixes, and the multipliers (None if not applicable).

    K is also kelvin, m metres and 3M three months, so a suffix alone is insufficient evidence.
    """
    if not match_regex(cells, _MULTIPLIER).any():
        return cells, None
    suffixes = pc.struct_field(pc.extract_regex(cells, _MULTIPLIER), "word")
    codes, distinct_suffixes = encode_dictionary(pc.utf8_lower(suffixes))
    powers = np.array([*(_POWERS[word] for word in distinct_suffixes.to_pylist()), 0])[codes]
    suffixed = cells.filter(powers > 0)
    stripped = pc.replace_substring_regex(cells, _MULTIPLIER, r"\1\3")
    is_money = match_regex(suffixed, CURRENCY).mean() > 0.5
    has_mixed_suffixes = (
        6 in powers and len(distinct_suffixes) > 1 and not match_regex(suffixes, "^m$").any()
    )
    distinct_count = pc.count_distinct(cells).as_py()
    if not is_money and distinct_count <= min(_MAX_LABEL_COUNT, pc.count(cells).as_py() / 2):
        return cells, None  # recurring labels, such as the races 5K, 10K and 800M
    if match_regex(stripped, r"\d\s?[A-Za-z]{1,2}$").sum() > len(suffixed) / 5 and not is_money:
        return cells, None  # seats 1A, 1B, or tenors 3M, 1Y
    if is_money or has_mixed_suffixes or _matches_other_magnitudes(stripped, powers):
        return stripped, 10.0**powers
    return cells, None


def _matches_other_magnitudes(stripped: pa.Array, powers: np.ndarray) -> bool:
    """Return whether multiplying gives suffixed cells the others' magnitude, as in 950 and 1.2K."""
    integer_parts = pc.struct_field(
        pc.extract_regex(stripped, r"(?P<whole>\d+(?:[, ]\d{3})*)"), "whole"
    )
    lengths = pc.utf8_length(pc.replace_substring_regex(integer_parts, r"\D", ""))
    digit_counts = np.array(lengths, dtype=float)
    suffixed, others = (
        digit_counts[powers > 0],
        digit_counts[(powers == 0) & ~np.isnan(digit_counts)],
    )
    if not len(others):
        return False
    gap, power = np.median(others) - np.median(suffixed), powers.max()
    return bool(np.median(others) >= power and power - 2 <= gap <= power + 1)
