import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from reportgen import batch
from tests.batching.support import has_ended, make_sites, read_files, wait_until

distributed = pytest.importorskip("distributed")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def start_dask(tmp_path_factory):
    """Return a function that runs a Dask command where the batch's relative paths are invalid."""
    processes, directory = [], tmp_path_factory.mktemp("cluster")

    def start_process(*arguments):
        command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
        processes.append(psutil.Popen(command, cwd=directory, stderr=subprocess.DEVNULL))
        return processes[-1]

    yield start_process
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            for member in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


def test_output_is_unchanged_after_worker_loss(start_dask, tmp_path):
    scheduler_file = tmp_path / "scheduler.json"
    start_dask("scheduler", "--port", 0, "--scheduler-file", scheduler_file)
    wait_until(
        lambda: scheduler_file.exists() and scheduler_file.read_text().rstrip().endswith("}")
    )
    address = json.loads(scheduler_file.read_text())["address"]
    first_worker = start_dask("worker", address, "--nthreads", 1, "--no-nanny")

    frame = make_sites(*"ABCDEFGH")
    frame[:-29].to_csv("sites.csv", index=False)  # H is left with one row
    options = {"data": "sites.csv", "formula": "y ~ x", "by": "site"}
    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(batch, **options, output="out", scheduler=address, timeout=60)
        wait_until(lambda: future.done() or any(Path("out").glob("*.html")))
        children = first_worker.children(recursive=True)
        first_worker.kill()
        assert children and not future.done()
        start_dask("worker", address, "--nthreads", 1)  # under a nanny, as a daemon
        result = future.result()
    wait_until(lambda: all(map(has_ended, children)))

    assert result.counts == {"new": 7, "failed": 1}
    assert result.failures == batch(**options, output="local").failures
    assert read_files("out") == read_files("local")
