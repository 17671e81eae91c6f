"""Loads a dataset file into bars and sentiment sources."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from coinbench.console import notice
from coinbench.data.align import fill_gaps, join_posts, join_series
from coinbench.data.locations import Location, location_name, resolve
from coinbench.data.simulate import simulate
from coinbench.data.spec import SIMULATED_SOURCE, DatasetFile, PostsSpec, SeriesSpec
from coinbench.errors import InputError
from coinbench.history import NO_SENTIMENT, History
from coinbench.intervals import show_time
from coinbench.read.options import naming_settings
from coinbench.read.prices import Prices, read_prices
from coinbench.read.series import read_series
from coinbench.read.stamped import ReadLog
from coinbench.sentiment.scoring import ScoredPosts, score_posts
from coinbench.workers import available_cores


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    prices: History
    sentiment: dict[str, pd.DataFrame]
    simulated: bool = False
    origin: str = ""
    """Where the prices came from, for messages."""
    reference: str | None = None
    """Its name in the catalog, or else the path of its file."""
    too_early: frozenset[str] = frozenset()
    """The sentiment sources with a negative delay."""

    def history(self, sentiment: str) -> History:
        return self._histories[sentiment]

    @cached_property
    def _histories(self) -> dict[str, History]:
        with_each = {name: replace(self.prices, sentiment=table) for name, table in self.sentiment.items()}
        return {NO_SENTIMENT: self.prices, **with_each}


def load_dataset(file: DatasetFile, jobs: int | None = None) -> Dataset:
    spec, sources = file.spec, dict(file.spec.sentiment)
    if spec.simulate is not None:
        sources = {SIMULATED_SOURCE: SeriesSpec(series=simulate(spec.simulate)[1]), **sources}
    origin = str(file.path or location_name(_price_location(file), file.folder))
    with naming_settings("prices-"):
        prices = load_prices(file)
    history = fill_gaps(prices.bars, prices.interval, origin)

    sentiment = {}
    for name, source in sources.items():
        with naming_settings("sentiment-" if isinstance(source, SeriesSpec) else "posts-", f"sentiment.{name}"):
            if isinstance(source, SeriesSpec):
                sentiment[name] = _series_by_bar(source, file.folder, history)
            else:
                sentiment[name] = _posts_by_bar(source, file.folder, history, jobs)
    too_early = frozenset(name for name, source in sources.items() if source.delay < pd.Timedelta(0))
    return Dataset(file.name, history, sentiment, spec.simulate is not None, origin, file.reference, too_early)


def load_prices(file: DatasetFile) -> Prices:
    spec, location = file.spec, _price_location(file)
    prices = read_prices(resolve(location, file.folder), spec, spec.interval, spec.start, spec.end)
    _tell(location, file.folder, prices.log, prices.log.dropped_summary())
    return prices


def load_posts(spec: PostsSpec, folder: Path, jobs: int | None = None) -> ScoredPosts:
    name = location_name(spec.posts, folder)
    sources, scorer = resolve(spec.posts, folder), spec.make_scorer()
    scored = score_posts(sources, spec, scorer, f"{name} with {spec.scorer}", jobs or available_cores())
    _tell(spec.posts, folder, scored.log, "")
    notice(f"{name} with {spec.scorer}: {scored.summary()}")
    if spec.most_liked:
        if scored.posts["engagement"].isna().all():
            raise InputError(f"{name}: most_liked needs a column of likes or reposts, and there is none")
        notice(f"{name}: likes are counted long after a post, so most_liked is look-ahead that no audit can see")
    return scored


def _price_location(file: DatasetFile) -> Location:
    return file.spec.prices if file.spec.simulate is None else simulate(file.spec.simulate)[0]


def _series_by_bar(spec: SeriesSpec, folder: Path, history: History) -> pd.DataFrame:
    series = read_series(resolve(spec.series, folder), spec, spec.columns, spec.period)
    rows = series.rows
    if spec.all_zero_is_missing:
        rows = series.log.keep(rows, (rows.fillna(0) != 0).any(axis=1), "all zero")
    _tell(spec.series, folder, series.log, series.log.dropped_summary())
    joined = join_series(history, rows, series.ends, spec.delay, spec.max_age)
    if len(rows) and joined.isna().all(axis=None):
        first, last = map(show_time, rows.index[[0, -1]])
        bars = f"{show_time(history.bars.index[0])} to {show_time(history.close_time(-1))}"
        cause = f"the series runs from {first} to {last}, and does not overlap the prices, which run from {bars}"
        raise InputError(f"{location_name(spec.series, folder)}: {cause}")
    return joined


def _posts_by_bar(spec: PostsSpec, folder: Path, history: History, jobs: int | None) -> pd.DataFrame:
    posts = load_posts(spec, folder, jobs).posts
    joined = join_posts(history, posts, spec.delay, spec.max_age, spec.most_liked)
    if joined["posts"].isna().all():
        first, last = map(show_time, posts["time"].iloc[[0, -1]])
        bars = f"{show_time(history.bars.index[0])} to {show_time(history.close_time(-1))}"
        cause = f"the posts run from {first} to {last}, and do not overlap the prices, which run from {bars}"
        raise InputError(f"{location_name(spec.posts, folder)}: {cause}")
    return joined[spec.columns or list(joined)]


def _tell(location: Location, folder: Path, log: ReadLog, dropped: str) -> None:
    """A catalog entry states its files' faults itself, so only users' files get notices."""
    if isinstance(location, Path | pd.DataFrame):
        if log.assumed_utc:
            notice(f"{location_name(location, folder)}: the times have no zone, so they are read as UTC")
        if dropped:
            notice(f"{location_name(location, folder)}: {dropped}")
