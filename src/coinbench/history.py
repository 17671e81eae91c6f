"""What a forecaster sees."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from coinbench.digest import digest
from coinbench.intervals import Interval

PRICE_COLUMNS = ["open", "high", "low", "close"]
BAR_COLUMNS = [*PRICE_COLUMNS, "volume"]
BAR_AGGREGATES = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}


@dataclass(frozen=True, eq=False)
class History:
    """Evenly spaced bars, stamped at their open in UTC, with what was known by the close of each."""

    bars: pd.DataFrame
    """open, high, low, close, volume. A column that the data lacks is NaN; the close never is."""
    observed: pd.Series
    """False where the data has no bar, and the bar before was carried forward."""
    interval: Interval
    sentiment: pd.DataFrame | None = None
    """On the same index as `bars`. NaN means missing, not neutral."""
    source: "History | None" = None
    """The other coin, up to the same moment. Given to `fit` of a forecaster that declares `uses_source`."""

    def __len__(self) -> int:
        return len(self.bars)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the values, whatever file they came from."""
        tables = [self.bars, self.observed.to_frame(), *([] if self.sentiment is None else [self.sentiment])]
        values = [table.astype(float).fillna(float("inf")).to_numpy().tobytes() for table in tables]
        times, names = self.bars.index.as_unit("us").asi8.tobytes(), [list(table) for table in tables]
        return digest(times, *values, names, self.source and self.source.fingerprint)[:16]

    def head(self, count: int) -> "History":
        """The first `count` bars."""
        return self._rows(slice(count))

    def tail(self, count: int) -> "History":
        """The last `count` bars."""
        return self._rows(slice(max(0, len(self) - count), None))

    def _rows(self, rows: slice) -> "History":
        sentiment = None if self.sentiment is None else self.sentiment.iloc[rows]
        return History(self.bars.iloc[rows], self.observed.iloc[rows], self.interval, sentiment)

    def closed_by(self, moment: pd.Timestamp) -> "History":
        """The bars that had closed at `moment`."""
        return self.head(int((self.bars.index + self.interval).searchsorted(moment, side="right")))

    def close_time(self, position: int) -> pd.Timestamp:
        return self.bars.index[position] + self.interval

    def copy(self) -> "History":
        """A history that shares no memory with this one."""
        return replace(
            self,
            bars=self.bars.copy(),
            observed=self.observed.copy(),
            sentiment=None if self.sentiment is None else self.sentiment.copy(),
            source=None if self.source is None else self.source.copy(),
        )
