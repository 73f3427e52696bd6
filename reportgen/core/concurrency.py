"""Threads for independent steps on large arrays, during which numpy and Arrow release the GIL."""

from collections.abc import Callable, Iterable
from contextvars import copy_context
lazy from concurrent.futures import ThreadPoolExecutor

from reportgen.core.runtime import count_cores

_MIN_CELL_COUNT = 100_000  # below it, threads mostly wait for the GIL
_MAX_THREAD_COUNT = 2  # each thread adds its temporary arrays to the peak memory


def map_concurrently[T, R](
    function: Callable[[T], R], items: Iterable[T], cell_count: int
) -> list[R]:
    """Return `list(map(function, items))`. `cell_count` is the size of the data that it reads."""
    if cell_count < _MIN_CELL_COUNT or count_cores() < 2:
        return list(map(function, items))
    context = copy_context()  # holds numpy's error state
    with ThreadPoolExecutor(_MAX_THREAD_COUNT) as executor:
        return list(executor.map(lambda item: context.copy().run(function, item), items))


def call_concurrently[A, B](
    first: Callable[[], A], second: Callable[[], B], cell_count: int
) -> tuple[A, B]:
    a, b = map_concurrently(lambda function: function(), (first, second), cell_count)
    return a, b  # type: ignore[return-value]
