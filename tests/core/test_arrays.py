import numpy as np
import pytest
from scipy import stats

from reportgen.core.arrays import compute_mid_ranks, find_largest_indices


def simulate_ties(size):
    """Multiples of 1/8, which single precision holds exactly."""
    return np.round(8 * np.random.default_rng(size).normal(size=size)) / 8


@pytest.mark.parametrize("size", [0, 1, 30, 500, 50_000])
@pytest.mark.parametrize("count", [0, 1, 10, 40])
def test_largest_indices_match_a_stable_sort(size, count):
    values = simulate_ties(size)
    with_nan = np.where(np.arange(size) % 50 == 0, np.nan, values)  # fills a strided subsample
    with_infinities = np.where(np.abs(values) > 2, np.copysign(np.inf, values), values)
    for each in (values, np.sort(values), np.zeros(size), with_nan, with_infinities):
        expected = np.argsort(-each, kind="stable")[:count]
        assert find_largest_indices(each, count).tolist() == expected.tolist()


@pytest.mark.parametrize("size", [0, 1, 2, 1000])
def test_mid_ranks_match_scipy(size):
    for values in (simulate_ties(size), np.zeros(size), np.arange(size)[::-1]):
        expected = (stats.rankdata(values) - 0.5) / size
        assert compute_mid_ranks(values) == pytest.approx(expected)
