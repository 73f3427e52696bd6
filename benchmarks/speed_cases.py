"""The jobs that speed.py times, and their simulated tables."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

CURVES = {
    "hinge_above": lambda x: 0.2 * np.maximum(x - 12, 0),
    "asymptotic": lambda x: 3 - 3 * np.exp(-x / 8),
    "michaelis_menten": lambda x: 4 * x / (9 + x),
    "logistic": lambda x: 3 * expit((x - 13) / 2),
}


@dataclass(frozen=True)
class Case:
    name: str
    command: str = "report"  # or analyze (Python only), batch, predict, verify
    options: dict = field(default_factory=dict)
    output: str = "r.html"
    rows: int = 10_000
    predictors: int = 3
    groups: int = 1
    response: str = "skewed"  # or a curve, binomial, poisson, negative_binomial, linear
    formula: str = ""  # by default, y on every predictor
    group_sigma: float = 0.0  # of the effects of `site`
    autocorrelation: float = 0.0
    file: str = "data.csv"
    has_reruns: bool = False  # with nothing changed, and then with one more row
    peers: tuple[str, ...] = ()

    def enlarge(self):
        """Ten times the rows; a batch keeps the size of its groups."""
        return replace(self, rows=10 * self.rows, groups=self.groups * 10 if self.groups > 1 else 1)


def build_batch(name, groups, group_rows=200, **fields):
    options = {"by": "site", **fields.pop("options", {})}
    return Case(name, "batch", options, "out", groups * group_rows, groups=groups, **fields)


def build_factor(level_count):
    name, formula = f"a factor of {level_count:,} levels", "y ~ x0 + C(site)"
    return Case(name, formula=formula, groups=level_count, group_sigma=0.2)


PEER_CASES = [
    Case("one HTML report", rows=200, peers=("Python", "R")),
    Case("one PDF", rows=200, output="r.pdf", peers=("Python",)),
    build_batch("40 HTML reports", 40, peers=("Python", "R")),
    build_batch("40 PDFs", 40, options={"format": "pdf"}, peers=("Python",)),
    Case("100,000 rows", rows=100_000, predictors=10, peers=("Python",)),
    Case("1,000,000 rows", rows=1_000_000, predictors=10, peers=("Python",)),
]
WIDE_CASES = [
    Case("5,000 rows", rows=5000),
    *(Case(f"{count} predictors", rows=5000, predictors=count) for count in (50, 200)),
    Case("10,000 rows"),
    *map(build_factor, (200, 1000)),
]
# Each is also timed at ten times its size.
FEATURE_CASES = [
    Case("least squares"),
    Case("analyze only", "analyze"),
    *(Case(family, response=family) for family in ("binomial", "poisson", "negative_binomial")),
    *(Case(curve, response=curve, formula=f"y ~ {curve}(x0) + x1 + x2") for curve in CURVES),
    Case("clusters of 100 rows", groups=100, group_sigma=0.2),
    Case("a series", options={"time": "hour"}, autocorrelation=0.6),
    Case("calibration", options={"calibration": True}, predictors=1, response="linear"),
    Case("--test", options={"test": "data.csv"}),
    Case("--previous", options={"previous": "earlier.html"}),
    Case("--redact", options={"redact": True}),
    Case("--all-plots", options={"all_plots": True}),
    Case("PDF", output="r.pdf"),
    Case("Word", output="r.docx"),
    Case("Excel", output="r.xlsx"),
    Case("mail", options={"email_to": "reader@example.com"}),
    Case("reading a workbook", file="data.xlsx", predictors=10),
    Case("predict", "predict"),
    Case("verify HTML", "verify"),
    Case("verify PDF", "verify", output="r.pdf"),
]
BATCH_CASES = [  # also timed at ten times their size
    build_batch("groups of 50 rows", 200, 50, has_reruns=True),
    build_batch("on Dask, with two local workers", 20, 50, options={"scheduler": "local"}),
]


def write_table(case, path, seed=0):
    """Return the formula. A skewed response needs a transformation, and so two models."""
    rng = np.random.default_rng(seed)
    x = rng.gamma(4, 3, (case.rows, case.predictors)).round(2) + 1
    frame = pd.DataFrame(x).add_prefix("x")
    formula = case.formula or f"y ~ {' + '.join(frame)}"
    others = x[:, 1:].sum(axis=1) / (20 * case.predictors**0.5)
    errors = lfilter([1], [1, -case.autocorrelation], rng.normal(0, 0.2, case.rows))
    sites = rng.permutation(case.rows) % case.groups
    errors += rng.normal(0, case.group_sigma, case.groups)[sites]
    log_mean = 0.9 * np.log(x[:, 0]) + others
    match case.response:
        case "skewed":
            y = np.exp(log_mean + errors)
        case "linear":
            y = x[:, 0] + errors
        case "binomial":
            y = rng.binomial(1, expit(2 * (log_mean - log_mean.mean())))
        case "poisson":
            y = rng.poisson(np.exp(log_mean - 2))
        case "negative_binomial":
            y = rng.poisson(np.exp(log_mean - 2) * rng.gamma(2, 0.5, case.rows))
        case curve:
            y = 1 + CURVES[curve](x[:, 0]) + others + errors
    frame["y"] = y.round(3)
    if case.groups > 1:
        frame["site"] = sites
    if "time" in case.options:
        frame["hour"] = pd.date_range("2010", periods=case.rows, freq="h")
    (frame.to_excel if path.suffix == ".xlsx" else frame.to_csv)(path, index=False)
    return formula


def repeat_last_row(path):
    text = path.read_text()
    path.write_text(text + text.splitlines(keepends=True)[-1])
