"""Keeps an executor busy with the cells' tasks, long cells first, and skips the work that is already stored."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from coinbench.backtest.cell_result import CellResult
from coinbench.backtest.cell_steps import Evaluation, evaluate
from coinbench.backtest.ensemble import average_members
from coinbench.backtest.task import Outcome, Task
from coinbench.base.cell_name import BASELINE
from coinbench.networks.network import NetworkForecaster
from coinbench.plan.cells import Cell
from coinbench.plan.suite import SuiteSpec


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


class Journal(Protocol):
    """Remembers finished tasks."""

    def recall(self, cell: Cell, task: Task) -> Outcome | None: ...

    def record(self, cell: Cell, task: Task, outcome: Outcome) -> None: ...


@dataclass(eq=False)
class _Job:
    """A cell under way, with the batch of tasks that it waits for."""

    cell: Cell
    evaluation: Evaluation
    unstarted: deque[Task] = field(default_factory=deque)
    started: dict[Task, Outcome | None] = field(default_factory=dict)
    running: int = 0

    def take(self) -> Task:
        task = self.unstarted.popleft()
        self.started[task] = None
        self.running += 1
        return task

    def started_after(self, task: Task) -> list[Task]:
        tasks = list(self.started)
        return tasks[tasks.index(task) + 1 :]

    def forget(self, task: Task) -> None:
        del self.started[task]
        self.running -= 1

    def finish(self, task: Task, outcome: Outcome) -> CellResult | None:
        self.started[task] = outcome
        self.running -= 1
        if outcome.error:
            self.unstarted.clear()
        return None if self.unstarted or self.running else self.advance()

    def advance(self) -> CellResult | None:
        """Hands the batch's outcomes to the evaluation, and takes its next batch or its result."""
        outcomes: list[Outcome] = []
        for outcome in filter(None, self.started.values()):
            outcomes.append(outcome)
            if outcome.error:
                break
        try:
            batch = self.evaluation.send(outcomes) if self.started else next(self.evaluation)
        except StopIteration as finished:
            result: CellResult = finished.value
            return result
        self.unstarted, self.started = deque(batch), {}
        return None


def run_cells(
    cells: list[Cell], spec: SuiteSpec, executor: Executor, journal: Journal, members: Mapping[Cell, CellResult]
) -> Iterator[tuple[Cell, CellResult]]:
    """Each cell's result, as soon as it is known. `members` holds the ensembles' members that are already done."""
    known, ensembles = dict(members), defaultdict[Cell, list[Cell]](list)
    for cell in cells:
        for member in set(cell.members):
            ensembles[member].append(cell)

    def if_ready(ensemble: Cell) -> Iterator[tuple[Cell, CellResult]]:
        if all(member in known for member in ensemble.members):
            yield from with_ensembles(ensemble, average_members(ensemble, [known[m] for m in ensemble.members]))

    def with_ensembles(cell: Cell, result: CellResult) -> Iterator[tuple[Cell, CellResult]]:
        yield cell, result
        for ensemble in ensembles.get(cell, []):
            known[cell] = result
            yield from if_ready(ensemble)

    for cell in [cell for cell in cells if cell.members and set(cell.members) <= set(members)]:
        yield from if_ready(cell)
    fitted = sorted((cell for cell in cells if not cell.members), key=_likely_cost, reverse=True)
    for cell, result in _run_fitted(fitted, spec, executor, journal):
        yield from with_ensembles(cell, result)


def _likely_cost(cell: Cell) -> float:
    """A cell's trials run one after another, so a long cell that starts last keeps the other workers idle."""
    if cell.forecaster.name == BASELINE:
        # It goes first all the same: every verdict needs it, even those of a run that is stopped early.
        return math.inf
    params = cell.forecaster.defaults if issubclass(cell.forecaster.cls, NetworkForecaster) else {}
    passes = math.prod(params[name] for name in ("epochs", "window") if isinstance(params.get(name), int))
    return float(len(cell.history) * passes * (2 if cell.source else 1))


def _run_fitted(
    cells: list[Cell], spec: SuiteSpec, executor: Executor, journal: Journal
) -> Iterator[tuple[Cell, CellResult]]:
    waiting, jobs = deque(cells), list[_Job]()
    ranks = {cell: rank for rank, cell in enumerate(cells)}
    owners: dict[Task, _Job] = {}
    finished: list[tuple[Cell, CellResult]] = []

    def settle(job: _Job, result: CellResult | None) -> None:
        if result is not None:
            jobs.remove(job)
            finished.append((job.cell, result))

    def withdraw(tasks: list[Task]) -> None:
        for task in tasks:
            if task in owners and executor.withdraw(task):
                owners.pop(task).forget(task)

    while waiting or jobs or finished:
        while len(owners) < executor.capacity and len(finished) <= executor.capacity:
            if job := next((job for job in jobs if job.unstarted), None):
                task = job.take()
                if outcome := journal.recall(job.cell, task):
                    settle(job, job.finish(task, outcome))
                else:
                    owners[task] = job
                    executor.start(task, ranks[job.cell])
            elif waiting:
                jobs.append(_Job(waiting[0], evaluate(waiting.popleft(), spec)))
                settle(jobs[-1], jobs[-1].advance())
            else:
                break
        # Results go out after the workers have new tasks, so that none is idle while the caller stores and logs.
        if finished:
            yield from finished
            # Cells that needed no work may have ended the loop above early, so fill the workers before waiting.
            finished.clear()
        elif owners:
            task, outcome = executor.next_outcome()
            job = owners.pop(task)
            journal.record(job.cell, task, outcome)
            if outcome.error:
                withdraw(job.started_after(task))
            settle(job, job.finish(task, outcome))
