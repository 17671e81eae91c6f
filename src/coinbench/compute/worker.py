"""One process that carries tasks out, locally or under Dask."""

import os
import re
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, wait
from dataclasses import replace

import cloudpickle

from coinbench.backtest.run_task import describe, run_packed
from coinbench.backtest.task import Outcome, Task
from coinbench.plugins import local_code
from coinbench.plugins.workers import end_group, worker_pool

POLL_SECONDS = 0.2

PackedTask = tuple[bytes, bytes, str | None]


class Worker:
    """One process, kept warm between tasks. A task that kills it, or hangs in it, takes no other task along."""

    def __init__(self, sources: local_code.Sources) -> None:
        self.sources = sources
        self._start()

    def run(self, packed: PackedTask, time_limit: float, is_wanted: Callable[[], bool]) -> Outcome:
        deadline = time.monotonic() + time_limit
        try:
            future = self._pool.submit(run_packed, *packed)
        except BrokenExecutor:
            # It died while idle, which is no fault of this task.
            self._restart()
            future = self._pool.submit(run_packed, *packed)
        while not wait([future], POLL_SECONDS).done:
            if time.monotonic() > deadline or not is_wanted():
                self._restart()
                return Outcome(error=f"it ran past the time limit of {time_limit:,.0f} s (time_limit)", crashed=True)
        if (error := future.exception()) is None:
            outcome: Outcome = future.result()
            return outcome
        self._restart()
        return Outcome(error=_explained(error), traceback=f"{error}\n{error.__cause__ or ''}", crashed=True)

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)
        if self._process_id.done() and not self._process_id.exception():
            end_group(self._process_id.result())

    def _start(self) -> None:
        self._pool = worker_pool(1, self.sources)
        self._process_id = self._pool.submit(os.getpid)

    def _restart(self) -> None:
        self.close()
        self._start()


def pack(task: Task) -> bytes | Outcome:
    """The task without its data, or the failure if its forecaster cannot be pickled."""
    try:
        return bytes(cloudpickle.dumps(replace(task, data=None)))  # type: ignore[arg-type]
    except Exception as error:
        return Outcome(error=f"it cannot be sent to a worker: {describe(error)}", crashed=True)


def _explained(error: BaseException) -> str:
    if not (codes := re.search(r"exit codes of the workers are \{(.*?)\}", str(error))):
        return f"its worker process died: {describe(error).splitlines()[0]}"
    return f"its worker process died with {codes[1]}" + (", as when memory runs out" if "SIGKILL" in codes[1] else "")
