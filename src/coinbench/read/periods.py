"""Works out when the period of each row of a series ends."""

from datetime import tzinfo

import pandas as pd

from coinbench.base.intervals import DAY, Interval, length
from coinbench.read.values.zones import localise

HOUR = pd.Timedelta(hours=1)
FURTHEST_AHEAD_OF_UTC = 14 * HOUR
# So many equal steps in a row are a longer period, and not gaps.
RUN_STEPS = 3
# Months, of 28 to 31 days, count as equal.
EQUAL_WITHIN = 1.12


def period_ends(stamps: pd.DatetimeIndex, period: Interval, zone: tzinfo | str | None) -> pd.Series:
    """By stamp. Days and months end on the calendar of the stamps' own zone."""
    starts = stamps.to_series()
    if length(period) < DAY:
        return starts + period
    # East of Greenwich a month starts on the last UTC day of the month before.
    ends = [starts + period, starts + FURTHEST_AHEAD_OF_UTC + period - FURTHEST_AHEAD_OF_UTC]
    if zone is not None:
        local_ends = starts.dt.tz_convert(zone).dt.tz_localize(None) + period
        ends.append(localise(local_ends, zone, evenly_spaced=False).dt.tz_localize("UTC"))
    latest, following = pd.concat(ends, axis=1).max(axis=1), starts.shift(-1)
    # Where the clocks change, the next row shows it even if the zone is not known.
    return latest.mask((following - latest).abs() == HOUR, following)


def with_longer_periods(ends: pd.Series, period: Interval) -> pd.Series:
    """Moves the ends of rows that cover more than the usual period, as in a series that is weekly and later daily."""
    starts = ends.index.to_series()
    steps = starts.shift(-1) - starts
    apart = ~(steps <= 1.5 * length(period))
    run = (~(steps / steps.shift()).between(1 / EQUAL_WITHIN, EQUAL_WITHIN)).cumsum()
    own = steps.where(apart & (run.groupby(run).transform("size") >= RUN_STEPS))
    # Next to such a run, a row before a gap or at the end of the file is taken to be as long.
    own = own.fillna(own.groupby((~apart).cumsum()).transform("max")).where(apart)
    return ends.mask(own.notna(), starts + own)
