import subprocess
import sys

import numpy as np
import pandas as pd

_SCRIPT = """
import sys, reportgen
counts = reportgen.batch("data.csv", "y ~ x", by="site", output="out", jobs=1).counts
print(counts["new"], counts["unchanged"], *sorted({"matplotlib", "scipy"} & set(sys.modules)))
"""


def test_parent_never_imports_matplotlib_and_a_cached_run_skips_scipy(tmp_path):
    x, noise = np.random.default_rng(1).normal(size=(2, 40))
    frame = pd.DataFrame({"x": x, "y": x + noise, "site": ["a", "b"] * 20})
    frame.to_csv(tmp_path / "data.csv", index=False)

    def run_batch():
        return subprocess.check_output([sys.executable, "-c", _SCRIPT], cwd=tmp_path, text=True)

    assert run_batch().split() == ["2", "0", "scipy"]
    assert run_batch().split() == ["0", "2"]
