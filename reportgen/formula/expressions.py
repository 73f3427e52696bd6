"""A precedence-climbing parser for the arithmetic and the calls inside a term."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from reportgen.core.errors import InputError
from reportgen.formula import functions
from reportgen.formula.tokens import TokenStream, validate_depth
from reportgen.formula.tree import (
    COMPARISONS,
    IN_PRECEDENCE,
    NOT_PRECEDENCE,
    PRECEDENCE,
    SIGN_PRECEDENCE,
    Call,
    Column,
    Expression,
    Number,
    Operation,
    Option,
    StringLiteral,
)

_BOOLEAN_LITERALS = {
    "TRUE": True,
    "True": True,
    "T": True,
    "FALSE": False,
    "False": False,
    "F": False,
}
_REFLECTED_OPERATORS = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}


@dataclass
class ExpressionParser:
    tokens: TokenStream
    resolve: Callable[[str], str]

    def parse_expression(self, min_precedence: int = 0) -> Expression:
        with self.tokens.enter_nesting():
            left = self._parse_unary()
            precedences = PRECEDENCE | {"%in%": IN_PRECEDENCE}
            while operator := self.tokens.accept_symbol(
                *(o for o, p in precedences.items() if p > min_precedence)
            ):
                if operator == "%in%":
                    left = self._parse_membership(left)
                elif operator in COMPARISONS and (literal := self._accept_text()):
                    left = _compare_with_text(operator, left, literal)
                else:
                    right = self.parse_expression(PRECEDENCE[operator] - (operator == "^"))
                    left = Operation(operator, left, right)
                validate_depth(_compute_depth(left))
            return left

    def _accept_text(self) -> StringLiteral | None:
        """TRUE and FALSE stand for the levels of a Boolean column."""
        token = self.tokens.peek_token()
        if token.kind == "text":
            return StringLiteral(self.tokens.consume_token().text)
        if token.kind == "name" and token.text in ("TRUE", "FALSE"):
            return StringLiteral(self.tokens.consume_token().text.capitalize())
        return None

    def _parse_membership(self, operand: Expression) -> Expression:
        """Expand `g %in% c("a", "b")` to `g == "a" | g == "b"`."""

        def parse_equality() -> Operation:
            if literal := self._accept_text():
                return _compare_with_text("==", operand, literal)
            return Operation("==", operand, Number(self._parse_number()))

        if self.tokens.peek_token() != ("name", "c"):
            return parse_equality()
        self.tokens.consume_token()
        self.tokens.expect_symbol("(")
        disjunction = parse_equality()
        while self.tokens.accept_symbol(","):
            disjunction = Operation("|", disjunction, parse_equality())
            validate_depth(_compute_depth(disjunction))
        self.tokens.expect_symbol(")")
        return disjunction

    def parse_variable(self) -> Expression:
        """Parse a column or a call."""
        token = self.tokens.peek_token()
        if token.kind not in ("name", "quoted"):
            self.tokens.raise_syntax_error("expected a column name")
        self.tokens.consume_token()
        if token.kind == "name" and self.tokens.accept_symbol("("):
            return self._parse_call(token.text)
        return Column(self.resolve(token.text))

    def _parse_unary(self) -> Expression:
        if self.tokens.accept_symbol("!"):
            return functions.make_call("!", self.parse_expression(NOT_PRECEDENCE), [])
        if (
            self.tokens.peek_token().kind == "text"
            and self.tokens.peek_token(1).text in COMPARISONS
        ):
            literal, operator = (
                StringLiteral(self.tokens.consume_token().text),
                self.tokens.consume_token().text,
            )
            operand = self.parse_expression(PRECEDENCE[operator])
            return _compare_with_text(
                _REFLECTED_OPERATORS.get(operator, operator), operand, literal
            )
        if sign := self.tokens.accept_symbol("-", "+"):
            operand = self.parse_expression(SIGN_PRECEDENCE)
            if sign == "+":
                return operand
            if isinstance(operand, Number):
                return Number(-operand.value)
            return Operation("*", Number(-1), operand)
        if self.tokens.accept_symbol("("):
            inner = self.parse_expression()
            self.tokens.expect_symbol(")")
            return inner
        return (
            Number(self._parse_number())
            if self.tokens.peek_token().kind == "number"
            else self.parse_variable()
        )

    def _parse_call(self, name: str) -> Expression:
        if (
            name == "Q" and self.tokens.peek_token().kind == "text"
        ):  # statsmodels' way to quote a name
            column = Column(self.resolve(self.tokens.consume_token().text))
            self.tokens.expect_symbol(")")
            return column
        function = functions.resolve_function_name(name)
        argument = self.parse_expression()
        options: list[tuple[str | None, Option]] = []
        while self.tokens.accept_symbol(","):
            options.append((self._accept_keyword(), self._parse_option()))
        self.tokens.expect_symbol(")")
        return functions.make_call(function, argument, options)

    def _accept_keyword(self) -> str | None:
        if not self.tokens.is_next_symbol("=", offset=1):
            return None
        keyword = self.tokens.consume_token().text
        self.tokens.consume_token()
        return keyword

    def _parse_option(self) -> Option:
        token = self.tokens.peek_token()
        if token.kind == "text":
            return self.tokens.consume_token().text
        if token.kind == "name" and token.text in _BOOLEAN_LITERALS:
            return _BOOLEAN_LITERALS[self.tokens.consume_token().text]
        if token == ("name", "Treatment"):  # C(g, Treatment("b")) names the reference level
            self.tokens.consume_token()
            self.tokens.expect_symbol("(")
            self._accept_keyword()
            with self.tokens.enter_nesting():
                level = self._parse_option()
            self.tokens.expect_symbol(")")
            return level
        if token == ("name", "c"):
            self.tokens.consume_token()
        if opening := self.tokens.accept_symbol("(", "["):
            numbers = [self._parse_number()]
            while self.tokens.accept_symbol(","):
                numbers.append(self._parse_number())
            self.tokens.expect_symbol(")" if opening == "(" else "]")
            return tuple(numbers)
        return self._parse_number()

    def _parse_number(self) -> float:
        sign = -1 if self.tokens.accept_symbol("-") else 1
        if self.tokens.peek_token().kind != "number":
            self.tokens.raise_syntax_error("expected a number")
        text = self.tokens.consume_token().text
        if not math.isfinite(float(text)):
            raise InputError(f"the number {text[:20]} in the formula is too large")
        return sign * float(text)


def _compare_with_text(operator: str, operand: Expression, literal: StringLiteral) -> Operation:
    if not isinstance(operand, Column):
        raise InputError(f"only a column can be compared with {literal}, not {operand}")
    return Operation(operator, operand, literal)


def _compute_depth(expression: Expression) -> int:
    if isinstance(expression, Operation):
        return 1 + max(_compute_depth(expression.left), _compute_depth(expression.right))
    return 1 + _compute_depth(expression.argument) if isinstance(expression, Call) else 0
