"""How often 95% intervals cover the truth, with the search included.

    python benchmarks/intervals.py [--runs 500] [--seed 1] [--only TEXT]

Each data set has 200 rows. Prediction intervals are scored at low, middle and high x, and the
effect is the comparison that page one prints first, whichever model the search chose.
"""

import argparse

import numpy as np
import pandas as pd
from scenarios import define_ar1_errors, draw_normal_errors, draw_trend, draw_uniform, scale_errors

import reportgen

ROW_COUNT, NEW_ROW_COUNT, NEW_X_VALUES = 200, 2000, (1.5, 5.5, 9.5)


def define_linear_case(error, median=0.0, draw=draw_uniform, is_time_series=False):
    """A line plus errors that have this median."""
    return (
        lambda x: 30 + 2 * x + median,
        lambda r, d: 30 + 2 * d.x + error(r, d),
        draw,
        is_time_series,
    )


def compute_exponential_mean(x):
    return np.exp(1 + 0.3 * x)


# By name: the true median, y, how x is drawn, and whether the rows are in order of time.
CASES = {
    "sound": define_linear_case(scale_errors(lambda d: 2)),
    "log-normal": (
        compute_exponential_mean,
        lambda r, d: compute_exponential_mean(d.x) * np.exp(0.3 * draw_normal_errors(r, d)),
        draw_uniform,
        False,
    ),
    "fan": define_linear_case(scale_errors(lambda d: d.x / 2)),
    "gentle fan": define_linear_case(scale_errors(lambda d: 1 + d.x / 4)),
    "log-normal errors": define_linear_case(lambda r, d: r.lognormal(0, 1, len(d)), 1),
    "exponential errors": define_linear_case(lambda r, d: r.exponential(3, len(d)), 3 * np.log(2)),
    "gamma errors": define_linear_case(lambda r, d: r.gamma(4, 2, len(d)), 7.344),
    "AR(1) 0.3, trending x": define_linear_case(
        define_ar1_errors(0.3), draw=draw_trend, is_time_series=True
    ),
    "AR(1) 0.7": define_linear_case(define_ar1_errors(0.7), is_time_series=True),
    "AR(1) 0.7, trending x": define_linear_case(
        define_ar1_errors(0.7), draw=draw_trend, is_time_series=True
    ),
    "AR(1) 0.7, x is time": define_linear_case(
        define_ar1_errors(0.7), draw=lambda r, n: np.linspace(1, 10, n), is_time_series=True
    ),
}


def run_trial(case, rng):
    """The coverage of new rows at each x, and whether the effect was covered."""
    compute_median, draw_response, draw, is_time_series = case
    frame = pd.DataFrame({"x": draw(rng, ROW_COUNT), "t": np.arange(ROW_COUNT)})
    frame["y"] = draw_response(rng, frame)
    analysis = reportgen.analyze(frame, "y ~ x", time="t" if is_time_series else None)
    limits = analysis.predict(pd.DataFrame({"x": NEW_X_VALUES}))
    covered = [
        draw_response(rng, pd.DataFrame({"x": np.full(NEW_ROW_COUNT, x)})).between(low, high).mean()
        for x, low, high in zip(NEW_X_VALUES, limits.pi_low, limits.pi_high, strict=True)
    ]
    effect = analysis.result.reported.predictor_effects[0].effects[0]
    size, start, end = (
        effect.compute_size(analysis.result.reported.estimator.estimates),
        compute_median(effect.start),
        compute_median(effect.end),
    )
    return [
        *covered,
        size.low
        <= (end / start - 1 if effect.transform.is_multiplicative else end - start)
        <= size.high,
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    print(f"{'':24}  low x  middle  high x  effect")
    for index, (name, case) in enumerate(CASES.items()):
        if arguments.only in name:
            rng = np.random.default_rng([arguments.seed, index])
            rates = np.mean([run_trial(case, rng) for _ in range(arguments.runs)], axis=0)
            print(f"{name:23}" + "".join(f"{rate:8.1%}" for rate in rates), flush=True)


if __name__ == "__main__":
    main()
