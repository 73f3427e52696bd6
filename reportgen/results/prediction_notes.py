"""Why a new row has no prediction, or is an extrapolation."""

from typing import Literal

from msgspec import Struct

from reportgen.core import formatting


class PredictionNote(Struct, frozen=True):
    kind: Literal[
        "missing", "unseen_level", "undefined", "out_of_range", "high_leverage", "redacted"
    ]
    column: str = ""
    levels: tuple[str, ...] = ()  # the unseen ones

    def __str__(self) -> str:
        return _MESSAGES[self.kind].format(
            column=self.column, levels=formatting.format_list(map(repr, self.levels))
        )


_MESSAGES = {
    "missing": "no value for {column}",
    "unseen_level": "{column} has {levels}, which the model never saw",
    "undefined": "the model is undefined for these values",
    "out_of_range": "{column} is outside the range of the data",
    "high_leverage": "this combination of values is unlike any in the data",
    "redacted": "a value is missing or unknown to the model",
}
