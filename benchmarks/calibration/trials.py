"""Runs many small suites, each within one process and without MLflow."""

import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import redirect_stderr
from functools import cache
from io import StringIO
from pathlib import Path
from typing import Any

import pandas as pd
from rich.progress import track
from scipy.stats import binomtest

import coinbench
from coinbench.api.execute import StoreJournal
from coinbench.backtest.run_task import run_task
from coinbench.backtest.task import Outcome, Task
from coinbench.base.console import stderr
from coinbench.compute.scheduler import run_cells
from coinbench.judge.leaderboard import build_leaderboard
from coinbench.plan.cells import plan_cells
from coinbench.plan.suite import Suite
from coinbench.plugins.losses import LOSSES
from coinbench.plugins.workers import available_cores, worker_pool
from coinbench.store.boards import current_boards
from coinbench.store.folder import Store
from coinbench.store.recording import record_run

Table = Iterator[dict[str, object]]


class InThisProcess:
    slots = capacity = 1

    def start(self, task: Task, rank: int) -> None:
        self.task = task

    def withdraw(self, task: Task) -> bool:
        return False

    def next_outcome(self) -> tuple[Task, Outcome]:
        return self.task, run_task(self.task)

    def close(self) -> None:
        pass


def judged(suite: Suite, steps: Collection[int] = (1,), losses: Iterable[str] = ("squared", "pinball")) -> pd.DataFrame:
    """The suite's leaderboards at some steps, one under the other."""
    with tempfile.TemporaryDirectory() as folder, redirect_stderr(StringIO()):
        cells, store = plan_cells(suite, jobs=1), Store(Path(folder))
        run = store.start_run(record_run(suite, cells, "", []))
        keys = dict(zip(cells, run.record.cells, strict=True))
        for cell, result in run_cells(cells, suite.spec, InThisProcess(), StoreJournal(store), {}):
            store.save_result(keys[cell].key, result)
        boards = [board for board in current_boards(run) if board.step in steps]
        rows = pd.concat((build_leaderboard(run, boards, "naive", LOSSES[loss]) for loss in losses), ignore_index=True)
    if len(failed := rows[rows["status"] == "failed"]):
        raise RuntimeError(f"{failed['forecaster'].iloc[0]} failed: {failed['reason'].iloc[0]}")
    return rows


@cache
def real_bars(number: int) -> pd.DataFrame:
    """Daily BTC for an even number, and ETH for an odd one."""
    return coinbench.read_prices(["btc-binance-daily", "eth-binance-daily"][number % 2])


def on_all_cores(name: str, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    with worker_pool(available_cores()) as pool:
        return list(
            track(
                pool.map(function, items),
                name,
                len(items),
                console=stderr,
                transient=True,
                disable=not stderr.is_terminal,
            )
        )


def share(hits: Sequence[bool] | pd.Series) -> str:
    low, high = binomtest(int(sum(hits)), len(hits)).proportion_ci()
    return f"{sum(hits) / len(hits):.1%} ({low:.1%} to {high:.1%})"
