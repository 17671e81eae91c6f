"""Trailing estimates of how busy each hour and weekday is. The pattern drifts over the years."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd

from coinbench import History

HOUR, DAY, WEEK = pd.Timedelta(hours=1), pd.Timedelta(days=1), pd.Timedelta(weeks=1)
HALF_LIFE_IN_VISITS = 40
# A slot's estimate counts by half after this many visits.
DOUBTED_VISITS = 8


@dataclass(frozen=True)
class Cycle:
    slot_of: Callable[[pd.DatetimeIndex], pd.Index]
    slot_length: pd.Timedelta
    needs_bars_under: pd.Timedelta


CYCLES = (
    Cycle(lambda times: times.hour, HOUR, DAY),
    Cycle(lambda times: times.day_of_week, DAY, WEEK),
    Cycle(lambda times: 24 * times.day_of_week + times.hour, HOUR, DAY),
)


class CalendarEffects:
    def __init__(self, log_size: pd.Series, history: History) -> None:
        self.times = history.bars.index
        self.interval = history.close_time(0) - self.times[0]
        excess = log_size - log_size.ewm(halflife=max(DAY / self.interval, 7), ignore_na=True).mean()
        self.effects = {
            cycle: self._trailing_effects(cycle, excess.reset_index(drop=True))
            for cycle in CYCLES
            if self.interval < cycle.needs_bars_under
        }

    def ahead(self) -> Iterator[np.ndarray]:
        """Step by step: for each bar and cycle, the mean effect of the slots up to that step, as known at that bar."""
        total = np.zeros((len(self.times), len(self.effects)))
        for step in count(1):
            for column, (cycle, effects) in enumerate(self.effects.items()):
                wanted = effects[["row"]].assign(slot=cycle.slot_of(self.times + step * self.interval))
                total[:, column] += pd.merge_asof(wanted, effects, on="row", by="slot")["effect"].fillna(0).to_numpy()
            yield total / step

    def _trailing_effects(self, cycle: Cycle, excess: pd.Series) -> pd.DataFrame:
        """For each bar, the mean excess in its own slot so far."""
        slots, bars_a_visit = np.asarray(cycle.slot_of(self.times)), max(cycle.slot_length / self.interval, 1)
        mean = excess.groupby(slots).ewm(halflife=HALF_LIFE_IN_VISITS * bars_a_visit, ignore_na=True).mean()
        visits = excess.notna().groupby(slots).cumsum() / bars_a_visit
        effect = mean.droplevel(0).sort_index() * visits / (visits + DOUBTED_VISITS)
        return pd.DataFrame({"row": excess.index, "slot": slots, "effect": effect})
