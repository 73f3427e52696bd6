"""The fork server, which imports the libraries once for all workers. This module loads none."""

import multiprocessing
import os
from contextlib import suppress
from pathlib import Path
lazy from multiprocessing import forkserver

from reportgen.core.runtime import CAN_FORK, count_cores


def configure_fork_server() -> None:
    multiprocessing.set_forkserver_preload(["reportgen.batching.preload"])


def prestart_fork_server(output: str | os.PathLike[str]) -> None:
    """Start it without waiting, so that its imports overlap the caller's work.

    A no-op unless `output` is empty or missing, because a fully cached batch needs no worker.
    """
    if CAN_FORK and count_cores() > 1 and not any(Path(output).glob("*")):
        configure_fork_server()
        with suppress(OSError):  # raised again, and reported, when the workers start
            forkserver.ensure_running()
