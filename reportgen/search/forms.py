"""The functional forms of a response or a predictor.

A new transformation is one row here, plus its wording in `text.recommendation`. A row states the
form as formula text; `model.scale` derives the function, inverse and Jacobian from that text, as
it does for a user's formula.
"""

import itertools
from collections.abc import Callable, Iterable
from copy import replace
from functools import cached_property

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array
from reportgen.formula.parser import parse_formula
from reportgen.formula.shapes import SHAPES
from reportgen.formula.tree import Call, Column, Expression, Formula, Operation, find_columns
from reportgen.model.model import Model
from reportgen.model.scale import split_transform

ARGUMENT = Column("x")  # of every template


class Domain(Struct, frozen=True):
    """A predicate on a whole column, which must hold for a form to be applicable."""

    predicate: Callable[[Array, float, float], bool]  # of the values, their minimum and maximum

    def contains(self, x: Array) -> bool:
        return bool(self.predicate(x, x.min(), x.max()))


def _allows_raw_powers(x: Array, low: float, high: float) -> bool:
    """They are collinear under a large offset, and overflow or underflow on an extreme scale."""
    return max(low, -high) <= 1000 * (high - low) and 1e-20 < high - low < 1e20


REAL = Domain(lambda x, low, high: True)
POSITIVE = Domain(lambda x, low, high: low > 0)
WIDE_POSITIVE = Domain(lambda x, low, high: 0 < 30 * low < high)  # such as a dilution series
NON_NEGATIVE = Domain(lambda x, low, high: low >= 0)
ZERO_MINIMUM = Domain(lambda x, low, high: low == 0 and np.median(x) >= 1)
# Over a wider range, exp() of the smaller values is lost in the rounding error of the larger.
EXPONENTIABLE = Domain(lambda x, low, high: max(-low, high) < 100 and high - low < 20)
RAW_POWERS = Domain(_allows_raw_powers)
ORTHOGONAL_POWERS = Domain(
    lambda x, low, high: not _allows_raw_powers(x, low, high) and 1e-45 < high - low < 1e45
)


class Form(Struct, frozen=True, dict=True):
    name: str  # the value stored in the record
    template: str  # formula text in x
    domain: Domain = REAL
    # A form is selected only if it gains `complexity_penalty` in log likelihood, which limits
    # overfitting in small samples, and reduces sigma by the fraction `min_sigma_reduction`, which
    # rejects negligible gains in large ones.
    complexity_penalty: float = 0.0
    min_sigma_reduction: float = 0.0
    column_count: int = 1
    is_simple: bool = True  # otherwise its penalty is added to that of the best simple form
    shift: float = 0.0  # the constant that `template` adds to x
    exponent: float = 1.0  # of a form named "power"

    @cached_property
    def _variables(self) -> tuple[Expression, ...]:
        return parse_formula(f"y ~ {self.template}").variables

    def build_variables(self, argument: Expression) -> list[Expression]:
        if argument == ARGUMENT:
            return list(self._variables)
        return [_substitute_argument(variable, argument) for variable in self._variables]

    def build_expression(self, argument: Expression) -> Expression:
        return self.build_variables(argument)[0]

    def compute_penalty(self, row_count: int) -> float:
        return max(self.complexity_penalty, self.min_sigma_reduction * row_count)


IDENTITY = Form("none", "x")
LOG = Form("log", "log(x)", POSITIVE, 2.0, 0.005)
SHIFTED_LOG = Form("log", "log(x + 1)", ZERO_MINIMUM, 4.0, 0.02, shift=1)
SQRT = Form("sqrt", "sqrt(x)", NON_NEGATIVE, 3.0, 0.015)
RECIPROCAL = Form("reciprocal", "I(1/x)", POSITIVE, 4.0, 0.03)
RECIPROCAL_SQRT = Form("reciprocal_sqrt", "I(1/sqrt(x))", POSITIVE, 6.0, 0.08)
SQUARE = Form("square", "I(x^2)", NON_NEGATIVE, 5.5, 0.08)
EXP = Form("exp", "exp(x)", EXPONENTIABLE, 8.0, 0.08)
QUADRATIC = Form("quadratic", "poly(x, 2, raw = TRUE)", REAL, 3.5, 0.015, column_count=2)
CUBIC = Form("cubic", "poly(x, 3, raw = TRUE)", REAL, 3.5, 0.05, column_count=3, is_simple=False)
SPLINE = Form("spline", "ns(x, df = 4)", REAL, 6.0, 0.06, column_count=4, is_simple=False)


def build_polynomial_forms(raw: Form) -> tuple[Form, Form]:
    """Return `raw` and its orthogonal equivalent, with disjoint domains."""
    orthogonal = replace(raw, template=f"poly(x, {raw.column_count})", domain=ORTHOGONAL_POWERS)
    return replace(raw, domain=RAW_POWERS), orthogonal


def build_power_form(exponent: float) -> Form:
    domain = NON_NEGATIVE if exponent > 0 else POSITIVE
    template = f"I(x^{exponent:g})"
    return Form("power", template, domain, 4.0, 0.05, is_simple=False, exponent=exponent)


