"""Runs tasks on a Dask cluster. Its workers need coinbench installed, but no shared disk and no MLflow."""

import multiprocessing
import pickle
import secrets
import threading
import time
from typing import Any, cast

from coinbench.backtest.run_task import task_code
from coinbench.backtest.task import Outcome, Task
from coinbench.base import provenance, settings
from coinbench.base.console import notice
from coinbench.base.errors import InputError
from coinbench.compute.worker import Worker, pack
from coinbench.plugins import local_code

CONNECT_SECONDS = 10
RECOUNT_SECONDS = 5

_thread = threading.local()


class DaskExecutor:
    def __init__(self, address: str, time_limit: float) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError('--scheduler needs Dask; in the checkout, run: pip install ".[dask]"') from None
        self.address, self.time_limit = settings.without_credentials(address), time_limit
        try:
            self._client: Any = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(f"--scheduler: no Dask scheduler answers at {self.address}") from None
        self._finished: Any = distributed.as_completed(loop=self._client.loop)
        self._running: dict[Any, Task] = {}
        self._data: dict[str, Any] = {}
        self._sources = self._shared(f"plugins-{secrets.token_hex(8)}", pickle.dumps(local_code.current()))
        self._versions = provenance.installation()
        self._threads, self._counted = self._count_threads(), time.monotonic()
        if not self._threads:
            notice(f"The Dask scheduler at {self.address} has no workers yet. Waiting for some.", "yellow")

    @property
    def slots(self) -> int:
        if time.monotonic() > self._counted + RECOUNT_SECONDS:
            self._threads, self._counted = self._count_threads(), time.monotonic()
        return max(self._threads, 1)

    @property
    def capacity(self) -> int:
        return self.slots

    def withdraw(self, task: Task) -> bool:
        return False

    def start(self, task: Task, rank: int) -> None:
        self._require_scheduler()
        if (fingerprint := task.data.fingerprint) not in self._data:
            self._data[fingerprint] = self._shared(f"data-{fingerprint}", pickle.dumps(task.data))
        # As bytes, so that neither the scheduler nor a Dask worker's own process loads a plugin.
        code = task_code(cast(type, task.forecaster))
        arguments = self._sources, pack(task), self._data[fingerprint], code, self.time_limit, self._versions
        future = self._client.submit(_run_isolated, *arguments, key=f"coinbench-{secrets.token_hex(8)}", priority=-rank)
        self._running[future] = task
        self._finished.add(future)

    def next_outcome(self) -> tuple[Task, Outcome]:
        future = next(self._finished)
        task = self._running.pop(future)
        try:
            return task, future.result()
        except InputError:
            raise
        except Exception as error:
            if future.status != "error":
                raise self._lost() from None
            return task, Outcome(error=f"on Dask, {type(error).__name__}: {error}"[:500], crashed=True)

    def close(self) -> None:
        self._client.close()

    def _shared(self, key: str, content: bytes) -> Any:
        """Reaches each worker once. It is a task's result, not scattered, so that Dask can make it again if lost."""
        return self._client.submit(bytes, content, key=key)

    def _count_threads(self) -> int:
        self._require_scheduler()
        return int(sum(self._client.nthreads().values()))

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise self._lost()

    def _lost(self) -> InputError:
        return InputError(f"the Dask scheduler at {self.address} was lost; the same command goes on from here")


def _run_isolated(
    sources: bytes, packed: bytes | Outcome, data: bytes, code: str | None, time_limit: float, versions: dict[str, str]
) -> Outcome:
    """Runs in a thread of a Dask worker, and hands the task to that thread's own process, as a local run does."""
    from distributed import get_worker

    for name, own in provenance.installation().items():
        if versions.get(name, own) != own:
            raise InputError(f"a Dask worker has {name} {own}, not {versions[name]}; install the same everywhere")
    if isinstance(packed, Outcome):
        return packed
    plugins, worker = pickle.loads(sources), getattr(_thread, "worker", None)
    if worker is None or worker.sources != plugins:
        if worker:
            worker.close()
        # A worker under a nanny is a daemon, and daemons may not start processes. Ours end with their parent.
        multiprocessing.current_process().daemon = False
        _thread.worker = Worker(plugins)
    dask_worker = get_worker()
    key = dask_worker.get_current_task()

    def is_wanted() -> bool:
        # After Ctrl-C nobody waits for the outcome, but Dask cannot stop a thread.
        return getattr(dask_worker.state.tasks.get(key), "state", "cancelled") != "cancelled"

    outcome: Outcome = _thread.worker.run((packed, data, code), time_limit, is_wanted)
    return outcome
