"""When in the week a market trades, so that no forecast is for a bar that will never come."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from coinbench.base.intervals import DAY, length
from coinbench.plugins.history import History

WEEK = 7 * DAY
# A time of the week is shut if it came round at least this often, and next to never had a bar.
FEWEST_WEEKS, LARGEST_SHARE = 2, 0.02

IsOpen = Callable[[pd.DatetimeIndex], np.ndarray]


def opening_hours(history: History) -> IsOpen:
    weeks = history.observed.groupby(_time_of_week(history.bars.index)).agg(["size", "mean"])
    is_shut = (weeks["size"] >= FEWEST_WEEKS) & (weeks["mean"] <= LARGEST_SHARE) & (length(history.interval) < WEEK)
    return lambda times: np.asarray(~_time_of_week(times).isin(weeks.index[is_shut]))


def up_to_the_next_opening(history: History, is_open: IsOpen) -> History:
    """Filled as in the backtest, where a stock's Monday is one step from a Sunday that has Friday's price."""
    coming = pd.date_range(history.close_time(-1), history.close_time(-1) + WEEK, freq=history.interval, unit="us")
    times = history.bars.index.append(coming[: is_open(coming).argmax()])
    sentiment = None if history.sentiment is None else history.sentiment.reindex(times, method="ffill")
    bars, observed = history.bars.reindex(times, method="ffill"), history.observed.reindex(times, fill_value=False)
    return History(bars, observed, history.interval, sentiment)


def _time_of_week(times: pd.DatetimeIndex) -> pd.TimedeltaIndex:
    return times - times.normalize() + pd.to_timedelta(times.day_of_week, unit="D")
