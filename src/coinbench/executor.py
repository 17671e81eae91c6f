"""The interface through which tasks are run, and its local kind: worker processes."""

import os
import pickle
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import count
from queue import PriorityQueue
from typing import Protocol

import cloudpickle

from coinbench import local_code
from coinbench.backtest import describe, run_packed
from coinbench.task import Outcome, Task
from coinbench.workers import end_group, worker_pool

POLL_SECONDS = 0.2
# Tasks in hand keep the workers busy while the parent imports, plots and logs.
TASKS_A_WORKER = 4

PackedTask = tuple[local_code.Sources, bytes, bytes, str | None]


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks can run at once."""

    @property
    def capacity(self) -> int:
        """How many it takes at once. Those beyond its slots wait their turn."""

    def start(self, task: Task, rank: int) -> None:
        """Of the tasks that wait, the lowest in rank goes first."""

    def withdraw(self, task: Task) -> bool:
        """Gives up a task whose outcome is of no use, and says whether it could."""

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
        self.slots, self.capacity, self.time_limit = jobs, TASKS_A_WORKER * jobs, time_limit
        self._threads = ThreadPoolExecutor(jobs)
        self._workers: dict[int, Worker] = {}
        self._futures: dict[Task, Future[Outcome]] = {}
        self._waiting, self._arrivals = PriorityQueue[tuple[int, int, Task, Future[Outcome]]](), count()

    def start(self, task: Task, rank: int) -> None:
        self._futures[task] = Future()
        self._waiting.put((rank, next(self._arrivals), task, self._futures[task]))
        self._threads.submit(self._run_next)

    def withdraw(self, task: Task) -> bool:
        self._futures.pop(task).cancel()
        return True

    def next_outcome(self) -> tuple[Task, Outcome]:
        done = wait(self._futures.values(), return_when=FIRST_COMPLETED).done
        task = next(task for task, future in self._futures.items() if future in done)
        return task, self._futures.pop(task).result()

    def close(self) -> None:
        self._futures.clear()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers.values():
            worker.close()

    def _run_next(self) -> None:
        *_, task, future = self._waiting.get()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(self._run(task))
            except Exception as error:
                future.set_exception(error)

    def _run(self, task: Task) -> Outcome:
        packed = pack(task)
        if isinstance(packed, Outcome):
            return packed
        if (thread := threading.get_ident()) not in self._workers:
            self._workers[thread] = Worker()
        return self._workers[thread].run(
            (local_code.current(), packed, pickle.dumps(task.data), None),
            self.time_limit,
            lambda: task in self._futures,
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
