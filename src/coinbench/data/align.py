"""Lines bars and sentiment up on one even grid, so that each row holds only what was known at its close."""

import numpy as np
import pandas as pd

from coinbench.errors import InputError
from coinbench.history import History
from coinbench.intervals import DAY, Interval, length, show_interval, show_time
from coinbench.sentiment.summarise import summarise

MAX_BARS = 10_000_000
# By default a value is carried for two of its periods, but at least this long.
LEAST_MAX_AGE = 3 * DAY


def fill_gaps(bars: pd.DataFrame, interval: Interval, name: str) -> History:
    first, last = bars.index[0], bars.index[-1]
    if (last - first) / length(interval) > MAX_BARS:
        span = f"{show_time(first)} to {show_time(last)} makes over {MAX_BARS:,} bars of {show_interval(interval)}"
        raise InputError(f"{name}: {span}, which is the limit; set a longer interval, or start and end")
    grid = pd.date_range(first, last, freq=interval, name="time", unit="us")
    filled = bars.reindex(grid)
    return History(filled.ffill(), filled["close"].notna().rename("observed"), interval)


def join_series(
    history: History, rows: pd.DataFrame, ends: pd.Series, delay: pd.Timedelta, max_age: pd.Timedelta | None
) -> pd.DataFrame:
    """For each bar, the mean of the rows that became known during it, or else the last value if still fresh.

    `ends` says, by stamp, when each row's period ends.
    """
    ends = ends[rows.index]
    known = pd.DatetimeIndex(ends + delay)
    expiry = known + ((2 * (ends - rows.index)).clip(lower=LEAST_MAX_AGE).to_numpy() if max_age is None else max_age)
    opens, closes = history.bars.index, history.bars.index + history.interval

    joined = {}
    for column in rows:
        dated = pd.DataFrame({"value": rows[column].to_numpy(), "expiry": expiry}, known).dropna()
        dated = dated.sort_index(kind="stable")
        latest = dated.groupby(level=0).last().reindex(closes, method="ffill")
        recent = dated["value"][dated.index > opens[0]]
        fresh = recent.groupby(closes.searchsorted(recent.index)).mean().reindex(range(len(closes)))
        joined[column] = np.where(fresh.notna(), fresh, latest["value"].where(latest["expiry"] >= closes))
    return pd.DataFrame(joined, opens)


def join_posts(
    history: History, posts: pd.DataFrame, delay: pd.Timedelta, max_age: pd.Timedelta | None, most_liked: int | None
) -> pd.DataFrame:
    """For each bar, its posts summed up. A bar with none counts 0 posts and keeps the last scores while fresh."""
    opens, known = history.bars.index, pd.DatetimeIndex(posts["time"] + delay)
    inside = (known >= opens[0]) & (known < history.close_time(-1))
    own = summarise(posts[inside], opens[opens.searchsorted(known[inside], side="right") - 1], most_liked)
    max_age = max(LEAST_MAX_AGE, 2 * length(history.interval)) if max_age is None else max_age
    joined = own.astype(float).reindex(opens, method="ffill", tolerance=max_age)
    return joined.assign(posts=joined["posts"].where(opens.isin(own.index) | joined["posts"].isna(), 0.0))
