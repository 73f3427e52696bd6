import io
import re
import shlex
import sqlite3
from pathlib import Path

import pandas as pd
import pypdf
import pytest

from reportgen import batch
from reportgen.batching.output_directory import OutputDirectory
from reportgen.cli.main import main
from tests.batching.support import make_sites, write_job_file
from tests.mail.support import Inbox, get_attachment
from tests.support import EXAMPLES, ROOT, extract_visible_text

A, B, ALL = "a@example.com", "b@example.com", "all@example.com"


def test_example_job_file(run_tasks_without_rendering, start_smtp_server, capsys):
    inbox = start_smtp_server("implicit", user="reports")
    text = (EXAMPLES / "jobs.toml").read_text()
    assert text in (ROOT / "docs" / "batch-and-mail.md").read_text()
    _, command, _, *options = shlex.split(text.splitlines()[0].lstrip("# "))
    assert main([command, str(EXAMPLES / "jobs.toml"), *options]) == 0
    assert "Mailed 5 messages" in capsys.readouterr().out
    assert sorted(inbox.rcpt_addresses) == sorted(re.findall(r"\w+@example.com", text))

    (digest,) = inbox.get_messages("manager@example.com")
    assert digest["Subject"] == "Monthly review: 1 of 7 jobs needs attention"
    for kind in ("plain", "html"):
        assert re.search(
            "Harbour.*In September 2025",
            extract_visible_text(digest.get_body([kind]).get_content()),
        )
    assert get_attachment(digest).get_content().splitlines() == (
        Path("reports/summary.csv").read_text().splitlines()
    )


def test_only_failed_deliveries_and_changed_results_are_resent(
    run_tasks_without_rendering, start_smtp_server
):
    inbox, frame = start_smtp_server(), make_sites("A", "B")
    inbox.rejections[B] = ["550 Mailbox full"]
    jobs = write_job_file(frame, A=A, B=B)
    first = batch(jobs, output="out")
    assert first.failures == (f"B: not delivered to {B}: the server answered 550 Mailbox full",)
    assert "Mail failed for B" in first.index.read_text() and Path("out/B.html").exists()
    assert "Mail failed for B" in inbox.get_messages(ALL)[0].get_body(["plain"]).get_content()

    second = batch(jobs, output="out")
    assert second.counts == {"unchanged": 2} and not second.failures
    assert "Mail failed" not in second.index.read_text()
    assert [len(inbox.get_messages(address)) for address in (A, B, ALL)] == [1, 1, 1]

    assert batch(write_job_file(frame[1:], A=A, B=B), output="out").counts == {"replaced": 2}
    assert [len(inbox.get_messages(address)) for address in (A, B, ALL)] == [2, 1, 2]


def test_no_mail_defers_delivery(run_tasks_without_rendering, start_smtp_server):
    jobs = write_job_file(make_sites("A"), A=A, Closed=B)
    assert main(["batch", jobs, "-o", "out", "--no-mail"]) == 1  # with no server set
    inbox = start_smtp_server()
    assert "no row of sites.csv has site 'Closed'" in batch(jobs, output="out").failures[0]
    assert inbox.rcpt_addresses == [A, ALL]


@pytest.mark.parametrize("labels_repeat", [False, True])
def test_message_contains_no_data_of_another_group(
    run_tasks_inline, skip_chart_rendering, start_smtp_server, labels_repeat
):
    inbox = start_smtp_server()
    recipient_rows = make_sites("Own").assign(kind=["p", "q"] * 15)
    other_rows = (
        make_sites("Rival").assign(kind=["Secretkind", "SECRETKIND", "q"] * 10).astype({"y": str})
    )
    other_rows.loc[3, "y"] = "secretcell"
    frame = pd.concat(
        [recipient_rows.astype({"y": str}), other_rows], ignore_index=not labels_repeat
    )
    new = pd.DataFrame({"site": ["Own", "Rival"], "x": 2, "kind": "q"}, ["mine", "secretrow"])
    recipients = {"Own": A, "Rival": B}
    batch(frame, "y ~ x + kind", by="site", output="out", predict=new, recipients=recipients)

    def find_markers(address):
        (message,) = inbox.get_messages(address)
        pdf = pypdf.PdfReader(io.BytesIO(get_attachment(message).get_content()))
        parts = [*map(str, message.values()), *(page.extract_text() for page in pdf.pages)]
        parts += [message.get_body([kind]).get_content() for kind in ("plain", "html")]
        parts += [files[0].decode() for files in pdf.attachments.values()]
        return set(re.findall(r"rival|secret|b@example", " ".join(parts).lower()))

    assert find_markers(B) == {"rival", "secret", "b@example"}
    assert find_markers(A) == set()


def test_restored_data_is_resent_with_a_new_message_id(
    run_tasks_without_rendering, start_smtp_server
):
    inbox, correct = start_smtp_server(), make_sites("A")
    for frame in (correct, correct.assign(y=400 - correct.y), correct, correct):
        batch(write_job_file(frame, A=A), output="out")
    for address in (A, ALL):
        message_ids = [message["Message-ID"] for message in inbox.get_messages(address)]
        assert len(message_ids) == len(set(message_ids)) == 3


def test_unconfirmed_message_keeps_its_id_and_is_superseded(
    run_tasks_without_rendering, start_smtp_server, monkeypatch
):
    store_message = Inbox.handle_DATA

    async def drop_reply(self, protocol, session, envelope):
        reply = await store_message(self, protocol, session, envelope)
        if len(self.deliveries) in (2, 3):
            protocol.transport.close()
        return reply

    monkeypatch.setattr(Inbox, "handle_DATA", drop_reply)
    inbox, correct = start_smtp_server(), make_sites("A")
    incorrect = correct.assign(y=400 - correct.y)
    for frame in (correct, incorrect, pd.concat([incorrect, make_sites("B")]), correct):
        batch(frame, "y ~ x", by="site", output="out", recipients={"A": A})
    first, unconfirmed, retry, correction = (
        message["Message-ID"] for message in inbox.get_messages(A)
    )
    assert unconfirmed == retry and len({first, retry, correction}) == 3


def test_full_disk_during_delivery_is_reported(
    run_tasks_without_rendering, start_smtp_server, monkeypatch
):
    def raise_disk_full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    inbox = start_smtp_server()
    monkeypatch.setattr(OutputDirectory, "assign_message_id", raise_disk_full)
    (failure,) = batch(
        make_sites("A"), "y ~ x", by="site", output="out", recipients={"A": A}
    ).failures
    assert "disk is full" in failure and not inbox.deliveries
