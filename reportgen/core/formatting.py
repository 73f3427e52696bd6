"""Formatting of numbers, percentages, p values and lists."""

import math
from collections.abc import Iterable

NOT_AVAILABLE = "–"
FLOAT_DIGITS = 16
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def format_fixed(value: float | None, decimals: int = 2, max_digits: int = 4) -> str:
    """Round to `decimals`; a negative count rounds to tens, hundreds and so on.

    A value too large or too small for that notation gets up to `max_digits` significant digits.
    """
    if value is None or not math.isfinite(value):
        return NOT_AVAILABLE
    digits = get_magnitude(value) + 1 + decimals
    if abs(value) >= 1e9 or decimals > 7:
        return format_number(value, min(max(digits, 2), max_digits))
    rounded = round(_drop_rounding_noise(value, digits), decimals) + 0.0
    return f"{rounded:,.{max(decimals, 0)}f}".replace("-", "−")


def format_number(value: float | None, digits: int = 3) -> str:
    """Round to `digits` significant digits."""
    if value is None or not math.isfinite(value):
        return NOT_AVAILABLE
    if value == 0:
        return "0"
    mantissa, _, exponent = f"{_drop_rounding_noise(value, digits):.{digits - 1}e}".partition("e")
    power, rounded = int(exponent), float(f"{mantissa}e{exponent}")
    if 9 <= power < 15:
        unit, word = (1e9, "billion") if power < 12 else (1e12, "trillion")
        return f"{format_number(rounded / unit, digits)} {word}"
    if power >= 15 or power < -4:
        return f"{mantissa.replace('-', '−')}×10{str(power).translate(_SUPERSCRIPT)}"
    return f"{rounded:,.{max(digits - 1 - power, 0)}f}".replace("-", "−")


def _drop_rounding_noise(value: float, digits: int) -> float:
    """Drop the digits that would round a tie such as 3.5625 differently across processors."""
    return float(f"{value:.11e}") if digits < 12 else value


def format_compact(value: float | None, digits: int = 3) -> str:
    """Like `format_number`, for a value that is exact: 2.5 and 10, not 2.50 and 10.0."""
    text = format_number(value, digits)
    return text.rstrip("0").rstrip(".") if "." in text and text[-1] == "0" else text


def get_magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value))) if value else 0


def choose_decimals(estimate: float, low: float, high: float) -> int:
    """Enough to show the interval's width, with at least two digits of the estimate."""
    width, size = high - low, get_magnitude(estimate)
    if not math.isfinite(width) or width <= 0:
        return 2 - size
    return min(
        max(-get_magnitude(width / 3), 1 - size), FLOAT_DIGITS - 1 - size, 1 - get_magnitude(width)
    )


def format_percent(share: float | None, decimals: int = 0) -> str:
    """A fraction below 1 is never rounded to 100%."""
    if share is None or not math.isfinite(share):
        return NOT_AVAILABLE
    if share < 1 and round(100 * share, decimals) >= 100:
        return f"{min(100 * share, 99.9):.1f}%"
    return f"{format_fixed(100 * share, decimals)}%"


def format_p_value(p: float | None) -> str:
    if p is None or not math.isfinite(p):
        return NOT_AVAILABLE
    return "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def format_p_clause(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {format_p_value(p)}"


def format_ratio(ratio: float) -> str:
    return "over 100 times" if ratio > 100 else f"{format_number(ratio, 2)} times"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(items: Iterable[str], most: int = 6, last: str = "and") -> str:
    words = list(items)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]
