"""How often the verdicts and the recommendation are right, beside the usual practice.

    python benchmarks/verdicts.py [--runs 200] [--seed 1] [--only TEXT] [--usual]

The usual practice is one test for each assumption at p < 0.05, and Cook's distance above 1.
"""

import argparse
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
from family_scenarios import FAMILY_SCENARIOS
from scenarios import ASSUMPTIONS, LARGE_ROW_COUNT, SCENARIOS

import reportgen
from reportgen.checks.diagnosis.dispersion import ZeroCount


def run_reportgen(frame, predictors, **options):
    """The violated assumptions, the rows blamed, and the recommended form."""
    options = {"formula": "y ~ " + " + ".join(predictors)} | options
    analysis = reportgen.analyze(frame, time="t" if "t" in frame else None, **options)
    verdicts, best = analysis.result.specified.verdicts, analysis.result.search.best
    violated = {name for name in ASSUMPTIONS if verdicts[name].status == "violated"}
    if "equal_variance" in violated and isinstance(verdicts["equal_variance"].finding, ZeroCount):
        violated.add("excess_zeros")
    if verdicts["independence"].is_flagged and analysis.result.specified.estimator.cluster_column:
        violated.add("clusters")
    rows = set(verdicts["influence"].rows) if verdicts["influence"].status == "violated" else set()
    if not best:
        return violated, rows, ("none", {})
    return (
        violated,
        rows,
        (best.response_form, {k: v for k, v in best.predictor_forms.items() if v != "none"}),
    )


def run_standard_tests(frame, predictors):
    from scipy.stats import shapiro
    from statsmodels.api import OLS, add_constant
    from statsmodels.stats import diagnostic

    x = add_constant(pd.get_dummies(frame[predictors], drop_first=True, dtype=float).to_numpy())
    fit = OLS(frame.y.to_numpy() / frame.y.std(), x).fit()
    is_nonlinear = predictors != ["g"] and diagnostic.linear_reset(fit, use_f=True).pvalue < 0.05
    failed = [
        is_nonlinear,
        diagnostic.het_breuschpagan(fit.resid, x)[1] < 0.05,
        diagnostic.acorr_breusch_godfrey(fit, nlags=1)[1] < 0.05,
        shapiro(fit.resid[:5000]).pvalue < 0.05,
    ]
    rows = set(np.flatnonzero(fit.get_influence().cooks_distance[0] > 1).tolist())
    return {name for name, bad in zip(ASSUMPTIONS, failed, strict=True) if bad}, rows, None


def list_errors(scenario, violated, rows, form):
    errors = []
    if scenario.violated is not None:
        unexpected = violated - scenario.violated - scenario.side_effects
        errors += [f"false {name}" for name in sorted(unexpected)]
        errors += [f"missed {name}" for name in sorted(scenario.violated - violated)]
    if scenario.outlier_rows is not None and rows != scenario.outlier_rows:
        errors.append("false influence" if rows - scenario.outlier_rows else "missed influence")
    if scenario.form and form and form != scenario.form:
        errors.append(f"form {form}")
    return errors


def run_trial(scenario, rng, evaluate=run_reportgen):
    frame = scenario.simulate_table(rng)
    predictors = [name for name in frame if name not in ("y", "t")]
    return list_errors(scenario, *evaluate(frame, predictors, **scenario.options or {}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="")
    parser.add_argument("--usual", action="store_true")
    arguments = parser.parse_args()
    groups = defaultdict(list)
    for index, scenario in enumerate([*SCENARIOS, *FAMILY_SCENARIOS]):
        if arguments.only not in f"{scenario.group} {scenario.name}" or (
            arguments.usual and (scenario.group == "form" or scenario.options)
        ):
            continue
        rng = np.random.default_rng([arguments.seed, index])
        runs = (
            max(arguments.runs // 10, 2)
            if len(scenario.simulate_table(rng)) >= LARGE_ROW_COUNT / 20
            else arguments.runs
        )
        trials = [
            run_trial(scenario, rng, run_standard_tests if arguments.usual else run_reportgen)
            for _ in range(runs)
        ]
        rates = [
            np.mean([any(m.startswith(kind) for m in t) for t in trials])
            for kind in ("false", "missed", "form")
        ]
        groups[scenario.group].append([np.mean([not t for t in trials]), *rates])
        common = ", ".join(
            f"{m} ×{n}" for m, n in Counter(m for t in trials for m in t).most_common(3)
        )
        print(
            f"{scenario.group:15}{scenario.name:35}{groups[scenario.group][-1][0]:5.0%}  {common}",
            flush=True,
        )
    print(f"\n{'':15}right  false alarm  miss  wrong form")
    for group, rates in groups.items():
        print("{:15}{:5.1%}{:12.1%}{:7.1%}{:11.1%}".format(group, *np.mean(rates, axis=0)))


if __name__ == "__main__":
    main()
