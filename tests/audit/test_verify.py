"""An untouched report verifies, and what cannot be checked is listed."""

import io
import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import reportgen
from reportgen.cli.main import main
from tests.support import EXAMPLES, simulate_line

EXTRAS = ["--test", "test.csv", "--predict", "new.csv", "--templates", "house", "--logo", "a.png"]


def get_subjects(findings):
    return [finding.subject for finding in findings]


@pytest.fixture
def extra_inputs():
    """Writes data.csv and the files that EXTRAS names."""
    for seed, name in enumerate(("data", "test", "new")):
        simulate_line(40, seed).to_csv(f"{name}.csv", index=False)
    Image.new("RGBA", (40, 20), "#00800080").save("a.png")
    Path("house").mkdir()
    Path("house/fit.html").write_text('<p>Our own words.</p>{% include "default/fit.html" %}')


@pytest.mark.parametrize("kind", ["json", "html", "pdf"])
def test_renamed_files_verify(report_directory, kind, capsys):
    shutil.copy(report_directory / "data.csv", "copy.txt")
    shutil.copy(report_directory / f"report.{kind}", "archived")
    assert main(["verify", "archived", "--data", "copy.txt"]) == 0
    assert capsys.readouterr().out.startswith("Verified")


@pytest.mark.parametrize("kind", ["html", "pdf"])
def test_report_with_all_inputs_verifies(extra_inputs, kind, tmp_path, monkeypatch):
    assert main(["report", "data.csv", "-f", "y ~ x", *EXTRAS, "-o", f"r.{kind}"]) == 0
    monkeypatch.chdir(tmp_path.parent)
    moved = [argument if argument[0] == "-" else str(tmp_path / argument) for argument in EXTRAS]
    assert main(["verify", f"{tmp_path}/r.{kind}", "--data", f"{tmp_path}/data.csv", *moved]) == 0


@pytest.mark.usefixtures("skip_standard_candidates", "skip_chart_rendering")
def test_missing_and_mismatched_inputs_are_listed(extra_inputs):
    main(["report", "data.csv", "-f", "y ~ x", *EXTRAS, "-o", "r.html", "-o", "r.json"])
    incomplete = reportgen.verify("r.html", "data.csv")
    assert (incomplete.verified, incomplete.differences) == (False, [])
    assert get_subjects(incomplete.confirmed) == ["data", "record"]
    assert get_subjects(incomplete.unchecked)[:5] == [
        "test",
        "predict",
        "templates",
        "logo",
        "text",
    ]
    # Templates and logo do not affect the recorded values.
    assert reportgen.verify("r.json", "data.csv", test="test.csv", predict="new.csv").verified

    Path("house/fit.html").write_text("Other words.")
    mismatched = reportgen.verify("r.json", "data.csv", test="new.csv", templates="house")
    assert get_subjects(mismatched.differences) == ["test", "templates", "record"]


def test_unrecorded_input_is_rejected(report_directory):
    with pytest.raises(reportgen.InputError, match="made without --test"):
        reportgen.verify(
            report_directory / "report.json",
            report_directory / "data.csv",
            test=report_directory / "data.csv",
        )


@pytest.mark.parametrize("sheet", [None, "Figures"])
@pytest.mark.usefixtures("skip_standard_candidates", "skip_chart_rendering")
def test_workbook_sheet_verifies(sheet):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"about": ["a", "b"]}).to_excel(book, sheet_name="Cover", index=False)
        simulate_line(40).to_excel(book, sheet_name="Figures", index=False)
    analysis = reportgen.analyze("book.xlsx", "y ~ x", sheet=sheet)
    analysis.save("r.html")
    assert analysis.to_dict()["data"]["sheet"] == "Figures"
    assert reportgen.verify("r.html", "book.xlsx").verified
    assert reportgen.verify("r.html", "book.xlsx", sheet="Figures").verified


@pytest.mark.usefixtures("run_tasks_inline", "skip_standard_candidates", "skip_chart_rendering")
def test_batch_group_verifies(extra_inputs):
    options = ["-f", "y ~ x", "--by", "g", "--test", "test.csv", "--jobs", "1"]
    assert main(["batch", "data.csv", *options, "-o", "out"]) == 0
    reports = [path for path in sorted(Path("out").rglob("*.html")) if path.stem != "index"]
    assert len(reports) == 3
    verify = ["verify", str(reports[1]), "--data", "data.csv", "--test", "test.csv"]
    assert main(verify) == 0
    assert main([*verify, "--group", "g=a"]) == 1


def test_standard_input_verifies(report_directory, monkeypatch):
    def mock_stdin():
        piped = io.BytesIO((report_directory / "data.csv").read_bytes())
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(piped))

    mock_stdin()
    assert main(["report", "-", "-f", "y ~ x", "-o", "r.html"]) == 0
    mock_stdin()
    assert main(["verify", "r.html", "--data", "-"]) == 0
    assert main(["verify", "r.html", "--data", str(report_directory / "data.csv")]) == 0


@pytest.mark.usefixtures("skip_standard_candidates", "skip_chart_rendering")
def test_dataframe_with_date_index_and_nan_verifies():
    frame = simulate_line(40).set_axis(pd.date_range("2026-01-01", periods=40))
    frame.iloc[3, 0] = None
    reportgen.analyze(frame, "y ~ x + g", predict=frame[:2]).save("r.html")
    assert reportgen.verify("r.html", frame.copy(), predict=frame[:2]).verified


