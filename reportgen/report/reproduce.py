"""Builds the command that reproduces a report from its record."""

import shlex
from typing import Any

import msgspec

from reportgen.core.flags import get_flag
from reportgen.core.settings import Settings

_DEFAULTS = msgspec.json.decode(msgspec.json.encode(Settings()))


def build_command(record: dict[str, Any]) -> str:
    name, group = record["data"]["name"], record["data"]["group"]
    settings = _select_non_defaults(record["settings"], _DEFAULTS)
    if name == "DataFrame":
        arguments = settings | ({"by": group["column"], "output": "reports"} if group else {})
        options = ", ".join(f"{setting}={value!r}" for setting, value in arguments.items())
        return f"reportgen.{'batch' if group else 'analyze'}(frame, {options})"
    data = "-" if name == "standard input" else f"./{name}" if name.startswith("-") else name
    tokens = ["reportgen", "batch" if group else "report", data]
    for setting, value in settings.items():
        tokens += _format_option(get_flag(setting), value)
    if group:
        tokens += [*_format_option("--by", group["column"]), "-o", "reports"]
    return shlex.join(tokens)


def _select_non_defaults(settings: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _select_non_defaults(value, defaults.get(name) or {})
        if isinstance(value, dict)
        else value
        for name, value in settings.items()
        if value != defaults.get(name)
    }


def _format_option(flag: str, value: Any) -> list[str]:
    if value is True:
        return [flag]
    if isinstance(value, dict):
        value = [f"{name}={item}" for name, item in value.items()]
    if isinstance(value, list):
        return [token for item in value for token in _format_option(flag, item)]
    # A value that starts with a dash would be parsed as an option.
    return [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]
