"""A local process pool that replaces a worker after a crash or a timeout."""

import copy
import gc
import multiprocessing
import os
import shutil
import signal
import sqlite3
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import suppress
from multiprocessing import context as contexts
from multiprocessing.process import BaseProcess
from types import ModuleType
from typing import Any
from weakref import WeakSet

import pebble
lazy from threadpoolctl import threadpool_limits

from reportgen.batching.fork_server import configure_fork_server
from reportgen.batching.jobs import JobOutput, Task
from reportgen.batching.output_directory import WRITE_REMEDY
from reportgen.core.errors import InputError
from reportgen.core.runtime import CAN_FORK, raise_gc_threshold, retain_freed_memory
from reportgen.report import pdf, render_process
lazy from reportgen.batching.worker import run_task

# Forking the multithreaded caller could deadlock. The fork server imports the libraries once
# for all workers, but macOS's system libraries are not fork-safe.
START_METHOD = "forkserver" if CAN_FORK else "spawn"
pebble.CONSTS.sleep_unit = 0.02  # its polling interval, which delays closing a pool


class _WorkerProcess(BaseProcess):
    """Does not import the caller's script, which therefore needs no `__main__` guard."""

    def start(self) -> None:
        main_module, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            super().start()
        finally:
            sys.modules["__main__"] = main_module


class _SpawnProcess(_WorkerProcess, contexts.SpawnProcess):
    pass


if sys.platform != "win32":

    class _ForkServerProcess(_WorkerProcess, contexts.ForkServerProcess):
        pass


def _create_context() -> Any:
    context: Any = copy.copy(multiprocessing.get_context(START_METHOD))  # the original is shared
    if START_METHOD == "spawn":
        context.Process = _SpawnProcess
    else:
        context.Process = _ForkServerProcess
        configure_fork_server()
    return context


class ProcessExecutor:
    """Starts its processes on the first call."""

    def __init__(self, worker_count: int, timeout: float | None) -> None:
        self.worker_count, self.timeout = worker_count, timeout
        self._pool: pebble.ProcessPool | None = None
        self._futures: WeakSet[Future[Any]] = WeakSet()
        self._lock = threading.Lock()

    def get_capacity(self) -> int:
        self._close_if_broken()
        return self.worker_count

    def submit(self, task: Task) -> Future[JobOutput]:
        if not render_process.PDF_FORMATS.isdisjoint(task.formats):
            pdf.load_weasyprint()  # a missing system library is one error, not one for each job
        return self.call(_run_in_worker, task)

    def call[T](self, function: Callable[..., T], *arguments: object) -> Future[T]:
        with self._lock:
            self._close_if_broken()
            if self._pool is None:
                self._pool = self._start_workers()
            future: Future[T] = self._pool.schedule(function, arguments, timeout=self.timeout)
            self._futures.add(future)
            return future

    def call_if_started[T](self, function: Callable[..., T], *arguments: object) -> T:
        """Call in a worker, whose imports are loaded, or else in this process."""
        if self._pool:
            with suppress(Exception):  # a crash or a timeout; any other error is raised again below
                return self.call(function, *arguments).result()
        return function(*arguments)

    def close(self) -> None:
        if self._pool:
            self._pool.stop()  # type: ignore[no-untyped-call]
            self._pool.join()
            shutil.rmtree(self._temporary_directory, ignore_errors=True)
        self._pool = None
        for future in self._futures:
            if not future.done():  # Pebble never resolves the futures of unsent tasks
                future.set_exception(BrokenExecutor())

    def _start_workers(self) -> pebble.ProcessPool:
        context = _create_context()
        try:
            self._temporary_directory = tempfile.mkdtemp(prefix="reportgen-")
            arguments = [self._temporary_directory, dict(os.environ)]
            return pebble.ProcessPool(
                self.worker_count,
                initializer=_initialize_worker,
                initargs=arguments,
                context=context,
            )
        except OSError as error:
            raise InputError(
                f"cannot start the worker processes: {format_job_error(error)}"
            ) from None

    def _close_if_broken(self) -> None:
        """The pool breaks when a worker exits between two tasks."""
        if self._pool and not self._pool.active:
            self.close()


def format_job_error(error: BaseException) -> str:
    """A deterministic error message for a failed job."""
    match error:
        case InputError():
            return str(error)
        case TimeoutError():
            return "the job timed out; increase --timeout"
        case pebble.ProcessExpired(exitcode=code):
            exit_reason = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            return f"the worker process crashed or was killed ({exit_reason})"
        case BrokenExecutor():
            return "a worker process was killed before the job started; run the batch again"
        case MemoryError():
            return "the job ran out of memory; reduce --jobs"
        case sqlite3.Error():
            return f"cannot update the batch's state database ({error}); {WRITE_REMEDY}"
        case OSError(strerror=str(reason)):
            return f"cannot access {error.filename or 'a file'}: {reason}; {WRITE_REMEDY}"
        case CancelledError():
            return "the job was cancelled, or the connection to --scheduler was lost"
    return f"unexpected {type(error).__name__}: {error}"


def _run_in_worker(task: Task) -> JobOutput:
    """Defers the import of `run_task` to the worker process."""
    return run_task(task)


def _initialize_worker(temporary_directory: str, environment: dict[str, str]) -> None:
    os.environ.clear()  # the fork server's environment dates from the first batch
    os.environ.update(environment)
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # if not yet loaded
    threadpool_limits(1)  # parallelism is by process
    tempfile.tempdir = temporary_directory  # a killed worker cannot delete its temporary files
    raise_gc_threshold()
    retain_freed_memory()
    gc.freeze()  # a collection would trigger copy-on-write of inherited pages
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
