"""HTML to an archival PDF that carries the record."""

import atexit
import contextlib
import hashlib
import io
import re
import sys
from collections.abc import Iterator
from datetime import datetime
from functools import cache, lru_cache
from typing import Any
lazy import ctypes.util
lazy import ssl

lazy from weasyprint import CSS, HTML
lazy from weasyprint.css.counters import CounterStyle
lazy from weasyprint.text.fonts import FontConfiguration
lazy from weasyprint.urls import URLFetcher, URLFetcherResponse

from reportgen.core.assets import TEMPLATES
from reportgen.core.errors import InputError
from reportgen.record.storage import RECORD_NAME
lazy from reportgen.report.page_layout import PrintMarkup, fit_front_page
lazy from reportgen.report.pdf_images import ChartImage
lazy from reportgen.report.pdf_objects import flatten_text_elements, serialize_objects
lazy from reportgen.report.pdfa import convert_cmyk_image, enforce_pdfa

_FONTS = {400: "SourceSans3-Regular.ttf", 600: "SourceSans3-Semibold.ttf"}
_VARIANT = "pdf/a-3b"
_LIBRARY_NAME = re.compile("gobject|pango|harfbuzz|fontconfig")
_STYLE_ELEMENT = re.compile(r"<style>(.*?)</style>", re.DOTALL)


def make_pdf(report: PrintMarkup, front_page: PrintMarkup, record: str, created: datetime) -> bytes:
    """`front_page` is `report` without its numbered sections."""
    attachment = load_weasyprint().Attachment(
        string=record.encode(),
        url_fetcher=_make_url_fetcher(),
        name=RECORD_NAME,
        description="The record of this analysis",
        created=created,
        modified=created,
        relationship="Source",
    )
    resized_charts, css = fit_front_page(front_page, _lay_out_pages)
    document = _lay_out_pages(PrintMarkup(report.html, {**report.charts, **resized_charts}), css)
    pdf: bytes = document.write_pdf(
        attachments=[attachment],
        finisher=_finish_pdf,
        pdf_variant=_VARIANT,
        pdf_tags=True,
        pdf_identifier=hashlib.sha256(record.encode()).hexdigest()[:32].encode(),
    )
    return pdf


def load_weasyprint() -> Any:
    try:
        # A failed import prints to stdout.
        with contextlib.redirect_stdout(io.StringIO()), _skip_library_search():
            import weasyprint
    except (OSError, ImportError) as error:
        raise InputError(
            "PDF needs the Pango library, which WeasyPrint could not load. On Debian or Ubuntu: "
            "apt install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0. On macOS: brew "
            "install pango. On Windows, see WeasyPrint's guide to installing. HTML works without "
            f"it. ({str(error)[:100]})"
        ) from None
    return weasyprint


def prepare_layout() -> None:
    """Load what every PDF needs, while the process would otherwise be idle."""
    load_weasyprint()
    _lay_out_pages(PrintMarkup('<p style="font-family: Report Sans">a <b>a</b>', {}), "")


@contextlib.contextmanager
def _skip_library_search() -> Iterator[None]:
    """WeasyPrint tries other systems' names for its libraries before their Linux sonames.

    For each of those, `find_library` runs gcc and ld, which doubles the time of the import.
    """
    find_library = ctypes.util.find_library
    if sys.platform == "linux":
        ctypes.util.find_library = lambda name: (
            None if _LIBRARY_NAME.search(name) else find_library(name)
        )
    try:
        yield
    finally:
        ctypes.util.find_library = find_library


def _lay_out_pages(markup: PrintMarkup, additional_css: str) -> Any:
    # Fonts have no glyph for the Unicode line and paragraph separators.
    html = markup.html.replace("\u2028", " ").replace("\u2029", " ")
    style = _STYLE_ELEMENT.search(html)
    stylesheet, counter_styles = _parse_stylesheet(style[1] if style else "")
    fonts, font_faces = _load_fonts()
    return HTML(string=_STYLE_ELEMENT.sub("", html, 1), url_fetcher=_make_url_fetcher()).render(
        fonts,
        counter_styles,
        stylesheets=[font_faces, stylesheet, _parse_stylesheet(additional_css)[0]],
        cache={
            url: ChartImage(str(index), chart)
            for index, (url, chart) in enumerate(markup.charts.items())
        },
        pdf_variant=_VARIANT,
    )


def _finish_pdf(document: Any, pdf: Any) -> None:
    enforce_pdfa(document, pdf)
    flatten_text_elements(pdf)
    serialize_objects(pdf)


@lru_cache(maxsize=16)
def _parse_stylesheet(css: str) -> tuple[Any, Any]:
    """Cached, because every layout with the same house style has the same stylesheet."""
    counter_styles = CounterStyle()
    stylesheet = CSS(
        string=css,
        font_config=_load_fonts()[0],
        counter_style=counter_styles,
        url_fetcher=_make_url_fetcher(),
    )
    return stylesheet, counter_styles


@cache
def _make_url_fetcher(protocol: str = "data") -> Any:
    """Reject every URL scheme other than `protocol`."""

    class Fetcher(URLFetcher):  # type: ignore[misc]
        def fetch(self, url: str, headers: Any = None) -> Any:
            with contextlib.closing(super().fetch(url, headers)) as response:
                content = response.read()
                content = convert_cmyk_image(content) if protocol == "data" else content
                return URLFetcherResponse(url, content, response.headers)

    # An empty TLS context, because loading certificates that are never used takes time.
    return Fetcher(
        allowed_protocols={protocol}, ssl_context=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    )


@cache
def _load_fonts() -> tuple[Any, Any]:
    """Cached, which saves 10% of the time of each subsequent PDF."""
    rules = "".join(
        f'@font-face {{ font-family: "Report Sans"; font-weight: {weight}; '
        f'src: url("{(TEMPLATES / "fonts" / name).resolve().as_uri()}") }}'
        for weight, name in _FONTS.items()
    )

    # WeasyPrint copies the fonts to a temporary directory; its finalizer runs too late at exit.
    class Fonts(FontConfiguration):  # type: ignore[misc]
        def __del__(self) -> None:
            pass

    fonts = Fonts()
    atexit.register(FontConfiguration.__del__, fonts)
    return fonts, CSS(string=rules, font_config=fonts, url_fetcher=_make_url_fetcher("file"))
