"""How often a board shows a win where there is nothing to find."""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import markets
from coinbench import Forecaster, History
from coinbench.judge.leaderboard import build_leaderboard
from coinbench.judge.periods import periods_of
from coinbench.judge.pooled import build_overall
from coinbench.plan.suite import find_suite
from coinbench.plugins.losses import LOSSES
from trials import Table, evaluated, on_all_cores

STEPS = (1, 5, 30)
WINS = ["better", "signal", "helps"]
AS_QUICK = {"test": markets.FIRST_TARGET, "refit_every": "730d"}
# `timid` barely leaves naive, so it is the row most likely to win by chance.
PARAMS = {"timid": {"forecaster": "ridge", "alpha": 1e5}, "lstm": {"window": 8, "hidden": 16}}
# `brittle` has large, offsetting weights, which a placebo can throw far off.
PARAMS["brittle"] = {"forecaster": "ridge", "alpha": 0}


class Reverter(Forecaster):
    """Part of the way back to a moving average."""

    deterministic = True

    def predict_many(self, history: History, origins: np.ndarray, horizon: int) -> np.ndarray:
        closes = np.log(history.bars["close"])
        gap = (closes.rolling(100, min_periods=1).mean() - closes).to_numpy()[origins, None]
        return np.asarray(np.exp(closes.to_numpy()[origins, None] + 0.002 * gap * np.arange(1, horizon + 1)))


@dataclass(frozen=True)
class Experiment:
    coins: markets.Coins
    forecasters: list[Any]
    feeds: list[str]
    """The markets take these in turn."""
    settings: dict[str, str] = field(default_factory=dict)
    true_wins: tuple[str, ...] = ()
    """Where the size of the move can be forecast, a model of quantiles is truly better than naive."""


_ALL, _SLOW, _INDICATORS = list(markets.FEEDS)[:5], ["autocorrelation 0.99"], list(markets.FEEDS)[5:]
_MIXED, _PINBALL = ["ridge", "timid", "lstm"], AS_QUICK | {"loss": "pinball"}
EXPERIMENTS = {
    "random signs, mixed board": Experiment(markets.random_signs, _MIXED, _ALL, AS_QUICK),
    "simulated, mixed board": Experiment(markets.simulated, _MIXED, _ALL),
    "random signs, lstm on pinball": Experiment(markets.random_signs, ["lstm"], _ALL, _PINBALL, ("better",)),
    "shuffled, models of quantiles": Experiment(markets.shuffled, ["lstm", "garch", "har"], [], _PINBALL),
    "random signs, lone reverter": Experiment(markets.random_signs, [Reverter], [], AS_QUICK),
    "random signs, lone ridge, slow feed": Experiment(markets.random_signs, ["ridge"], _SLOW, AS_QUICK),
    "random signs, lone least squares": Experiment(markets.random_signs, ["brittle"], _INDICATORS, AS_QUICK),
}


def wins_in_market(name: str, number: int) -> pd.DataFrame:
    """For each board of a market's two coins, and for their pool: whether it shows each kind of win."""
    experiment, generator = EXPERIMENTS[name], np.random.default_rng([3, number])
    feed = markets.FEEDS[experiment.feeds[number % len(experiment.feeds)]] if experiment.feeds else None
    with tempfile.TemporaryDirectory() as folder:
        datasets = [
            markets.write_dataset(
                Path(folder), f"coin{coin}", bars, feed and feed(markets.shapes(bars)["close"], generator)
            )
            for coin, bars in enumerate(experiment.coins(number))
        ]
        settings = {
            "datasets": datasets,
            "forecasters": experiment.forecasters,
            "params": PARAMS,
            **experiment.settings,
        }
        run, boards = evaluated(find_suite(None, settings | {"horizon": max(STEPS), "trials": 0, "seeds": 1}), STEPS)
        parts = [own for board in boards for span in periods_of(run.record).values() if (own := board.during(span))]
        tables = []
        for loss in [run.record.loss] if run.record.loss.needs_quantiles else LOSSES.values():
            whole, by_period = (build_leaderboard(run, own, "naive", loss) for own in (boards, parts))
            pooled = build_overall(run.record, boards, whole, {}, "naive", loss).assign(dataset="both")
            scopes = {"whole": whole, "periods": by_period, "pooled": pooled}
            tables += [rows.assign(scope=scope, loss=loss.name) for scope, rows in scopes.items()]
    rows = pd.concat(tables, ignore_index=True).dropna(subset="verdict")
    rows = rows.assign(better=rows["verdict"] == "better", helps=rows["sentiment_verdict"] == "helps")
    return rows.groupby(["loss", "scope", "horizon", "dataset"], sort=False)[WINS].any().reset_index()


def table(boards: int, only: str = "") -> Table:
    for name in (name for name in EXPERIMENTS if re.search(only, name)):
        wins = pd.concat(on_all_cores(name, partial(wins_in_market, name), range(boards // 2)))
        for (loss, scope), own in wins.groupby(["loss", "scope"], sort=False):
            yield {"Markets": name, "Loss": loss, "Verdicts": scope, **dict(_shares(own, EXPERIMENTS[name]))}


def _shares(wins: pd.DataFrame, experiment: Experiment) -> Iterator[tuple[str, str]]:
    by_step = wins.groupby("horizon")[WINS].mean()
    for win in WINS:
        is_measured = win not in experiment.true_wins and (win != "helps" or experiment.feeds)
        yield f"`{win}`, %", ", ".join(f"{100 * share:.1f}" for share in by_step[win]) if is_measured else ""
