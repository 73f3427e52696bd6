import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reportgen.core import formatting


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (formatting.format_number(8636.61), "8,640"),
        (formatting.format_number(-0.0012345), "−0.00123"),
        (formatting.format_number(999.7), "1,000"),
        (formatting.format_number(1.91e10), "19.1 billion"),
        (formatting.format_number(2.5e-7), "2.50×10⁻⁷"),
        (formatting.format_fixed(-0.001), "0.00"),
        (formatting.format_compact(2.5), "2.5"),
        (formatting.format_percent(0.9993), "99.9%"),
        (formatting.format_p_clause(0.0004), "p < 0.001"),
        (formatting.format_list("abcde", most=3), "a, b and 3 more"),
    ],
)
def test_rounding_and_notation(actual, expected):
    assert actual == expected


@settings(derandomize=True)
@given(st.floats(), st.integers(-3, 9))
def test_no_value_prints_as_nan_or_minus_zero(value, decimals):
    for text in (
        formatting.format_number(value),
        formatting.format_fixed(value, decimals),
        formatting.format_percent(value),
    ):
        assert "nan" not in text and "inf" not in text
        assert text.rstrip("0.%") != "−"
