"""One SMTP mail transaction (RFC 5321, 3.3).

`smtplib.SMTP.sendmail` has a single timeout, and does not tell a disconnection before the end of
the data, which is safe to retry, from one after it, which is not.
"""

import re
import smtplib
from collections.abc import Sequence
from contextlib import suppress

DATA_TIMEOUT_SECONDS = 600  # RFC 5321, 4.5.3.2.6


class UnconfirmedDeliveryError(OSError):
    """The whole message was transmitted, and no valid reply followed."""


def run_transaction(
    connection: smtplib.SMTP,
    sender: str,
    recipients: Sequence[str],
    content: bytes,
    rejections: dict[str, tuple[int, bytes]],
) -> None:
    """Add each rejected recipient's reply to `rejections`; raise `OSError` if the others fail."""
    size = [f"SIZE={len(content)}"] if connection.has_extn("size") else []
    _require_code(250, connection.mail(sender, size))
    for address in recipients:
        code, text = connection.rcpt(address)
        if code == 421:  # the server is closing the connection
            raise smtplib.SMTPResponseException(code, text)
        if code not in (250, 251):
            rejections[address] = code, text
    if len(rejections) < len(recipients):
        _require_code(354, connection.docmd("DATA"))
        _require_code(250, _send_data(connection, content))


def _send_data(connection: smtplib.SMTP, content: bytes) -> tuple[int, bytes]:
    sock = connection.sock
    assert sock is not None
    command_timeout = sock.gettimeout()
    sock.settimeout(DATA_TIMEOUT_SECONDS)
    data = re.sub(rb"(?m)^\.", b"..", content).removesuffix(b"\r\n")
    try:
        sock.sendall(data + b"\r\n.\r\n")
    except OSError:
        sock.settimeout(command_timeout)
        with suppress(smtplib.SMTPServerDisconnected):  # a rejection may precede the disconnection
            _require_code(250, connection.getreply())
        raise
    try:
        code, text = connection.getreply()
    except OSError as error:
        raise UnconfirmedDeliveryError(str(error)) from error
    if code != 250 and code < 400:
        raise UnconfirmedDeliveryError(f"invalid reply code {code}")
    sock.settimeout(command_timeout)
    return code, text


def _require_code(expected_code: int, reply: tuple[int, bytes]) -> None:
    if reply[0] != expected_code:
        raise smtplib.SMTPResponseException(*reply)
