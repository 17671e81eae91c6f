"""A look at one file of prices or posts, as a run would read it."""

from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from coinbench.base import settings
from coinbench.base.config import validate
from coinbench.base.intervals import DAY
from coinbench.data.dataset import load_prices
from coinbench.data.feeds import load_posts
from coinbench.data.spec import DatasetFile, DatasetSpec, PostsSpec, find_dataset
from coinbench.read.options import naming_settings
from coinbench.read.prices import Prices
from coinbench.read.resample import bar_opens
from coinbench.sentiment.summarise import summarise

Given: TypeAlias = settings.PathLike | pd.DataFrame | pd.Series


def read_prices(prices: Given, **keys: Any) -> pd.DataFrame:
    """Reads bars as a run would: open, high, low, close and volume by open time in UTC, oldest first.

    Args:
        prices: A file, a folder, a DataFrame, or a dataset by name or path.
        **keys: Keys of a dataset file, such as `interval="1d"`, `start`, `end`, `timezone` or `close_column`.
    """
    return inspect_prices(prices, keys)[1].bars


def score_posts(posts: settings.PathLike | pd.DataFrame, *, jobs: int | None = None, **keys: Any) -> pd.DataFrame:
    """Scores posts, and gives a row for each UTC day that has any: `posts`, `score`, `positive` and `negative`.

    Args:
        posts: A file, a folder or a DataFrame, with a time and a text for each post.
        jobs: How many worker processes. Default one for each core.
        **keys: Keys of a sentiment source, such as `scorer="textblob"`, `options`, `timezone` or `text_column`.
    """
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
