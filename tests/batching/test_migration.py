"""A batch directory written by reportgen 0.1.0; see stored/make.py."""

import shutil
from email import message_from_bytes
from pathlib import Path

import pandas as pd
import pytest

from reportgen import batch

STORED = Path(__file__).parent / "stored" / "format-1"


@pytest.fixture
def inbox(run_tasks_without_rendering, start_smtp_server):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    return start_smtp_server()


def run_batch(inbox, **options):
    """Return the local parts of the addresses that this run mailed."""
    inbox.rcpt_addresses.clear()
    result = batch("jobs.toml", output="out", jobs=1, **options)
    assert [failure.partition(":")[0] for failure in result.failures] == ["Closed"]
    return sorted(address.partition("@")[0] for address in inbox.rcpt_addresses)


def change_response(site, transform):
    frame = pd.read_csv("sites.csv")
    frame.loc[frame.site == site, "y"] = transform(frame.y)
    frame.to_csv("sites.csv", index=False)


def test_upgrade_delivers_only_the_queued_message_and_then_changed_data(inbox):
    queued = message_from_bytes(Path("out/.reportgen/East.eml").read_bytes())
    assert run_batch(inbox) == ["queued"]
    assert inbox.get_messages("queued@example.com")[0]["Message-ID"] == queued["Message-ID"]
    assert run_batch(inbox) == []
    change_response("South", lambda y: y * 2)
    assert run_batch(inbox) == ["all", "south"]


def test_data_changed_in_the_upgrading_run_is_mailed(inbox):
    change_response("North", lambda y: y + 0.01)  # same slope, R² and row count
    assert run_batch(inbox) == ["all", "north", "queued"]


def test_settings_changed_in_the_upgrading_run_are_mailed(inbox):
    assert run_batch(inbox, units={"y": "MWh"}) == ["all", "east", "north", "queued", "south"]


def test_upgrade_without_stored_reports_and_with_deferred_mail(inbox):
    for path in Path("out").glob("*.json"):
        path.unlink()
    assert run_batch(inbox, mail=False) == []
    assert run_batch(inbox) == ["queued"]
