"""Runs many small suites, each within one process and without MLflow."""

import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import redirect_stderr
from dataclasses import replace
from functools import cache
from io import StringIO
from pathlib import Path
from typing import Any

import pandas as pd
from rich.progress import track
from scipy.stats import binomtest

import coinbench
from coinbench.backtest.run_task import run_task
from coinbench.backtest.task import Outcome, Task
from coinbench.base.console import stderr
from coinbench.compute.scheduler import run_cells
from coinbench.judge.leaderboard import build_leaderboard
from coinbench.judge.scored_board import ScoredBoard, scored_boards
from coinbench.plan.cells import Cell, plan_cells
from coinbench.plan.suite import Suite
from coinbench.plugins.losses import LOSSES
from coinbench.plugins.workers import available_cores, worker_pool
from coinbench.store.boards import current_boards
from coinbench.store.folder import Store, StoredRun
from coinbench.store.recording import record_run

Table = Iterator[dict[str, object]]


class InThisProcess:
    slots = capacity = 1

    def __init__(self, audited: bool) -> None:
        self.audited = audited

    def start(self, task: Task, rank: int) -> None:
        self.task = task

    def withdraw(self, task: Task) -> bool:
        return False

    def next_outcome(self) -> tuple[Task, Outcome]:
        return self.task, run_task(self.task if self.audited else replace(self.task, audit_cuts=(), audit_share=0))

    def close(self) -> None:
        pass


class Forgetful:
    def recall(self, cell: Cell, task: Task) -> None:
        pass

    def record(self, cell: Cell, task: Task, outcome: Outcome) -> None:
        pass


def evaluated(
    suite: Suite, steps: Collection[int] = (1,), audited: bool = False
) -> tuple[StoredRun, list[ScoredBoard]]:
    """The suite's boards at some steps. The audit changes no honest forecast, so leaving it out only saves time."""
    with tempfile.TemporaryDirectory() as folder, redirect_stderr(StringIO()):
        cells, store = plan_cells(suite, jobs=1), Store(Path(folder))
        run = store.start_run(record_run(suite, cells, "", []))
        keys = dict(zip(cells, run.record.cells, strict=True))
        for cell, result in run_cells(cells, suite.spec, InThisProcess(audited), Forgetful(), {}):
            if result.status == "failed":
                raise RuntimeError(f"{result.forecaster} failed: {result.reason}")
            store.save_result(keys[cell].key, result)
        return run, list(scored_boards([board for board in current_boards(run) if board.step in steps]))


def judged(suite: Suite, steps: Collection[int] = (1,), losses: Iterable[str] = ("squared", "pinball")) -> pd.DataFrame:
    """The suite's leaderboards at some steps, one under the other."""
    run, boards = evaluated(suite, steps, audited=True)
    return pd.concat((build_leaderboard(run, boards, "naive", LOSSES[loss]) for loss in losses), ignore_index=True)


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
