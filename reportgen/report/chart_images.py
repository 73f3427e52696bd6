"""The PNG images of one document's charts. Each is rendered once, and as early as possible."""

from collections.abc import Callable, Hashable, Iterable
from contextvars import copy_context
from functools import cache, partial
from threading import Lock
from types import TracebackType
lazy from concurrent.futures import ThreadPoolExecutor

from reportgen.figures.chart import Chart
from reportgen.report import render_process


class ChartImages:
    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1)  # serializes the use of the render process
        self._lock = Lock()
        # Each entry keeps its chart, whose identity is part of the key.
        self._entries: dict[Hashable, tuple[Chart, Callable[[], list[bytes]], int]] = {}

    def __enter__(self) -> ChartImages:
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self._executor.shutdown(cancel_futures=True)

    def prefetch(self, charts: Iterable[Chart]) -> None:
        """The render process, if there is one, renders `charts` while the caller continues."""
        with self._lock:
            new = {c.image_key: c for c in charts if c.image_key not in self._entries}
            if not new:
                return
            render = partial(copy_context().run, render_process.render_charts, [*new.values()])
            is_remote = render_process.is_running()
            get_images = self._executor.submit(render).result if is_remote else cache(render)
            for index, (key, chart) in enumerate(new.items()):
                self._entries[key] = chart, get_images, index

    def get_png(self, chart: Chart) -> bytes:
        self.prefetch([chart])
        _, get_images, index = self._entries[chart.image_key]
        return get_images()[index]
