"""Keeps an executor busy with the cells' tasks, earlier cells first."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from coinbench.backtest import Outcome, Task
from coinbench.evaluate import CellResult, Evaluation, average_members, evaluate
from coinbench.executor import Executor
from coinbench.plan import Cell, CellKey
from coinbench.suite import SuiteSpec


@dataclass(eq=False)
class _Job:
    """A cell under way, with the batch of tasks that it waits for."""

    cell: Cell
    evaluation: Evaluation
    unstarted: deque[Task] = field(default_factory=deque)
    started: dict[Task, Outcome | None] = field(default_factory=dict)
    running: int = 0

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
    cells: list[Cell], spec: SuiteSpec, executor: Executor, on_task: Callable[[Cell, Outcome], None]
) -> Iterator[tuple[Cell, CellResult]]:
    """Each cell's result, as soon as it is known."""
    ensembles: dict[CellKey, list[Cell]] = defaultdict(list)
    for cell in cells:
        for key in {member.key for member in cell.members}:
            ensembles[key].append(cell)
    member_results: dict[CellKey, CellResult] = {}

    def with_ensembles(cell: Cell, result: CellResult) -> Iterator[tuple[Cell, CellResult]]:
        yield cell, result
        for ensemble in ensembles.get(cell.key, []):
            member_results[cell.key] = result
            if all(member.key in member_results for member in ensemble.members):
                members = [member_results[member.key] for member in ensemble.members]
                yield from with_ensembles(ensemble, average_members(ensemble, members))

    for cell, result in _run_fitted([cell for cell in cells if not cell.members], spec, executor, on_task):
        yield from with_ensembles(cell, result)


def _run_fitted(
    cells: list[Cell], spec: SuiteSpec, executor: Executor, on_task: Callable[[Cell, Outcome], None]
) -> Iterator[tuple[Cell, CellResult]]:
    waiting, jobs = deque(cells), list[_Job]()
    owners: dict[Task, _Job] = {}
    finished: list[tuple[Cell, CellResult]] = []

    def advance(job: _Job) -> None:
        if result := job.advance():
            jobs.remove(job)
            finished.append((job.cell, result))

    while waiting or jobs or finished:
        while len(owners) < executor.slots:
            if job := next((job for job in jobs if job.unstarted), None):
                task = job.unstarted.popleft()
                job.started[task], owners[task] = None, job
                job.running += 1
                executor.start(task)
            elif waiting:
                cell = waiting.popleft()
                jobs.append(_Job(cell, evaluate(cell, spec)))
                advance(jobs[-1])
            else:
                break
        # Only now, so that the workers are busy while the caller stores and logs.
        yield from finished
        finished.clear()
        if owners:
            task, outcome = executor.next_outcome()
            job = owners.pop(task)
            job.started[task] = outcome
            job.running -= 1
            on_task(job.cell, outcome)
            if outcome.error:
                job.unstarted.clear()
            if not job.unstarted and not job.running:
                advance(job)