RESPONSE_FORMS = (IDENTITY, LOG, SHIFTED_LOG, SQRT, RECIPROCAL, RECIPROCAL_SQRT, SQUARE, EXP)
PREDICTOR_FORMS = (
    IDENTITY,
    replace(LOG, complexity_penalty=3.0, min_sigma_reduction=0.01),
    replace(SHIFTED_LOG, complexity_penalty=4.5),
    replace(SQRT, complexity_penalty=4.5, min_sigma_reduction=0.02),
    replace(RECIPROCAL, complexity_penalty=4.5, min_sigma_reduction=0.02),
    replace(SQUARE, complexity_penalty=4.5, min_sigma_reduction=0.02),
    *build_polynomial_forms(QUADRATIC),
    *map(build_power_form, (-2, -0.5, 0.25, 3)),
    *build_polynomial_forms(CUBIC),
    SPLINE,
)
# Each pays the penalty of the polynomial or spline with as many parameters (`column_count`).
CURVE_FORMS = (
    replace(QUADRATIC, name="hinge", template="hinge_above(x)"),
    replace(QUADRATIC, name="hinge", template="hinge_below(x)"),
    replace(QUADRATIC, name="asymptotic", template="asymptotic(x)"),
    replace(
        QUADRATIC, name="michaelis_menten", template="michaelis_menten(x)", domain=NON_NEGATIVE
    ),
    replace(CUBIC, name="logistic", template="logistic(x)"),
    replace(CUBIC, name="logistic", template="logistic(log(x))", domain=WIDE_POSITIVE),
    replace(SPLINE, name="hinge", template="hinge_below(x) + hinge_above(x)"),
)
# The candidates of every search: record name, response form, form of each eligible predictor.
STANDARD_FORMS = (
    ("standard", IDENTITY, IDENTITY),
    ("square root", SQRT, IDENTITY),
    ("exponential", LOG, IDENTITY),
    ("logarithmic", EXP, IDENTITY),
    ("reciprocal", RECIPROCAL, IDENTITY),
    ("reciprocal root", RECIPROCAL_SQRT, IDENTITY),
    ("semi-log", IDENTITY, LOG),
    ("double log", LOG, LOG),
    ("quadratic", IDENTITY, QUADRATIC),
)


def select_forms_in_domain(forms: Iterable[Form], x: Array) -> list[Form]:
    low, high = x.min(), x.max()
    return [form for form in forms if form.domain.predicate(x, low, high)]


def transform_formula(
    formula: Formula, response_form: Form, predictor_forms: dict[str, Form]
) -> Formula:
    def transform_variable(variable: Expression) -> list[Expression]:
        return predictor_forms.get(find_columns(variable)[0].key, IDENTITY).build_variables(
            variable
        )

    terms = tuple(
        product
        for term in formula.terms
        for product in itertools.product(*map(transform_variable, term))
    )
    return replace(formula, response=response_form.build_expression(formula.response), terms=terms)


def get_predictor_forms(model: Model) -> dict[str, str]:
    """Map each numeric predictor to the name of its form in `model.formula`."""
    variables: dict[str, list[Expression]] = {name: [] for name in model.numeric_predictors}
    for variable in model.formula.variables:
        if len(columns := find_columns(variable)) == 1 and columns[0].key in variables:
            variables[columns[0].key].append(variable)
    return {name: _classify_form(model, each) for name, each in variables.items()}


def _classify_form(model: Model, variables: list[Expression]) -> str:
    degrees, form_names = set(), set()
    for variable in variables:
        match variable:
            case Call(function) if function in SHAPES:
                return "hinge" if SHAPES[function].has_kink else function
            case Call("ns" | "bs"):
                return "spline"
            case Call("poly", argument, options):
                degrees |= set(range(1, int(dict(options).get("degree", 1)) + 1))  # type: ignore[arg-type]
                form_names.add(split_transform(argument, model.sample.columns)[1].form)
            case Call("I", Operation("^", _, exponent)) if str(exponent).isdigit():
                degrees.add(int(str(exponent)))
            case _ if (name := split_transform(variable, model.sample.columns)[1].form) != "none":
                form_names.add(name if name in ("log", "sqrt", "reciprocal") else "power")
            case _:
                degrees.add(1)
    if max(degrees, default=1) == 1:
        return "power" if len(form_names) > 1 else next(iter(form_names), "none")
    names_by_degrees = {(2,): "square", (1, 2): "quadratic", (1, 2, 3): "cubic"}
    return names_by_degrees.get(tuple(sorted(degrees)), "power")


def _substitute_argument(template: Expression, argument: Expression) -> Expression:
    """Replace each x in `template` with `argument`."""
    match template:
        case Call():
            return replace(template, argument=_substitute_argument(template.argument, argument))
        case Operation(operator, left, right):
            left, right = (_substitute_argument(operand, argument) for operand in (left, right))
            return Operation(operator, left, right)
    return argument if template == ARGUMENT else template
