"""The command line: parses it, runs a command, and turns bad input into exit status 2."""

import argparse
import atexit
import os
import sys
from collections.abc import Sequence

from reportgen.cli import batch, predict, report, verify
from reportgen.cli.streams import suppress_write_errors
from reportgen.core.errors import InputError
from reportgen.core.runtime import raise_gc_threshold, retain_freed_memory
from reportgen.core.version import __version__

_COMMANDS = {"report": report, "batch": batch, "predict": predict, "verify": verify}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="reportgen",
        description="Fit a linear model, check every assumption, and write a report.",
        epilog="Exit status: 0 done; 1 done, but a gate, a verification, a delivery or a job "
        "failed; 2 bad input.",
    )
    parser.add_argument("--version", action="version", version=f"reportgen {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, command in _COMMANDS.items():
        command.configure_parser(
            commands.add_parser(name, help=command.HELP, description=command.HELP)
        )
    arguments = parser.parse_args(argv)
    try:
        return int(_COMMANDS[arguments.command].run_command(arguments))
    except InputError as error:
        print(f"reportgen: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("reportgen: interrupted", file=sys.stderr)
        return 130


def run() -> None:
    """The console script's entry point, which may change process-wide state."""
    sys.stdout, sys.stderr = suppress_write_errors(sys.stdout), suppress_write_errors(sys.stderr)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # starting unused threads takes time
    os.environ.pop("MPLBACKEND", None)  # none is used, and a notebook's may not be installed here
    raise_gc_threshold(1_000_000)  # above the object count of one report and its imports
    retain_freed_memory()
    statuses: list[int] = []
    atexit.register(_skip_teardown, statuses)  # registered first, so it runs after other handlers
    statuses.append(main())
    sys.exit(statuses[0])


def _skip_teardown(statuses: list[int]) -> None:
    """Exit without collecting and freeing every object. `statuses` is empty if `main` raised."""
    if statuses:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(statuses[0])
