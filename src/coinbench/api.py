"""`coinbench.run`: the whole path from a suite to its stored, tracked results."""

import shlex
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from coinbench import settings
from coinbench.console import notice
from coinbench.errors import DataUnavailableError, InputError
from coinbench.executor import LocalExecutor, available_cores
from coinbench.plan import Cell, plan_cells
from coinbench.progress import RunProgress, announce, show_duration
from coinbench.results import Results
from coinbench.schedule import run_cells
from coinbench.store import start_run
from coinbench.suite import DEFAULT_SUITE, FALLBACK_SUITE, Suite, find_suite

MAX_JOBS = 1024


def run(
    suite: settings.PathLike | None = None,
    *,
    forecasters: str | Sequence[str] | None = None,
    trials: int | None = None,
    seeds: int | None = None,
    jobs: int | None = None,
    store: settings.PathLike | None = None,
) -> Results:
    """Runs a suite, given by name or path, and returns its results. The other arguments override the suite's.

    Without a suite it runs `quick`, or `demo` if the real data cannot be had. Bad input raises `InputError`
    before any training.
    """
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"option: jobs: should be from 1 to {MAX_JOBS}, but is {jobs}")
    if isinstance(forecasters, str):
        forecasters = forecasters.replace(",", " ").split()
    given = {"forecasters": forecasters, "trials": trials, "seeds": seeds}
    overrides = {key: value for key, value in given.items() if value is not None}
    chosen, cells = _plan(suite, overrides)
    command = _command(str(suite or chosen.name), overrides)
    return _execute(chosen, cells, jobs or available_cores(), settings.store_folder(store), command)


def _command(suite: str, overrides: dict[str, Any]) -> str:
    """The command that repeats a run, however it was started."""
    words = ["coinbench", "run", suite]
    for key, value in overrides.items():
        words += [f"--{key}", ",".join(value) if isinstance(value, Sequence) else str(value)]
    return shlex.join(words)


def _plan(reference: settings.PathLike | None, overrides: dict[str, Any]) -> tuple[Suite, list[Cell]]:
    suite = find_suite(str(reference or DEFAULT_SUITE), overrides)
    try:
        return suite, plan_cells(suite)
    except DataUnavailableError as error:
        if reference:
            raise
        notice(f"The real data cannot be had: {error}", "yellow")
        notice(
            f"Running {FALLBACK_SUITE} instead. Its coins are simulated, and say nothing of BTC or ETH.",
            "yellow",
        )
        return _plan(FALLBACK_SUITE, overrides)


def _execute(suite: Suite, cells: list[Cell], jobs: int, store: Path, command: str) -> Results:
    # MLflow takes seconds to import, which bad input should not have to wait for.
    from coinbench.track.tracker import Tracker

    started = time.monotonic()
    stored = start_run(store, suite, cells, command)
    announce(suite, cells, jobs)
    tracker, progress = Tracker(stored), RunProgress(suite, cells, jobs)
    positions = {cell: position for position, cell in enumerate(cells)}
    with closing(LocalExecutor(jobs)) as executor, progress.live:
        for cell, result in run_cells(cells, suite.spec, executor, progress.task_done):
            stored.save(positions[cell], result)
            tracker.log_cell(cell, result)
            progress.cell_done(cell, result)
    results = Results(stored)
    tracker.log_ranks(results.leaderboard)
    notice(f"Finished in {show_duration(time.monotonic() - started)}. The results are in {stored.folder}")
    return results
