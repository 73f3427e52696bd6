"""Renders charts and PDFs, in the current process or in a child process.

matplotlib and WeasyPrint take as long to load as pandas and scipy, so the command line imports
them concurrently in the child.
"""

import multiprocessing
import pickle
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import datetime
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from reportgen.core.errors import InputError
from reportgen.core.runtime import CAN_FORK, count_cores
from reportgen.report import pdf
lazy from reportgen.figures import renderer
lazy from reportgen.figures.chart import Axis, Chart
lazy from reportgen.report.page_layout import PrintMarkup

PDF_FORMATS = frozenset({"pdf", "eml"})
_MAX_IN_BAND_BYTES = 100_000
_connection: ContextVar[Connection | None] = ContextVar("render_connection", default=None)


def load_renderers(for_pdf: bool) -> None:
    """Raise `InputError` if `for_pdf` is set and WeasyPrint cannot be loaded."""
    _dispatch_call(_import_renderers, for_pdf)


def render_chart(chart: Chart) -> bytes:
    return render_charts([chart])[0]


def render_charts(charts: list[Chart]) -> list[bytes]:
    """In one request, since a thread waits for the GIL before and after each."""
    return _dispatch_call(_rasterize_charts, charts)


def is_running() -> bool:
    return _connection.get() is not None


def render_pdf(
    report: PrintMarkup, front_page: PrintMarkup, record: str, created: datetime
) -> bytes:
    return _dispatch_call(pdf.make_pdf, report, front_page, record, created)


@contextmanager
def start_render_process(for_pdf: bool) -> Iterator[None]:
    """A no-op once numpy is imported, because no import time is left to overlap.

    Also a no-op in a multithreaded process, whose child could inherit a held lock.
    """
    if not CAN_FORK or count_cores() < 2 or "numpy" in sys.modules or _count_threads() != 1:
        yield
        return
    parent_connection, child_connection = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(
        target=_serve_requests, args=(child_connection, parent_connection, for_pdf)
    )
    process.start()
    child_connection.close()
    token = _connection.set(parent_connection)
    try:
        yield
    finally:
        _connection.reset(token)
        parent_connection.close()
        process.join()


def _count_threads() -> int:
    """Includes native threads, which `threading` does not list. 0 if /proc is not mounted."""
    return len(list(Path("/proc/self/task").glob("*")))


def prepare_renderers(for_pdf: bool) -> None:
    """Load the libraries and the fonts ahead of the first report."""
    renderer.render_chart(Chart("", "", Axis(), Axis(), ()))
    if for_pdf:
        pdf.prepare_layout()


def _import_renderers(for_pdf: bool) -> None:
    import_module("reportgen.figures.renderer")
    if for_pdf:
        pdf.load_weasyprint()


def _rasterize_charts(charts: list[Chart]) -> list[bytes]:
    return list(map(renderer.render_chart, charts))


def _dispatch_call[T](function: Callable[..., T], *arguments: object) -> T:
    if connection := _connection.get():
        with suppress(EOFError, ConnectionError):  # the child died; fall back to a local call
            _send_request(connection, (function, arguments))
            response: T | Exception = connection.recv()
            if isinstance(response, Exception):
                raise response
            return response
    return _call_locally(function, *arguments)


def _send_request(connection: Connection, request: object) -> None:
    """Large arrays are sent out of band, because a pickle would copy those of every chart."""
    buffers: list[pickle.PickleBuffer] = []

    def keep_in_band(buffer: pickle.PickleBuffer) -> bool:
        if is_large := buffer.raw().nbytes > _MAX_IN_BAND_BYTES:
            buffers.append(buffer)
        return not is_large

    content = pickle.dumps(request, protocol=5, buffer_callback=keep_in_band)
    connection.send((content, len(buffers)))
    for buffer in buffers:
        connection.send_bytes(buffer.raw())


def _receive_request(connection: Connection) -> Any:
    content, buffer_count = connection.recv()
    return pickle.loads(content, buffers=[connection.recv_bytes() for _ in range(buffer_count)])


def _call_locally[T](function: Callable[..., T], *arguments: object) -> T:
    try:
        return function(*arguments)
    except OSError as error:  # WeasyPrint copies fonts to temporary files
        raise InputError(
            f"cannot write the temporary files for rendering: {error.strerror or error}; "
            "free disk space, or set TMPDIR to a writable directory"
        ) from None


def _serve_requests(connection: Connection, parent_connection: Connection, for_pdf: bool) -> None:
    """Return at end of file on `connection`, which also occurs if the parent is killed."""
    parent_connection.close()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
    # After an OSError here, the parent does the work itself and reports any failure.
    with suppress(EOFError, OSError), tempfile.TemporaryDirectory() as temporary_directory:
        tempfile.tempdir = temporary_directory  # a forked child skips atexit handlers
        with suppress(InputError):  # raised again by render_pdf
            prepare_renderers(for_pdf)
        while True:
            function, arguments = _receive_request(connection)
            try:
                response = _call_locally(function, *arguments)
            except Exception as error:
                response = error
            connection.send(response)
