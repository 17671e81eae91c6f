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

# By name: the number of targets or their share, the step that is judged, and the forecasters.
SETTINGS = {
    "the last 20%, step 1": (0.2, 1, ["ridge", "lstm", "garch", "coincast"]),
    "the last 20%, step 30": (0.2, 30, ["ridge", "lstm", "garch"]),
    "the last 75, step 1": (75, 1, ["ridge", "lstm", "garch", "coincast"]),
}

FOLLOWERS: list[Callable[[pd.Series], pd.Series]] = [
    lambda moves: moves,
    lambda moves: moves.shift(),
    lambda moves: moves.rolling(7).sum(),
    lambda moves: moves.ewm(halflife=30).mean(),
    lambda moves: moves.abs().ewm(halflife=5).mean(),
    lambda moves: moves.cumsum(),
    lambda moves: moves.clip(lower=0).ewm(span=27).mean() / moves.abs().ewm(span=27).mean(),
]


def follower_board(bars: pd.DataFrame, setting: str, number: int) -> pd.Series:
    generator = np.random.default_rng(number)
    score = FOLLOWERS[number % len(FOLLOWERS)](np.log(bars["close"]).diff())
    feed = (score / score.std() + generator.choice([0.1, 1]) * generator.normal(size=len(bars))).to_frame("score")
    own = OwnFiles({"prices": bars, "posts": None, "sentiment": feed}, {"prices": {}, "sentiment": {}}, None).dataset()
    return _alarms(find_suite(None, _overrides(bars, setting), own), setting)


def table(boards: int) -> Table:
    for setting in SETTINGS:
        alarms = pd.concat(on_all_cores(setting, partial(_on_real_prices, setting), range(boards)))
        yield {
            "Targets": setting,
            **{f"Alarms, {loss} loss": share(own) for loss, own in alarms.groupby("loss", sort=False)},
        }


def catalog(_boards: int) -> Table:
    names = [name for name in settings.named_files("datasets") if not find_dataset(name).spec.simulate]
    for setting in SETTINGS:
        alarms = on_all_cores(setting, partial(_of_catalog, setting), names)
        found = [name for name, own in zip(names, alarms, strict=True) if own.any()]
        yield {"Targets": setting, "Datasets": len(names), "With an alarm": ", ".join(found) or "none"}


def _on_real_prices(setting: str, number: int) -> pd.Series:
    """1,600 days, which start later for each board."""
    return follower_board(real_bars(number % 2).iloc[7 * number % 1500 :][:1600], setting, number)


def _of_catalog(setting: str, name: str) -> pd.Series:
    suite = find_suite(name, _overrides(load_prices(find_dataset(name)).bars, setting))
    return _alarms(replace(suite, expected_leaks=frozenset({("*", "same-day")})), setting)


def _overrides(bars: pd.DataFrame, setting: str) -> dict[str, object]:
    targets, step, forecasters = SETTINGS[setting]
    test = targets if targets < 1 else bars.index[-targets].isoformat()
    return {"forecasters": forecasters, "trials": 0, "seeds": 1, "test": test, "horizon": step}


def _alarms(suite: Suite, setting: str) -> pd.Series:
    """By loss: whether any row is suspect, or leaked though that was not declared."""
    rows = judged(suite, [SETTINGS[setting][1]])
    alarms = is_suspect(rows) | ((rows["status"] == "leaked") & ~rows["leak_expected"])
    return alarms.groupby(rows["loss"], sort=False).any()
