"""Mails one report."""

from collections.abc import Callable, Sequence

from reportgen.core.errors import DeliveryError, InputError
from reportgen.mail.addresses import parse_mailboxes
from reportgen.mail.message import build_report_message
from reportgen.mail.server import get_configured_server
from reportgen.mail.smtp_client import Mailer, format_failures
from reportgen.report import render_process
from reportgen.report.document import Document
from reportgen.results.analysis_result import AnalysisResult


def send_report(analysis: AnalysisResult) -> None:
    validate_mail_settings(analysis.settings.email_to)
    if failures := deliver_report(Document(analysis), lambda _: None):
        raise DeliveryError("; ".join(failures))


def validate_mail_settings(addresses: Sequence[str]) -> None:
    """Validate the recipients, the server settings and the renderers before any work."""
    if not parse_mailboxes(addresses):
        raise InputError(
            'email_to is empty; set it as in analyze(..., email_to="name@example.com")'
        )
    get_configured_server()
    render_process.load_renderers(for_pdf=True)


def deliver_report(document: Document, on_delivery: Callable[[list[str]], None]) -> list[str]:
    """Send the report, and return an error message for each failed recipient."""
    recipients = parse_mailboxes(document.analysis.settings.email_to)
    with Mailer(get_configured_server()) as mailer:
        return format_failures(
            mailer.transmit_message(build_report_message(document), recipients, on_delivery)
        )
