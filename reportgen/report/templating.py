"""Jinja rendering. Users' templates override the default templates of the same name."""

from collections.abc import Mapping
from functools import lru_cache
from traceback import extract_tb
from typing import Any

import jinja2

from reportgen.core.assets import TEMPLATES
from reportgen.core.errors import InputError
from reportgen.text.summary import STATUS_LABELS, STATUS_SYMBOLS


def render_template(name: str, overrides: Mapping[str, str], /, **context: Any) -> str:
    try:
        return _build_environment(tuple(overrides.items())).get_template(name).render(context)
    except Exception as error:
        frames = [(frame.filename, frame.lineno) for frame in extract_tb(error.__traceback__)]
        locations = [f" in {file}, line {line}" for file, line in frames if file in overrides]
        if not locations and not (overrides and isinstance(error, jinja2.TemplateError)):
            raise
        location = locations[-1] if locations else ""
        raise InputError(f"a template in --templates is invalid{location}: {error}") from None


def compile_report_templates() -> None:
    for name in ("report.html", "blocks.html", "parts.html", "style.css"):
        _build_environment(()).get_template(name)


@lru_cache(maxsize=4)
def _build_environment(overrides: tuple[tuple[str, str], ...]) -> jinja2.Environment:
    default_loader = jinja2.FileSystemLoader(TEMPLATES)
    sources = {name: (text, name, None) for name, text in overrides}  # named, for tracebacks
    loaders = [
        jinja2.FunctionLoader(sources.get),
        default_loader,
        jinja2.PrefixLoader({"default": default_loader}),
    ]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=jinja2.select_autoescape(disabled_extensions=("txt",), default=True),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        optimized=False,  # constant folding costs more time than it saves
    )
    environment.globals |= {"words": STATUS_LABELS, "marks": STATUS_SYMBOLS}
    environment.filters["type_name"] = lambda value: type(value).__name__
    return environment
