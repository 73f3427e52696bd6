import errno
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pytest
import statsmodels.formula.api as smf

from reportgen import InputError, batch
from reportgen.batching.job_specs import FORMAT_NAMES
from reportgen.batching.output_directory import OutputDirectory
from reportgen.cli.main import main
from reportgen.outputs import FORMATS
from tests.batching.support import make_sites, read_files
from tests.support import extract_visible_text, load_example

pytestmark = pytest.mark.usefixtures("run_tasks_inline", "skip_standard_candidates")


def run_batch(data, formula="y ~ x", **options):
    return batch(data, formula, **{"output": "out", "format": "json", "jobs": 1} | options)


def read_record(outcome):
    return json.loads(Path("out", outcome.files[0]).read_text())


def test_index_lists_flagged_jobs_first_with_reasons(capsys):
    frame = load_example("sites")
    pd.concat([frame, frame.head(1).assign(site="Depot")]).to_csv("sites.csv", index=False)
    model = ["-f", "energy ~ degree_days + output", "--by", "site"]
    assert main(["batch", "sites.csv", *model, "-o", "out"]) == 1
    out, log = capsys.readouterr()
    assert "2 of 7 groups need attention" in out and "6 new" in out
    assert "[7/7]" in log and "failed: Depot" in log

    summary = pd.read_csv("out/summary.csv")
    assert list(summary.job[:2]) == ["Depot", "Harbour"]
    assert list(summary.status) == ["failed", "violated", *["ok"] * 5]
    page = Path("out/index.html").read_text()
    header_text = extract_visible_text(page).partition("The groups compared")[0]
    assert re.search("Depot .*Failed .*Harbour .*Unreliable .*row 94", header_text)
    assert "North" not in header_text and "data:image/png" in page
    assert all(headline in extract_visible_text(page) for headline in summary.headline[1:])
    assert main(["verify", "out/Harbour.html", "--data", "sites.csv"]) == 0


def test_group_names_get_safe_unique_files_and_are_escaped():
    names = [
        "A/B",
        "A B",
        "../up",
        "index",
        "North",
        "north",
        "CON",
        "東京",
        "é" * 300,
        "***",
        "=1+1",
    ]
    names.append("<script>alert(1)</script>")
    result = run_batch(make_sites(*names, rows=8), by="site", jobs=2)
    assert {read_record(o)["data"]["group"]["value"]: o.name for o in result.outcomes} == {
        name: name for name in names
    }
    files = {outcome.files[0] for outcome in result.outcomes}
    assert len({file.casefold() for file in files}) == len(names)
    assert set(read_files("out")) == {*files, "index.html", "summary.csv", "summary.xlsx"}
    assert [path.name for path in Path().iterdir()] == ["out"]
    assert not files & {"index.json", "CON.json"}

    page = result.index.read_text()
    assert files <= {unquote(link) for link in re.findall('href="(.*?)"', page)}
    assert "<script>alert" not in page and "differ only in case" in page
    assert "'=1+1" in set(pd.read_csv("out/summary.csv").job)


def test_rerun_skips_cached_jobs(monkeypatch):
    frame = make_sites("A", "B")
    assert run_batch(frame, by="site").counts == {"new": 2}
    before = read_files("out")
    assert run_batch(frame, by="site").counts == {"unchanged": 2}
    Path("out/A.json").write_text("cut short")
    assert run_batch(frame, by="site").counts == {"replaced": 1, "unchanged": 1}
    assert read_files("out") == before

    Path("own").mkdir()
    options = {"by": "site", "title": "Sites"}
    assert run_batch(frame, **options).counts == {"replaced": 2}
    for style in ("", "p { color: red }"):
        Path("own/style.css").write_text(style)
        assert run_batch(frame, **options, templates="own").counts == {"replaced": 2}
    monkeypatch.setattr("reportgen.batching.fingerprint.get_build_id", lambda: "another version")
    assert run_batch(frame, **options, templates="own").counts == {"replaced": 2}


def test_index_has_the_date_of_the_last_run(monkeypatch):
    run_batch(make_sites("A"))
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1769904000")
    result = run_batch(make_sites("A"))
    assert result.counts == {"unchanged": 1}
    page = result.index.read_text()
    assert "Run on 2026-02-01" in page and "Unchanged since 2026-01-01" in page


def test_groups_share_one_contrast_after_data_changes():
    frame, steps = make_sites("A", "B"), []
    for scale in (1, 1000):
        frame.loc[frame.site == "B", "x"] *= scale
        run_batch(frame, by="site")
        summary = pd.read_csv("out/summary.csv", index_col="job")
        (comparison,) = set(summary.comparison)
        steps.append(float(re.search(r"[\d,.]+", comparison)[0].replace(",", "")))
        for site, rows in frame.groupby("site"):
            slope = smf.ols("y ~ x", rows).fit().params["x"]
            assert summary.effect[site] == pytest.approx(slope * steps[-1])
    assert steps[0] != steps[1]


def test_equal_file_names_are_disambiguated_in_any_order():
    paths = [Path("north/sales.csv"), Path("south/sales.csv")]
    for rows, path in enumerate(paths, 20):
        path.parent.mkdir()
        make_sites("A", rows=rows).to_csv(path, index=False)
    row_counts = {o.name: read_record(o)["data"]["rows_used"] for o in run_batch(paths).outcomes}
    assert row_counts == {"north/sales.csv": 20, "south/sales.csv": 21}
    assert run_batch([*paths[::-1], paths[0]]).counts == {"unchanged": 2}


def read_summary():
    return pd.read_csv("out/summary.csv", index_col="job")


