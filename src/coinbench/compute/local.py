"""Runs tasks in worker processes on this machine."""

import pickle
import threading
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import count
from queue import PriorityQueue

from coinbench.backtest.task import Outcome, Task
from coinbench.compute.worker import Worker, pack
from coinbench.plugins import local_code

# Tasks in hand keep the workers busy while the parent imports, plots and logs.
TASKS_A_WORKER = 4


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
        while self._workers:
            self._workers.popitem()[1].close()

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
            self._workers[thread] = Worker(local_code.current())
        sent = packed, pickle.dumps(task.data), None
        return self._workers[thread].run(sent, self.time_limit, lambda: task in self._futures)
