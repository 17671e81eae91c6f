"""`coinbench.run`: the whole path from a suite to its stored, tracked results."""

import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import pandas as pd

from coinbench import settings
from coinbench.cluster import DaskExecutor
from coinbench.console import notice
from coinbench.data.spec import DatasetFile
from coinbench.errors import DataUnavailableError, InputError
from coinbench.execute import execute
from coinbench.executor import Executor, LocalExecutor
from coinbench.forecaster import Forecaster
from coinbench.intervals import length
from coinbench.own_files import Data, OwnFiles
from coinbench.plan import Cell, plan_cells
from coinbench.registry import name_of
from coinbench.results import Results
from coinbench.store.folder import Store
from coinbench.suite import DEFAULT_SUITE, FALLBACK_SUITE, Suite, find_suite
from coinbench.workers import available_cores

MAX_JOBS = 1024


def run(
    suite: settings.PathLike | None = None,
    *,
    datasets: settings.PathLike | Sequence[settings.PathLike] | None = None,
    forecasters: str | Sequence[str | type[Forecaster]] | None = None,
    trials: int | None = None,
    seeds: int | None = None,
    horizon: int | None = None,
    test: float | str | None = None,
    refit_every: int | str | None = None,
    prices: Data | None = None,
    posts: Data | None = None,
    sentiment: Data | None = None,
    scorer: str | Sequence[str] | None = None,
    prices_options: Mapping[str, Any] | None = None,
    posts_options: Mapping[str, Any] | None = None,
    sentiment_options: Mapping[str, Any] | None = None,
    checked: bool = False,
    time_limit: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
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
    given |= {"horizon": horizon, "test": test, "refit_every": refit_every, "time_limit": time_limit}
    given["datasets"] = None if datasets is None else list(map(str, _names(datasets) or ()))
    overrides = {key: value for key, value in given.items() if value is not None}
    own_files = OwnFiles(
        {"prices": prices, "posts": posts, "sentiment": sentiment},
        {"prices": prices_options or {}, "posts": posts_options or {}, "sentiment": sentiment_options or {}},
        _names(scorer),
    )
    own = own_files.dataset()
    chosen, cells = _plan(None if suite is None else str(suite), overrides, own, jobs, checked)
    command = _command(suite or (None if own else chosen.name), own_files.flags() | overrides | {"checked": checked})
    destination, limit = Store(settings.store_folder(store)), length(chosen.spec.time_limit).total_seconds()
    executor: Executor = (
        DaskExecutor(scheduler, limit) if scheduler else LocalExecutor(jobs or available_cores(), limit)
    )
    with closing(executor):
        return execute(chosen, cells, executor, destination, command, force)


def _names(given: settings.PathLike | Sequence[Any] | None) -> list[Any] | None:
    if isinstance(given, str):
        return [name.strip() for name in given.split(",") if name.strip()]
    return None if given is None else [given] if isinstance(given, type | os.PathLike) else list(given)


def _command(suite: settings.PathLike | None, flags: Mapping[str, Any]) -> str:
    """The command that repeats a run, however it was started."""
    words = ["coinbench", "run", *([str(suite)] if suite else [])]
    for key, value in flags.items():
        flag = f"--{key.replace('_', '-')}"
        if isinstance(value, Mapping):
            words += [word for item in value.items() for word in (flag, "{}={}".format(*item))]
        elif isinstance(value, pd.DataFrame | pd.Series):
            words += [flag, "DATAFRAME"]
        elif isinstance(value, bool):
            words += [flag] if value else []
        elif value is not None:
            words += [
                flag,
                ",".join(name_of(v) if isinstance(v, type) else str(v) for v in value)
                if isinstance(value, list)
                else str(value),
            ]
    return shlex.join(words)


def _plan(
    reference: str | None, overrides: dict[str, Any], own: DatasetFile | None, jobs: int | None, checked: bool = False
) -> tuple[Suite, list[Cell]]:
    suite = find_suite(reference if reference or own else DEFAULT_SUITE, overrides, own)
    if checked:
        suite = replace(suite, datasets=[file.as_checked() for file in suite.datasets])
    try:
        return suite, plan_cells(suite, jobs)
    except DataUnavailableError as error:
        if reference or own or "datasets" in overrides:
            raise
        notice(f"The real data cannot be had: {error}", "yellow")
        notice(f"Running {FALLBACK_SUITE} instead. Its coins are simulated, and say nothing of BTC or ETH.", "yellow")
        # The date at which the real test period starts means nothing for the simulated coins.
        return _plan(FALLBACK_SUITE, {key: value for key, value in overrides.items() if key != "test"}, None, jobs)
