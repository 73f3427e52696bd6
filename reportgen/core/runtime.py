"""Process-wide performance settings. The caller's values are restored afterwards."""

import gc
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
lazy import ctypes

# A fork inherits the parent's imports, but is unsafe with macOS's system libraries.
CAN_FORK = sys.platform == "linux"
_MALLOC_PARAMETERS = {-1: 2**31 - 1, -4: 0, -8: 1}  # M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def raise_gc_threshold(object_count: int = 200_000) -> None:
    """Imports and page layout make many objects and little garbage."""
    gc.set_threshold(max(object_count, gc.get_threshold()[0]), 2, 2)


def retain_freed_memory() -> None:
    """Make glibc reuse freed arrays' pages. Faulting in new ones is a sixth of a large report."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for parameter, value in _MALLOC_PARAMETERS.items():
            mallopt(parameter, value)


def defer_import(name: str) -> None:
    """Make the submodule `name` execute on first attribute access, whoever imports it."""
    if name in sys.modules or not (spec := importlib.util.find_spec(name)) or not spec.loader:
        return
    spec.loader = importlib.util.LazyLoader(spec.loader)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    package, _, attribute = name.rpartition(".")
    setattr(sys.modules[package], attribute, module)


@contextmanager
def defer_garbage_collection() -> Iterator[None]:
    original_threshold = gc.get_threshold()
    raise_gc_threshold()
    try:
        yield
    finally:
        gc.set_threshold(*original_threshold)


@contextmanager
def limit_threads() -> Iterator[None]:
    """Also a decorator.

    Our matrices are tall and thin, so more BLAS threads only wait on each other, and the last
    digits of a result would depend on the number of cores.
    """
    with defer_garbage_collection(), _get_thread_controller().limit(limits=1, user_api="blas"):
        yield


@cache
def _get_thread_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()  # finding the libraries is slow
