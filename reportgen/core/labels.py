"""Display labels for columns, values and rows."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
import pandas as pd
from msgspec import Struct, field

from reportgen.core import formatting
from reportgen.core.arrays import Array
from reportgen.core.periods import PeriodUnit, format_period, infer_unit, number_periods

_LEADING_UNITS = ("$", "£", "€", "¥", "₹")
# Plural unit names whose singular drops the final "s".
COUNT_UNIT_PATTERN = re.compile(
    r"(year|month|week|day|hour|minute|second|mile|(kilo)?(metre|meter|gram)|litre|liter|tonne"
    r"|degree|dollar|euro|pound|(bed|bath)?room|floor|visit|point|unit|cylinder)s",
    re.IGNORECASE,
)
_PLURAL_PATTERN = re.compile(r"[A-Za-z][a-z _]*[a-z][b-hj-rtv-z]s")


class Labels(Struct, frozen=True, dict=True):
    rows: pd.Index
    ids: pd.Series | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    dates: frozenset[str] = frozenset()  # held as days since 1970
    years: frozenset[str] = frozenset()
    redact: bool = False
    days: Array | None = None  # each row's date, if the rows are dated

    @cached_property
    def period_unit(self) -> PeriodUnit:
        return "day" if self.days is None else infer_unit(self.days)

    def get_column_label(self, name: str) -> str:
        return self.labels.get(name, name)

    def get_axis_label(self, name: str) -> str:
        return self.get_column_label(name) + (
            f" ({self.units[name]})" if name in self.units else ""
        )

    def format_amount(self, text: str, column: str) -> str:
        """A printed number with its column's unit."""
        unit = self.units.get(column)
        if unit is None or not (text[-1:].isdigit() or text.endswith("illion")):
            return text
        if unit in _LEADING_UNITS:
            return f"−{unit}{text[1:]}" if text[0] == "−" else unit + text
        if text.lstrip("−") == "1" and COUNT_UNIT_PATTERN.fullmatch(unit):
            unit = unit[:-1]
        return text + unit if unit == "%" else f"{text} {unit}"

    def format_difference(self, text: str, column: str) -> str:
        """Like `format_amount`, but a difference of percentages is in percentage points."""
        if self.units.get(column) == "%":
            return f"{text} point{'s' * (text != '1')}"
        return self.format_amount(text, column)

    def format_value(self, value: float, column: str, digits: int = 3) -> str:
        if column in self.dates:
            return str(np.datetime64(round(value * 86400), "s").astype("M8[D]"))
        if column in self.years:
            return f"{value:.0f}"
        return self.format_amount(formatting.format_compact(value, digits), column)

    def get_row_label(self, index: int) -> str:
        """The shortest name for a row, for a plot or a table."""
        if self.redact:
            return ""
        has_id = self.ids is not None and pd.notna(self.ids.iloc[index])
        return (
            str(self.ids.iloc[index])
            if self.ids is not None and has_id
            else self._format_row_number(index)
        )

    def format_rows(self, indices: Iterable[int]) -> str:
        sorted_indices = sorted(indices)
        if self.redact:
            return (
                "one row"
                if len(sorted_indices) == 1
                else formatting.format_count(len(sorted_indices), "row")
            )
        if self.ids is not None:
            return formatting.format_list(
                f"{self.get_row_label(p)} (row {self._format_row_number(p)})"
                for p in sorted_indices
            )
        if self.days is not None:
            numbers = number_periods(self.days[sorted_indices], self.period_unit).tolist()
            return formatting.format_list(
                f"{format_period(number, self.period_unit)} (row {self._format_row_number(index)})"
                for index, number in zip(sorted_indices, numbers, strict=True)
            )
        return ("row " if len(sorted_indices) == 1 else "rows ") + formatting.format_list(
            map(self._format_row_number, sorted_indices)
        )

    def format_rows_as_subject(self, indices: Iterable[int]) -> str:
        """`format_rows` at the start of a sentence. An identifier keeps its case."""
        text = self.format_rows(indices)
        return formatting.capitalize_first(text) if self.redact or self.ids is None else text

    def _format_row_number(self, index: int) -> str:
        return format_row_label(self.rows[index])


def is_plural(name: str) -> bool:
    """A heuristic that errs towards the singular. The head of "cost of sales" is "cost"."""
    head = re.split(r"[ _](?:of|per|in|on|for|from|to|with)[ _]", name)[0]
    return bool(_PLURAL_PATTERN.fullmatch(head))


def format_row_label(label: object) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return " / ".join(str(part).removesuffix(" 00:00:00") for part in parts)
