"""Submits pending jobs to the executor, skips cached ones, and stores the outputs."""

from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from copy import replace
from functools import cache
from typing import Literal, Protocol

import msgspec
from msgspec import Struct

from reportgen.batching.fingerprint import compute_fingerprint
from reportgen.batching.job_specs import FORMAT_NAMES
from reportgen.batching.jobs import Findings, Job, JobOutput, Outcome, Task
from reportgen.batching.output_directory import STATE_DIRECTORY, OutputDirectory
from reportgen.batching.process_executor import format_job_error
from reportgen.core.hashing import compute_digest

_MAX_TASKS_PER_WORKER = 3  # avoids idle workers, and bounds memory
_POLL_INTERVAL_SECONDS = 5


class Executor(Protocol):
    def get_capacity(self) -> int: ...
    def submit(self, task: Task) -> Future[JobOutput]: ...
    def close(self) -> None: ...


class QueuedMessage(Struct, frozen=True):
    """A report's message, stored in the output directory until every recipient has it."""

    key: str
    file: str
    recipients: tuple[str, ...]


class CompletedJob(Struct, frozen=True):
    outcome: Outcome
    cache_status: Literal["new", "replaced", "unchanged", "failed"]
    queued_message: QueuedMessage | None = None


def run_jobs(
    jobs: Iterable[Job], directory: OutputDirectory, executor: Executor
) -> Iterator[CompletedJob]:
    running: dict[Future[JobOutput], tuple[Job, Task | None]] = {}  # the task is kept for one retry

    def collect_results() -> Iterator[CompletedJob]:
        for future in wait(running, _POLL_INTERVAL_SECONDS, FIRST_COMPLETED).done:
            job, task = running.pop(future)
            if task and not future.cancelled() and isinstance(future.exception(), BrokenExecutor):
                running[executor.submit(task)] = job, None  # the pool broke before it started
            else:
                yield _store_output(job, future, directory)

    for job in jobs:
        if isinstance(job.task, str):
            yield _fail_job(job, job.task, directory)
            continue
        try:
            job = _assign_fingerprint(job, directory)
            prepared = _prepare_job(job, directory)
        except Exception as error:
            prepared = _fail_job(job, format_job_error(error), directory)
        if isinstance(prepared, CompletedJob):
            yield prepared
            continue
        while len(running) >= _MAX_TASKS_PER_WORKER * executor.get_capacity():
            yield from collect_results()
        running[executor.submit(prepared)] = replace(job, task=""), prepared  # releases the table
    while running and executor.get_capacity():
        yield from collect_results()


def _assign_fingerprint(job: Job, directory: OutputDirectory) -> Job:
    """Memoized by `source_key`, so that no group's rows are extracted from an unchanged table."""
    assert callable(job.task)
    get_task = cache(job.task)

    def compute_keys() -> list[str]:
        task = get_task()
        return [compute_fingerprint(task.inputs), task.common_form.key if task.common_form else ""]

    fingerprint, common_form_key = directory.memoize_strings(job.key, job.source_key, compute_keys)
    if job.baseline_key:
        fingerprint = compute_digest(fingerprint, job.baseline_key)
    if "eml" in job.formats:  # the one format that shows its recipients
        fingerprint = compute_digest(fingerprint, job.recipients)
    return replace(job, task=get_task, fingerprint=fingerprint, common_form_key=common_form_key)


def _prepare_job(job: Job, directory: OutputDirectory) -> CompletedJob | Task:
    if not (cached := _load_cached_job(job, directory)):
        return _build_task(job)
    assert cached.outcome.findings
    if cached.outcome.findings.common_form_key == job.common_form_key:
        return cached
    return replace(_build_task(job), formats=())  # only the index needs new estimates


def _load_cached_job(job: Job, directory: OutputDirectory) -> CompletedJob | None:
    stem, findings = directory.assign_stem(job), directory.load_findings(job)
    if findings is None:
        return None
    completed = _complete_job(job, findings, stem, "unchanged")
    files, message = list(completed.outcome.files), completed.queued_message
    if message and directory.find_pending_recipients(message.key, message.recipients):
        files.append(message.file)
    is_cached = all(directory.is_file_current(name, job.fingerprint) for name in files)
    return completed if is_cached else None


def _build_task(job: Job) -> Task:
    assert callable(job.task)
    task = job.task()
    settings = msgspec.structs.replace(task.inputs.settings, email_to=job.recipients)
    formats = (*task.formats, "eml") if job.recipients else task.formats
    baseline = job.load_baseline(task.inputs) if job.load_baseline else None
    inputs = replace(task.inputs, settings=settings, baseline=baseline)
    return replace(task, inputs=inputs, formats=tuple(dict.fromkeys(formats)))


def _store_output(job: Job, future: Future[JobOutput], directory: OutputDirectory) -> CompletedJob:
    stem = directory.assign_stem(job)
    is_replacing = any((directory.path / f"{stem}.{suffix}").exists() for suffix in job.formats)
    try:
        output = future.result()
        findings = msgspec.structs.replace(
            output.findings, parent_key=job.parent_key, common_form_key=job.common_form_key
        )
        if not output.contents and (stored := directory.load_findings(job)):
            findings = msgspec.structs.replace(
                stored, effects=findings.effects, common_form_key=job.common_form_key
            )
            directory.save_findings(job, findings)
            return _complete_job(job, findings, stem, "unchanged")
        completed = _complete_job(job, findings, stem, "replaced" if is_replacing else "new")
        contents = {f"{stem}.{suffix}": output.contents[suffix] for suffix in job.formats}
        # A queued message may have been transmitted, so it must keep its Message-ID.
        message = completed.queued_message
        if message and not directory.is_file_current(message.file, job.fingerprint):
            contents[message.file] = output.contents["eml"]
        directory.write_files(contents, job.fingerprint)
        directory.save_findings(job, findings)
        _remove_stale_files(job, directory)
    except Exception as error:
        return _fail_job(job, format_job_error(error), directory)
    return completed


def _remove_stale_files(job: Job, directory: OutputDirectory) -> None:
    """Delete the outdated files of formats that a successful job did not rewrite."""
    stem = directory.assign_stem(job)
    for name in (_get_message_file(stem), *(f"{stem}.{suffix}" for suffix in FORMAT_NAMES)):
        if not directory.is_file_current(name, job.fingerprint):
            directory.remove_file(name)


def _complete_job(
    job: Job, findings: Findings, stem: str, cache_status: Literal["new", "replaced", "unchanged"]
) -> CompletedJob:
    files = tuple(f"{stem}.{suffix}" for suffix in job.formats)
    queued_message = QueuedMessage(
        compute_digest(job.key, findings.content_hash), _get_message_file(stem), job.recipients
    )
    outcome = Outcome(job.name, job.data, job.group, job.series, findings, files)
    return CompletedJob(outcome, cache_status, queued_message if job.recipients else None)


def _fail_job(job: Job, cause: str, directory: OutputDirectory) -> CompletedJob:
    """Keeps the earlier report. There is no `QueuedMessage`, so it is not mailed."""
    earlier = directory.find_earlier_reports(job)
    outcome = Outcome(job.name, job.data, job.group, job.series, error=cause, earlier=earlier)
    return CompletedJob(outcome, "failed")


def _get_message_file(stem: str) -> str:
    return f"{STATE_DIRECTORY}/{stem}.eml"
