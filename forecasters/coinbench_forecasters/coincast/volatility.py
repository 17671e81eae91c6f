"""What the bars up to each origin say about the size of the next moves."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from coinbench import History
from coinbench_forecasters.coincast.calendar import CalendarEffects

# In bars.
USUAL_HALF_LIFE = 8
SIZE_HALF_LIVES = (2, 32, 256)
TREND_HALF_LIVES = (4, 32)
CHANNEL_WIDTHS = (6, 24, 96)

# A bar's range is about twice its move, and says more about the volatility than the move does.
RANGE_WEIGHT_IN_FEATURES, RANGE_WEIGHT_IN_TARGET = 0.75, 0.4


class Volatility:
    """A row for each bar, from that bar and earlier ones. Sizes are of log returns, and relative to the usual one."""

    def __init__(self, history: History, return_scale: float) -> None:
        bars, observed = history.bars, history.observed
        self.log_close, last_close = np.log(bars["close"]), bars["close"].shift()
        self.stale_bars = observed.groupby(observed.cumsum()).cumcount()
        # The move across a gap took several bars.
        per_bar = ((self.stale_bars.shift() + 1) ** -0.5).where(observed)
        self.moves = self.log_close.diff() * per_bar

        extremes = np.column_stack([bars["high"], bars["low"], bars["close"], last_close])
        half_range = np.log(np.nanmax(extremes, axis=1) / np.nanmin(extremes, axis=1)) / 2 * per_bar
        # Keeps the log finite where the price stands still.
        self.half_range = half_range + 0.05 * _average(half_range, 256) + 1e-3 * return_scale
        self.log_size = np.log(_blend(self.half_range, self.moves, RANGE_WEIGHT_IN_FEATURES))
        self.usual = np.exp(_average(self.log_size, USUAL_HALF_LIFE)).fillna(return_scale)

        self.calendar = CalendarEffects(self.log_size, history)
        self.state = np.column_stack([*self._levels(), *self._trends(), *self._channels()])

    def baseline(self, step: int) -> np.ndarray:
        """The size of the return over `step` bars if all stays as usual."""
        return np.asarray(self.usual * np.sqrt(self.stale_bars + step))

    def features(self) -> Iterator[np.ndarray]:
        """Step by step: why the return up to that step may be larger or smaller than its baseline."""
        for calendar in self.calendar.ahead():
            # Doubled, since their spread is small and the ridge would otherwise shrink them most.
            yield np.nan_to_num(np.column_stack([self.state, 2 * calendar])).clip(-3, 3)

    def target(self, step: int, returns: np.ndarray) -> np.ndarray:
        """For training only: the log size of the next `step` bars over the baseline."""
        half_range = self.half_range.rolling(step, min_periods=1).mean().shift(-step) / self.usual
        return np.asarray(np.log(_blend(half_range, returns / self.baseline(step), RANGE_WEIGHT_IN_TARGET)))

    @cached_property
    def latest_moves(self) -> np.ndarray:
        """The last two moves and the last few together, capped so that a crash counts as one large move."""
        moves = (self.moves / self.usual).clip(-4, 4).fillna(0)
        return np.column_stack([moves, moves.shift(fill_value=0), 3 * _average(moves, 4)])

    def _levels(self) -> list[pd.Series]:
        sizes = [self.log_size, *(_average(self.log_size, life) for life in SIZE_HALF_LIVES)]
        return [size - np.log(self.usual) for size in sizes]

    def _trends(self) -> list[pd.Series]:
        """How far the price is from its own average, in either direction."""
        return [self._stretch(self.log_close - _average(self.log_close, life), life) for life in TREND_HALF_LIVES]

    def _channels(self) -> list[pd.Series]:
        windows = {width: self.log_close.rolling(width, min_periods=1) for width in CHANNEL_WIDTHS}
        return [self._stretch(window.max() - window.min(), width) for width, window in windows.items()]

    def _stretch(self, distance: pd.Series, bars: int) -> pd.Series:
        """A distance beside that which a random walk covers in as many bars."""
        return np.log1p(distance.abs() / self.usual / np.sqrt(bars)) / 2


def _average(values: pd.Series, half_life: float) -> pd.Series:
    return values.ewm(halflife=half_life, ignore_na=True).mean()


def _blend(half_range: pd.Series, move: pd.Series | np.ndarray, range_weight: float) -> pd.Series:
    return range_weight * half_range + (1 - range_weight) * np.abs(move)
