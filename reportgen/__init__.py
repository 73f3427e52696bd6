"""Fit a regression model, check every assumption, and write a report that a manager can act on."""

from typing import TYPE_CHECKING, Any
lazy from importlib import import_module

from reportgen.core.errors import DeliveryError, InputError
from reportgen.core.runtime import defer_garbage_collection
from reportgen.core.version import __version__

if TYPE_CHECKING:
    from reportgen.analysis import Analysis, analyze
    from reportgen.audit.replay import predict
    from reportgen.audit.verify import verify
    from reportgen.batching.run import batch

__all__ = [
    "Analysis",
    "DeliveryError",
    "InputError",
    "__version__",
    "analyze",
    "batch",
    "predict",
    "verify",
]
_MODULES = {
    "Analysis": "analysis",
    "analyze": "analysis",
    "batch": "batching.run",
    "predict": "audit.replay",
    "verify": "audit.verify",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # a type checker would accept any name

    def __getattr__(name: str) -> Any:
        """Import on first use, so that `reportgen --help` does not load pandas."""
        if name not in _MODULES:
            raise AttributeError(f"module 'reportgen' has no attribute {name!r}")
        with defer_garbage_collection():  # which would take a quarter of the import time
            return getattr(import_module(f"reportgen.{_MODULES[name]}"), name)
