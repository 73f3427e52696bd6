"""Runs tasks on a Dask cluster."""

import multiprocessing
import warnings
from concurrent.futures import Future
from typing import Any

from reportgen.batching.jobs import JobOutput, Task
from reportgen.batching.process_executor import ProcessExecutor, format_job_error
from reportgen.core.errors import InputError

try:
    import distributed
except ImportError:
    raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'") from None

_PLUGIN_NAME = "reportgen"


class DaskExecutor:
    def __init__(self, address: str, timeout: float | None) -> None:
        self._address, self._timeout = address, timeout
        self._client: Any = None

    def get_capacity(self) -> int:
        """Queried on every call, because workers can join and leave."""
        try:
            client = self._get_client()
            client.wait_for_workers(1, timeout=self._timeout)
            return int(sum(client.nthreads().values())) or 1
        except Exception as error:  # Dask's exceptions have no common base class
            raise InputError(
                f"cannot use the cluster at {self._address}, which needs a scheduler and workers "
                f"that have reportgen: {error}"
            ) from None

    def submit(self, task: Task) -> Future[JobOutput]:
        executor = self._get_client().get_executor(pure=False)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # there is no shared disk
            future: Future[JobOutput] = executor.submit(_run_task, task, self._timeout)
        return future

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _get_client(self) -> Any:
        if self._client is None:
            client: Any = distributed.Client
            self._client = client(self._address, set_as_default=False)
            self._client.register_plugin(_ProcessPoolPlugin(), name=_PLUGIN_NAME)
        return self._client


class _ProcessPoolPlugin(distributed.WorkerPlugin):
    """Isolates tasks in processes: Dask's threads cannot be killed, and crash together."""

    idempotent = True  # another batch may be using it

    def setup(self, worker: Any) -> None:
        # A daemon process cannot have children. These exit with their parent, so none is orphaned.
        multiprocessing.current_process().daemon = False
        self.pool = ProcessExecutor(worker.state.nthreads, None)

    def teardown(self, worker: Any) -> None:
        self.pool.close()


def _run_task(task: Task, timeout: float | None) -> JobOutput:
    plugin: Any = distributed.get_worker().plugins[_PLUGIN_NAME]
    pool: ProcessExecutor = plugin.pool
    pool.timeout = timeout
    try:
        return pool.submit(task).result()
    except Exception as error:
        raise InputError(format_job_error(error)) from None
