"""The command in the appendix makes the same report again."""

import html
import re
import shlex
from pathlib import Path

import pytest
from PIL import Image

import reportgen
from reportgen.cli.main import main
from tests.support import simulate_line

SETTINGS = """
y = "y"
x = ["x", "z"]
test = "held out.csv"
logo = "logo.png"
templates = "house"
missing = [-999, "gone"]
keep-form = true
title = "-It's <b>\\"$HOME\\"</b>"
notes = "One.\\n\\nTwo."
labels = {x = "Dose = a, b"}
thresholds = {vif_violated = 7}
criteria = {min_r2 = 0.5, no_violations = true}
"""


@pytest.fixture(autouse=True)
def set_source_date(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")


def extract_command(page):
    return html.unescape(re.search(r"<code>(reportgen[ .][^v].*?)</code>", page, re.DOTALL)[1])


def test_command_reproduces_config_file_report(tmp_path, monkeypatch):
    directory = tmp_path / "inputs"
    (directory / "house").mkdir(parents=True)
    (directory / "house/notes.html").write_text("{{ notes | join }}")
    (directory / "settings.toml").write_text(SETTINGS)
    Image.new("RGB", (8, 8)).save(directory / "logo.png")
    for name in ("-my data.csv", "held out.csv"):
        simulate_line(40).to_csv(directory / name, index=False)
    reportgen.analyze(directory / "-my data.csv", config=directory / "settings.toml").save(
        "first.html"
    )
    first = Path("first.html").read_text(encoding="utf-8")
    assert str(directory) not in first

    monkeypatch.chdir(directory)
    assert main([*shlex.split(extract_command(first))[1:], "-o", "again.html"]) == 0
    assert Path("again.html").read_text(encoding="utf-8") == first


def test_command_reproduces_dataframe_report():
    frame = simulate_line(40)
    reportgen.analyze(frame, "y ~ x", units={"x": "kg"}, redact=True).save("first.html")
    first = Path("first.html").read_text(encoding="utf-8")
    eval(extract_command(first), {"reportgen": reportgen, "frame": frame}).save("again.html")
    assert Path("again.html").read_text(encoding="utf-8") == first


@pytest.mark.usefixtures("run_tasks_inline", "skip_chart_rendering")
def test_command_reproduces_batch_group_report():
    simulate_line(40).assign(g="a").to_csv("data.csv", index=False)
    reportgen.batch("data.csv", "y ~ x", by="g", output="first", jobs=1)
    (report,) = (path for path in Path("first").rglob("*.html") if path.stem != "index")
    assert main(shlex.split(extract_command(report.read_text(encoding="utf-8")))[1:]) == 0
    assert Path("reports", report.relative_to("first")).read_bytes() == report.read_bytes()
