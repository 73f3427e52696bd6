"""Builds MIME messages: a report's summary, and the structure shared with the digest."""

import os
from collections.abc import Mapping, Sequence
from copy import replace
from datetime import datetime
from email import policy
from email.message import EmailMessage
from typing import Any

import css_inline

from reportgen.audit.signatures import sign_pdf
from reportgen.core.file_names import sanitize_stem
from reportgen.core.hashing import compute_digest
from reportgen.figures.chart import Chart
from reportgen.mail.addresses import parse_address, parse_mailboxes
from reportgen.mail.server import SENDER_VARIABLE
from reportgen.report import render_process, templating
from reportgen.report.document import Document
from reportgen.text.batch import format_alert_subject, format_subject

_POLICY = policy.SMTP.clone(cte_type="7bit")  # which every relay carries unchanged
_MAX_SUBJECT_LENGTH = 200


def build_report_message(document: Document) -> EmailMessage:
    analysis, summary = document.analysis, document.summary
    inputs, settings = analysis.inputs, analysis.settings
    group = inputs.group.value if inputs.group else None
    source = group or inputs.table.name.rsplit(".", 1)[0]
    recipients = parse_mailboxes(settings.email_to)
    subject = format_subject([settings.title, group, summary.finding], summary.status)
    if summary.alerts:
        subject = format_alert_subject([group, summary.finding], settings.title, summary.status)
    message = compose_message(
        "email",
        inputs.templates,
        subject=subject,
        recipients=recipients,
        created=analysis.created,
        message_hash=compute_digest(document.record, recipients),
        chart=document.chart,
        context={
            "settings": settings,
            "summary": summary,
            "data_name": inputs.table.name,
            "failures": summary.failures,
            "date": f"{analysis.created:%Y-%m-%d}",
        },
    )
    pdf = sign_pdf(document.pdf, settings.sign)
    attach_file(message, f"{sanitize_stem(source)}-report.pdf", "application/pdf", pdf)
    return message


def compose_message(
    template: str,
    overrides: Mapping[str, str],
    *,
    subject: str,
    recipients: Sequence[str],
    created: datetime,
    message_hash: str,
    chart: Chart | None,
    context: Mapping[str, Any],
) -> EmailMessage:
    """Plain text, and HTML with an inline chart. All IDs derive from `message_hash`."""
    message, token = EmailMessage(_POLICY), message_hash[:32]
    message["Subject"] = _sanitize_subject(subject)
    message["From"] = parse_address(os.environ.get(SENDER_VARIABLE) or "reportgen@localhost")
    if recipients:
        message["To"] = ", ".join(recipients)
    message["Date"] = created
    message["Message-ID"] = f"<{token}@reportgen.invalid>"
    message["Auto-Submitted"] = "auto-generated"  # asks for no out-of-office reply

    content_id = f"chart.{token}@reportgen.invalid"
    context = {**context, "chart": chart, "picture": content_id}
    text, html = (
        templating.render_template(f"{template}.{suffix}", overrides, **context)
        for suffix in ("txt", "html")
    )
    message.set_content(text, cte="quoted-printable")
    html = css_inline.inline(html, link_tags="remove")  # mail clients drop <style>
    message.add_alternative(html, subtype="html", cte="quoted-printable")
    if chart:
        *_, html_part = message.iter_parts()
        png = render_process.render_chart(
            replace(chart, size="half", height=None)
        )  # legible on a phone
        html_part.add_related(
            png, "image", "png", cid=f"<{content_id}>", filename="chart.png", disposition="inline"
        )
    message.make_mixed()
    for index, part in enumerate(message.walk()):
        if part.is_multipart():  # neither base64 nor quoted-printable can contain "=_"
            part.set_boundary(f"=_{index}_{token}")
    return message


def attach_file(message: EmailMessage, name: str, mime_type: str, content: bytes) -> None:
    message.add_attachment(content, *mime_type.split("/"), filename=name)


def _sanitize_subject(text: str) -> str:
    """Remove line breaks, and the "=?" of an encoded word, which could encode one."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    line = line.replace("=?", "= ?")
    return line if len(line) <= _MAX_SUBJECT_LENGTH else line[: _MAX_SUBJECT_LENGTH - 1] + "…"
