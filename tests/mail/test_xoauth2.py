import base64

import pytest

from reportgen import InputError
from reportgen.mail.server import PASSWORD_VARIABLE, TOKEN_VARIABLE, get_configured_server
from tests.mail.support import A, AuthResult, Inbox, send_message

USER, VALID_TOKEN = "reports%40example.com", "valid.0123456789abcdefghij"


@pytest.fixture
def start_server(start_smtp_server, monkeypatch):
    """A server that follows Gmail's XOAUTH2 protocol, and echoes rejected credentials."""

    async def authenticate_token(self, protocol, arguments):
        response = base64.b64decode(arguments[1]).decode()
        self.logins.append(response)
        if response == f"user=reports@example.com\x01auth=Bearer {VALID_TOKEN}\x01\x01":
            return AuthResult(success=True)
        await protocol.challenge_auth('{"status":"401"}')
        echo = f"{response.split()[1][:-2]} {arguments[1]} {arguments[1][:-9]}"
        return AuthResult(success=False, handled=False, message=f"535 5.7.8 Token expired {echo}")

    monkeypatch.setattr(Inbox, "auth_XOAUTH2", authenticate_token, raising=False)
    monkeypatch.setenv(TOKEN_VARIABLE, VALID_TOKEN + "\n")
    return start_smtp_server


@pytest.mark.parametrize("tls", ["starttls", "implicit"])
def test_the_token_replaces_the_password(start_server, monkeypatch, tls):
    inbox = start_server(tls, user=USER)
    assert send_message(A) == ([A], [])
    monkeypatch.delenv(PASSWORD_VARIABLE)
    assert send_message(A) == ([A], [])
    assert [VALID_TOKEN in login for login in inbox.logins] == [True, True]


def test_the_token_is_not_sent_without_tls(start_server):
    inbox = start_server(user=USER)
    assert "offers no TLS" in send_message(A)[1][0]
    assert not inbox.logins and not inbox.deliveries


def test_an_expired_token_gets_the_reason_and_is_not_printed(start_server, monkeypatch):
    inbox = start_server("starttls", user=USER)
    monkeypatch.setenv(TOKEN_VARIABLE, "expired.0123456789abcdefghij")
    _, failures = send_message(A, message_count=3)
    assert len(failures) == 3 and len(inbox.logins) == 1
    assert failures[0].endswith(
        f"535 5.7.8 Token expired … … …; check the user and {TOKEN_VARIABLE}"
    )
    assert "abcdef" not in repr(get_configured_server())


def test_a_server_without_xoauth2_gets_no_token(start_smtp_server, monkeypatch):
    inbox = start_smtp_server("starttls", user=USER)
    monkeypatch.setenv(TOKEN_VARIABLE, VALID_TOKEN)
    assert "does not offer XOAUTH2" in send_message(A)[1][0]
    assert not inbox.logins


def test_a_token_requires_a_user(start_server):
    start_server("starttls")
    with pytest.raises(InputError, match="needs a user"):
        get_configured_server()
