"""The formula parser, which expands terms as R does (Wilkinson and Rogers 1973)."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from reportgen.core import limits
from reportgen.core.errors import InputError
from reportgen.formula.comparisons import validate_comparisons
from reportgen.formula.derived import mark_derived_predictors
from reportgen.formula.expressions import ExpressionParser
from reportgen.formula.tokens import END, TokenStream
from reportgen.formula.tree import (
    Call,
    Column,
    Expression,
    Formula,
    Operation,
    Proportion,
    Term,
    find_columns,
    format_term,
    is_logical,
)

_CONSTANTS = (("number", "0"), ("number", "1"))
_TERM_SYNTAX = (
    "join terms with + - : * or /, and put arithmetic or a comparison in I(), as in I(a/b)"
)


def parse_formula(
    text: str,
    resolve: Callable[[str], str] = str,
    others: Callable[[list[str]], Sequence[str]] = lambda response: (),
    dtype_kinds: Mapping[str, str] | None = None,
) -> Formula:
    """`resolve` maps a typed name to its column; `others` gives the columns that `.` stands for.

    `dtype_kinds` maps each column to its `dtype.kind`, and enables the type checks.
    """
    tokens = TokenStream(text)
    if "~" not in text or tokens.is_next_symbol("~"):
        raise InputError("a formula needs a response, '~' and predictors, as in 'salary ~ years'")
    expressions = ExpressionParser(tokens, resolve)
    response = _parse_response(tokens, expressions)
    tokens.expect_symbol("~")
    response_columns = [column.name for column in find_columns(response)]
    if not response_columns:
        raise InputError("the left side of the formula names no column")
    right = _TermParser(tokens, expressions, lambda: others(response_columns), dtype_kinds)
    terms = right.parse_sum()
    if right.offset:  # `.` excludes the columns of the offset, wherever that is written
        excluded = {(column,) for column in find_columns(right.offset)} & right.dot_terms
        terms = [term for term in terms if term not in excluded]
    if tokens.peek_token() is not END:
        tokens.raise_syntax_error(_TERM_SYNTAX)
    formula = Formula(response, tuple(sorted(terms, key=len)), right.intercept, right.offset)
    if dtype_kinds is not None:
        validate_comparisons(formula, dtype_kinds)
    return mark_derived_predictors(formula)


def _parse_response(tokens: TokenStream, expressions: ExpressionParser) -> Expression:
    if not _accept_call(tokens, "cbind"):
        return expressions.parse_expression()
    successes = expressions.parse_expression()
    if not tokens.accept_symbol(","):
        tokens.raise_syntax_error("cbind() takes two counts, as in cbind(successes, failures)")
    failures = expressions.parse_expression()
    tokens.expect_symbol(")")
    return Proportion("/", successes, Operation("+", successes, failures))


def _accept_call(tokens: TokenStream, function: str) -> bool:
    is_call = tokens.peek_token() == ("name", function) and tokens.is_next_symbol("(", offset=1)
    if is_call:
        tokens.consume_token()
        tokens.consume_token()
    return is_call


def find_column_names(text: str) -> list[str]:
    """Return the unresolved column names, for use before the table is read."""
    names: list[str] = []

    def collect_name(name: str) -> str:
        names.append(name)
        return name

    parse_formula(text, collect_name)
    return list(dict.fromkeys(names))


@dataclass
class _TermParser:
    tokens: TokenStream
    expressions: ExpressionParser
    others: Callable[[], Sequence[str]]
    dtype_kinds: Mapping[str, str] | None
    intercept: bool = True
    offset: Expression | None = None
    dot_terms: set[Term] = field(default_factory=set)
    is_negated: bool = False  # inside an odd number of subtracted groups

    def parse_sum(self) -> list[Term]:
        terms: dict[frozenset[object], Term] = {}
        sign = self.tokens.accept_symbol("+", "-") or "+"
        while sign:
            was_negated = self.is_negated
            self.is_negated ^= sign == "-"
            if self.tokens.peek_token(1) in _CONSTANTS and self.tokens.accept_symbol("-"):  # x + -1
                self.is_negated ^= True
            if self.tokens.peek_token() in _CONSTANTS:
                self.intercept = (self.tokens.consume_token().text == "1") != self.is_negated
            elif _accept_call(self.tokens, "offset"):
                self._parse_offset()
            else:
                for term in self._parse_product():
                    if sign == "+":
                        terms.setdefault(frozenset(term), term)
                    else:
                        terms.pop(frozenset(term), None)
                _validate_term_count(len(terms))
            self.is_negated = was_negated
            sign = self.tokens.accept_symbol("+", "-") or ""
        if self.tokens.is_next_symbol("|"):
            group = (
                self.tokens.peek_token(2 if self.tokens.is_next_symbol("|", offset=1) else 1).text
                or "COLUMN"
            )
            raise InputError(
                f"random effects, as in (1 | {group[:40]}), are not supported; remove the term and "
                f"pass --cluster {shlex.quote(group[:40])} for cluster-robust standard errors. "
                "For a logical OR, write I(a > 1 | b > 1)"
            )
        return list(terms.values())

    def _parse_offset(self) -> None:
        """Several offsets are summed, as in R."""
        offset = self.expressions.parse_expression()
        self.tokens.expect_symbol(")")
        if self.is_negated or not find_columns(offset):
            raise InputError(
                "offset() must be added and must name a column, as in + offset(log(exposure))"
            )
        self.offset = Operation("+", self.offset, offset) if self.offset else offset

    def _parse_product(self) -> list[Term]:
        terms = self._parse_nesting()
        while operator := self.tokens.accept_symbol("*", "/"):
            right = self._parse_nesting()
            if operator == "*":
                terms = _cross_terms(terms, right)
            else:
                outer = _merge_terms(terms)
                self._reject_ratio(outer, _merge_terms(right))
                terms = _deduplicate_terms([*terms, *_interact_terms([outer], right)])
        return terms

    def _reject_ratio(self, outer: Term, inner: Term) -> None:
        """With no factor on its left, `/` is more likely a mistyped ratio than nesting."""
        if outer and self.dtype_kinds and not any(_is_factor(v, self.dtype_kinds) for v in outer):
            a, b = format_term(outer), format_term(inner)
            raise InputError(
                f"{a}/{b} nests {b} in {a}, which is not a factor; write I({a}/{b}) for the ratio, "
                f"factor({a})/{b} for nesting, or {a} + {a}:{b} for the product"
            )

    def _parse_nesting(self) -> list[Term]:
        terms = self._parse_interaction()
        while self.tokens.accept_symbol("%in%"):
            terms = _interact_terms(terms, [_merge_terms(self._parse_interaction())])
        return terms

    def _parse_interaction(self) -> list[Term]:
        terms = self._parse_power()
        while self.tokens.accept_symbol(":"):
            terms = _interact_terms(terms, self._parse_power())
        return terms

    def _parse_power(self) -> list[Term]:
        is_dot = self.tokens.is_next_symbol(".")
        terms = base = self._parse_atom()
        if not self.tokens.accept_symbol("^"):
            return terms
        degree = self.tokens.peek_token().text
        if len(base) == 1 and not is_dot:
            power = f"{format_term(base[0])}^{degree or 2}"
            raise InputError(f"a bare {power} is not a power in a formula; write I({power})")
        if degree not in list("123456789"):
            self.tokens.raise_syntax_error("(a + b)^2 needs an integer from 1 to 9")
        for _ in range(int(self.tokens.consume_token().text) - 1):
            terms = _cross_terms(terms, base)
        return terms

    def _parse_atom(self) -> list[Term]:
        if self.tokens.accept_symbol("("):
            with self.tokens.enter_nesting():
                terms = self.parse_sum()
            if not self.tokens.accept_symbol(")"):
                self.tokens.raise_syntax_error(f"expected ')'; {_TERM_SYNTAX}")
            return terms
        if self.tokens.accept_symbol("."):
            terms = [(Column(name),) for name in self.others()]
            self.dot_terms.update(terms)
            return terms
        variable = self.expressions.parse_variable()
        if not find_columns(variable):
            raise InputError(f"the term {variable} names no column; leave it out")
        return [(variable,)]


def _is_factor(variable: Expression, dtype_kinds: Mapping[str, str]) -> bool:
    if isinstance(variable, Column):
        return dtype_kinds[variable.name] == "O"
    return is_logical(variable) or (isinstance(variable, Call) and variable.function == "factor")


def _merge_terms(terms: list[Term]) -> Term:
    return tuple(dict.fromkeys(variable for term in terms for variable in term))


def _cross_terms(left: list[Term], right: list[Term]) -> list[Term]:
    return _deduplicate_terms([*left, *right, *_interact_terms(left, right)])


def _interact_terms(left: list[Term], right: list[Term]) -> list[Term]:
    return _deduplicate_terms(tuple(dict.fromkeys(a + b)) for a in left for b in right)


def _deduplicate_terms(terms: Iterable[Term]) -> list[Term]:
    seen: dict[frozenset[object], Term] = {}
    for term in terms:
        seen.setdefault(frozenset(term), term)
        _validate_term_count(len(seen))
    return list(seen.values())


def _validate_term_count(term_count: int) -> None:
    if term_count > limits.COEFFICIENTS:
        raise InputError(
            f"the formula expands to more than the limit of {limits.COEFFICIENTS:,} terms; "
            "use fewer columns or interactions"
        )
