"""`coinbench.run`: the whole path from a suite to its stored, tracked results."""

import shlex
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from coinbench import settings
from coinbench.console import notice
from coinbench.data.spec import DatasetFile
from coinbench.errors import DataUnavailableError, InputError
from coinbench.executor import LocalExecutor
from coinbench.own_files import Data, OwnFiles
from coinbench.plan import Cell, plan_cells
from coinbench.progress import RunProgress, announce, show_duration
from coinbench.results import Results
from coinbench.schedule import run_cells
from coinbench.store import start_run
from coinbench.suite import DEFAULT_SUITE, FALLBACK_SUITE, Suite, find_suite
from coinbench.workers import available_cores

MAX_JOBS = 1024


def run(
    suite: settings.PathLike | None = None,
    *,
    forecasters: str | Sequence[str] | None = None,
    trials: int | None = None,
    seeds: int | None = None,
    horizon: int | None = None,
    test: float | str | None = None,
    refit_every: int | None = None,
    prices: Data | None = None,
    posts: Data | None = None,
    sentiment: Data | None = None,
    scorer: str | Sequence[str] | None = None,
    prices_options: Mapping[str, Any] | None = None,
    posts_options: Mapping[str, Any] | None = None,
    sentiment_options: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    store: settings.PathLike | None = None,
) -> Results:
    """Runs a suite, given by name or path, and returns its results. The other arguments override the suite's.

    `prices`, with `posts` or a ready-made `sentiment` series, are paths or DataFrames that replace the suite's
    datasets; their options are the keys of a dataset file. With neither a suite nor prices it runs `quick`, or
    `demo` if the real data cannot be had. Bad input raises `InputError` before any training.
    """
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"option: jobs: should be from 1 to {MAX_JOBS}, but is {jobs}")
    given: dict[str, Any] = {"forecasters": _names(forecasters), "trials": trials, "seeds": seeds}
    given |= {"horizon": horizon, "test": test, "refit_every": refit_every}
    overrides = {key: value for key, value in given.items() if value is not None}
    own_files = OwnFiles(
        {"prices": prices, "posts": posts, "sentiment": sentiment},
        {"prices": prices_options or {}, "posts": posts_options or {}, "sentiment": sentiment_options or {}},
        _names(scorer),
    )
    own = own_files.dataset()
    chosen, cells = _plan(None if suite is None else str(suite), overrides, own, jobs)
    command = _command(suite or (None if own else chosen.name), own_files.flags() | overrides)
    return _execute(chosen, cells, jobs or available_cores(), settings.store_folder(store), command)


def _names(given: str | Sequence[str] | None) -> list[str] | None:
    if isinstance(given, str):
        return [name.strip() for name in given.split(",") if name.strip()]
    return None if given is None else list(given)


def _command(suite: settings.PathLike | None, flags: Mapping[str, Any]) -> str:
    """The command that repeats a run, however it was started."""
    words = ["coinbench", "run", *([str(suite)] if suite else [])]
    for key, value in flags.items():
        flag = f"--{key.replace('_', '-')}"
        if isinstance(value, Mapping):
            words += [word for item in value.items() for word in (flag, "{}={}".format(*item))]
        elif isinstance(value, pd.DataFrame | pd.Series):
            words += [flag, "DATAFRAME"]
        elif value is not None:
            words += [flag, ",".join(value) if isinstance(value, list) else str(value)]
    return shlex.join(words)


def _plan(
    reference: str | None, overrides: dict[str, Any], own: DatasetFile | None, jobs: int | None
) -> tuple[Suite, list[Cell]]:
    suite = find_suite(reference if reference or own else DEFAULT_SUITE, overrides, own)
    try:
        return suite, plan_cells(suite, jobs)
    except DataUnavailableError as error:
        if reference or own:
            raise
        notice(f"The real data cannot be had: {error}", "yellow")
        notice(f"Running {FALLBACK_SUITE} instead. Its coins are simulated, and say nothing of BTC or ETH.", "yellow")
        # The date at which the real test period starts means nothing for the simulated coins.
        return _plan(FALLBACK_SUITE, {key: value for key, value in overrides.items() if key != "test"}, None, jobs)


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
