"""Process settings, and fixtures that bypass work which is not the subject of a test."""

import gc
import io
import os
import pickle
import signal
from concurrent.futures import Future

import pytest
from PIL import Image

# Set before NumPy is imported. Parallelism is by process, so more BLAS threads only spin.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
gc.set_threshold(200_000, 2, 2)
# A background process ignores SIGINT, and its subprocesses would inherit SIG_IGN.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def skip_standard_candidates(monkeypatch):
    """Omit the table of standard forms, which takes most of the time of a small analysis.

    The search for the recommended model still runs.
    """
    monkeypatch.setattr("reportgen.search.candidates.STANDARD_FORMS", ())


@pytest.fixture
def skip_chart_rendering(monkeypatch):
    """Use blank PNG images, in tests that do not inspect the charts."""

    def render_blank_image(chart):
        Image.new("RGB", (8, 8)).save(output := io.BytesIO(), "png")
        return output.getvalue()

    monkeypatch.setattr(
        "reportgen.report.render_process.render_charts",
        lambda charts: list(map(render_blank_image, charts)),
    )


@pytest.fixture
def skip_pdf_rendering(monkeypatch):
    """Use a placeholder attachment, in tests that do not inspect the PDF."""
    monkeypatch.setattr("reportgen.report.document.Document.pdf", b"%PDF-placeholder")


@pytest.fixture
def run_tasks_inline(monkeypatch):
    """Run a batch's tasks in this process. They are pickled as they are for a worker."""
    from reportgen.batching.process_executor import ProcessExecutor
    from reportgen.batching.worker import run_task

    def copy_by_pickle(value):
        return pickle.loads(pickle.dumps(value))

    def submit_synchronously(executor, task):
        future = Future()
        try:
            future.set_result(copy_by_pickle(run_task(copy_by_pickle(task))))
        except Exception as error:
            future.set_exception(copy_by_pickle(error))
        return future

    monkeypatch.setattr(ProcessExecutor, "submit", submit_synchronously)
