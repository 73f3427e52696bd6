"""Parses a batch's arguments or job file into job specs."""

import glob
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from reportgen.core import formatting
from reportgen.core.errors import InputError
from reportgen.core.settings import (
    Settings,
    convert_options,
    make_settings,
    merge_options,
    read_toml,
    resolve_config_paths,
)
from reportgen.data.read import Source
from reportgen.inputs.groups import normalize_label
from reportgen.mail.addresses import parse_mailboxes
from reportgen.model.specify import get_formula_text

# The keys of `outputs.FORMATS`, which a fully cached run does not import.
FORMAT_NAMES = ("html", "pdf", "docx", "xlsx", "json", "eml", "csv")


class JobSpec(Struct, frozen=True):
    """Every table with every model, each split by the same column."""

    name: str | None
    sources: tuple[Source, ...]
    models: tuple[Settings, ...]  # their `email_to` receives every report of this spec
    by: str | None
    formats: tuple[str, ...]
    recipients: dict[str, tuple[str, ...]]  # by group


class BatchRequest(Struct, frozen=True):
    specs: tuple[JobSpec, ...]
    settings: Settings  # for the index and the digest, which goes to its `email_to`

    @property
    def sends_mail(self) -> bool:
        job_recipients = (spec.recipients or spec.models[0].email_to for spec in self.specs)
        return bool(self.settings.email_to) or any(job_recipients)


class _JobKeys(msgspec.Struct):
    """The keys of a job that are not settings of a report."""

    name: str | None = None
    by: str | None = None
    format: str | list[str] = "html"
    formula: str | list[str] | None = None
    recipients: dict[str, str | list[str]] = {}


def parse_request(data: Any, options: Mapping[str, Any]) -> BatchRequest:
    """A job's own keys override a job file's defaults, and `options` override both."""
    overrides = {name: value for name, value in options.items() if value is not None}
    sources = _to_list(data)
    defaults: dict[str, Any] = {}
    jobs: list[dict[str, Any]] = [{"data": sources}]
    if config := overrides.pop("config", None):
        defaults = resolve_config_paths(config, read_toml(config))
    if files := [source for source in sources if _is_job_file(source)]:
        if len(sources) > 1:
            raise InputError(f"the job file {files[0]} must be the only DATA argument")
        file_defaults, jobs = _read_job_file(files[0])
        defaults = merge_options(defaults, file_defaults)

    shared = merge_options(defaults, overrides)
    for layer in (defaults, overrides):  # the top-level `email_to` receives only the digest
        layer.pop("email_to", None)
    specs = []
    for job_number, job in enumerate(jobs, 1):
        try:
            specs.append(_parse_job_spec(merge_options(merge_options(defaults, job), overrides)))
        except InputError as error:
            raise InputError(f"{files[0]}, job {job_number}: {error}") if files else error from None
    settings = _parse_settings(shared, None)
    if any(spec.models[0].previous != settings.previous for spec in specs):
        raise InputError("`previous` applies to the whole batch; set it above the first [[job]]")
    return BatchRequest(tuple(specs), settings)


def _read_job_file(path: str | os.PathLike[str]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    def resolve_paths(table: Mapping[str, Any]) -> dict[str, Any]:
        options = resolve_config_paths(path, table)
        if "data" in options:
            patterns = map(str, _to_list(options["data"]))
            options["data"] = [
                file for p in patterns for file in _expand_glob(Path(path).parent, p)
            ]
        return options

    defaults = read_toml(path)
    jobs = defaults.pop("job", [{}])
    if not (jobs and isinstance(jobs, list) and all(isinstance(job, dict) for job in jobs)):
        raise InputError(f"in {path}, start each job with [[job]]")
    if "recipients" in defaults and len(jobs) > 1:
        raise InputError(f"in {path}, put recipients under their job, as [job.recipients]")
    return resolve_paths(defaults), [resolve_paths(job) for job in jobs]


def _expand_glob(directory: Path, pattern: str) -> list[Path]:
    """A pattern with no match is returned as a path, and later fails as a missing file."""
    path = directory / os.path.expanduser(pattern)  # noqa: PTH111  (Path's own can raise)
    matches = [] if os.path.exists(path) else glob.glob(pattern, root_dir=directory)  # noqa: PTH110, PTH207
    return [directory / name for name in sorted(matches)] or [path]


def _parse_job_spec(options: Mapping[str, Any]) -> JobSpec:
    keys = convert_options(options, _JobKeys)
    models = tuple(_parse_settings(options, text) for text in dict.fromkeys(_to_list(keys.formula)))
    models = models or (_parse_settings(options, None),)
    for settings in models:
        get_formula_text(settings)  # raises if the model is missing or specified twice
    if not options.get("data"):
        raise InputError('`data` is missing; set it as in data = "sales.csv"')
    if keys.recipients and not keys.by:
        raise InputError("`recipients` requires `by`; set `by`, or use `email_to`")
    recipients = dict[str, tuple[str, ...]]()
    for label, addresses in keys.recipients.items():
        group = normalize_label(label)
        recipients[group] = parse_mailboxes([*recipients.get(group, ()), *_to_list(addresses)])
    formats = _parse_formats(keys.format)
    # Overlapping patterns name a file twice.
    sources = {Path(s) if isinstance(s, str | os.PathLike) else id(s): s for s in options["data"]}
    return JobSpec(keys.name, tuple(sources.values()), models, keys.by, formats, recipients)


def _parse_settings(options: Mapping[str, Any], formula: str | None) -> Settings:
    report_options = {
        k: v for k, v in options.items() if k not in ("data", *_JobKeys.__struct_fields__)
    }
    settings = make_settings(report_options | {"formula": formula})
    return msgspec.structs.replace(settings, email_to=parse_mailboxes(settings.email_to))


def _parse_formats(value: str | list[str]) -> tuple[str, ...]:
    names = [name.strip(" .").lower() for name in ",".join(_to_list(value)).split(",")]
    for name in names:
        if name not in FORMAT_NAMES:
            choices = formatting.format_list(FORMAT_NAMES, len(FORMAT_NAMES), "or")
            raise InputError(f"no format {name!r}; choose {choices}")
    return tuple(name for name in FORMAT_NAMES if name in names)


def _is_job_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".toml"


def _to_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
