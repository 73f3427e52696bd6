"""A loopback SMTP server, and helpers for the mail tests."""

import socket
import ssl
import warnings
from contextlib import ExitStack
from email import message_from_bytes, policy
from email.message import EmailMessage

import pytest
import trustme

from reportgen.mail import smtp_client
from reportgen.mail.server import (
    PASSWORD_VARIABLE,
    SENDER_VARIABLE,
    URL_VARIABLE,
    get_configured_server,
)

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", ".*ByteString", DeprecationWarning)  # aiosmtpd imports it
    from aiosmtpd.controller import Controller
    from aiosmtpd.smtp import AuthResult

A, B = "a@example.com", "b@example.com"


class Inbox:
    """An aiosmtpd handler that records traffic. `rejections` holds replies by address."""

    password = "correct horse"

    def __init__(self):
        self.deliveries, self.logins, self.rcpt_addresses, self.rejections = [], [], [], {}
        self.before_reply = lambda: None

    def get_messages(self, address):
        return [message for recipients, message, _ in self.deliveries if address in recipients]

    def authenticate(self, server, session, envelope, mechanism, login):
        self.logins.append(login.password.decode())
        return AuthResult(success=self.logins[-1] == self.password, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        self.rcpt_addresses.append(address)
        if self.rejections.get(address):
            return self.rejections[address].pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = message_from_bytes(envelope.content, policy=policy.default)
        encrypted = server.transport.get_extra_info("ssl_object") is not None
        self.deliveries.append((envelope.rcpt_tos, message, encrypted))
        self.before_reply()
        return "250 OK"


def get_attachment(message):
    (part,) = message.iter_attachments()
    return part


def send_message(*recipients, message_count=1):
    message, accepted, errors = EmailMessage(policy.SMTP), [], []
    message.set_content("Hello\n.\n.end")
    with smtp_client.Mailer(get_configured_server()) as mailer:
        for _ in range(message_count):
            failures = mailer.transmit_message(message, recipients, accepted.extend)
            errors += smtp_client.format_failures(failures)
    return accepted, errors


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(autouse=True)
def isolate_environment(tmp_path, monkeypatch):
    """No test can reach the developer's own mail server."""
    for name in (URL_VARIABLE, PASSWORD_VARIABLE, SENDER_VARIABLE, "REPORTGEN_SMTP_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1767225600")  # 1 January 2026
    monkeypatch.setattr(smtp_client, "RETRY_DELAYS", (0, 0))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def start_smtp_server(tmp_path_factory, monkeypatch):
    """Return a function that starts a loopback server and configures the environment for it."""

    def start_server(tls=None, user=None, is_trusted=True, certificate_host="127.0.0.1"):
        authority, inbox = trustme.CA(), Inbox()
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(certificate_host).configure_cert(context)
        roots = tmp_path_factory.mktemp("tls") / "roots.pem"
        (authority if is_trusted else trustme.CA()).cert_pem.write_to_path(roots)
        server = Controller(
            inbox,
            hostname="127.0.0.1",
            port=find_free_port(),
            server_hostname="mail.example.com",
            ready_timeout=30,
            ssl_context=context if tls == "implicit" else None,
            tls_context=context if tls == "starttls" else None,
            authenticator=inbox.authenticate,
            auth_require_tls=False,  # so that only the client enforces TLS
        )
        server.start()
        stack.callback(server.stop)
        scheme, login = "smtps" if tls == "implicit" else "smtp", f"{user}@" if user else ""
        monkeypatch.setenv(URL_VARIABLE, f"{scheme}://{login}127.0.0.1:{server.port}")
        monkeypatch.setenv(PASSWORD_VARIABLE, inbox.password)
        monkeypatch.setenv(SENDER_VARIABLE, "Reports <reports@example.com>")
        monkeypatch.setenv("SSL_CERT_FILE", str(roots))
        return inbox

    with ExitStack() as stack:
        yield start_server
