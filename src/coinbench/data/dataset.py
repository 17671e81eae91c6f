"""Loads a dataset file into bars and sentiment sources."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from coinbench.console import notice
from coinbench.data.align import fill_gaps, join_series
from coinbench.data.download import fetch
from coinbench.data.simulate import simulate
from coinbench.data.spec import DatasetFile, Remote, SeriesSpec
from coinbench.history import NO_SENTIMENT, History
from coinbench.read.files import files_in
from coinbench.read.options import naming_settings
from coinbench.read.prices import Prices, read_prices
from coinbench.read.series import read_series
from coinbench.read.sources import Source, source_name
from coinbench.read.stamped import ReadLog


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    prices: History
    sentiment: dict[str, pd.DataFrame]
    simulated: bool = False
    origin: str = ""
    """Where the prices came from, for messages."""

    def history(self, sentiment: str) -> History:
        return replace(self.prices, sentiment=None if sentiment == NO_SENTIMENT else self.sentiment[sentiment])

    def fingerprint(self, sentiment: str = NO_SENTIMENT) -> str:
        """A digest of the values that a cell sees, whatever file they came from."""
        history = self.history(sentiment)
        digest = hashlib.sha256(history.bars.index.as_unit("us").asi8.tobytes())
        for part in (history.bars, history.observed, history.sentiment):
            if part is not None:
                digest.update(part.astype(float).fillna(float("inf")).to_numpy().tobytes())
        return digest.hexdigest()[:16]


def load_dataset(file: DatasetFile) -> Dataset:
    spec, sources = file.spec, dict(file.spec.sentiment)
    if spec.simulate is not None:
        sources = {"simulated": SeriesSpec(series=simulate(spec.simulate)[1]), **sources}
    origin = str(file.path or source_name(_sources(file, spec.prices)[0]))
    prices = load_prices(file)
    history = fill_gaps(prices.bars, prices.interval, origin)
    sentiment = {name: _load_series(file, name, source, history) for name, source in sources.items()}
    return Dataset(file.name, history, sentiment, spec.simulate is not None, origin)


def load_prices(file: DatasetFile) -> Prices:
    spec = file.spec
    sources = _sources(file, spec.prices if spec.simulate is None else simulate(spec.simulate)[0])
    with naming_settings():
        prices = read_prices(sources, spec, spec.interval, spec.start, spec.end)
    _tell(sources[0], prices.log, spec.prices)
    return prices


def _load_series(file: DatasetFile, name: str, spec: SeriesSpec, history: History) -> pd.DataFrame:
    sources = _sources(file, spec.series)
    with naming_settings("sentiment-", f"sentiment.{name}"):
        series = read_series(sources, spec, spec.columns, spec.period)
    _tell(sources[0], series.log, spec.series)
    return join_series(history, series.rows, series.period, spec.delay, spec.max_age)


def _sources(file: DatasetFile, location: Path | Remote | pd.DataFrame | None) -> list[Source]:
    if isinstance(location, Remote):
        return [fetch(location.url, location.sha256)]
    if isinstance(location, Path):
        return list(files_in(file.folder / location))
    return [location]


def _tell(source: Source, log: ReadLog, location: object) -> None:
    if isinstance(location, Remote):
        return
    if log.assumed_utc:
        notice(f"{source_name(source)}: the times have no zone, so they are read as UTC")
    if log.dropped:
        notice(f"{source_name(source)}: dropped {', '.join(f'{n:,} ({cause})' for cause, n in log.dropped.items())}")
