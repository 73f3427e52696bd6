import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from reportgen import batch
from reportgen.batching import process_executor
from reportgen.batching.process_executor import ProcessExecutor, format_job_error
from tests.batching.support import has_ended, make_sites, read_files, wait_until, write_job_file

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and signals")


# The job of group C never finishes, so a signal always interrupts the batch.
BLOCK_GROUP_C = """
import time
from reportgen.batching.process_executor import ProcessExecutor
submit = ProcessExecutor.submit
ProcessExecutor.submit = lambda pool, task: (
    pool.call(time.sleep, 600) if task.inputs.group.value == "C" else submit(pool, task)
)
"""


def start_batch(*arguments, setup_code=""):
    program = f"{setup_code}\nfrom reportgen.cli.main import run\nrun()"
    command = [sys.executable, "-c", program, "batch", *arguments]
    return psutil.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True)


@linux_only
def test_crash_and_timeout_fail_one_job_each(monkeypatch):
    submit = ProcessExecutor.submit
    injected_failures = {"Hang": (time.sleep, 600), "Crash": (signal.raise_signal, signal.SIGKILL)}

    def submit_with_failures(pool, task):
        failure = injected_failures.get(task.inputs.group.value)
        if not failure:
            return submit(pool, task)
        assert pool.timeout == 90
        with monkeypatch.context() as patch:
            if task.inputs.group.value == "Hang":  # no other job races against a short timeout
                patch.setattr(pool, "timeout", 0.2)
            return pool.call(*failure)

    monkeypatch.setattr(ProcessExecutor, "submit", submit_with_failures)
    frame = make_sites("A", "Crash", "Hang", "Y", "Z")
    result = batch(frame, "y ~ x", by="site", output="out", format="json", jobs=2, timeout=90)
    assert result.counts == {"new": 3, "failed": 2}
    crash, hang = result.failures
    assert crash.startswith("Crash: the worker process crashed") and hang.startswith(
        "Hang: the job timed out"
    )


class ExitOnUnpickle:
    """Exits the worker that unpickles it, before the worker acknowledges the task."""

    def __reduce__(self):
        return os._exit, (1,)


def test_job_is_retried_after_worker_exit_between_tasks(monkeypatch):
    call, payloads = ProcessExecutor.call, [ExitOnUnpickle()]
    monkeypatch.setattr(
        ProcessExecutor,
        "call",
        lambda pool, function, task: call(pool, function, payloads.pop() if payloads else task),
    )
    result = batch(make_sites(*"ABCD"), "y ~ x", by="site", output="out", format="json", jobs=1)
    assert not payloads and result.counts == {"new": 4}


def test_all_futures_resolve_after_worker_exit_between_tasks():
    with closing(ProcessExecutor(1, None)) as pool:
        futures = [pool.call(len, payload) for payload in (ExitOnUnpickle(), *[bytes(10**6)] * 3)]
        wait_until(lambda: pool.get_capacity() and all(future.done() for future in futures))
        assert "run the batch again" in format_job_error(futures[0].exception())
        assert pool.call(len, "new").result(90) == 3


@linux_only
@pytest.mark.parametrize("stop", ["kill", "ctrl-c"])
def test_interrupted_batch_resumes_with_identical_output(stop, run_tasks_inline):
    make_sites(*"ABC").to_csv("sites.csv", index=False)
    arguments = ["sites.csv", "-f", "y ~ x", "--by", "site", "--jobs", "2", "-o", "out"]
    process = start_batch(*arguments, setup_code=BLOCK_GROUP_C)
    wait_until(Path("out/A.html").exists)
    workers = process.children(recursive=True)
    process.kill() if stop == "kill" else os.killpg(process.pid, signal.SIGINT)
    assert process.wait() == (-signal.SIGKILL if stop == "kill" else 130)
    assert len(workers) == 4  # two workers, the fork server and the resource tracker
    wait_until(lambda: all(map(has_ended, workers)))

    partial_files = read_files("out")
    resumed = batch("sites.csv", "y ~ x", by="site", output="out")
    assert resumed.counts["new"] == 3 - len(partial_files) > 0
    assert resumed.counts["unchanged"] >= len(partial_files) - 1  # one may not be in the state yet
    batch("sites.csv", "y ~ x", by="site", output="uninterrupted")
    assert partial_files.items() <= read_files("out").items()
    assert read_files("out") == read_files("uninterrupted")


def test_only_the_in_flight_message_is_resent_after_a_kill(
    run_tasks_without_rendering, start_smtp_server, monkeypatch
):
    inbox = start_smtp_server()
    jobs = write_job_file(make_sites("A", "B"), A="a@example.com", B="b@example.com")
    inbox.before_reply = lambda: len(inbox.deliveries) == 2 and process.kill()
    process = start_batch(jobs, "-o", "out")
    assert process.wait(90) != 0
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1769904000")
    assert not batch(jobs, output="out").failures
    message_ids = [message["Message-ID"] for _, message, _ in inbox.deliveries]
    assert message_ids[1] == message_ids[2] and len(set(message_ids)) == 3 == len(message_ids) - 1


def test_a_threaded_script_needs_no_main_guard_and_raises_no_warning():
    make_sites("A", "B").to_csv("sites.csv", index=False)
    Path("script.py").write_text(
        "import pandas, reportgen, threading\n"
        "threading.Thread(target=threading.Event().wait, daemon=True).start()\n"
        "print('once', flush=True)\n"
        "frame = pandas.read_csv('sites.csv')\n"
        "result = reportgen.batch(frame, 'y ~ x', by='site', output='out', format='json', jobs=1)\n"
        "print(result.counts['new'])\n"
    )
    command = [sys.executable, "-W", "always::DeprecationWarning", "script.py"]
    completed = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (completed.stdout.split(), completed.stderr) == (["once", "2"], "")


def test_spawn_writes_the_same_files_as_the_default_start_method(monkeypatch):
    """Spawn is the start method on macOS and Windows."""
    make_sites("A", "B").to_csv("sites.csv", index=False)
    options = {"by": "site", "format": "html,json", "jobs": 1}
    batch("sites.csv", "y ~ x", output="default", **options)
    monkeypatch.setattr(process_executor, "START_METHOD", "spawn")
    submit, parent_pids = ProcessExecutor.submit, set()

    def record_parent_and_submit(executor, task):
        parent_pids.add(executor.call(os.getppid).result())
        return submit(executor, task)

    monkeypatch.setattr(ProcessExecutor, "submit", record_parent_and_submit)
    assert batch("sites.csv", "y ~ x", output="spawn", **options).counts == {"new": 2}
    assert parent_pids == {os.getpid()}  # no fork server
    assert read_files("spawn") == read_files("default")


@linux_only
def test_fork_server_preloads_the_worker_module():
    """The fork server ignores an ImportError in a preloaded module."""
    with closing(ProcessExecutor(1, 90)) as executor:
        expression = "'reportgen.batching.worker' in __import__('sys').modules"
        assert executor.call(eval, expression, {}).result()
