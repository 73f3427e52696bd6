"""Tail probabilities and tests. Uses scipy.special, because scipy.stats is slow to import."""

from enum import Enum, auto
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import Struct
from scipy import special

from reportgen.core.arrays import Array

NORMAL_DF = 10**9  # makes a t test a z test; finite, so that JSON can store it


class Caveat(Enum):
    """Why a test has no statistic or no p value, or how its p value was approximated."""

    PERFECT_FIT = auto()
    REDACTED = auto()
    TOO_FEW_ROWS = auto()
    TOO_FEW_ROWS_FOR_P_VALUE = auto()
    TOO_FEW_ROWS_FOR_TERMS = auto()
    TOO_FEW_REPLICATES = auto()
    TOO_FEW_CYCLES = auto()
    TOO_MANY_TERMS = auto()
    UNBALANCED_SIGNS = auto()
    ALIASED_TERMS = auto()
    LAGGED_RESPONSE = auto()
    NORMAL_APPROXIMATION = auto()


class Subsample(Struct, frozen=True):
    row_count: int


class Lag(Struct, frozen=True):
    row_count: int


type Note = Caveat | Subsample | Lag


class HypothesisTest(Struct, frozen=True):
    """If `statistic` is None, the test could not run and `note` is the reason."""

    statistic: float | None = None
    p: float | None = None
    note: Note | None = None


def compute_t_p_value(t: Any, df: Any) -> Array:
    return np.asarray(2 * special.stdtr(df, -np.abs(t)))


@lru_cache(maxsize=256)
def compute_t_critical(df: float, p: float = 0.05) -> float:
    return float(-special.stdtrit(df, p / 2))


def compute_f_p_value(explained: Any, total: Any, df: Any, df_total: float) -> Array:
    """The p value of an F test in which `df` columns explain part of a sum of squares."""
    unexplained = np.minimum(np.maximum(1 - np.divide(explained, total), 0), 1)
    return np.asarray(special.betainc((df_total - df) / 2, df / 2, unexplained))


def run_f_test(explained: float, unexplained: float, df: int, residual_df: int) -> HypothesisTest:
    if df < 1:
        return HypothesisTest(note=Caveat.ALIASED_TERMS)
    if residual_df < 1:
        return HypothesisTest(note=Caveat.TOO_FEW_ROWS)
    if unexplained <= 1e-13 * explained:
        return HypothesisTest(float("inf"), 0.0)
    statistic = max(explained, 0) / df / (unexplained / residual_df)
    return HypothesisTest(statistic, float(special.fdtrc(df, residual_df, statistic)))


def run_chi2_test(statistic: float, df: int, note: Note | None = None) -> HypothesisTest:
    return HypothesisTest(float(statistic), float(special.chdtrc(df, max(statistic, 0))), note)


def compute_normal_p_value(z: float) -> float:
    return float(2 * special.ndtr(-abs(z)))


def compute_normal_scores(n: int) -> Array:
    """Approximate the expected order statistics of `n` standard normal values (Blom 1958)."""
    return np.asarray(special.ndtri((np.arange(1, n + 1) - 0.375) / (n + 0.25)))
