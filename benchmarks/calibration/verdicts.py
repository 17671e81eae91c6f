"""How often a verdict is wrong, on simulated markets."""

import json
import math
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from coinbench.plan.suite import find_suite
from trials import Table, judged, on_all_cores, share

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


def judge_market(experiment: Experiment, number: int) -> pd.DataFrame:
    """Whether each board of one market shows any `better`, and any `helps`."""
    with tempfile.TemporaryDirectory() as folder:
        market = experiment.market | {"seed": experiment.first_seed + number}
        Path(folder, "coin.toml").write_text("".join(f"simulate.{k} = {json.dumps(v)}\n" for k, v in market.items()))
        Path(folder, "suite.toml").write_text(f'datasets = ["coin.toml"]\n{experiment.suite}')
        rows = judged(find_suite(f"{folder}/suite.toml", {"trials": experiment.trials, "seeds": 1}), steps=(1, 5))
    rows = rows.assign(better=rows["verdict"] == "better", helps=rows["sentiment_verdict"] == "helps")
    return rows.groupby(["loss", "horizon"], sort=False)[["better", "helps"]].any()


def table(markets: int) -> Table:
    for experiment in EXPERIMENTS:
        boards = pd.concat(on_all_cores(experiment.name, partial(judge_market, experiment), range(markets)))
        for (loss, step), own in boards.groupby(["loss", "horizon"], sort=False):
            wins = {f"Boards with any `{win}`": share(own[win]) for win in own}
            yield {"Markets": experiment.name, "Loss": loss, "Step": step, **wins}
