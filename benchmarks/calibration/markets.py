"""Markets in which the truth is known, made from real or simulated bars."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from coinbench.data.simulate import simulate
from coinbench.data.spec import Simulation
from trials import real_bars

FIRST_TARGET = "2021-01-01"
PRICES = ["open", "high", "low", "close"]

Coins = Callable[[int], list[pd.DataFrame]]
"""The bars of two coins, for a market's number."""
Feed = Callable[[pd.Series, np.random.Generator], np.ndarray]
"""From each bar's log return."""


def shapes(bars: pd.DataFrame) -> pd.DataFrame:
    """Each bar's prices as log changes from the close before."""
    return np.log(bars[PRICES].div(bars["close"].shift().fillna(bars["open"]), axis=0)).join(bars["volume"])


def chained(moves: pd.DataFrame) -> pd.DataFrame:
    """The reverse of `shapes`."""
    before = moves["close"].cumsum().shift(fill_value=0)
    return (100 * np.exp(moves[PRICES].add(before, axis=0))).join(moves["volume"])


def random_signs(number: int) -> list[pd.DataFrame]:
    """BTC and ETH, with the same days turned upside down in both. The sizes and the correlation stay real."""
    flipped, coins = np.random.default_rng([1, number]).random(len(real_bars(0))) < 0.5, []
    for moves in (shapes(real_bars(coin)) for coin in (0, 1)):
        moves.loc[flipped, PRICES] = -moves.loc[flipped, ["open", "low", "high", "close"]].to_numpy()
        coins.append(chained(moves))
    return coins


def shuffled(number: int) -> list[pd.DataFrame]:
    """The same with the days in a random order, so that not even the size of a move can be forecast."""
    order = np.random.default_rng([2, number]).permutation(len(real_bars(0)))
    return [chained(shapes(bars).iloc[order].set_axis(bars.index)) for bars in random_signs(number)]


def simulated(number: int) -> list[pd.DataFrame]:
    """Student's t returns in clusters of volatility."""
    return [simulate(Simulation(days=2000, fat_tails=True, seed=2 * number + coin))[0] for coin in (0, 1)]


def unrelated(autocorrelation: float) -> Feed:
    def feed(returns: pd.Series, generator: np.random.Generator) -> np.ndarray:
        news = np.sqrt(1 - autocorrelation**2) * generator.normal(size=len(returns) + 500)
        return np.asarray(lfilter([1], [1, -autocorrelation], news)[500:])

    return feed


def _blurred(values: pd.Series, generator: np.random.Generator) -> np.ndarray:
    """As it is, or with some noise."""
    return np.asarray(values / values.std() + generator.choice([0, 0.5]) * generator.normal(size=len(values)))


def _trailing_return(returns: pd.Series, generator: np.random.Generator) -> np.ndarray:
    return _blurred(returns.rolling(generator.choice([2, 7, 30, 90]), min_periods=1).sum(), generator)


def _trailing_volatility(returns: pd.Series, generator: np.random.Generator) -> np.ndarray:
    return _blurred(np.sqrt((returns**2).rolling(generator.choice([5, 14, 30]), min_periods=1).mean()), generator)


FEEDS: dict[str, Feed] = {
    "white noise": unrelated(0),
    "autocorrelation 0.9": unrelated(0.9),
    "autocorrelation 0.99": unrelated(0.99),
    "trailing return": _trailing_return,
    "trailing volatility": _trailing_volatility,
    "drawdown": lambda returns, _: np.asarray(returns.cumsum() - returns.cumsum().cummax()),
    "price over its average": lambda returns, _: np.asarray(returns.cumsum() - returns.cumsum().rolling(365, 1).mean()),
    "random walk": lambda returns, generator: generator.normal(size=len(returns)).cumsum(),
}


def with_effect(bars: pd.DataFrame, feed: np.ndarray, gain: float) -> pd.DataFrame:
    """Adds the feed to the next returns, so that knowing it lowers the test period's RMSE by `gain`."""
    moves = shapes(bars)
    effect = np.sqrt(np.mean(moves.loc[FIRST_TARGET:, "close"] ** 2) * ((1 - gain) ** -2 - 1)) * np.append(0, feed[:-1])
    moves["close"] += effect
    moves["high"], moves["low"] = moves["high"] + effect.clip(min=0), moves["low"] + effect.clip(max=0)
    return chained(moves)


def write_dataset(folder: Path, name: str, bars: pd.DataFrame, feed: np.ndarray | None) -> str:
    """It is marked as checked, so that no false win can hide behind `suspect`."""
    bars.to_parquet(folder / f"{name}.parquet")
    text = f'prices = "{name}.parquet"\nchecked = true\n'
    if feed is not None:
        pd.DataFrame({"score": feed}, bars.index).to_parquet(folder / f"{name}-feed.parquet")
        text += f'sentiment.feed = {{ series = "{name}-feed.parquet", columns = ["score"] }}\n'
    (folder / f"{name}.toml").write_text(text)
    return str(folder / f"{name}.toml")
