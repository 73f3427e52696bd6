"""Mails a batch's reports and its digest to each recipient whose last message differs.

A topic is a sequence of messages in which each supersedes the last: one job's, or the digest's.
"""

import sqlite3
from collections.abc import Callable, Sequence
from email import message_from_bytes, policy
from email.message import EmailMessage

from reportgen.batching.output_directory import OutputDirectory
from reportgen.batching.overview import Overview
from reportgen.batching.scheduler import QueuedMessage
from reportgen.core.errors import InputError
from reportgen.core.hashing import DIGEST_TOPIC, compute_digest, encode_digest_key
from reportgen.mail.smtp_client import Mailer, format_failures
lazy from reportgen.batching.index import build_digest_message


class Outbox:
    """Each method returns its delivery failures, which the next run retries."""

    def __init__(self, mailer: Mailer, directory: OutputDirectory) -> None:
        self._mailer, self._directory = mailer, directory
        self.delivered_count = 0

    def send_queued_message(self, queued_message: QueuedMessage) -> list[str]:
        def read_message() -> EmailMessage:
            content = (self._directory.path / queued_message.file).read_bytes()
            return message_from_bytes(content, policy=policy.SMTP)

        failures = self._send_message(
            queued_message.file, queued_message.key, queued_message.recipients, read_message
        )
        if not failures:
            try:
                self._directory.remove_file(queued_message.file)
            except InputError as error:
                return [str(error)]
        return failures

    def send_digest(self, overview: Overview) -> list[str]:
        # Delivery failures and the wording of errors are no part of the key.
        key = encode_digest_key(
            {o.name: o.findings.content_hash if o.findings else None for o in overview.outcomes}
        )

        def build_message() -> EmailMessage:
            return build_digest_message(
                overview, compute_digest(key, ascii(self._directory.path.resolve()))
            )

        return self._send_message(DIGEST_TOPIC, key, overview.settings.email_to, build_message)

    def _send_message(
        self,
        topic: str,
        key: str,
        recipients: Sequence[str],
        load_message: Callable[[], EmailMessage],
    ) -> list[str]:
        directory = self._directory

        def record_delivery(addresses: list[str]) -> None:
            self.delivered_count += len(addresses)
            directory.record_deliveries(topic, key, addresses)

        try:
            if not (pending := directory.find_pending_recipients(key, recipients)):
                return []
            message = load_message()
            message_id = directory.assign_message_id(topic, key, str(message["Message-ID"]).strip())
            message.replace_header("Message-ID", message_id)
            # After a kill or a timeout it is unknown which message a recipient got last.
            previous_keys = directory.pop_deliveries(topic, pending)
            failures = self._mailer.transmit_message(message, pending, record_delivery)
            for address, failure in failures.items():
                if address in previous_keys and not failure.is_unconfirmed:
                    directory.record_deliveries(topic, previous_keys[address], [address])
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", error)
            return [f"cannot access the mail state in {directory.path}: {cause}"]
        return format_failures(failures)
