import json

import numpy as np
import pytest
import statsmodels.formula.api as smf

import reportgen
from reportgen.cli.main import main
from tests.support import EXAMPLES, extract_visible_text, simulate_line

pytestmark = pytest.mark.usefixtures("skip_standard_candidates")

FRAME = simulate_line().assign(z=lambda f: f.x + 3 * f.z)
FIT = smf.ols("y ~ x + z", FRAME).fit()


@pytest.mark.parametrize(
    ("name", "true_value"),
    [
        ("min_r2", FIT.rsquared),
        ("min_adj_r2", FIT.rsquared_adj),
        ("max_vif", 1 / (1 - FRAME.x.corr(FRAME.z) ** 2)),
        ("max_cv_rmse", np.sqrt(FIT.scale) / FRAME.y.mean()),
        ("max_p", FIT.pvalues["z"]),
    ],
)
def test_criterion_boundary_matches_statsmodels(name, true_value):
    met = [
        reportgen.analyze(FRAME, "y ~ x + z", criteria={name: float(limit)}).result.criteria[0].met
        for limit in (true_value * 0.9999, true_value * 1.0001)
    ]
    assert met == ([True, False] if name.startswith("min") else [False, True])


@pytest.mark.parametrize("formula", ["y ~ 0 + x", "y ~ x - 1", "y ~ 0 + g + x"])
@pytest.mark.parametrize("setting", ["min_r2", "min_adj_r2"])
def test_r2_criteria_are_centred_without_an_intercept(formula, setting):
    frame = simulate_line().assign(y=np.random.default_rng(0).normal(500, 8, 100))
    fit = smf.ols(formula, frame).fit()
    assert 1 - fit.ssr / fit.uncentered_tss > 0.75
    expected = 1 - fit.ssr / fit.centered_tss
    if setting == "min_adj_r2":
        expected = 1 - fit.mse_resid / frame.y.var()
    analysis = reportgen.analyze(frame, formula, keep_form=True, criteria={setting: 0.75})
    (criterion,) = analysis.result.criteria
    assert criterion.models["specified"].value == pytest.approx(expected)
    assert analysis.failures


def test_criteria_set_the_table_and_the_exit_status(tmp_path, capsys):
    simulate_line(40).to_csv(tmp_path / "data.csv", index=False)
    arguments = ["report", str(tmp_path / "data.csv"), "-f", "y ~ x", "--criterion", "min_r2=0.5"]
    assert main([*arguments, "--criterion", "min_rows=40", "-o", str(tmp_path / "r.json")]) == 0
    assert main([*arguments, "--criterion", "min_rows=41", "-o", str(tmp_path / "r.html")]) == 1
    assert "required at least 41, found 40" in capsys.readouterr().err
    text = extract_visible_text((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert "at least 41 40 ✗ Fail" in text
    assert "✓ Pass" in text


@pytest.mark.parametrize("options", [[], ["--keep-form"]])
def test_specified_model_must_meet_the_criteria(options, tmp_path):
    arguments = [
        "report",
        str(EXAMPLES / "salaries.csv"),
        "-f",
        "salary ~ years",
        "-o",
        str(tmp_path / "r.json"),
    ]
    assert main([*arguments, "--criterion", "no_violations=true", *options]) == 1
    (criterion,) = json.loads((tmp_path / "r.json").read_text(encoding="utf-8"))["criteria"]
    assert "linearity" in criterion["found"]
