"""Phrases that compare an actual value of the response with an expected one."""

import math

from reportgen.core import formatting
from reportgen.model.model import Model


def describe_deviation(actual: float, expected: float, model: Model) -> str:
    """As in "45% higher than expected". A response that can be negative gets an amount."""
    direction = "higher" if actual > expected else "lower"
    if not math.isfinite(actual - expected):
        return f"{direction} than expected"
    labels, has_ratio_scale = model.sample.labels, model.observed.min() >= 0 and expected > 0
    share = abs(actual / expected - 1) if has_ratio_scale else math.inf
    if 0.001 <= share < 10 and labels.units.get(model.response) != "%":
        size = formatting.format_percent(share, int(share < 0.02))
    else:
        amount = formatting.format_number(abs(actual - expected), 2)
        size = labels.format_difference(amount, model.response)
    return f"{size} {direction} than expected"


def format_value_pair(actual: float, expected: float, model: Model) -> tuple[str, str]:
    """Both with their unit, at a precision that shows their difference."""
    difference = actual - expected
    decimals = 2 - formatting.get_magnitude(difference) if math.isfinite(difference) else 0
    is_whole = abs(difference) >= 10
    first, second = (
        model.sample.labels.format_amount(
            formatting.format_fixed(value, 0 if is_whole else decimals - 1), model.response
        )
        for value in (actual, expected)
    )
    return first, second
