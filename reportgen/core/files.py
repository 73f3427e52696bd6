"""Atomic writes that never overwrite an input."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from reportgen.core.errors import InputError

TEMPORARY_SUFFIX = ".reportgen-partial"


def resolve_path(name: str | os.PathLike[str]) -> Path:
    """Expand "~" to the home directory and "-" to standard input."""
    return Path("/dev/stdin" if name == "-" else os.path.expanduser(name))  # noqa: PTH111


def replace_surrogates(path: str) -> str:
    """Python decodes a path's non-UTF-8 bytes to lone surrogates, which no output can encode."""
    return path.encode(errors="replace").decode()


def require_writable(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    sources = [path for path in inputs if path.exists()]
    for path in outputs:
        if os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises on an overlong name)
            raise InputError(f"{path} is a directory; give a file path")
        if os.path.exists(path) and any(path.samefile(s) for s in sources):  # noqa: PTH110
            raise InputError(f"{path} is an input and would be overwritten; choose another name")


def write_atomically(contents: Mapping[Path, bytes]) -> None:
    """Write every file to a temporary sibling, then rename them all."""
    temporary_paths = {
        path: path.with_name(f".{os.getpid()}-{os.urandom(4).hex()}{TEMPORARY_SUFFIX}")
        for path in contents
    }
    created_paths = []
    try:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with temporary_paths[path].open("xb") as file:
                created_paths.append(temporary_paths[path])
                file.write(content)
        for path in contents:
            temporary_paths[path].replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        for temporary_path in created_paths:
            temporary_path.unlink(missing_ok=True)
