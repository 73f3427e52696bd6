"""Prints the current stage to stderr, once a run exceeds `_DELAY_SECONDS`."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_DELAY_SECONDS = 2.0


@contextmanager
def show_stages() -> Iterator[Callable[[str], None]]:
    current = [""]
    long_run = threading.Event()

    def print_stage() -> None:
        long_run.set()
        print(f"{current[0]}...", file=sys.stderr, flush=True)

    def set_stage(name: str) -> None:
        current[0] = name
        if long_run.is_set():
            print_stage()

    timer = threading.Timer(_DELAY_SECONDS, print_stage)
    timer.start()
    try:
        yield set_stage
    finally:
        timer.cancel()
