"""Lengths of time as users write them, and moments as users read them."""

import re
from contextlib import suppress
from datetime import date
from typing import Any, TypeAlias

import pandas as pd

# Months differ in length, so they are calendar offsets. Either kind can be added to a time.
Interval: TypeAlias = pd.Timedelta | pd.DateOffset

DAY = pd.Timedelta(days=1)
MEAN_MONTH = 30.4375 * DAY
_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_SPELLING = re.compile(r"(-?\d{1,6})\s*(mo|month|w|wk|week|d|day|h|hr|hour|m|min|minute|s|sec|second)s?", re.I)


def parse_interval(text: Any) -> Interval:
    match = _SPELLING.fullmatch(text.strip()) if isinstance(text, str) else None
    if match is None:
        raise ValueError(f'should be a length of time such as "15m", "2h", "1d", "1w" or "1mo", but is {text!r}')
    count, unit = int(match[1]), match[2]
    if unit == "M":
        raise ValueError(f'{text!r} could mean minutes or months; write "{count}m" or "{count}mo"')
    if unit.lower().startswith("mo"):
        return pd.DateOffset(months=count)
    return pd.Timedelta(seconds=count * _SECONDS[unit[0].lower()])


def parse_moment(given: Any) -> pd.Timestamp:
    """An ISO date or time, in UTC unless it has an offset."""
    if isinstance(given, date) or (isinstance(given, str) and re.match(r"\d{4}[-/]\d\d?[-/]\d", given.strip())):
        with suppress(ValueError):
            return pd.to_datetime(given, utc=True).as_unit("us")
    raise ValueError(f'should be a date such as "2021-01-31", but is {given!r}')


def moment_after(given: Any) -> pd.Timestamp:
    """An inclusive end as an exclusive one. A date includes its whole day."""
    is_whole_day = type(given) is date or (isinstance(given, str) and len(given.strip()) <= len("2024-01-31"))
    return parse_moment(given) + (DAY if is_whole_day else pd.Timedelta(microseconds=1))


def length(interval: Interval) -> pd.Timedelta:
    """A length that can be compared: a month counts as the mean month."""
    return interval if isinstance(interval, pd.Timedelta) else interval.months * MEAN_MONTH


def show_interval(interval: Interval) -> str:
    if isinstance(interval, pd.DateOffset):
        return f"{interval.months}mo"
    seconds = interval.total_seconds()
    whole_units = (f"{seconds // size:.0f}{unit}" for unit, size in _SECONDS.items() if seconds % size == 0)
    return next(whole_units, f"{seconds}s")


def show_time(time: pd.Timestamp) -> str:
    return str(time.strftime("%Y-%m-%d %H:%M:%S")).removesuffix(":00").removesuffix(" 00:00")
