import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import reportgen
from reportgen.core import concurrency
from reportgen.core.concurrency import map_concurrently
from reportgen.report.document import Document
from tests.support import simulate_line

CELL_COUNT = 10**9


@pytest.fixture(autouse=True)
def report_two_cores(monkeypatch):
    monkeypatch.setattr(concurrency, "count_cores", lambda: 2)


def test_results_are_in_input_order():
    is_second_done = threading.Event()

    def finish_second_first(index):
        if index == 0:
            assert is_second_done.wait(timeout=10)
        if index == 2:  # starts once its thread has finished item 1
            is_second_done.set()
        return -index

    assert map_concurrently(finish_second_first, range(5), CELL_COUNT) == [0, -1, -2, -3, -4]


def test_earliest_item_exception_is_raised():
    has_second_failed = threading.Event()

    def fail_second_first(index):
        if index == 0:
            has_second_failed.wait(timeout=10)
        has_second_failed.set()
        raise reportgen.InputError(f"item {index}")

    with pytest.raises(reportgen.InputError, match="item 0"):
        map_concurrently(fail_second_first, range(2), CELL_COUNT)


def test_threads_inherit_the_numpy_error_state():
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        map_concurrently(np.log, np.zeros(2), CELL_COUNT)


@pytest.mark.usefixtures("skip_chart_rendering")
def test_threaded_report_equals_the_sequential_one(monkeypatch, tmp_path):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    frame = simulate_line(300, noise=2).assign(y=lambda frame: np.exp(frame.y / 6))
    frame.to_csv(path := tmp_path / "data.csv", index=False)

    def write_report():
        analysis = reportgen.analyze(path, "y ~ x + z + g")
        assert analysis.record.recommended
        return Document(analysis.result).html

    expected, executors = write_report(), []
    monkeypatch.setattr(concurrency, "_MIN_CELL_COUNT", 0)
    monkeypatch.setattr(
        concurrency,
        "ThreadPoolExecutor",
        lambda count: executors.append(count) or ThreadPoolExecutor(count),
    )
    assert write_report() == expected
    assert executors
