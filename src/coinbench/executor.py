"""The interface through which tasks are run, and its local kind: worker processes."""

import os
import pickle
import re
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Protocol

import cloudpickle

from coinbench import local_code
from coinbench.backtest import describe, run_packed
from coinbench.task import Outcome, Task
from coinbench.workers import end_group, worker_pool

POLL_SECONDS = 0.2

PackedTask = tuple[local_code.Sources, bytes, bytes, str | None]


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks can run at once."""

    def start(self, task: Task) -> None: ...

    def next_outcome(self) -> tuple[Task, Outcome]:
        """Waits for any running task to end."""

    def close(self) -> None: ...


class Worker:
    """One process, kept warm between tasks. A task that kills it, or hangs in it, takes no other task along."""

    def __init__(self) -> None:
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
        self._pool = worker_pool(1)
        self._process_id = self._pool.submit(os.getpid)

    def _restart(self) -> None:
        self.close()
        self._start()


class LocalExecutor:
    def __init__(self, jobs: int, time_limit: float) -> None:
        self.slots, self.time_limit = jobs, time_limit
        self._threads, self._closing = ThreadPoolExecutor(jobs), False
        self._idle: list[Worker] = []
        self._running: dict[Future[Outcome], tuple[Task, Worker]] = {}

    def start(self, task: Task) -> None:
        worker = self._idle.pop() if self._idle else Worker()
        self._running[self._threads.submit(self._run, worker, task)] = task, worker

    def next_outcome(self) -> tuple[Task, Outcome]:
        future = wait(self._running, return_when=FIRST_COMPLETED).done.pop()
        task, worker = self._running.pop(future)
        self._idle.append(worker)
        return task, future.result()

    def close(self) -> None:
        self._closing = True
        self._threads.shutdown()
        for worker in [*self._idle, *(worker for _, worker in self._running.values())]:
            worker.close()

    def _run(self, worker: Worker, task: Task) -> Outcome:
        packed = pack(task)
        if isinstance(packed, Outcome):
            return packed
        return worker.run(
            (local_code.current(), packed, pickle.dumps(task.data), None), self.time_limit, lambda: not self._closing
        )


def pack(task: Task) -> bytes | Outcome:
    """The task without its data, or the failure if its forecaster cannot be pickled."""
    try:
        return bytes(cloudpickle.dumps(replace(task, data=None)))  # type: ignore[arg-type]
    except Exception as error:
        return Outcome(error=f"it cannot be sent to a worker: {describe(error)}", crashed=True)


def _explained(error: BaseException) -> str:
    if not (codes := re.search(r"exit codes of the workers are \{(.*?)\}", str(error))):
        return f"its worker process died: {describe(error).splitlines()[0]}"
    return f"its worker process died with {codes[1]}" + ", as when memory runs out" * ("SIGKILL" in codes[1])
