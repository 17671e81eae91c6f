"""The stretches of a test period that get verdicts of their own."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from coinbench.store.records import RunRecord


@dataclass(frozen=True)
class Period:
    name: str
    start: pd.Timestamp
    stop: pd.Timestamp
    """The first moment after it."""
    among: int
    """How many periods its verdicts allow for."""

    def holds(self, targets: pd.DatetimeIndex) -> np.ndarray:
        return np.asarray((targets >= self.start) & (targets < self.stop))


def calendar_years(record: RunRecord) -> list[Period]:
    times = [pd.Timestamp(time) for own in record.datasets.values() for time in (own.first_target, own.last_target)]
    starts = [pd.Timestamp(year, 1, 1, tz="UTC") for year in range(min(times).year, max(times).year + 2)]
    return [Period(str(start.year), start, stop, len(starts) - 1) for start, stop in pairwise(starts)]


def periods_of(record: RunRecord) -> dict[str, Period]:
    """The suite's own, or else the calendar years, in order of time."""
    years = calendar_years(record)
    # Naming only the one good year makes no win easier.
    among = max(len(record.periods), len(years))
    own = [
        Period(name, pd.Timestamp(start), pd.Timestamp(stop), among) for name, (start, stop) in record.periods.items()
    ]
    return {period.name: period for period in sorted(own or years, key=lambda period: period.start)}


def chances(period: Period | None) -> int:
    """How many times each row is tested. Each period is another chance of a false win."""
    return period.among if period else 1
