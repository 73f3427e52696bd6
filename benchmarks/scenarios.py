"""Simulated tables whose truth is known, each with the verdict or the form that is right."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

ASSUMPTIONS = ("linearity", "equal_variance", "independence", "normality")


@dataclass(frozen=True)
class Scenario:
    group: str
    name: str
    simulate_table: Callable  # from a generator to a table of y, predictors and perhaps a time, t
    violated: frozenset | None = frozenset()  # None: not scored
    outlier_rows: frozenset | None = frozenset()
    form: tuple | None = None  # the response's form and the changed predictors'; None: not scored
    options: dict | None = None  # for `analyze`, with the formula
    side_effects: frozenset = frozenset()  # may be violated or not


def define_table(
    n, mean, draw_errors=None, predictors="a", is_time_series=False, draw=None, modify_table=None
):
    """Predictors are uniform on 1 to 10, except g, which is a factor with levels 0 to 3."""

    def simulate_table(rng):
        columns = {
            name: rng.integers(0, 4, n) if name == "g" else (draw or draw_uniform)(rng, n)
            for name in predictors
        }
        frame = pd.DataFrame(columns)
        frame["y"] = mean(frame) + (draw_errors or draw_normal_errors)(rng, frame)
        if modify_table:
            modify_table(frame)
        if "g" in frame:
            frame["g"] = "level " + frame.g.astype(str)
        if is_time_series:
            frame["t"] = pd.date_range("2010-01-01", periods=n, freq="MS" if n < 1000 else "D")
        return frame

    return simulate_table


def draw_uniform(rng, n):
    return rng.uniform(1, 10, n)


def draw_lognormal(rng, n):
    return rng.lognormal(1, 0.9, n)


def draw_trend(rng, n):
    return np.linspace(1, 10, n) + rng.normal(0, 0.5, n)


def draw_normal_errors(rng, frame):
    return rng.normal(size=len(frame))


def scale_errors(sigma):
    return lambda rng, frame: draw_normal_errors(rng, frame) * sigma(frame)


def define_ar1_errors(rho, sigma=lambda frame: 1):
    def draw_errors(rng, frame):
        e = draw_normal_errors(rng, frame)
        e[0] /= np.sqrt(1 - rho**2)
        for i in range(1, len(e)):
            e[i] += rho * e[i - 1]
        return e * sigma(frame)

    return draw_errors


def compute_linear_mean(frame):
    return 40 + frame.sum(axis=1)


def corrupt_rows(column, rows, change):
    def modify_table(frame):
        frame.loc[rows, column] = change(frame.loc[rows, column])

    return modify_table


def transform_response(function):
    def modify_table(frame):
        frame["y"] = function(frame.y)

    return modify_table


UNCHANGED_FORM = ("none", {})


def define_sound(name, simulate_table, group="sound"):
    return Scenario(group, name, simulate_table, form=UNCHANGED_FORM)


def define_violation(name, simulate_table, *violated, keeps_form=False):
    group = violated[0] if len(violated) == 1 else "two faults"
    return Scenario(
        group,
        name,
        simulate_table,
        frozenset(violated),
        None,
        UNCHANGED_FORM if keeps_form else None,
    )


def define_outliers(name, simulate_table, *rows):
    return Scenario(
        "influence", name, simulate_table, outlier_rows=frozenset(rows), form=UNCHANGED_FORM
    )


def define_form(name, simulate_table, response, **predictors):
    return Scenario("form", name, simulate_table, None, None, (response, predictors))


LARGE_ROW_COUNT = 30_000
LINEARITY, VARIANCE, INDEPENDENCE, NORMALITY = ASSUMPTIONS
SCENARIOS = [
    define_sound("10 rows", define_table(10, compute_linear_mean)),
    define_sound("25 rows, 4 predictors", define_table(25, compute_linear_mean, predictors="abcd")),
    define_sound("no relation at all", define_table(80, lambda frame: 20, predictors="ab")),
    define_sound("only a factor", define_table(60, compute_linear_mean, predictors="g")),
    define_sound(
        "skewed predictors and a factor",
        define_table(120, compute_linear_mean, None, "abg", draw=draw_lognormal),
    ),
    define_sound(
        "15 predictors", define_table(300, compute_linear_mean, predictors="abcdefhijklmnop")
    ),
    define_sound(
        "monthly, trending",
        define_table(96, compute_linear_mean, is_time_series=True, draw=draw_trend),
    ),
    define_sound(
        "tiny units",
        define_table(100, compute_linear_mean, modify_table=transform_response(lambda y: y * 1e-9)),
    ),
    define_sound("response around zero", define_table(100, lambda frame: frame.a - 5.5)),
    define_sound(
        "response in whole numbers",
        define_table(400, compute_linear_mean, modify_table=transform_response(np.round)),
    ),
    define_sound(
        "mild skew",
        define_table(
            LARGE_ROW_COUNT, compute_linear_mean, lambda r, frame: r.gamma(40, 0.2, LARGE_ROW_COUNT)
        ),
        "harmless",
    ),
    define_sound(
        "one group 15% wider",
        define_table(
            LARGE_ROW_COUNT,
            compute_linear_mean,
            scale_errors(lambda frame: 1 + 0.15 * (frame.g == 1)),
            "ag",
        ),
        "harmless",
    ),
    define_sound(
        "autocorrelation −0.05",
        define_table(
            LARGE_ROW_COUNT, compute_linear_mean, define_ar1_errors(-0.05), is_time_series=True
        ),
        "harmless",
    ),
    define_sound(
        "a faint ripple",
        define_table(
            LARGE_ROW_COUNT, lambda frame: compute_linear_mean(frame) + 0.08 * np.sin(frame.a)
        ),
        "harmless",
    ),
    define_violation(
        "saturation",
        define_table(
            100, lambda frame: 40 + 10 * frame.a / (1 + frame.a), scale_errors(lambda frame: 0.4)
        ),
        LINEARITY,
    ),
    define_violation(
        "S shape", define_table(150, lambda frame: 40 + 5 * np.tanh(frame.a - 5.5)), LINEARITY
    ),
    define_violation(
        "a wave",
        define_table(200, lambda frame: compute_linear_mean(frame) + 1.2 * np.sin(frame.a)),
        LINEARITY,
    ),
    define_violation(
        "a kink, 40 rows",
        define_table(40, lambda frame: 40 + 2.5 * np.maximum(frame.a - 6, 0)),
        LINEARITY,
    ),
    define_violation(
        "log of a skewed predictor",
        define_table(150, lambda frame: 40 + 4 * np.log(frame.a), draw=draw_lognormal),
        LINEARITY,
    ),
    define_violation(
        "an arch in 1 of 6 predictors",
        define_table(
            250, lambda frame: compute_linear_mean(frame) - 0.1 * (frame.f - 5) ** 2, None, "abcdef"
        ),
        LINEARITY,
    ),
    define_violation(
        "a missed interaction",
        define_table(
            200, lambda frame: compute_linear_mean(frame) + 0.25 * frame.a * frame.g, None, "ag"
        ),
        LINEARITY,
    ),
    define_violation(
        "a curve along time",
        define_table(
            120, lambda frame: 40 + 0.2 * frame.a**2, is_time_series=True, draw=draw_trend
        ),
        LINEARITY,
    ),
    define_violation(
        "shrinking fan",
        define_table(150, compute_linear_mean, scale_errors(lambda frame: 3.3 - 0.3 * frame.a)),
        VARIANCE,
        keeps_form=True,
    ),
    define_violation(
        "fan, 80 rows",
        define_table(80, compute_linear_mean, scale_errors(lambda frame: frame.a / 3)),
        VARIANCE,
        keeps_form=True,
    ),
    define_violation(
        "fan in a skewed predictor",
        define_table(
            200,
            compute_linear_mean,
            scale_errors(lambda frame: frame.a**0.7 / 2),
            draw=draw_lognormal,
        ),
        VARIANCE,
        keeps_form=True,
    ),
    define_violation(
        "wide at both ends",
        define_table(
            250, compute_linear_mean, scale_errors(lambda frame: 0.4 + abs(frame.a - 5.5) / 2)
        ),
        VARIANCE,
        keeps_form=True,
    ),
    define_violation(
        "one group 3 times as wide",
        define_table(
            200, compute_linear_mean, scale_errors(lambda frame: 1 + 2 * (frame.g == 2)), "ag"
        ),
        VARIANCE,
        keeps_form=True,
    ),
    define_violation(
        "fan in 1 of 5 predictors",
        define_table(
            3000, compute_linear_mean, scale_errors(lambda frame: np.exp(frame.c / 8)), "abcde"
        ),
        VARIANCE,
        keeps_form=True,
    ),
    define_violation(
        "autocorrelation −0.5",
        define_table(100, compute_linear_mean, define_ar1_errors(-0.5), is_time_series=True),
        INDEPENDENCE,
        keeps_form=True,
    ),
    define_violation(
        "autocorrelation 0.35",
        define_table(300, compute_linear_mean, define_ar1_errors(0.35), "ab", True),
        INDEPENDENCE,
        keeps_form=True,
    ),
    define_violation(
        "autocorrelation 0.8, trending",
        define_table(150, compute_linear_mean, define_ar1_errors(0.8), "a", True, draw_trend),
        INDEPENDENCE,
        keeps_form=True,
    ),
    define_violation(
        "a December spike",
        define_table(
            72,
            lambda frame: compute_linear_mean(frame) + 5 * (frame.index % 12 == 11),
            is_time_series=True,
        ),
        INDEPENDENCE,
        keeps_form=True,
    ),
    define_violation(
        "left skew, 100 rows",
        define_table(100, compute_linear_mean, lambda r, frame: -r.exponential(2, 100)),
        NORMALITY,
        keeps_form=True,
    ),
    define_violation(
        "log-normal errors, 50 rows",
        define_table(50, compute_linear_mean, lambda r, frame: r.lognormal(0, 1, 50), "ab"),
        NORMALITY,
        keeps_form=True,
    ),
    define_violation(
        "right skew, 2,000 rows",
        define_table(2000, compute_linear_mean, lambda r, frame: r.gamma(2, 2, 2000)),
        NORMALITY,
        keeps_form=True,
    ),
    define_violation(
        "tails of t(3)",
        define_table(500, compute_linear_mean, lambda r, frame: r.standard_t(3, 500)),
        NORMALITY,
        keeps_form=True,
    ),
    define_violation(
        "two humps",
        define_table(
            200,
            compute_linear_mean,
            lambda r, frame: draw_normal_errors(r, frame) + r.choice([-3, 3], 200),
        ),
        NORMALITY,
        keeps_form=True,
    ),
    define_violation(
        "curve and fan",
        define_table(
            250, lambda frame: 40 + 0.3 * frame.a**2, scale_errors(lambda frame: frame.a / 3)
        ),
        LINEARITY,
        VARIANCE,
    ),
    define_violation(
        "curve and autocorrelation",
        define_table(
            200, lambda frame: 40 + 0.2 * frame.a**2, define_ar1_errors(0.6), is_time_series=True
        ),
        LINEARITY,
        INDEPENDENCE,
    ),
    define_violation(
        "fan and autocorrelation",
        define_table(
            250,
            compute_linear_mean,
            define_ar1_errors(0.6, lambda frame: frame.a / 4),
            is_time_series=True,
        ),
        VARIANCE,
        INDEPENDENCE,
        keeps_form=True,
    ),
    define_violation(
        "curve and skew",
        define_table(
            200, lambda frame: 40 + 0.3 * frame.a**2, lambda r, frame: r.exponential(1.5, 200)
        ),
        LINEARITY,
        NORMALITY,
    ),
    define_violation(
        "fan and skew",
        define_table(
            300, compute_linear_mean, lambda r, frame: (r.exponential(1, 300) - 1) * frame.a / 3
        ),
        VARIANCE,
        NORMALITY,
        keeps_form=True,
    ),
    define_outliers(
        "a response 10 times too large",
        define_table(
            50, compute_linear_mean, modify_table=corrupt_rows("y", [7], lambda y: 10 * y)
        ),
        7,
    ),
    define_outliers(
        "a response of zero",
        define_table(
            200,
            compute_linear_mean,
            None,
            "ab",
            modify_table=corrupt_rows("y", [7], lambda y: 0 * y),
        ),
        7,
    ),
    define_outliers(
        "a predictor in other units",
        define_table(
            30,
            compute_linear_mean,
            None,
            "ab",
            modify_table=corrupt_rows("b", [3], lambda b: 100 * b),
        ),
        3,
    ),
    define_outliers(
        "three rows that mask each other",
        define_table(
            80,
            compute_linear_mean,
            modify_table=corrupt_rows("a", [1, 2, 3], lambda a: 30 + a / 10),
        ),
        1,
        2,
        3,
    ),
    define_form(
        "log y, 40 rows",
        define_table(
            40,
            lambda frame: 0.35 * frame.a,
            scale_errors(lambda frame: 0.25),
            modify_table=transform_response(np.exp),
        ),
        "log",
    ),
    define_form(
        "log y, falling, with a factor",
        define_table(
            200,
            lambda frame: 8 - 0.25 * frame.a + 0.3 * frame.g,
            scale_errors(lambda frame: 0.3),
            "ag",
            modify_table=transform_response(np.exp),
        ),
        "log",
    ),
    define_form(
        "log y, 6 predictors",
        define_table(
            400,
            lambda frame: 0.1 * compute_linear_mean(frame),
            scale_errors(lambda frame: 0.2),
            "abcdef",
            modify_table=transform_response(np.exp),
        ),
        "log",
    ),
    define_form(
        "root of y",
        define_table(
            200,
            lambda frame: 3 + frame.a + 0.5 * frame.b,
            scale_errors(lambda frame: 0.5),
            "ab",
            modify_table=transform_response(np.square),
        ),
        "sqrt",
    ),
    define_form(
        "1/y",
        define_table(
            120,
            lambda frame: 8 - 0.6 * frame.a,
            scale_errors(lambda frame: 0.25),
            modify_table=transform_response(np.reciprocal),
        ),
        "reciprocal",
    ),
    define_form(
        "log x beside a straight one",
        define_table(
            200, lambda frame: 30 - 5 * np.log(frame.a) + frame.b, None, "ab", draw=draw_lognormal
        ),
        "none",
        a="log",
    ),
    define_form("1/x", define_table(150, lambda frame: 30 + 20 / frame.a), "none", a="reciprocal"),
    define_form(
        "root of x",
        define_table(300, lambda frame: 30 + 10 * np.sqrt(frame.a), draw=draw_lognormal),
        "none",
        a="sqrt",
    ),
    define_form(
        "an arch",
        define_table(80, lambda frame: 50 - 0.4 * (frame.a - 6) ** 2),
        "none",
        a="quadratic",
    ),
    define_form(
        "a power law in two",
        define_table(
            200,
            lambda frame: 1.5 * np.log(frame.a) - 0.7 * np.log(frame.b),
            scale_errors(lambda frame: 0.3),
            "ab",
            draw=draw_lognormal,
            modify_table=transform_response(np.exp),
        ),
        "log",
        a="log",
        b="log",
    ),
]