def test_redacted_time_series_verifies():
    data = EXAMPLES / "sales.csv"
    reportgen.analyze(data, "revenue ~ advertising", time="week", redact=True).save("r.html")
    assert reportgen.verify("r.html", data).verified


def test_wording_of_another_version_is_unchecked(
    report_directory, record, write_record, simulate_later_version
):
    record["model"]["verdicts"]["linearity"]["text"] = "Older words."
    record["search"]["candidates"].reverse()
    del record["omitted_variables"]
    verification = reportgen.verify(write_record(record), report_directory / "data.csv")
    assert (verification.differences, get_subjects(verification.confirmed)) == (
        [],
        ["data", "record"],
    )
    assert str(verification).startswith("INCOMPLETE")
    assert "Older words." in str(verification)


def test_numeric_edit_fails_in_another_version(
    report_directory, record, write_record, simulate_later_version
):
    record["model"]["coefficients"][1]["se"] /= 2
    record["search"]["candidates"][0]["r2"] = 0.5
    (finding,) = reportgen.verify(write_record(record), report_directory / "data.csv").differences
    assert len(finding.details) == 2


def test_visible_text_of_another_version_is_unchecked(report_directory, simulate_later_version):
    page = (report_directory / "report.html").read_text(encoding="utf-8")
    Path("r.html").write_text(page.replace("40 rows", "400 rows", 1), encoding="utf-8")
    verification = reportgen.verify("r.html", report_directory / "data.csv")
    assert (verification.differences, get_subjects(verification.unchecked)) == ([], ["text"])
    assert "400 rows" in str(verification)


def test_font_difference_is_unchecked(report_directory, monkeypatch):
    monkeypatch.setattr("weasyprint.pdf.fonts.Font.subset", lambda *_: None)
    verification = reportgen.verify(report_directory / "report.pdf", report_directory / "data.csv")
    assert (verification.differences, get_subjects(verification.unchecked)) == ([], ["drawing"])


def test_recorded_paths_are_not_opened(report_directory, record, write_record, extra_inputs):
    Path("house/report.html").write_bytes(b"\xff would be refused, if it were read")
    record["settings"] |= {"templates": "house", "config": "house/report.html", "test": "test.csv"}
    record["inputs"]["templates"] = {"report.html": "0" * 64}
    verification = reportgen.verify(write_record(record), report_directory / "data.csv")
    assert verification.differences[0].details == (
        'settings › config: the record has "house/report.html", but recomputing gives nothing',
    )


def test_recorded_template_syntax_is_not_evaluated(report_directory):
    page = (report_directory / "report.html").read_text(encoding="utf-8")
    Path("r.html").write_text(page.replace('"notes":null', '"notes":"{{ 6 * 7 }}"'), "utf-8")
    assert "{{ 6 * 7 }}" in str(reportgen.verify("r.html", report_directory / "data.csv"))


def test_recorded_formula_is_not_executed(report_directory, record, write_record, capsys):
    record["settings"]["formula"] = "y ~ x + I(open('ran', 'w'))"
    assert (
        main(["verify", str(write_record(record)), "--data", str(report_directory / "data.csv")])
        != 0
    )
    assert "not allowed" in "".join(capsys.readouterr())
    assert not Path("ran").exists()


@pytest.mark.usefixtures("skip_standard_candidates", "skip_chart_rendering")
def test_changed_thresholds_and_failed_gates_are_disclosed():
    frame, test = simulate_line(40), simulate_line(40, 1).eval("y = 3 * y")
    options = {"thresholds": {"vif_violated": 99}, "criteria": {"min_rows": 50}, "test": test}
    reportgen.analyze(frame, "y ~ x", **options).save("r.json")
    verification = reportgen.verify("r.json", frame, test=test)
    assert verification.verified
    for expected in ("vif_violated from 10 to 99", "required at least 50, found 40", "Test of"):
        assert expected in str(verification)


def test_default_settings_disclose_nothing(report_directory):
    assert (
        reportgen.verify(
            report_directory / "report.json", report_directory / "data.csv"
        ).disclosures
        == []
    )


@pytest.mark.parametrize(("factor", "is_verified"), [(2, True), (1e-6, False)])
@pytest.mark.usefixtures("skip_standard_candidates", "skip_chart_rendering")
def test_outlier_statistic_of_an_otherwise_exact_fit(write_record, factor, is_verified):
    frame = simulate_line(40).eval("y = x + 100 * (index == 7)")
    record = reportgen.analyze(frame, "y ~ x").to_dict()
    record["model"]["tests"]["bonferroni_outlier"]["statistic"] *= factor
    assert reportgen.verify(write_record(record), frame).verified == is_verified


@pytest.mark.usefixtures("skip_standard_candidates", "skip_chart_rendering")
def test_mean_bias_criterion_is_unchecked_without_the_test_data():
    frame, options = simulate_line(40), {"criteria": {"max_nmbe": 0.5}}
    reportgen.analyze(frame, "y ~ x", test=simulate_line(40, 1), **options).save("r.json")
    verification = reportgen.verify("r.json", frame)
    assert (verification.differences, get_subjects(verification.unchecked)) == ([], ["test"])
