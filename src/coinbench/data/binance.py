"""Keeps a local copy of a symbol's bars from Binance's public archive."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from coinbench import settings
from coinbench.atomic import write_whole
from coinbench.console import notice, plural
from coinbench.data.download import NoSuchFileError, download, in_parallel, mirrored
from coinbench.errors import InputError, unknown
from coinbench.export import to_csv
from coinbench.intervals import parse_interval, show_time
from coinbench.read.prices import PriceOptions, read_prices

ARCHIVE = "https://data.binance.vision/data/spot"
INTERVALS = ["1m", "3m", "5m", "15m", "30m", "1h", "2h", "4h", "6h", "8h", "12h", "1d"]
FIRST_MONTH = pd.Period("2017-07", "M")

DATASET_FILE = """\
description = "{symbol} spot bars of {interval} from Binance; `coinbench data fetch` brings them up to date"
source = "https://data.binance.vision"
terms = "CC BY-NC-SA 4.0"
weaknesses = ["Bars are missing where the exchange was down for maintenance."]

prices = "{prices}"
interval = "{interval}"
"""


@dataclass(frozen=True)
class _Archive:
    symbol: str
    interval: str

    @property
    def folder(self) -> Path:
        origin = hashlib.sha256(str(mirrored(ARCHIVE)).encode()).hexdigest()[:8]
        return settings.cache_folder() / "binance" / origin / self.symbol / self.interval

    def path(self, period: pd.Period) -> Path:
        return self.folder / f"{self.symbol}-{self.interval}-{period}.zip"

    def absence_note(self, period: pd.Period) -> Path:
        return self.path(period).with_suffix(".absent")

    def fetch(self, periods: list[pd.Period]) -> list[pd.Period]:
        """Those of the months or days that the archive has. Only the ones not seen before are asked for."""
        new = [period for period in periods if not (self.path(period).exists() or self.absence_note(period).exists())]
        in_parallel(self._download, new)
        found = [period for period in periods if self.path(period).exists()]
        # What is missing before a file that exists predates the listing, or is a true gap: it will not appear.
        for period in new:
            if found and period < found[0]:
                write_whole(self.absence_note(period), b"", "the cache")
        return found

    def _download(self, period: pd.Period) -> None:
        path, kind = self.path(period), "daily" if period.freqstr == "D" else "monthly"
        url, sibling = (
            f"{ARCHIVE}/{kind}/klines/{self.symbol}/{self.interval}/{path.name}",
            path.with_suffix(".CHECKSUM"),
        )
        with suppress(NoSuchFileError):
            download(f"{url}.CHECKSUM", sibling, None)
            download(url, path, sibling.read_bytes()[:64].decode(errors="replace").lower())


def fetch_symbol(symbol: str, interval: str, folder: Path, start: pd.Timestamp | None = None) -> Path:
    """Writes or extends `SYMBOL-INTERVAL.csv` in `folder`, and returns the dataset file beside it."""
    symbol, interval = re.sub(r"[-/_ ]", "", symbol).upper(), interval.lower() if interval != "1M" else interval
    if not re.fullmatch(r"[A-Z0-9]{2,30}", symbol):
        raise InputError(f"{symbol!r} is not a Binance symbol, such as BTCUSDT")
    if interval not in INTERVALS:
        raise InputError(f"--interval: {unknown('interval', interval, INTERVALS)}")
    dataset = folder / f"{symbol.lower()}-{interval}.toml"
    prices = dataset.with_suffix(".csv")
    if (dataset.exists() or prices.exists()) and not (dataset.exists() and b"binance.vision" in dataset.read_bytes()):
        raise InputError(f"{dataset if dataset.exists() else prices}: not from `data fetch`; choose another --output")

    notice(f"Fetching {symbol} {interval} from Binance's archive")
    archive = _Archive(symbol, interval)
    periods = _available(archive, FIRST_MONTH if start is None else pd.Period(start.tz_localize(None), "M"))
    if not periods:
        raise InputError(f"Binance's archive has no {interval} bars for {symbol}; a symbol is a pair, such as BTCUSDT")
    bars = read_prices(
        [archive.path(period) for period in periods], PriceOptions(), parse_interval(interval), start
    ).bars
    earlier = read_prices([prices], PriceOptions(), parse_interval(interval)).bars if prices.exists() else bars[:0]
    bars = pd.concat([earlier.drop(bars.index, errors="ignore"), bars]).sort_index()

    if not dataset.exists():
        write_whole(dataset, DATASET_FILE.format(symbol=symbol, interval=interval, prices=prices.name).encode(), "it")
    write_whole(prices, to_csv(bars.reset_index()).encode(), "it")
    span = f"{show_time(bars.index[0])} to {show_time(bars.index[-1])}"
    notice(f"{prices}: {plural(len(bars), 'bar')} from {span}, {len(bars) - len(earlier):,} of them new")
    return dataset


def _available(archive: _Archive, first: pd.Period) -> list[pd.Period]:
    """The monthly files, and after the last of them the daily ones."""
    today = pd.Period(pd.Timestamp.now("UTC").tz_localize(None), "D")
    this_month = today.asfreq("M")
    periods = archive.fetch(list(pd.period_range(max(first, FIRST_MONTH), this_month - 1)))
    month = periods[-1] + 1 if periods else max(first, this_month - 1)
    while month <= this_month:
        days = archive.fetch(list(pd.period_range(month.asfreq("D", "start"), min(month.asfreq("D"), today - 1))))
        periods += days
        # After an empty month, only the latest two can have days that are not in a monthly file yet.
        month = month + 1 if days else max(month + 1, this_month - 1)
    return periods
