"""Sends messages over one SMTP connection, with retries and pacing for rate limits."""

import re
import smtplib
import ssl
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from email.message import EmailMessage
from typing import NamedTuple, Self

from reportgen.mail.server import Server
from reportgen.mail.transaction import UnconfirmedDeliveryError, run_transaction

RETRY_DELAYS = (
    1.0,
    3.0,
    15.0,
    45.0,
    65.0,
)  # seconds before each retry; the last exceeds the window
_QUICK_RETRY_COUNT = 2  # for temporary failures that cannot be a rate limit
_MAX_BACKOFF_SECONDS = 300  # in total since the last delivery; then each message gets one attempt
_RATE_WINDOW_SECONDS = 61
_RATE_EXPIRY_SECONDS = 300  # an inferred rate limit may be wrong, so it is probed again
_MAILBOX_STATUS = re.compile(r"4\.(1\.\d+|2\.2)\b")  # RFC 3463: bad address, mailbox full


class DeliveryFailure(NamedTuple):
    cause: str
    is_temporary: bool
    may_be_rate_limit: bool = False
    is_unconfirmed: bool = False  # the server may have accepted the message


class RateLimiter:
    """Infers a server's messages per minute from the deliveries that preceded a rejection."""

    def __init__(self) -> None:
        self._delivery_times: list[float] = []
        self._limit, self._expiry_time = 0, 0.0

    def record_delivery(self) -> None:
        self._delivery_times.append(time.monotonic())

    def count_recent_deliveries(self) -> int:
        window_start = time.monotonic() - _RATE_WINDOW_SECONDS
        return sum(delivery_time > window_start for delivery_time in self._delivery_times)

    def set_limit(self, message_count: int) -> None:
        self._limit, self._expiry_time = message_count, time.monotonic() + _RATE_EXPIRY_SECONDS

    def wait_for_capacity(self) -> None:
        if self._limit and (now := time.monotonic()) < self._expiry_time:
            time.sleep(max(0, self._delivery_times[-self._limit] + _RATE_WINDOW_SECONDS - now))


class Mailer:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._connection: smtplib.SMTP | None = None
        self._connection_failure: DeliveryFailure | None = (
            None  # why the last attempt to connect failed
        )
        self._backoff_seconds = 0.0
        self._rate_limiter = RateLimiter()
        self._has_delivered = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._connection:
            with suppress(OSError):
                self._connection.quit()
        self._disconnect()

    def transmit_message(
        self,
        message: EmailMessage,
        recipients: Sequence[str],
        on_delivery: Callable[[list[str]], None],
    ) -> dict[str, DeliveryFailure]:
        """Return the failures by recipient. `on_delivery` is called after each accepted DATA."""
        del message["From"], message["To"]
        message["From"], message["To"] = self._server.sender, ", ".join(recipients)
        if self._connection_failure:  # a wrong password tried 500 times would lock the account
            return dict.fromkeys(recipients, self._connection_failure)
        content, pending, failures = (
            message.as_bytes(),
            list(recipients),
            dict[str, DeliveryFailure](),
        )
        self._rate_limiter.wait_for_capacity()
        recent_count = self._rate_limiter.count_recent_deliveries()
        for retry_count, delay in enumerate((*RETRY_DELAYS, None)):
            rejections = self._attempt_delivery(content, pending)
            failures = {
                address: failure for address, failure in failures.items() if address not in pending
            } | rejections
            if accepted := [address for address in pending if address not in rejections]:
                on_delivery(accepted)
                self._backoff_seconds, self._has_delivered = 0.0, True
                self._rate_limiter.record_delivery()
                if retry_count > _QUICK_RETRY_COUNT:
                    self._rate_limiter.set_limit(recent_count)
            pending = [
                address
                for address, failure in rejections.items()
                if failure.is_temporary
                and (failure.may_be_rate_limit or retry_count < _QUICK_RETRY_COUNT)
            ]
            if not pending or delay is None or self._backoff_seconds >= _MAX_BACKOFF_SECONDS:
                break
            self._backoff_seconds += delay
            time.sleep(delay)
        return failures

    def _attempt_delivery(
        self, content: bytes, recipients: list[str]
    ) -> dict[str, DeliveryFailure]:
        replies: dict[str, tuple[int, bytes]] = {}
        failures: dict[str, DeliveryFailure] = {}
        try:
            self._connection = self._connection or self._server.connect()
            self._connection_failure = None
            sender = self._server.sender.addr_spec
            run_transaction(self._connection, sender, recipients, content, replies)
        except OSError as error:  # which smtplib's and ssl's errors all are
            failures = dict.fromkeys(recipients, failure := self._classify_error(error))
            self._connection_failure = None if self._connection else failure
            self._disconnect()
        if len(replies) == len(recipients):  # the transaction is still open
            self._disconnect()
        return failures | {
            address: self._classify_reply(*reply) for address, reply in replies.items()
        }

    def _classify_error(self, error: OSError) -> DeliveryFailure:
        endpoint = f"{self._server.host}:{self._server.port}"
        match error:
            case UnconfirmedDeliveryError():
                cause = (
                    f"{endpoint} did not confirm the message ({error}); "
                    "it may have arrived, so it was not resent in this run"
                )
                return DeliveryFailure(cause, False, is_unconfirmed=True)
            case smtplib.SMTPAuthenticationError():
                reply = self._classify_reply(error.smtp_code, error.smtp_error)
                advice = f"check the user and {self._server.secret_variable}"
                return reply._replace(
                    cause=f"{endpoint} refused the login: {reply.cause}; {advice}"
                )
            case smtplib.SMTPResponseException():
                return self._classify_reply(error.smtp_code, error.smtp_error)
            case ssl.SSLCertVerificationError():
                cause = f"the certificate of {endpoint} is not trusted: {error.verify_message}"
                return DeliveryFailure(cause, False)
        is_disconnection = isinstance(error, smtplib.SMTPServerDisconnected | ssl.SSLEOFError)
        is_permanent = (
            isinstance(error, smtplib.SMTPException | ssl.SSLError) and not is_disconnection
        )
        cause = f"cannot use {endpoint}: {error.strerror or error}"
        return DeliveryFailure(cause, not is_permanent, may_be_rate_limit=self._has_delivered)

    def _classify_reply(self, code: int, reply: bytes | str) -> DeliveryFailure:
        text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
        text = "".join(c if c.isprintable() else " " for c in self._server.redact_secret(text))
        cause = f"the server answered {code} {' '.join(text.split())[:500]}"
        return DeliveryFailure(cause, code < 500, may_be_rate_limit=not _MAILBOX_STATUS.match(text))

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


def format_failures(failures: Mapping[str, DeliveryFailure]) -> list[str]:
    return [
        f"{'delivery unconfirmed for' if failure.is_unconfirmed else 'not delivered to'} "
        f"{address}: {failure.cause}"
        for address, failure in failures.items()
    ]
