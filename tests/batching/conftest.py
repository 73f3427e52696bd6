import pytest

from tests.mail.support import isolate_environment, start_smtp_server

__all__ = ["isolate_environment", "start_smtp_server"]


@pytest.fixture
def run_tasks_without_rendering(
    run_tasks_inline, skip_standard_candidates, skip_chart_rendering, skip_pdf_rendering
):
    """For tests in which neither the worker processes nor the rendered output are the subject."""
