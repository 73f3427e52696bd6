"""The HTML writer, and the PDF writer that prints its markup."""

import base64
from collections.abc import Callable, Hashable
from copy import replace
from pathlib import PurePath

from markupsafe import Markup

from reportgen.figures.chart import Chart
from reportgen.inputs.load import LOGO_TYPES
from reportgen.report import render_process, templating
from reportgen.report.blocks import DocumentModel
from reportgen.report.chart_images import ChartImages
from reportgen.report.page_layout import PrintMarkup
from reportgen.report.record_builder import encode_record


def write_html(document: DocumentModel, images: ChartImages) -> str:
    # Escaping "<" prevents input text from closing the script element that holds the record.
    record = encode_record(document.record, indent=None).replace("<", "\\u003c")
    images.prefetch(document.walk_charts())
    return _render_markup(
        document, lambda chart: _encode_data_uri("png", images.get_png(chart)), Markup(record)
    )


def write_pdf(document: DocumentModel) -> bytes:
    return render_process.render_pdf(
        _render_print_markup(document),
        _render_print_markup(replace(document, sections=())),
        encode_record(document.record),
        document.created,
    )


def _render_print_markup(document: DocumentModel) -> PrintMarkup:
    charts: dict[str, Chart] = {}
    urls: dict[Hashable, str] = {}

    def register_chart(chart: Chart) -> str:
        url = urls.setdefault(chart.image_key, f"figure:{len(charts)}")
        charts.setdefault(url, chart)
        return url

    return PrintMarkup(_render_markup(document, register_chart, record=None), charts)


def _render_markup(
    document: DocumentModel, make_image_url: Callable[[Chart], str], record: Markup | None
) -> str:
    logo_suffix = PurePath(str(document.settings.logo)).suffix.lower()
    return templating.render_template(
        "report.html",
        document.templates,
        **document.template_variables,
        document=document,
        settings=document.settings,
        logo=document.logo and _encode_data_uri(LOGO_TYPES[logo_suffix], document.logo),
        created=f"{document.created:%Y-%m-%dT%H:%M:%SZ}",
        date=f"{document.created:%Y-%m-%d}",
        record=record,
        source=lambda chart: Markup(make_image_url(chart)),
    )


def _encode_data_uri(image_type: str, content: bytes) -> str:
    return f"data:image/{image_type};base64,{base64.b64encode(content).decode()}"
