"""Turns wall-clock times and their written zones into UTC."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from coinbench.errors import InputError
from coinbench.read.options import UndecidedError

_HOURS_FROM_UTC = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3},
    **{"SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
}
_AMBIGUOUS = {
    "IST": ("India, Ireland or Israel", "Asia/Kolkata"),
    "CST": ("the central US, China or Cuba", "America/Chicago"),
    "BST": ("Britain or Bangladesh", "Europe/London"),
    "AST": ("the Atlantic or Arabia", "America/Halifax"),
}


def offset(zone: str, timezone: str | None, year: int, place: str) -> pd.Timedelta:
    """How far a written zone, such as `+05:30` or `EST`, is ahead of UTC."""
    zone = zone.upper()
    if match := re.fullmatch(r"(?:UTC|GMT)?([-+])(\d{1,2})(?::?(\d\d))?", zone):
        if int(match[2]) > 14:
            raise InputError(f"{place}: {zone!r} is no offset from UTC")
        return pd.Timedelta(hours=int(match[2]), minutes=int(match[3] or 0)) * (-1 if match[1] == "-" else 1)
    for month in (1, 7) if timezone else ():
        local = datetime(year, month, 1, tzinfo=ZoneInfo(timezone or "UTC"))
        if local.tzname() == zone:
            return pd.Timedelta(local.utcoffset())
    if zone in _HOURS_FROM_UTC:
        return pd.Timedelta(hours=_HOURS_FROM_UTC[zone])
    regions, example = _AMBIGUOUS.get(zone, ("more than one region", "Europe/Paris"))
    cause = f"is not used in {timezone}" if timezone else f"could be the time of {regions}"
    raise UndecidedError(f"{place}: the zone {zone!r} {cause}", "timezone", example)


def localise(clock: pd.Series, timezone: str, evenly_spaced: bool) -> pd.Series:
    """Wall-clock times of a zone, as UTC without a zone."""
    # An hour repeats when the clocks go back. Bars pass through it twice; a post counts as the later one.
    earlier = np.zeros(len(clock), dtype=bool)
    if evenly_spaced and len(clock):
        earlier = clock.duplicated(keep="last" if clock.iloc[0] <= clock.iloc[-1] else "first").to_numpy()
    local = clock.dt.tz_localize(timezone, ambiguous=earlier, nonexistent="shift_forward")
    return local.dt.tz_convert("UTC").dt.tz_localize(None)
