import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reportgen
from reportgen import InputError
from reportgen.core import limits
from reportgen.formula.parser import parse_formula
from tests.support import simulate_line


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("y~a*b+c", "y ~ a + b + c + a:b"),
        ("y ~ (a + b + c)^2 - b:a", "y ~ a + b + c + a:c + b:c"),
        ("y ~ a - 1", "y ~ 0 + a"),
        ("y ~ -1 + a + a", "y ~ 0 + a"),
        ("np.log(y) ~ I(x**2) + C(g)", "log(y) ~ I(x^2) + factor(g)"),
        ("1/y ~ I(-x^2 + (a - (b - c))/2)", "1/y ~ I(-1*x^2 + (a - (b - c))/2)"),
        ("y ~ poly(x, degree=2, raw=T)", "y ~ poly(x, 2, raw = TRUE)"),
        ("y ~ Solar.R + `a b` + Q('c d') + größe", "y ~ Solar.R + `a b` + `c d` + größe"),
        ("y ~ lag(log(y), 2)", "y ~ log(lag(y, 2))"),
        ("y ~ C(g, Treatment(reference='b'))", 'y ~ factor(g, ref = "b")'),
        ("y ~ splines::ns(x, knots=[1, 2.5])", "y ~ ns(x, knots = c(1, 2.5))"),
        (r"`a\`b` ~ class + log", r"`a\`b` ~ class + log"),
    ],
)
def test_formula_expands_as_in_r_and_round_trips(source, expected):
    assert str(parse_formula(source)) == expected
    assert parse_formula(expected) == parse_formula(source)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("y ~ x^2", r"I\(x\^2\)"),
        ("y ~ x**2", r"I\(x\^2\)"),
        ("y ~ (a > 1)", r"comparison in I\("),
        ("y x", "~"),
        ("y ~", "ends too soon"),
        ("y ~ market value", "back-ticks"),
        ("y ~ lgo(x)", "did you mean 'log'"),
        ("y ~ poly(x, 99)", "an integer"),
        ("y ~ log(factor(g))", "not allowed"),
        ("y ~ I(__import__('os').getcwd())", "not allowed"),
        ("y ~ x.__class__()", "not allowed"),
        ("y ~ I(x[0])", "not allowed"),
        ("y ~ I((lambda: 1)())", "not allowed"),
        ("y ~ " + "(" * 500 + "x" + ")" * 500, "nested"),
        ("y ~ I(" + "x+" * 5000 + "x)", "nested"),
        ("y ~ " + "*".join(f"x{i}" for i in range(40)), "limit"),
        ("y ~ " + "x" * limits.FORMULA_LENGTH, "limit"),
    ],
)
def test_syntax_error_message(source, message):
    with pytest.raises(InputError, match=message):
        parse_formula(source)


FRAGMENTS = [
    *"xzgy~+-*:/^(),.012`'=<&|!",
    "%in%",
    '=="b"',
    " ",
    "I(",
    "log(",
    "exp(",
    "poly(",
    "ns(",
    "bs(",
    "factor(",
    "scale(",
    "lag(",
    "df=",
    "1e308",
]


@settings(max_examples=250, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=9).map("".join) | st.text(max_size=12))
def test_arbitrary_text_returns_result_or_raises_input_error(text):
    try:
        analysis = reportgen.analyze(simulate_line(20), f"y ~ {text}")
    except InputError:
        return
    formula = analysis.result.specified.model.formula
    assert parse_formula(str(formula)) == formula


NUMERIC = st.recursive(
    st.sampled_from(["x", "z", "y", "g", "2", "0", "-1"]),
    lambda inner: (
        st.builds(
            "{}({})".format, st.sampled_from(["log", "exp", "sqrt", "scale", "abs", "I"]), inner
        )
        | st.builds("I(({}){}({}))".format, inner, st.sampled_from("+-*/^>&|"), inner)
    ),
    max_leaves=3,
)
TERM = NUMERIC | st.builds(
    str.format,
    st.sampled_from(["factor({})", "poly({}, 2)", "ns({}, 3)", "bs({})", "g*{}"]),
    NUMERIC,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(NUMERIC, TERM, st.sampled_from(["", " + x", " + 0", " + z:g"]))
def test_well_formed_formula_returns_record_or_raises_input_error(response, term, suffix):
    try:
        analysis = reportgen.analyze(simulate_line(24), f"{response} ~ {term}{suffix}")
    except InputError:
        return
    assert analysis.to_dict()["model"]["fit"]["n"] == 24
    assert "nan" not in repr(analysis).split()
