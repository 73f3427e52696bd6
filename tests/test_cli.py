import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from reportgen.cli.main import main
from reportgen.cli.options import _OPTIONS
from reportgen.core.settings import Criteria, Settings, make_settings
from tests.support import EXAMPLES, load_example, simulate_line

SALARIES = [str(EXAMPLES / "salaries.csv"), "-f", "salary ~ years"]


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def test_the_default_output_and_the_printed_summary(tmp_path, capsys):
    assert main(["report", *SALARIES]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["salaries-report.html"]
    assert "Recommended: log(salary) ~ years" in capsys.readouterr().out


def test_every_setting_has_an_option():
    names = {name for options in _OPTIONS.values() for name, _, _ in options}
    assert names - {"config"} == set(Settings.__struct_fields__)


@pytest.mark.parametrize(("formula", "status"), [("salary ~ years", 1), ("log(salary) ~ years", 0)])
def test_fail_on(formula, status, tmp_path):
    assert (
        main(["report", SALARIES[0], "-f", formula, "--fail-on", "violated", "-o", "r.json"])
        == status
    )
    assert (tmp_path / "r.json").exists()


def test_the_command_line_overrides_a_config_file(tmp_path):
    (tmp_path / "house.toml").write_text(
        'formula = "salary ~ years"\nkeep-form = true\ntitle = "Old"\n'
    )
    assert (
        main(["report", SALARIES[0], "--config", "house.toml", "--title", "New", "-o", "r.json"])
        == 0
    )
    settings = json.loads((tmp_path / "r.json").read_text(encoding="utf-8"))["settings"]
    assert (settings["keep_form"], settings["title"]) == (True, "New")


def test_row_diagnostics_equal_statsmodels_and_escape_spreadsheet_formulas():
    frame = simulate_line(20).assign(name=["=1+1", "@x", *map(str, range(18))], t=range(20, 0, -1))
    frame.to_csv("in.csv", index=False)
    assert (
        main(["report", "in.csv", "-f", "y ~ x", "--id", "name", "--time", "t", "-o", "rows.csv"])
        == 0
    )
    rows, expected = pd.read_csv("rows.csv"), smf.ols("y ~ x", frame).fit().get_influence()
    assert rows.row.tolist() == list(range(2, 22))
    assert rows.id[:2].tolist() == ["'=1+1", "'@x"]
    assert rows.cooks_d.to_numpy() == pytest.approx(expected.cooks_distance[0])
    assert rows.studentized.to_numpy() == pytest.approx(expected.resid_studentized_external)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["-f", "salary ~ yaers", "-o", "r.html"], "no column 'yaers'; did you mean 'years'?"),
        (["-y", "salary", "-o", "r.html", "-o", "r.pptx"], ".pdf"),
        (["-y", "salary", "-o", "r.html", "-o", "./in.csv"], "overwritten"),
        (["-y", "salary", "-o", "r.html", "-o", "in.csv/r.json"], "cannot write"),
        (["-o", "r.html"], "-f"),
    ],
)
def test_bad_input_exits_2_and_leaves_nothing(arguments, expected_message, tmp_path, capsys):
    load_example("salaries").to_csv("in.csv", index=False)
    assert main(["report", "in.csv", *arguments]) == 2
    assert expected_message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
    assert pd.read_csv("in.csv").equals(load_example("salaries"))


def test_without_pango_html_works_and_pdf_says_what_to_install():
    completed = run_python(
        "import cffi\n"
        "def missing(*arguments): raise OSError('cannot load library')\n"
        "cffi.FFI.dlopen = missing\n"
        "from reportgen.cli.main import main\n"
        f"print([main(['report', *{SALARIES}, '-o', name]) for name in ('r.pdf', 'r.html')])"
    )
    assert completed.stdout.splitlines()[-1] == "[2, 0]"
    assert "apt install libpango" in completed.stderr


def test_help_and_analysis_load_only_what_they_need():
    completed = run_python(
        "import sys, reportgen.cli.main\n"
        "assert 'numpy' not in sys.modules\n"
        f"reportgen.analyze({SALARIES[0]!r}, 'salary ~ years').to_dict()\n"
        "assert not {'matplotlib', 'jinja2', 'weasyprint', 'scipy.stats'} & set(sys.modules)\n"
        "assert not {'pytest', 'numpy.f2py.crackfortran'} & set(sys.modules)\n"
        "from numpy.testing import assert_equal\n"
        "assert_equal(1, 1)"
    )
    assert completed.returncode == 0, completed.stderr


def run_cli(*arguments, **options):
    return subprocess.run(
        [sys.executable, "-m", "reportgen", *arguments], check=False, timeout=90, **options
    )


def test_input_is_not_overwritten_through_a_path_alias(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    data, template = tmp_path / "in.csv", tmp_path / "own" / "report.html"
    load_example("salaries").to_csv(data, index=False)
    template.parent.mkdir()
    template.write_text('{% extends "default/report.html" %}')
    before = data.read_bytes(), template.read_bytes()
    assert main(["report", "~/in.csv", "-y", "salary", "-o", "in.csv"]) == 2
    assert main(["report", "in.csv", "-y", "salary", "-o", "~/in.csv"]) == 2
    assert main(["report", *SALARIES, "--templates", "own", "-o", str(template)]) == 2
    with data.open() as stdin:
        assert run_cli("report", "-", "-y", "salary", "-o", "in.csv", stdin=stdin).returncode == 2
    assert (data.read_bytes(), template.read_bytes()) == before


def test_broken_pipe_does_not_abort_a_batch(tmp_path):
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    load_example("sites").query("site == site.iloc[0]").to_csv("in.csv", index=False)
    arguments = ["in.csv", "-f", "energy ~ output", "-f", "energy ~ degree_days", "-o", "out"]
    environment = os.environ | {"MPLBACKEND": "no such backend"}
    completed = run_cli("batch", *arguments, stdout=write_fd, stderr=write_fd, env=environment)
    os.close(write_fd)
    assert completed.returncode == 0
    assert len(list(tmp_path.glob("out/*.html"))) == 3


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--fail-on", "bad"], "choose caution or violated, not 'bad'"),
        (["--accent", "red"], "write a colour as #"),
        (["--criterion", "minr2=0.5"], "did you mean 'min_r2'?"),
        (["--threshold", "p_caution=2"], "thresholds.p_caution"),
        (["--templates", "."], "in fit.html, line 2"),
    ],
)
def test_invalid_setting_error_names_the_fix(options, expected_message, tmp_path, capsys):
    (tmp_path / "fit.html").write_text('\n{{ settings.organisation + " Ltd" }}')
    assert main(["report", *SALARIES, *options]) == 2
    assert expected_message in capsys.readouterr().err


def test_settings_coerce_strings_numpy_scalars_and_indexes():
    settings = make_settings(
        {
            "criteria": {"min_r2": ".75", "min_rows": np.int64(9), "no_violations": "true"},
            "x": pd.Index(["a", "b"]),
        }
    )
    assert settings.criteria == Criteria(min_r2=0.75, min_rows=9, no_violations=True)
    assert settings.x == ("a", "b")
