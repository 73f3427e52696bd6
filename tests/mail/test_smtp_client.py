import socket

import pytest

from reportgen import InputError
from reportgen.mail.addresses import parse_mailboxes
from reportgen.mail.server import (
    PASSWORD_VARIABLE,
    SENDER_VARIABLE,
    URL_VARIABLE,
    get_configured_server,
)
from tests.mail.support import A, B, send_message


@pytest.mark.parametrize("tls", ["starttls", "implicit"])
@pytest.mark.parametrize("password", ["correct horse", "pâté"])
def test_login_over_tls(start_smtp_server, tls, password, monkeypatch):
    inbox = start_smtp_server(tls, user="reports%40example.com")
    inbox.password = password
    monkeypatch.setenv(PASSWORD_VARIABLE, password)
    assert send_message(A) == ([A], [])
    assert inbox.logins == [password]
    assert [encrypted for *_, encrypted in inbox.deliveries] == [True]


@pytest.mark.parametrize("tls", [None, "starttls"])
def test_relay_uses_starttls_if_advertised(start_smtp_server, tls):
    inbox = start_smtp_server(tls)
    assert send_message(A) == ([A], [])
    assert [encrypted for *_, encrypted in inbox.deliveries] == [bool(tls)]
    assert not inbox.logins


def test_password_is_not_sent_without_tls(start_smtp_server):
    inbox = start_smtp_server(user="reports")
    _, (failure,) = send_message(A)
    assert "offers no TLS" in failure
    assert not inbox.logins and not inbox.deliveries


@pytest.mark.parametrize("tls", ["starttls", "implicit"])
@pytest.mark.parametrize(
    "tls_options", [{"is_trusted": False}, {"certificate_host": "other.example.com"}]
)
def test_certificates_are_verified(start_smtp_server, tls, tls_options):
    inbox = start_smtp_server(tls, user="reports", **tls_options)
    _, (failure,) = send_message(A)
    assert "is not trusted" in failure
    assert not inbox.logins and not inbox.deliveries


def test_invalid_password_is_neither_retried_nor_printed(start_smtp_server, monkeypatch):
    inbox = start_smtp_server("starttls", user="reports")
    monkeypatch.setenv(PASSWORD_VARIABLE, "wrong pony")
    _, failures = send_message(A, message_count=5)
    assert len(failures) == 5 and "refused the login" in failures[0]
    assert "535 5.7.8 Authentication credentials invalid" in failures[0]
    assert "pony" not in "".join(failures) + repr(get_configured_server())
    assert len(inbox.logins) == 1


@pytest.mark.parametrize("reply", ["451 Try later", "421 Closing"])
def test_temporary_failure_is_retried_without_duplicates(start_smtp_server, reply):
    inbox = start_smtp_server()
    inbox.rejections[B] = [reply] * 2
    assert send_message(A, B) == ([A, B], [])
    assert len(inbox.get_messages(A)) == len(inbox.get_messages(B)) == 1


def test_retries_are_bounded(start_smtp_server):
    inbox = start_smtp_server()
    inbox.rejections[A] = ["451 Try later"] * 9
    assert send_message(A) == ([], [f"not delivered to {A}: the server answered 451 Try later"])
    assert inbox.rcpt_addresses == [A] * 3


def test_rejected_recipient_is_reported_and_not_retried(start_smtp_server):
    inbox = start_smtp_server()
    inbox.rejections[B] = ["550 No such user"]
    assert send_message(A, B) == (
        [A],
        [f"not delivered to {B}: the server answered 550 No such user"],
    )
    assert inbox.rcpt_addresses == [A, B]


def test_connection_failure_is_reported(monkeypatch):
    with socket.socket() as unlistened_socket:
        unlistened_socket.bind(("127.0.0.1", 0))
        monkeypatch.setenv(URL_VARIABLE, f"smtp://127.0.0.1:{unlistened_socket.getsockname()[1]}")
        monkeypatch.setenv(SENDER_VARIABLE, B)
        delivered, (failure,) = send_message(A)
    assert not delivered and "cannot use 127.0.0.1" in failure


@pytest.mark.parametrize(
    ("url", "expected_message"),
    [
        ("smtp://me:secret@mail.example.com", "contains a password"),
        ("smtp://me:secret/@mail.example.com", "must look like"),
        ("https://mail.example.com", "must look like"),
        ("smtp://me@mail.example.com", PASSWORD_VARIABLE),
    ],
)
def test_invalid_url_is_rejected_without_quoting_it(url, expected_message, monkeypatch):
    monkeypatch.setenv(URL_VARIABLE, url)
    monkeypatch.setenv(SENDER_VARIABLE, A)
    with pytest.raises(InputError, match=expected_message) as raised:
        get_configured_server()
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [f"{A}\r\nBcc: {B}", f"{A}\n", f"{A}, {B}", f"=?utf-8?q?=0D=0A?= <{A}>", "nobody", "", "a@"],
)
def test_invalid_address_is_rejected(text):
    with pytest.raises(InputError, match="not one e-mail address"):
        parse_mailboxes([text])


def test_addresses_are_normalized_and_deduplicated():
    assert parse_mailboxes([f"Site A <{A}>", "a@EXAMPLE.com", B]) == (A, B)


@pytest.mark.parametrize(
    ("domain", "expected"),
    [("faß.de", "xn--fa-hia.de"), ("Bücher.de", "xn--bcher-kva.de"), ("a.भारत", "a.xn--h2brj9c")],
)
def test_domains_are_encoded_by_idna_2008(domain, expected):
    """Expected values: Unicode TS 46, table 1, and the DNS root zone."""
    assert parse_mailboxes([f"a@{domain}"]) == (f"a@{expected}",)


def test_lines_that_start_with_a_period_arrive_unchanged(start_smtp_server):
    inbox = start_smtp_server()
    send_message(A)
    assert inbox.get_messages(A)[0].get_content().splitlines() == ["Hello", ".", ".end"]
