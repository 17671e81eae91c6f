"""A look at one file of prices or posts, as a run would read it."""

from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from coinbench import settings
from coinbench.config import validate
from coinbench.data.dataset import load_prices
from coinbench.data.feeds import load_posts
from coinbench.data.spec import DatasetFile, DatasetSpec, PostsSpec, find_dataset
from coinbench.history import PRICE_COLUMNS
from coinbench.intervals import DAY, length
from coinbench.read.options import naming_settings
from coinbench.read.prices import Prices
from coinbench.read.resample import bar_opens
from coinbench.sentiment.summarise import summarise

SPIKE_IN_TYPICAL_MOVES = 15

Given: TypeAlias = settings.PathLike | pd.DataFrame | pd.Series


def read_prices(prices: Given, **keys: Any) -> pd.DataFrame:
    """The bars of a file, a folder, a DataFrame or a dataset, oldest first. `keys` are those of a dataset file."""
    return inspect_prices(prices, keys)[1].bars


def score_posts(posts: settings.PathLike | pd.DataFrame, *, jobs: int | None = None, **keys: Any) -> pd.DataFrame:
    """One row for each UTC day that has posts. `keys` are those of a dataset's sentiment source."""
    spec = validate(PostsSpec, {"posts": posts, **keys}, "option")
    with naming_settings(table="sentiment.NAME"):
        scored = load_posts(spec, Path(), jobs).posts
    days = summarise(scored, bar_opens(pd.DatetimeIndex(scored["time"] + spec.delay), DAY), spec.most_liked)
    return days[spec.columns or list(days)]


def inspect_prices(prices: Given, keys: dict[str, Any]) -> tuple[DatasetFile, Prices]:
    name = "" if isinstance(prices, pd.DataFrame | pd.Series) else str(prices)
    if name.endswith(".toml") or (name and not Path(name).exists() and not Path(name).suffix):
        file = find_dataset(name, overrides=keys)
    else:
        file = DatasetFile(name, validate(DatasetSpec, {"prices": prices, **keys}, "option"))
    with naming_settings():
        return file, load_prices(file)


def gaps(prices: Prices) -> pd.Series:
    """The number of bars missing in each gap, by the open of the first of them."""
    times = prices.bars.index
    missing = pd.Series(np.round((times[1:] - times[:-1]) / length(prices.interval)) - 1, times[:-1] + prices.interval)
    return missing[missing > 0].astype(int)


def suspicious(prices: Prices) -> dict[str, pd.DatetimeIndex]:
    """Bars that are kept but deserve a look, by cause."""
    bars = prices.bars
    ends, move = bars[["open", "close"]], np.log(bars["close"]).diff()
    far = SPIKE_IN_TYPICAL_MOVES * move.abs().where(move != 0).median()
    marks = {
        "high or low inside open to close": (bars["high"] < ends.max(axis=1)) | (bars["low"] > ends.min(axis=1)),
        "a spike that the next bar undoes": (move.abs() > far) & ((move + move.shift(-1)).abs() < move.abs() / 4),
        "the close triples, or falls by two thirds": move.abs() > np.log(3),
        "the same prices as the bar before": bars[PRICE_COLUMNS].diff().fillna(0).eq(0).all(axis=1) & move.notna(),
        "no volume": bars["volume"] == 0,
    }
    return {cause: bars.index[marked] for cause, marked in marks.items() if marked.any()}
