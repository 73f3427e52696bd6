"""False alarms and power of --previous, on simulated tables.

    python benchmarks/changes.py [--runs N] [SCENARIO ...]

Exits 1 if a false alarm rate is above 6% by more than its simulation error.
"""

import argparse
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd

from reportgen.audit.baseline import extract_baseline
from reportgen.audit.saved import SavedReport
from reportgen.checks.assessment import assess_model
from reportgen.core.settings import Settings
from reportgen.inputs.load import Inputs, load_inputs
from reportgen.model.model import fit_model
from reportgen.model.sample import select_sample
from reportgen.model.specify import specify_formula
from reportgen.pipeline import run_pipeline
from reportgen.report.record_builder import build_record_data
from reportgen.results.changes.compare import compare_with_baseline
from reportgen.results.result import ModelResult, build_model_result

MAX_FALSE_ALARM_RATE = 0.06
SETTINGS = Settings(formula="y ~ x + z")


@dataclass(frozen=True)
class Scenario:
    earlier_count: int
    new_count: int
    shared_count: int = 0  # the last rows of the earlier table that the later one repeats
    is_dated: bool = False
    is_skewed: bool = False
    autocorrelation: float = 0.0
    is_binary: bool = False


SCENARIOS = {
    "fresh": Scenario(100, 100),
    "appended": Scenario(100, 20, 100),
    "one_month": Scenario(36, 1, 36, is_dated=True),
    "rolling": Scenario(36, 12, 24, is_dated=True),
    "skewed": Scenario(60, 60, is_skewed=True),
    "skewed_month": Scenario(36, 1, 36, is_dated=True, is_skewed=True),
    "autocorrelated": Scenario(60, 60, is_dated=True, autocorrelation=0.7),
    "autocorrelated_appended": Scenario(48, 12, 48, is_dated=True, autocorrelation=0.7),
    "binary": Scenario(200, 200, is_binary=True),
}


def simulate_table(scenario: Scenario, rng: np.random.Generator) -> pd.DataFrame:
    """The errors have a standard deviation of 1, as has x."""
    row_count, rho = scenario.earlier_count + scenario.new_count, scenario.autocorrelation
    errors = (
        rng.exponential(size=row_count) - 1 if scenario.is_skewed else rng.normal(size=row_count)
    )
    x, z = rng.normal(size=(2, row_count))
    for series in (errors, x):
        for i in range(1, row_count):
            series[i] = rho * series[i - 1] + np.sqrt(1 - rho**2) * series[i]
    table = pd.DataFrame({"x": 10 + x, "z": 10 + z, "y": 30 + 2 * x + z + errors})
    if scenario.is_dated:
        table["month"] = pd.date_range("2015-01-01", periods=row_count, freq="MS")
    return table


def fit_specified_model(inputs: Inputs) -> ModelResult:
    """The later table's search is skipped, since the comparison uses the earlier form."""
    formula, _ = specify_formula(inputs.table, SETTINGS)
    model = fit_model(formula, select_sample(inputs.table, formula, SETTINGS))
    return build_model_result(assess_model(model, SETTINGS.thresholds), None)


def run_trial(scenario: Scenario, seed: int, with_power: bool) -> list[bool]:
    """`is_changed` with no change, a shift in level and a change of slope."""
    table = simulate_table(scenario, np.random.default_rng(seed))

    def load_rows(rows: pd.DataFrame) -> Inputs:
        response = (rows.y > 30).astype(int) if scenario.is_binary else rows.y
        return load_inputs(rows.assign(y=response), SETTINGS)

    earlier = run_pipeline(load_rows(table[: scenario.earlier_count]))
    baseline = extract_baseline(SavedReport("earlier", "json", b"", build_record_data(earlier)))
    is_new = table.index >= scenario.earlier_count
    size = 4 if scenario.new_count == 1 else 1
    alarms = []
    for shift in (0, size, size * (table.x - 10))[: 3 if with_power else 1]:
        later = table.assign(y=table.y + shift * is_new)
        inputs = load_rows(later[scenario.earlier_count - scenario.shared_count :])
        results = {"specified": fit_specified_model(inputs)}
        alarms.append(compare_with_baseline(baseline, results, inputs.table).record.is_changed)
    return alarms


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", choices=list(SCENARIOS), metavar="SCENARIO")
    parser.add_argument("--runs", type=int, default=1000, help="a fifth of them measure power")
    arguments = parser.parse_args()
    run_count, limit = arguments.runs, MAX_FALSE_ALARM_RATE
    limit += 2 * np.sqrt(limit * (1 - limit) / run_count)
    print(f"{'scenario':<24} false alarms  level power  slope power")
    rates = []
    for name in arguments.scenarios or SCENARIOS:
        trials = [run_trial(SCENARIOS[name], seed, seed % 5 == 0) for seed in range(run_count)]
        rates.append(np.mean([trial[0] for trial in trials]))
        _, level, slope = np.mean(trials[::5], axis=0)
        print(f"{name:<24} {rates[-1]:>12.1%} {level:>12.0%} {slope:>12.0%}", flush=True)
    return int(max(rates) > limit)


if __name__ == "__main__":
    sys.exit(main())
