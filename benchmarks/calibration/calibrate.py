"""Measures how often the verdicts are wrong, on simulated markets whose truth is known: `tox -e calibrate`."""

import argparse
import json
import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from rich.progress import track
from scipy.stats import binomtest

from coinbench.backtest import run_task
from coinbench.console import stderr
from coinbench.judge.leaderboard import build_leaderboard
from coinbench.plan import Cell, plan_cells
from coinbench.schedule import run_cells
from coinbench.store.records import record_run
from coinbench.suite import find_suite
from coinbench.task import Outcome, Task
from coinbench.workers import available_cores, worker_pool

# The correlation at which knowing the sentiment lowers the RMSE by 5%.
FIVE_PERCENT = math.sqrt(1 - 0.95**2)

# `timid` barely leaves naive, so it is the cell most likely to win by chance.
NULL_SUITE = """
forecasters = ["ridge", "timid", "long", "lstm"]
horizon = 5
params.timid = { forecaster = "ridge", alpha = 1e5 }
params.long = { forecaster = "ridge", window = 20 }
params.lstm = { window = 8, hidden = 16 }
"""
POWER_SUITE = 'forecasters = ["ridge"]'


@dataclass(frozen=True)
class Experiment:
    name: str
    suite: str
    market: dict[str, float | bool]
    trials: int
    first_seed: int


EXPERIMENTS = [
    Experiment("nothing to find", NULL_SUITE, {"days": 1500, "fat_tails": True, "persistence": 0.9}, 0, 1000),
    Experiment("5% planted", POWER_SUITE, {"days": 2500, "correlation": FIVE_PERCENT}, 8, 2000),
    Experiment(
        "5% planted, fat tails", POWER_SUITE, {"days": 2500, "correlation": FIVE_PERCENT, "fat_tails": True}, 8, 3000
    ),
]


class InThisProcess:
    """An executor and a journal that keep nothing: each market is already one job."""

    slots = capacity = 1

    def start(self, task: Task, rank: int) -> None:
        self.task = task

    def withdraw(self, task: Task) -> bool:
        return False

    def next_outcome(self) -> tuple[Task, Outcome]:
        return self.task, run_task(self.task)

    def close(self) -> None:
        pass

    def recall(self, cell: Cell, task: Task) -> None:
        return None

    def record(self, cell: Cell, task: Task, outcome: Outcome) -> None:
        pass


def judge_market(experiment: Experiment, number: int) -> pd.DataFrame:
    """Whether each board of one market shows any `better`, and any `helps`."""
    with tempfile.TemporaryDirectory() as folder:
        market = experiment.market | {"seed": experiment.first_seed + number}
        Path(folder, "coin.toml").write_text("".join(f"simulate.{k} = {json.dumps(v)}\n" for k, v in market.items()))
        Path(folder, "suite.toml").write_text(f'datasets = ["coin.toml"]\n{experiment.suite}')
        suite = find_suite(f"{folder}/suite.toml", {"trials": experiment.trials, "seeds": 1})
        cells = plan_cells(suite)
    results = [result for _, result in run_cells(cells, suite.spec, InThisProcess(), InThisProcess(), {})]
    if faulty := [result for result in results if result.status != "ok"]:
        raise RuntimeError(f"{faulty[0].forecaster} is {faulty[0].status}: {faulty[0].reason}")
    record = record_run(suite, cells, "")
    rows = pd.concat(build_leaderboard(record, results, "naive", loss) for loss in ("squared", "pinball"))
    rows = rows.assign(better=rows["verdict"] == "better", helps=rows["sentiment_verdict"] == "helps")
    return rows[rows["horizon"].isin([1, 5])].groupby(["loss", "horizon"], sort=False)[["better", "helps"]].any()


def share(hits: pd.Series) -> str:
    low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci()
    return f"{hits.mean():.1%} ({low:.1%} to {high:.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--markets", type=int, default=200)
    markets = parser.parse_args().markets
    print("| Markets | Loss | Step | Boards with any `better` | Boards with any `helps` |\n|---|---|---|---|---|")
    with worker_pool(available_cores()) as pool:
        for experiment in EXPERIMENTS:
            judged = pool.map(judge_market, [experiment] * markets, range(markets))
            boards = pd.concat(track(judged, experiment.name, markets, console=stderr, transient=True))
            for (loss, step), own in boards.groupby(["loss", "horizon"], sort=False):
                print(
                    f"| {experiment.name} | {loss} | {step} | {share(own['better'])} | {share(own['helps'])} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
