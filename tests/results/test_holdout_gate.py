import pytest
from scipy import stats

import reportgen
from reportgen.results.holdout_gate import compute_miss_p
from tests.support import simulate_line

pytestmark = pytest.mark.usefixtures("skip_standard_candidates")


@pytest.mark.parametrize("row_count", [15, 200])
def test_holdout_false_positive_rate_is_low(row_count):
    analyses = (
        reportgen.analyze(
            simulate_line(row_count, seed), "y ~ x", test=simulate_line(500, 1000 + seed)
        )
        for seed in range(15)
    )
    assert sum(bool(analysis.result.test_failures) for analysis in analyses) <= 1


def test_exact_fit_passes_the_holdout():
    assert not reportgen.analyze(
        simulate_line(noise=0), "y ~ x", test=simulate_line(seed=1, noise=0)
    ).failures


def test_miss_p_matches_scipy():
    assert compute_miss_p(12, 80, 39) == pytest.approx(stats.betabinom.sf(11, 80, 2, 38))
