"""The render process gives identical output and exits with its parent."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import reportgen
from reportgen.core.runtime import CAN_FORK, count_cores
from tests.support import simulate_line

pytestmark = pytest.mark.skipif(
    not CAN_FORK or count_cores() < 2, reason="requires fork and 2 cores"
)
FORMULA = "y ~ x"


@pytest.fixture(scope="module")
def data_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "data.csv"
    simulate_line(30).to_csv(path, index=False)
    return path


@pytest.fixture
def processes(data_path, tmp_path, monkeypatch):
    """The running command and its render process."""
    (tmp_path / "temp").mkdir()
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    parent = subprocess.Popen(
        [sys.executable, "-m", "reportgen", "report", data_path, "-f", FORMULA, "-o", "r.pdf"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path / "temp")},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    with parent:
        while not any((tmp_path / "temp").iterdir()):
            assert parent.poll() is None
            time.sleep(0.005)
        yield parent, psutil.Process(parent.pid).children()[0]


@pytest.mark.parametrize("is_child_killed", [False, True])
def test_pdf_equals_in_process_output(processes, is_child_killed, data_path, tmp_path):
    parent, child = processes
    if is_child_killed:
        child.kill()
    _, errors = parent.communicate(timeout=90)
    assert parent.returncode == 0 and "Traceback" not in errors
    assert is_child_killed or not any((tmp_path / "temp").iterdir())
    reportgen.analyze(data_path, FORMULA).save(tmp_path / "expected.pdf")
    assert (tmp_path / "r.pdf").read_bytes() == (tmp_path / "expected.pdf").read_bytes()


@pytest.mark.parametrize("termination", ["interrupt", "kill"])
def test_temporary_files_are_removed_after_a_signal(processes, termination, tmp_path):
    parent, _ = processes
    if termination == "interrupt":
        os.killpg(parent.pid, signal.SIGINT)
    else:
        parent.kill()
    _, errors = parent.communicate(timeout=60)  # returns once both have closed the pipe
    assert "Traceback" not in errors
    assert not any((tmp_path / "temp").iterdir())
    assert not (tmp_path / "r.pdf").exists()


def test_multithreaded_process_does_not_fork():
    program = """
import multiprocessing, threading
from reportgen.report import render_process
threading.Thread(target=threading.Event().wait, daemon=True).start()
with render_process.start_render_process(for_pdf=False):
    print(len(multiprocessing.active_children()))
"""
    command = [sys.executable, "-W", "always", "-c", program]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (process.stdout, process.stderr) == ("0\n", "")


def test_temporary_write_failure_exits_with_message(data_path, tmp_path):
    program = """
import resource
from reportgen.cli.main import run
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
run()
"""
    command = [
        sys.executable,
        "-B",
        "-c",
        program,
        "report",
        data_path,
        "-f",
        FORMULA,
        "-o",
        "r.pdf",
    ]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert process.returncode == 2
    assert "cannot write the temporary files" in process.stderr
    assert "Traceback" not in process.stderr
    assert not any(tmp_path.iterdir())
