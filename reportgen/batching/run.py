"""Runs a batch: plan the jobs, execute them, write the index and send mail."""

import itertools
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from copy import replace
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from reportgen.batching.fingerprint import get_build_id
from reportgen.batching.fork_server import prestart_fork_server
from reportgen.batching.job_specs import parse_request
from reportgen.batching.jobs import Job, Outcome
from reportgen.batching.output_directory import (
    INDEX_FILE,
    SUMMARY_FILE,
    WORKBOOK_FILE,
    OutputDirectory,
)
from reportgen.batching.overview import Overview, annotate_outcomes, sort_outcomes
from reportgen.batching.plan import Plan
from reportgen.batching.process_executor import ProcessExecutor
from reportgen.batching.progress import Progress
from reportgen.batching.scheduler import CompletedJob, Executor, run_jobs
from reportgen.core import formatting
from reportgen.core.errors import InputError
from reportgen.core.files import resolve_path
from reportgen.core.hashing import compute_digest
from reportgen.core.runtime import count_cores
from reportgen.data.read import Source
from reportgen.inputs.load import get_report_time, read_templates
from reportgen.text.batch import STATUS_LABELS, describe_grouping_issue
lazy from reportgen.batching.dask_executor import DaskExecutor
lazy from reportgen.batching.index import render_index
lazy from reportgen.batching.outbox import Outbox
lazy from reportgen.batching.previous import PreviousBatch
lazy from reportgen.batching.summary_table import render_summary_csv, render_summary_workbook
lazy from reportgen.mail.server import get_configured_server
lazy from reportgen.mail.smtp_client import Mailer

DEFAULT_TIMEOUT_SECONDS = 600.0


@dataclass(frozen=True)
class BatchResult:
    index: Path
    headline: str
    outcomes: tuple[Outcome, ...]  # by descending severity
    notes: tuple[str, ...]
    counts: Counter[str]  # of jobs: new, replaced, unchanged and failed
    delivered_count: int  # messages, counted by recipient
    failures: tuple[str, ...]  # the causes of exit status 1


def batch(
    data: Source | Sequence[Source],
    formula: str | Sequence[str] | None = None,
    *,
    output: str | os.PathLike[str],
    jobs: int | None = None,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
    scheduler: str | None = None,
    mail: bool = True,
    progress: bool = False,
    **options: Any,
) -> BatchResult:
    """Write a report for each table, formula and group, with an index and summary tables.

    `data` is a path or a DataFrame, a list of them, or the path of a TOML job file. The options
    are the command line's, as in `by="site", format="html,pdf"`. A job that fails is listed in
    the result; bad input that leaves nothing to run raises `InputError`.
    """
    request = parse_request(data, {"formula": formula, **options})
    if (jobs is not None and jobs < 1) or not timeout >= 0:
        raise InputError("--jobs must be 1 or more, and --timeout 0 (no limit) or more")
    job_timeout = timeout if 0 < timeout < math.inf else None
    server = get_configured_server() if mail and request.sends_mail else None
    templates, created = read_templates(request.settings.templates), get_report_time()

    with ExitStack() as stack:
        reader = stack.enter_context(closing(ProcessExecutor(1, job_timeout)))
        previous_path, output_path = request.settings.previous, resolve_path(Path(output))
        if scheduler is None:
            prestart_fork_server(output_path)
        previous = PreviousBatch(previous_path, output_path) if previous_path else None
        plan = Plan(request.specs, created, reader)
        plan.require_labelled_columns(options)
        planned_jobs = _require_runnable_job(iter(plan))
        directory = stack.enter_context(closing(OutputDirectory(output_path)))
        directory.require_managed_files([INDEX_FILE, SUMMARY_FILE])
        if previous:
            planned_jobs = (previous.attach_baseline(j, plan.job_count == 1) for j in planned_jobs)
        completed_jobs = []
        executor_stack = stack.enter_context(ExitStack())
        executor = _create_executor(jobs, job_timeout, scheduler)
        executor_stack.callback(executor.close)
        with closing(Progress("jobs", progress)) as display:
            for completed in run_jobs(planned_jobs, directory, executor):
                completed_jobs.append(completed)
                display.advance(plan.job_count, _format_progress(completed))

        outcomes = tuple(completed.outcome for completed in completed_jobs)
        earlier_names = _recall_earlier_names(previous, plan, outcomes, directory)
        outcomes = annotate_outcomes(outcomes, earlier_names)
        completed_jobs = [
            replace(c, outcome=o) for c, o in zip(completed_jobs, outcomes, strict=True)
        ]
        notes = tuple(dict.fromkeys(map(describe_grouping_issue, plan.grouping_issues)))
        overview = Overview(
            sort_outcomes(outcomes), notes, request.settings, templates, created, earlier_names
        )
        write_failures = _write_overview(overview, directory, executor)
        executor_stack.close()  # like the overview, before the mail, which may be slow
        delivered_count, digest_failures = 0, []
        if server:
            outbox = Outbox(stack.enter_context(Mailer(server)), directory)
            outcomes = sort_outcomes(_send_reports(completed_jobs, outbox, progress))
            overview = replace(overview, outcomes=outcomes)
            write_failures = _write_overview(overview, directory, None)
            digest_failures = [f"the digest: {cause}" for cause in outbox.send_digest(overview)]
            delivered_count = outbox.delivered_count

    job_failures = [f"{o.name}: {failure}" for o in overview.outcomes for failure in o.failures]
    return BatchResult(
        directory.path / INDEX_FILE,
        overview.headline,
        overview.outcomes,
        (*overview.threshold_notes, *overview.grouping_notes),
        Counter(completed.cache_status for completed in completed_jobs),
        delivered_count,
        (*job_failures, *digest_failures, *write_failures),
    )


