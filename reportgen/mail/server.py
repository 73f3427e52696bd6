"""The SMTP server's configuration from the environment, with TLS and authentication."""

import base64
import os
import re
import smtplib
import ssl
from dataclasses import dataclass, field
from email.headerregistry import Address
from urllib.parse import unquote, urlsplit

from reportgen.core.errors import InputError
from reportgen.mail.addresses import encode_domain, parse_address

URL_VARIABLE, PASSWORD_VARIABLE, SENDER_VARIABLE = (
    "REPORTGEN_SMTP_URL",
    "REPORTGEN_SMTP_PASSWORD",
    "REPORTGEN_MAIL_FROM",
)
TOKEN_VARIABLE = "REPORTGEN_SMTP_TOKEN"
_COMMAND_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    implicit_tls: bool
    sender: Address
    user: str = ""
    secret: str = field(default="", repr=False)
    secret_variable: str = PASSWORD_VARIABLE  # or TOKEN, for XOAUTH2

    def connect(self) -> smtplib.SMTP:
        context = ssl.create_default_context()
        connection = (
            smtplib.SMTP_SSL(
                self.host, self.port, timeout=_COMMAND_TIMEOUT_SECONDS, context=context
            )
            if self.implicit_tls
            else smtplib.SMTP(self.host, self.port, timeout=_COMMAND_TIMEOUT_SECONDS)
        )
        try:
            code, reply = connection.ehlo()
            if 400 <= code < 500:  # the HELO fallback would hide this reply
                raise smtplib.SMTPHeloError(code, reply)
            if code != 250 and (helo_reply := connection.helo())[0] != 250:
                raise smtplib.SMTPHeloError(*helo_reply)
            if not self.implicit_tls and connection.has_extn("starttls"):
                connection.starttls(context=context)
                connection.ehlo()
            if self.user:
                self._authenticate(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def redact_secret(self, text: str) -> str:
        """Remove the password or token from a reply: plain or base64, whole or truncated."""
        if not self.secret:
            return text
        encodings = (self._encode_credentials(), _encode_base64(self.secret), self.secret)
        for encoding in encodings:
            text = text.replace(encoding, "…")
        return re.sub(
            r"[\w+/~-]{16,}",
            lambda word: "…" if any(word[0] in encoding for encoding in encodings) else word[0],
            text,
        )

    def _authenticate(self, connection: smtplib.SMTP) -> None:
        if not isinstance(connection.sock, ssl.SSLSocket):
            raise smtplib.SMTPNotSupportedError(
                f"it offers no TLS, so {self.secret_variable} was not sent"
            )
        mechanism = "XOAUTH2" if self.secret_variable == TOKEN_VARIABLE else "PLAIN"
        mechanisms = connection.esmtp_features.get("auth", "").upper().split()
        if mechanism not in mechanisms:
            if mechanism == "XOAUTH2":
                raise smtplib.SMTPNotSupportedError(
                    f"it does not offer XOAUTH2; unset {TOKEN_VARIABLE} and set {PASSWORD_VARIABLE}"
                )
            # `login` takes only ASCII, and tries every mechanism, which can hide the first reply.
            if (self.user + self.secret).isascii():
                connection.login(self.user, self.secret)
                return
        code, reply = connection.docmd("AUTH", f"{mechanism} {self._encode_credentials()}")
        if code == 334:  # XOAUTH2 sends an error challenge, and the reason after an empty response
            code, reply = connection.docmd("")
        if code != 235:
            raise smtplib.SMTPAuthenticationError(code, reply)

    def _encode_credentials(self) -> str:
        """The SASL initial response of XOAUTH2 or of PLAIN (RFC 4616)."""
        if self.secret_variable == TOKEN_VARIABLE:
            return _encode_base64(f"user={self.user}\x01auth=Bearer {self.secret}\x01\x01")
        return _encode_base64(f"\0{self.user}\0{self.secret}")


def _encode_base64(text: str) -> str:
    return base64.b64encode(os.fsencode(text)).decode()


def get_configured_server() -> Server:
    """Error messages never quote the URL, which may contain a password."""
    if missing := [name for name in (URL_VARIABLE, SENDER_VARIABLE) if not os.environ.get(name)]:
        raise InputError(f"to send mail, set {' and '.join(missing)} in the environment")
    malformed = InputError(
        f"{URL_VARIABLE} must look like smtp://user@host:587 or smtps://user@host:465"
    )
    try:
        url = urlsplit(os.environ[URL_VARIABLE].strip())
        host, port = encode_domain(url.hostname or ""), url.port
    except ValueError:
        raise malformed from None
    if url.password is not None:
        raise InputError(f"{URL_VARIABLE} contains a password; move it to {PASSWORD_VARIABLE}")
    url_suffix = url.path.strip("/") + url.query + url.fragment
    if url.scheme not in ("smtp", "smtps") or not host or url_suffix:
        raise malformed
    user, token = unquote(url.username or ""), os.environ.get(TOKEN_VARIABLE, "").strip()
    secret, variable = (
        (token, TOKEN_VARIABLE)
        if token
        else (os.environ.get(PASSWORD_VARIABLE, ""), PASSWORD_VARIABLE)
    )
    if user and not secret:
        raise InputError(
            f"{URL_VARIABLE} names a user, so set {PASSWORD_VARIABLE} or {TOKEN_VARIABLE} too"
        )
    if token and not user:
        raise InputError(
            f"{TOKEN_VARIABLE} is set, so {URL_VARIABLE} needs a user, as in smtp://user@host:587"
        )
    implicit_tls = url.scheme == "smtps"
    port = port or (465 if implicit_tls else 587 if user else 25)
    return Server(
        host, port, implicit_tls, parse_address(os.environ[SENDER_VARIABLE]), user, secret, variable
    )