def test_failed_job_keeps_its_earlier_report_and_does_not_mail_it(
    skip_pdf_rendering, start_smtp_server, monkeypatch
):
    inbox, frame = start_smtp_server(), make_sites("A", "B")
    options = {"by": "site", "recipients": {"B": "b@example.com"}}
    run_batch(frame, **options, mail=False)
    earlier = Path("out/B.json").read_bytes()
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1769904000")
    result = run_batch(frame.assign(y=frame.y.where(frame.site == "A")), **options)
    assert Path("out/B.json").read_bytes() == earlier and not inbox.deliveries
    row = read_summary().loc["B"]
    assert (row.status, row.earlier_files, row.earlier_date) == ("failed", "B.json", "2026-01-01")
    assert row[["files", "headline", "effect"]].isna().all()
    assert "Earlier report, of 2026-01-01" in extract_visible_text(result.index.read_text())


def test_missing_table_keeps_earlier_group_reports():
    for name in "ab":
        make_sites("A", "B").to_csv(f"{name}.csv", index=False)
    run_batch(["a.csv", "b.csv"], by="site")
    Path("b.csv").unlink()
    assert run_batch(["a.csv", "b.csv"], by="site").counts == {"unchanged": 2, "failed": 1}
    assert read_summary().earlier_files["b"] == "b-A.json b-B.json"


def test_locked_file_fails_only_its_job(monkeypatch):
    options = {"by": "site", "format": "json,csv"}
    run_batch(make_sites("A", "B"), **options)
    before, rename = read_files("out"), Path.replace

    def rename_unless_locked(source, target):
        if target.name in ("A.csv", "summary.csv"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", rename_unless_locked)
    result = run_batch(make_sites("A", "B", rows=31), **options)
    changed = {name for name, content in read_files("out").items() if content != before[name]}
    assert changed == {"B.json", "B.csv", "index.html", "summary.xlsx"}
    assert result.outcomes[0].earlier[0].files == ("A.json", "A.csv")
    assert ["close the program" in failure for failure in result.failures] == [True, True]


@pytest.mark.parametrize("method", ["assign_stem", "save_findings"])
def test_full_disk_in_the_state_database_fails_one_job(monkeypatch, method):
    original = getattr(OutputDirectory, method)

    def fail_for_group_a(directory, job, *arguments):
        if job.group == "A":
            raise sqlite3.OperationalError("database or disk is full")
        return original(directory, job, *arguments)

    monkeypatch.setattr(OutputDirectory, method, fail_for_group_a)
    result = run_batch(make_sites("A", "B"), by="site")
    assert result.counts == {"new": 1, "failed": 1} and "free disk space" in result.failures[0]


def test_changed_thresholds_and_failed_holdout_gate_appear_in_every_summary():
    frame = make_sites("A", "B")
    test = frame.assign(y=frame.y + 1000 * (frame.site == "B"))
    result = run_batch(frame, by="site", test=test, thresholds={"vif_violated": 99})
    summary, page = read_summary(), extract_visible_text(result.index.read_text())
    assert summary.status["B"] == "gate_failed" != summary.status["A"]
    assert summary.gate_failures["B"] in page and result.failures[0].startswith("B: Test")
    (note,) = set(summary.changed_thresholds)
    assert "threshold" in note and note in page and note in result.notes


def test_unit_for_unknown_column_is_rejected():
    with pytest.raises(InputError, match="--unit"):
        run_batch(make_sites("A"), units={"z": "kg"})


def test_failed_gate_keeps_the_report():
    result = run_batch(make_sites("A"), ["y ~ x", "y ~ sqrt(x)"], criteria={"min_rows": 99})
    assert [outcome.status for outcome in result.outcomes] == ["gate_failed"] * 2
    assert len(result.failures) == 2 and len(read_files("out")) == 5


def test_unknown_column_raises_once_and_writes_nothing():
    with pytest.raises(InputError, match="no column"):
        run_batch(make_sites("A", "B"), "y ~ xx", by="site")
    assert not Path("out").exists()


def test_unmanaged_files_are_never_replaced():
    Path("out").mkdir()
    Path("out/A.json").write_text("mine")
    Path("out/index.html").write_text("mine")
    with pytest.raises(InputError, match="will not be replaced"):
        run_batch(make_sites("A"), by="site")
    Path("out/index.html").unlink()
    (outcome,) = run_batch(make_sites("A"), by="site").outcomes
    assert read_record(outcome) and Path("out/A.json").read_text() == "mine"


def test_output_directory_lock_blocks_a_second_batch():
    with closing(OutputDirectory(Path("out"))), pytest.raises(InputError, match="another batch"):
        run_batch(make_sites("A"))


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ('[[job]]\ndata = "a.csv"\ntitel = "A"', "job 1: no setting 'titel'"),
        ("[[job]]", "`data` is missing"),
        ('data = "a.csv"\nformat = "pptx"', "no format 'pptx'"),
        ('data = "a.csv"\nrecipients = { A = "a@example.com" }', "requires `by`"),
        ('data = "a.csv"\n[[job]]\n[[job]]\ntitle = "B"', "unique `name`"),
        ("[job]", r"\[\[job\]\]"),
    ],
)
def test_invalid_job_file_is_rejected(text, expected_message):
    Path("jobs.toml").write_text(f'formula = "y ~ x"\n{text}')
    with pytest.raises(InputError, match=expected_message):
        batch("jobs.toml", output="out")


def test_format_names_match_output_formats():
    assert set(FORMAT_NAMES) == set(FORMATS)


def test_unmanaged_summary_workbook_is_skipped():
    Path("out").mkdir()
    Path("out/summary.xlsx").write_text("user data")
    result = run_batch(make_sites("A", rows=8), by="site")
    assert not result.failures
    assert Path("out/summary.xlsx").read_text() == "user data"
