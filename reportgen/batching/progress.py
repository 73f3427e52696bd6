"""Progress on stderr: a bar on a TTY, otherwise one line per event."""

import sys

lazy from tqdm import tqdm


class Progress:
    def __init__(self, unit: str, is_enabled: bool) -> None:
        self._completed_count, self._is_logging = 0, is_enabled and not sys.stderr.isatty()
        self._bar = (
            tqdm(unit=f" {unit}", leave=False) if is_enabled and not self._is_logging else None
        )

    def advance(self, total: int, message: str | None) -> None:
        self._completed_count += 1
        if self._bar is not None:
            self._bar.total = total
            self._bar.update()
        elif self._is_logging and message:
            print(
                f"[{self._completed_count}/{total}] {sanitize_text(message)}",
                file=sys.stderr,
                flush=True,
            )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def sanitize_text(text: str) -> str:
    """Replace control characters, to prevent log injection and terminal escape sequences."""
    return "".join(c if c.isprintable() else " " for c in text)
