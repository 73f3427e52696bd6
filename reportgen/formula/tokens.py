"""The tokenizer of formulas."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, NoReturn

from reportgen.core import limits
from reportgen.core.errors import InputError
from reportgen.formula.tree import NAME_PATTERN

_TOKEN = re.compile(
    rf"""\s*(?:
    (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    |(?P<name>(?:\w+::)?{NAME_PATTERN})
    |(?P<quoted>`(?:[^`\\]|\\.)*`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>\*\*|%in%|[<>=!]=|\S))""",
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    kind: str
    text: str


END = Token("end", "")


class TokenStream:
    def __init__(self, formula: str) -> None:
        if len(formula) > limits.FORMULA_LENGTH:
            raise InputError(
                f"the formula is longer than the limit of {limits.FORMULA_LENGTH:,} characters; "
                "use fewer terms, or '.' for every other column"
            )
        self._tokens = [_build_token(match) for match in _TOKEN.finditer(formula.strip())]
        self._index = 0
        self._depth = 0

    def peek_token(self, offset: int = 0) -> Token:
        index = self._index + offset
        return self._tokens[index] if index < len(self._tokens) else END

    def consume_token(self) -> Token:
        token = self.peek_token()
        self._index += 1
        return token

    def is_next_symbol(self, symbol: str, offset: int = 0) -> bool:
        return self.peek_token(offset) == ("symbol", symbol)

    def accept_symbol(self, *symbols: str) -> str | None:
        return self.consume_token().text if any(map(self.is_next_symbol, symbols)) else None

    def expect_symbol(self, symbol: str) -> None:
        if not self.accept_symbol(symbol):
            self.raise_syntax_error(f"expected '{symbol}'")

    def raise_syntax_error(self, hint: str) -> NoReturn:
        token = self.peek_token()
        if token is END:
            raise InputError(f"the formula ends too soon: {hint}")
        if token.kind in ("name", "text"):
            hint += "; put a column name with spaces or signs in back-ticks, as in `Market value`"
        raise InputError(
            f"{token.text[:40]!r} is not allowed at this position in a formula: {hint}"
        )

    @contextmanager
    def enter_nesting(self) -> Iterator[None]:
        self._depth += 1
        validate_depth(self._depth)
        yield
        self._depth -= 1


def validate_depth(depth: int) -> None:
    if depth > limits.FORMULA_NESTING:
        raise InputError(
            f"the formula is nested deeper than the limit of {limits.FORMULA_NESTING}; "
            "compute that term as a column of the table"
        )


def _build_token(match: re.Match[str]) -> Token:
    kind = str(match.lastgroup)
    text = match[kind]
    if kind in ("quoted", "text"):
        text = re.sub(r"""\\([\\`"'])""", r"\1", text[1:-1])
    return Token(kind, "^" if (kind, text) == ("symbol", "**") else text)
