"""Renders an `Overview` as index.html and as the digest message."""

import base64
from copy import replace
from email.message import EmailMessage
from typing import Any

from reportgen.batching.effects_plot import build_effect_charts
from reportgen.batching.overview import Overview
from reportgen.batching.summary_table import render_summary_csv
from reportgen.core import formatting
from reportgen.figures.chart import Chart
from reportgen.report import render_process, templating
from reportgen.text.batch import STATUS_LABELS, format_alert_subject, format_subject
from reportgen.text.checks import list_check_texts
from reportgen.text.summary import STATUS_SYMBOLS
lazy from reportgen.mail.message import attach_file, compose_message

_STATUS_MARKS = {
    "failed": "!",
    "outdated": STATUS_SYMBOLS["caution"],
    "gate_failed": STATUS_SYMBOLS["violated"],
    **{str(k): v for k, v in STATUS_SYMBOLS.items()},
}
_MAX_CHART_COUNT = 12
_MAX_FLAGGED_COUNT = 12  # Gmail clips a message whose HTML exceeds 102 KB


def render_index(overview: Overview) -> bytes:
    def encode_data_uri(chart: Chart) -> str:
        return (
            f"data:image/png;base64,{base64.b64encode(render_process.render_chart(chart)).decode()}"
        )

    charts = build_effect_charts(overview.outcomes)
    check_names = {c.check for o in overview.outcomes if o.findings for c in o.findings.checks}
    return templating.render_template(
        "index.html",
        overview.templates,
        **_build_context(overview),
        checks=[check for check in list_check_texts() if check.name in check_names],
        charts=[(chart, replace(chart, size="half")) for chart in charts[:_MAX_CHART_COUNT]],
        more_charts=len(charts[_MAX_CHART_COUNT:]),
        source=encode_data_uri,
        fixed=formatting.format_fixed,
    ).encode()


def build_digest_message(overview: Overview, message_hash: str) -> EmailMessage:
    settings = overview.settings
    subject = format_subject([overview.title, overview.headline])
    if overview.earlier_names:
        subject = format_alert_subject([overview.headline], overview.title)
    message = compose_message(
        "digest",
        overview.templates,
        subject=subject,
        recipients=settings.email_to,
        created=overview.created,
        message_hash=message_hash,
        chart=next(iter(build_effect_charts(overview.outcomes)), None),
        context=_build_context(overview),
    )
    attach_file(message, "summary.csv", "text/csv", render_summary_csv(overview))
    return message


def _build_context(overview: Overview) -> dict[str, Any]:
    """The template variables that the index and the digest share."""
    return {
        "overview": overview,
        "settings": overview.settings,
        "date": f"{overview.created:%Y-%m-%d}",
        "sources": formatting.format_list(
            sorted({outcome.data for outcome in overview.outcomes}), most=3
        ),
        "worst": overview.flagged_outcomes[:_MAX_FLAGGED_COUNT],
        "more": len(overview.flagged_outcomes[_MAX_FLAGGED_COUNT:]),
        "changed": overview.changed_outcomes[:_MAX_FLAGGED_COUNT],
        "more_changed": len(overview.changed_outcomes[_MAX_FLAGGED_COUNT:]),
        "standings": STATUS_LABELS,
        "standing_marks": _STATUS_MARKS,
    }
