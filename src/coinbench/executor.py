"""Runs tasks in local worker processes."""

from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from typing import Protocol

import loky

from coinbench.backtest import Outcome, Task, run_task
from coinbench.workers import worker_pool


class Executor(Protocol):
    slots: int
    """How many tasks can run at once."""

    def start(self, task: Task) -> None: ...

    def next_outcome(self) -> tuple[Task, Outcome]:
        """Waits for any running task to end."""


class LocalExecutor:
    """Each worker is a pool of one, so that a task that kills its process takes no other task with it."""

    def __init__(self, jobs: int) -> None:
        self.slots = jobs
        self._idle: list[loky.ProcessPoolExecutor] = []
        self._running: dict[Future[Outcome], tuple[Task, loky.ProcessPoolExecutor]] = {}

    def start(self, task: Task) -> None:
        worker = self._idle.pop() if self._idle else worker_pool(1)
        self._running[worker.submit(run_task, task)] = task, worker

    def next_outcome(self) -> tuple[Task, Outcome]:
        future = wait(self._running, return_when=FIRST_COMPLETED).done.pop()
        task, worker = self._running.pop(future)
        if (error := future.exception()) is None:
            self._idle.append(worker)
            return task, future.result()
        worker.shutdown(kill_workers=True)
        cause = "its worker process died" if isinstance(error, BrokenExecutor) else "it could not be sent to a worker"
        return task, Outcome(error=f"{cause}: {' '.join(str(error).split())}", traceback=str(error.__cause__ or ""))

    def close(self) -> None:
        for worker in [*self._idle, *(worker for _, worker in self._running.values())]:
            worker.shutdown(kill_workers=True)
