"""How often honest data is called `suspect` or `leaked`: the catalog, and feeds that only follow the price."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from coinbench.base import settings
from coinbench.data.dataset import load_prices
from coinbench.data.from_arguments import OwnFiles
from coinbench.data.spec import find_dataset
from coinbench.judge.columns import is_suspect
from coinbench.plan.suite import Suite, find_suite
from trials import Table, judged, on_all_cores, real_bars, share

# By name: the number of targets, or their share, and the steps that are judged.
SETTINGS = {"the last 20%": (0.2, (1, 30)), "the last 75": (75, (1,))}
FORECASTERS = ["ridge", "lstm", "garch", "coincast"]

FOLLOWERS: list[Callable[[pd.Series], pd.Series]] = [
    lambda moves: moves,
    lambda moves: moves.shift(),
    lambda moves: moves.rolling(7).sum(),
    lambda moves: moves.ewm(halflife=30).mean(),
    lambda moves: moves.abs().ewm(halflife=5).mean(),
    lambda moves: moves.cumsum(),
    lambda moves: moves.clip(lower=0).ewm(span=27).mean() / moves.abs().ewm(span=27).mean(),
]


def follower_board(bars: pd.DataFrame, setting: str, number: int) -> pd.DataFrame:
    generator = np.random.default_rng(number)
    score = FOLLOWERS[number % len(FOLLOWERS)](np.log(bars["close"]).diff())
    feed = (score / score.std() + generator.choice([0.1, 1]) * generator.normal(size=len(bars))).to_frame("score")
    own = OwnFiles({"prices": bars, "posts": None, "sentiment": feed}, {"prices": {}, "sentiment": {}}, None).dataset()
    return _alarms(find_suite(None, _overrides(bars, setting), own), setting)


def table(boards: int) -> Table:
    for setting in SETTINGS:
        alarms = pd.concat(on_all_cores(setting, partial(_on_real_prices, setting), range(boards)))
        for (loss, step), own in alarms.groupby(["loss", "horizon"], sort=False):
            yield {"Targets": setting, "Loss": loss, "Step": step, "Any `suspect` or `leaked`": share(own["alarm"])}


def catalog(_boards: int) -> Table:
    names = [name for name in settings.named_files("datasets") if not find_dataset(name).spec.simulate]
    for setting in SETTINGS:
        for name, alarms in zip(names, on_all_cores(setting, partial(_of_catalog, setting), names), strict=True):
            found = ", ".join(f"{loss} at step {step}" for loss, step in alarms.index[alarms["alarm"]])
            yield {"Dataset": name, "Targets": setting, "Any `suspect` or `leaked`": found or "none"}


def _on_real_prices(setting: str, number: int) -> pd.DataFrame:
    """1,600 days, which start later for each board."""
    return follower_board(real_bars(number % 2).iloc[7 * number % 1500 :][:1600], setting, number)


def _of_catalog(setting: str, name: str) -> pd.DataFrame:
    suite = find_suite(name, _overrides(load_prices(find_dataset(name)).bars, setting))
    return _alarms(replace(suite, expected_leaks=frozenset({("*", "same-day")})), setting)


def _overrides(bars: pd.DataFrame, setting: str) -> dict[str, object]:
    targets, steps = SETTINGS[setting]
    test = targets if targets < 1 else bars.index[-targets].isoformat()
    return {"forecasters": FORECASTERS, "trials": 0, "seeds": 1, "test": test, "horizon": max(steps)}


def _alarms(suite: Suite, setting: str) -> pd.DataFrame:
    rows = judged(suite, SETTINGS[setting][1])
    rows["alarm"] = is_suspect(rows) | ((rows["status"] == "leaked") & ~rows["leak_expected"])
    return rows.groupby(["loss", "horizon"], sort=False)[["alarm"]].any()
