"""Generates jobs from job specs. Each table is loaded on demand and freed after its last job."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import replace
from datetime import datetime
from functools import cache, partial
from typing import Any

from reportgen.batching.fingerprint import compute_source_key
from reportgen.batching.job_groups import JobGroup, expand_job_specs
from reportgen.batching.job_specs import JobSpec
from reportgen.batching.jobs import Job, Task
from reportgen.batching.process_executor import ProcessExecutor, format_job_error
from reportgen.core.errors import InputError
from reportgen.core.hashing import compute_digest
from reportgen.data.columns import require_labelled_columns
from reportgen.data.table import Table
from reportgen.formula.tree import Formula
from reportgen.inputs.groups import GroupingIssue, Groups
from reportgen.inputs.load import Inputs, load_inputs
from reportgen.model.specify import specify_formula
lazy from reportgen.batching.comparison import select_common_form


class Plan:
    def __init__(
        self, specs: Sequence[JobSpec], created: datetime, reader: ProcessExecutor
    ) -> None:
        self._job_groups = expand_job_specs(specs)
        self._created, self._reader = created, reader
        self._last_loaded: tuple[JobGroup, Inputs] | None = None
        self.job_count = len(self._job_groups)  # increases as tables are split into groups
        self.grouping_issues: list[GroupingIssue] = []
        self.table_hashes: list[str] = []

    def __iter__(self) -> Iterator[Job]:
        for job_group in self._job_groups:
            spec, name, file_name = job_group.spec, job_group.name, job_group.file_name
            key, recipients = compute_digest(name, spec.by), job_group.settings.email_to
            job = Job(key, name or file_name, file_name, None, name, spec.formats, recipients)
            try:
                inputs = self._load_inputs(job_group)
                groups = Groups(inputs, spec.by) if spec.by else None
                if groups and not groups.rows:
                    raise InputError(f"{spec.by!r} is empty in every row of {file_name}")
                formula = _find_formula(inputs, groups)
                if groups:
                    groups.require_split(formula, has_recipients=bool(spec.recipients))
            except Exception as error:
                yield replace(job, task=format_job_error(error))
                continue
            self.table_hashes.append(inputs.table.sha256)
            job = replace(job, source_key=compute_source_key(inputs))
            if groups:
                yield from self._split_job(job, groups, spec)
            else:
                yield replace(job, task=partial(Task, inputs, spec.formats, self._created, None))

    def require_labelled_columns(self, options: Mapping[str, Any]) -> None:
        """Raise if `labels` or `units` names a column that no table of the batch has."""
        headers = []
        for job_group in self._job_groups if options.get("labels") or options.get("units") else ():
            with suppress(Exception):  # reported later, as that job's failure
                table = self._load_inputs(job_group).table
                headers.append(Table(table.frame.head(0).copy(), table.name, table.sha256))
        require_labelled_columns(headers, options)

    def _split_job(self, parent: Job, groups: Groups, spec: JobSpec) -> Iterator[Job]:
        get_common_form = cache(lambda: select_common_form(groups))

        def build_task(value: str) -> Task:
            return Task(groups.get_inputs(value), spec.formats, self._created, get_common_form())

        # A group with recipients but no rows becomes a failed job.
        values = [*groups.rows, *(value for value in spec.recipients if value not in groups.rows)]
        self.job_count += len(values) - 1
        self.grouping_issues += groups.find_issues()
        for value in values:
            yield replace(
                parent,
                key=compute_digest(parent.key, value),
                name=f"{parent.series}: {value}" if parent.series else value,
                group=value,
                parent_key=parent.key,
                recipients=tuple(dict.fromkeys(parent.recipients + spec.recipients.get(value, ()))),
                task=partial(build_task, value),
            )

    def _load_inputs(self, job_group: JobGroup) -> Inputs:
        if self._last_loaded:
            previous, inputs = self._last_loaded
            # In a workbook, another formula may mean another sheet.
            is_same_sheet = inputs.table.sheet is None or job_group.settings.sheet
            if (
                previous.spec is job_group.spec
                and previous.source is job_group.source
                and is_same_sheet
            ):
                return replace(inputs, settings=job_group.settings)
        by = (job_group.spec.by,) if job_group.spec.by else ()
        load: Callable[[], Inputs] = partial(load_inputs, job_group.source, job_group.settings, by)
        # Read in a subprocess, so that a crash or a hang fails only this file's jobs.
        is_file = isinstance(job_group.source, str | os.PathLike) and job_group.source != "-"
        inputs = (
            self._reader.call(load).result() if is_file and len(self._job_groups) > 1 else load()
        )
        self._last_loaded = job_group, inputs
        return inputs


def _find_formula(inputs: Inputs, groups: Groups | None) -> Formula:
    """A mistyped column is one error for all groups; one group's bad cell fails only its job."""
    try:
        return specify_formula(inputs.table, inputs.settings)[0]
    except InputError:
        for value in groups.rows if groups else ():
            with suppress(InputError):
                assert groups
                return specify_formula(groups.get_inputs(value).table, inputs.settings)[0]
        raise
