"""Standard streams whose write errors, such as a broken pipe, do not abort the run."""

import io
import os
from contextlib import suppress
from typing import Any, TextIO


class _ErrorSuppressingFile(io.FileIO):
    def write(self, content: Any) -> int:
        with suppress(OSError):
            return super().write(content) or 0
        return len(content)


def suppress_write_errors(stream: TextIO | None) -> TextIO:
    """Wrap `stream` to discard failed writes and replace unencodable characters."""
    if isinstance(stream, io.TextIOWrapper) and stream.isatty():
        stream.reconfigure(errors="replace")
        return stream
    file = (
        _ErrorSuppressingFile(stream.fileno(), "w", closefd=False)
        if stream
        else io.FileIO(os.devnull, "w")
    )
    encoding = stream.encoding if stream else None
    return io.TextIOWrapper(io.BufferedWriter(file), encoding, "replace", line_buffering=True)
