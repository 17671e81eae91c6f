"""The stretches of a test period that get verdicts of their own."""

from dataclasses import dataclass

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


def periods_of(record: RunRecord) -> dict[str, Period]:
    """The suite's own, or else the calendar years, in order of time."""
    firsts, lasts = zip(*((own.first_target, own.last_target) for own in record.datasets.values()), strict=True)
    years = range(pd.Timestamp(min(firsts)).year, pd.Timestamp(max(lasts)).year + 1)
    spans = record.periods or {str(year): [f"{year}-01-01T00:00Z", f"{year + 1}-01-01T00:00Z"] for year in years}
    # Naming only the one good year makes no win easier.
    among = max(len(spans), len(years))
    periods = [Period(name, pd.Timestamp(start), pd.Timestamp(stop), among) for name, (start, stop) in spans.items()]
    return {period.name: period for period in sorted(periods, key=lambda period: period.start)}
