"""Rate limits, timeouts and disconnections. Backoff and pacing run on a fake clock."""

import asyncio

import pytest

from reportgen.mail import server, smtp_client, transaction
from reportgen.mail.smtp_client import RETRY_DELAYS
from tests.mail.support import A, B, Inbox, send_message


class FakeClock:
    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(isolate_environment, monkeypatch):
    monkeypatch.setattr(smtp_client, "RETRY_DELAYS", RETRY_DELAYS)
    monkeypatch.setattr(smtp_client, "time", clock := FakeClock())
    return clock


@pytest.mark.parametrize("command", ["MAIL", "RCPT", "DATA"])
@pytest.mark.parametrize("reply", ["450 4.7.1 Rate limited", "421 4.4.2 Rate limited"])
def test_every_message_passes_a_limit_of_five_per_minute(
    start_smtp_server, clock, monkeypatch, command, reply
):
    delivery_times, rejection_times = [], []
    default_handler = getattr(Inbox, f"handle_{command}", None)

    async def handle_command(self, protocol, session, envelope, *arguments):
        if sum(time > clock.now - 60 for time in delivery_times) >= 5:
            rejection_times.append(clock.now)
            if reply.startswith("421"):
                asyncio.get_running_loop().call_soon(protocol.transport.close)
            return reply
        if default_handler:
            return await default_handler(self, protocol, session, envelope, *arguments)
        envelope.mail_from = arguments[0]
        return "250 OK"

    # aiosmtpd inspects the parameter count of a RCPT handler.
    async def handle_address(self, protocol, session, envelope, address, options):
        return await handle_command(self, protocol, session, envelope, address, options)

    handler = handle_command if command == "DATA" else handle_address
    monkeypatch.setattr(Inbox, f"handle_{command}", handler, raising=False)
    inbox = start_smtp_server()
    inbox.before_reply = lambda: delivery_times.append(clock.now)
    assert send_message(A, message_count=18) == ([A] * 18, [])
    assert len(inbox.deliveries) == 18
    assert 180 <= clock.now < 200  # 18 messages need four windows
    assert max(rejection_times) < 60  # pacing avoids any rejection after the first window


def test_total_backoff_is_bounded(start_smtp_server, clock):
    start_smtp_server().rejections[A] = ["451 Try later"] * 100
    assert len(send_message(A, message_count=20)[1]) == 20
    assert 300 <= clock.now < 400


def test_a_full_mailbox_does_not_delay_other_recipients(start_smtp_server, clock):
    start_smtp_server().rejections[A] = ["452 4.2.2 Mailbox full"] * 100
    assert send_message(A, B, message_count=3)[0] == [B] * 3
    assert clock.now < 15


def test_the_reply_to_data_has_its_own_timeout(start_smtp_server, monkeypatch):
    timeouts, read_reply = [], server.smtplib.SMTP.getreply

    def record_timeout(connection):
        timeouts.append(connection.sock.gettimeout())
        return read_reply(connection)

    monkeypatch.setattr(server.smtplib.SMTP, "getreply", record_timeout)
    start_smtp_server()
    assert send_message(A) == ([A], [])
    assert timeouts == [60] * 5 + [600, 60]  # greeting, EHLO, MAIL, RCPT, DATA; data; QUIT


@pytest.mark.parametrize("failure", ["timeout", "disconnection"])
def test_an_unconfirmed_message_is_not_resent(start_smtp_server, monkeypatch, failure):
    store_message = Inbox.handle_DATA

    async def omit_reply(self, protocol, session, envelope):
        await store_message(self, protocol, session, envelope)
        if failure == "disconnection":
            protocol.transport.close()
        await asyncio.Event().wait()

    monkeypatch.setattr(Inbox, "handle_DATA", omit_reply)
    monkeypatch.setattr(transaction, "DATA_TIMEOUT_SECONDS", 0.2)
    inbox = start_smtp_server()
    delivered, (error,) = send_message(A)
    assert not delivered and error.startswith(f"delivery unconfirmed for {A}")
    assert inbox.rcpt_addresses == [A]


def test_each_rejection_keeps_its_own_reason(start_smtp_server, monkeypatch):
    async def reject_data(self, protocol, session, envelope):
        return "554-5.7.1 Blocked by policy\r\n554 5.7.1 Rule 12"

    monkeypatch.setattr(Inbox, "handle_DATA", reject_data)
    start_smtp_server().rejections[B] = ["550 No such user"]
    assert send_message(A, B)[1] == [
        f"not delivered to {A}: the server answered 554 5.7.1 Blocked by policy 5.7.1 Rule 12",
        f"not delivered to {B}: the server answered 550 No such user",
    ]