def _require_runnable_job(jobs: Iterator[Job]) -> Iterator[Job]:
    """Raise if no job is runnable, before the output directory is created."""
    consumed_jobs = []
    for job in jobs:
        consumed_jobs.append(job)
        if callable(job.task):
            return itertools.chain(consumed_jobs, jobs)
    raise InputError(
        formatting.format_list(dict.fromkeys(str(job.task) for job in consumed_jobs), most=3)
    )


def _recall_earlier_names(
    previous: PreviousBatch | None,
    plan: Plan,
    outcomes: Sequence[Outcome],
    directory: OutputDirectory,
) -> frozenset[str]:
    """Memoized, because a rerun on the same tables finds its own summary in the directory."""
    if previous is None:
        return frozenset()
    names = list(previous.reports)
    if len(names) == len(outcomes) == 1 and outcomes[0].group is None:
        names = [outcomes[0].name]
    if previous.is_output:
        key = compute_digest(plan.table_hashes, sorted(outcome.name for outcome in outcomes))
        names = directory.memoize_strings("earlier job names", key, names.copy)
    return frozenset(names)


def _create_executor(jobs: int | None, timeout: float | None, scheduler: str | None) -> Executor:
    if scheduler is None:
        return ProcessExecutor(jobs or count_cores(), timeout)
    return DaskExecutor(scheduler, timeout)


def _format_progress(completed: CompletedJob) -> str | None:
    outcome = completed.outcome
    if completed.cache_status == "unchanged":
        return None
    result = outcome.error or ", ".join(outcome.files)
    return f"{outcome.name}: {STATUS_LABELS[outcome.status].lower()}: {result}"


def _write_overview(
    overview: Overview, directory: OutputDirectory, executor: Executor | None
) -> list[str]:
    """Write the summary and the index, and return the errors: any file may be locked."""
    settings = msgspec.structs.replace(overview.settings, predict=None, test=None)
    # Includes the date, so that a fully cached run still updates the date in the index.
    date = overview.created.date()
    index_inputs = (overview.outcomes, overview.grouping_notes, overview.vanished_names, date)
    fingerprint = compute_digest(get_build_id(), index_inputs, settings, overview.templates)
    names = [SUMMARY_FILE, WORKBOOK_FILE, INDEX_FILE]
    if directory.has_unmanaged_file(WORKBOOK_FILE):  # typically summary.csv, saved from Excel
        names.remove(WORKBOOK_FILE)
    if all(directory.is_file_current(name, fingerprint) for name in names):
        return []  # before the renderers are imported

    renderers: dict[str, Callable[[Overview], bytes]] = {
        SUMMARY_FILE: render_summary_csv,
        WORKBOOK_FILE: render_summary_workbook,
        INDEX_FILE: render_index,
    }
    if isinstance(executor, ProcessExecutor):  # this process has not imported matplotlib
        renderers[INDEX_FILE] = partial(executor.call_if_started, render_index)
    contents = {name: renderers[name](overview) for name in names}
    errors = []
    for name, content in contents.items():
        try:
            directory.write_files({name: content}, fingerprint)
        except InputError as error:
            errors.append(str(error))
    return errors


def _send_reports(
    completed_jobs: Sequence[CompletedJob], outbox: Outbox, progress: bool
) -> Iterator[Outcome]:
    message_count = sum(completed.queued_message is not None for completed in completed_jobs)
    with closing(Progress("messages", progress)) as display:
        for completed in completed_jobs:
            if completed.queued_message is None:
                yield completed.outcome
                continue
            previous_count = outbox.delivered_count
            failures = outbox.send_queued_message(completed.queued_message)
            is_sent = outbox.delivered_count > previous_count
            display.advance(message_count, f"{completed.outcome.name}: mailed" if is_sent else None)
            yield msgspec.structs.replace(completed.outcome, undelivered=tuple(failures))
