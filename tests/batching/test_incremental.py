"""Reruns after a change to some groups, and --previous."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from reportgen import InputError, batch, verify
from reportgen.batching import comparison
from reportgen.core.settings import make_settings
from reportgen.inputs.groups import Groups
from reportgen.inputs.load import load_inputs
from tests.batching.support import make_sites, read_files, write_job_file

A, B, ALL = "a@example.com", "b@example.com", "all@example.com"
pytestmark = pytest.mark.usefixtures("run_tasks_without_rendering")


def run_batch(frame, output="out", **options):
    frame.to_csv("sites.csv", index=False)
    return batch("sites.csv", "y ~ x", by="site", output=output, format="json", **options)


def list_remade_groups(frame):
    def read_inodes():
        return {path.stem: path.stat().st_ino for path in Path("out").glob("*.json")}

    before = read_inodes()
    run_batch(frame)
    return sorted(name for name, inode in read_inodes().items() if before.get(name) != inode)


def test_only_the_changed_group_is_remade():
    frame = make_sites("A", "B", "C")
    run_batch(frame)
    shutil.copy("out/B.json", "outdated.json")
    frame.loc[40, "y"] += 1
    assert list_remade_groups(frame) == ["B"]
    assert all(verify(f"out/{site}.json", "sites.csv") for site in "ABC")
    assert verify("outdated.json", "sites.csv").differences[0].subject == "data"
    frame = pd.concat([frame, frame[:1]], ignore_index=True)
    assert list_remade_groups(frame) == ["A"]
    frame = frame.astype({"y": object})
    frame.loc[70, "y"] = "n/a"
    assert list_remade_groups(frame) == ["C"]


def test_cached_groups_follow_a_new_common_comparison():
    frame = make_sites("A", "B", "C")
    run_batch(frame)
    frame.loc[frame.site != "A", "x"] *= 1000
    assert list_remade_groups(frame) == ["B", "C"]
    run_batch(frame, "fresh")
    assert read_files("out")["summary.csv"] == read_files("fresh")["summary.csv"]


def test_an_added_row_replaces_at_most_one_row_of_the_pooled_sample():
    def sample_rows(frame):
        groups = Groups(load_inputs(frame, make_settings({"formula": "y ~ x"}), ("site",)), "site")
        return set(comparison.sample_pooled_rows(groups))

    frame = make_sites("A", "B", "C", rows=1000)
    before, after = map(sample_rows, (frame, pd.concat([frame, frame[:1]], ignore_index=True)))
    assert len(before) == 2000
    assert len(before - after) <= 1
    assert all(600 < count < 730 for count in frame.site[list(before)].value_counts())


def test_moved_rows_are_remade_but_not_mailed(start_smtp_server):
    inbox, frame = start_smtp_server(), make_sites("A", "B")
    batch(write_job_file(frame, A=A, B=B), output="out", format="json")
    result = batch(write_job_file(frame[1:], A=A, B=B), output="out", format="json")
    assert result.counts["replaced"] == 2
    assert (len(inbox.get_messages(A)), len(inbox.get_messages(B))) == (2, 1)
    assert verify("out/B.json", "sites.csv")


@pytest.mark.parametrize("output", ["out", "next"])
def test_previous_names_changed_new_and_vanished_groups(start_smtp_server, output):
    inbox, frame = start_smtp_server(), make_sites("A", "B", "=C", "D", rows=40)
    is_later = frame.index % 40 >= 35
    run_batch(frame[~is_later & (frame.site != "D")])
    frame.loc[is_later & (frame.site == "B"), "y"] += 6
    jobs = write_job_file(frame[frame.site != "=C"], B=B)
    for expected_count in (0, 3):  # a rerun keeps the same comparison
        result = batch(jobs, output=output, format="json", previous="out")
        assert result.counts["unchanged"] == expected_count
        assert result.headline.startswith("B has changed; D is new; =C has vanished")
    summary = pd.read_csv(f"{output}/summary.csv")
    assert summary.job[:2].tolist() == ["B", "'=C"]
    assert summary.set_index("job").change[["A", "D"]].tolist() == [
        "Nothing has changed beyond chance",
        "New since last time",
    ]
    ((digest,), (message,)) = inbox.get_messages(ALL), inbox.get_messages(B)
    assert digest["Subject"].startswith(result.headline)
    assert message["Subject"].startswith("B: Since last time, y is")
    assert verify(f"{output}/B.json", "sites.csv")
    batch(jobs, output=output, format="json", previous="out", title="Other", mail=False)
    assert pd.read_csv(f"{output}/summary.csv").is_changed[0] is True


def test_group_without_the_newest_period_needs_attention():
    frame = make_sites("A", "B")
    frame["month"] = [*pd.date_range("2024-01-01", periods=30, freq="MS")] * 2
    outcome = run_batch(frame[:-1]).outcomes[0]
    assert (outcome.name, outcome.status) == ("B", "outdated")
    assert "June 2026" in outcome.reasons[0]


def test_previous_must_be_a_batch_directory():
    with pytest.raises(InputError, match="must be the output directory of a batch"):
        run_batch(make_sites("A"), previous="absent")
    assert not Path("out").exists()
