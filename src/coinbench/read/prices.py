"""Reads price bars from any vendor's layout."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from coinbench.base.errors import InputError
from coinbench.base.intervals import Interval, length, show_interval, show_time
from coinbench.plugins.history import BAR_COLUMNS, PRICE_COLUMNS
from coinbench.read import names
from coinbench.read.bar_checks import is_out_of_order
from coinbench.read.bar_columns import assumed_columns, named_columns
from coinbench.read.formats.sources import Source, source_name
from coinbench.read.options import ReadOptions, UndecidedError
from coinbench.read.resample import is_multiple, on_grid, resample
from coinbench.read.stamped import PLACE, ReadLog, place, read_each, spacing, stamped_rows, without_repeats
from coinbench.read.table import Table
from coinbench.read.values.time_columns import find_stamps

MINUTE = pd.Timedelta(minutes=1)


class PriceOptions(ReadOptions):
    open_column: str | None = None
    high_column: str | None = None
    low_column: str | None = None
    close_column: str | None = None
    volume_column: str | None = None
    stamp: Literal["open", "close"] | None = None
    """Which end of its bar a row's time marks."""

    def chosen_columns(self) -> dict[str, str]:
        return {role: column for role in BAR_COLUMNS if (column := getattr(self, f"{role}_column"))}


@dataclass(frozen=True, eq=False)
class Prices:
    bars: pd.DataFrame
    """The observed bars, oldest first, stamped at their open in UTC."""
    interval: Interval
    log: ReadLog
    as_read: pd.DataFrame
    """The same span of the file's own bars, before any resampling, stamped at their close."""


def read_prices(
    sources: Sequence[Source],
    options: PriceOptions,
    interval: Interval | None = None,
    start: pd.Timestamp | None = None,
    stop: pd.Timestamp | None = None,
) -> Prices:
    """The bars that open from `start` to before `stop`, resampled to `interval`."""
    name = source_name(sources[0])
    vocabulary = [*options.chosen_columns().values(), *(known for role in names.BAR.values() for known in role)]
    parts, log = read_each(sources, vocabulary, options, _read_file)
    rows = without_repeats(pd.concat([part for part, _ in parts]), log, "bar")
    own_interval = spacing(rows.index) if len(rows) > 1 else interval
    if own_interval is None or rows.empty:
        raise InputError(f"{name}: fewer than two bars have a close")
    if options.stamp != "open":
        rows = _stamped_at_open(rows, own_interval, options.stamp or parts[0][1])
    if interval is not None:
        _refuse_misfit(name, rows, own_interval, interval)
    whole_span = f"{show_time(rows.index[0])} to {show_time(rows.index[-1])}"
    _refuse_non_positive(_between(rows, start, stop))
    bars = _between(_evenly_spaced(rows, own_interval, interval, log), start, stop)
    interval = own_interval if interval is None else interval
    if len(bars) and bars.index[-1] <= pd.Timestamp.now("UTC") < bars.index[-1] + interval:
        bars = bars.iloc[:-1]
        log.dropped["unfinished"] += 1
    if bars.empty:
        covered = "; ".join(filter(None, [f"the file covers {whole_span}", log.dropped_summary()]))
        raise InputError(f"{name}: no whole bar lies between start and end; {covered}")
    if length(interval) == length(own_interval):
        return Prices(bars, interval, log, bars.set_axis(bars.index + interval))
    fine = _between(rows, bars.index[0], bars.index[-1] + interval).drop(columns=PLACE)
    return Prices(bars, interval, log, fine.set_axis(fine.index + own_interval))


def _refuse_misfit(name: str, rows: pd.DataFrame, own_interval: Interval, wanted: Interval) -> None:
    start, asked = f"{name}: its bars are {show_interval(own_interval)} long", show_interval(wanted)
    if length(wanted) < length(own_interval):
        raise InputError(f"{start}, and cannot be split into {asked}")
    if not is_multiple(wanted, own_interval):
        # Rows that follow no grid have no length of their own to go by.
        with suppress(UndecidedError):
            on_grid(rows, own_interval, ReadLog())
            raise InputError(f"{start}, and {asked} is no multiple of that, so its closes would be out of date")


def _evenly_spaced(rows: pd.DataFrame, own_interval: Interval, wanted: Interval | None, log: ReadLog) -> pd.DataFrame:
    if wanted is None:
        return on_grid(rows, own_interval, log).drop(columns=PLACE)
    if length(wanted) == length(own_interval):
        with suppress(UndecidedError):
            return on_grid(rows, own_interval, log).drop(columns=PLACE)
    return resample(rows.drop(columns=PLACE), own_interval, wanted, log)


def _read_file(table: Table, options: PriceOptions, log: ReadLog) -> tuple[pd.DataFrame, str]:
    stamps = find_stamps(table, options, evenly_spaced=True)
    others = [column for column in table.columns if column not in stamps.columns]
    chosen = {role: names.named(others, column, table.name) for role, column in options.chosen_columns().items()}
    assumed = {} if table.has_header else assumed_columns(table, others, chosen)
    roles = named_columns(table, others, assumed | chosen)
    rows = stamped_rows(table, stamps, list(dict.fromkeys(roles.values())), options, log)
    rows = rows[PLACE].assign(**{role: rows[column] for role, column in roles.items()})
    rows = rows.reindex(columns=[*BAR_COLUMNS, *PLACE])
    if assumed and (misfits := is_out_of_order(rows)).mean() > 0.1:
        if "close" not in chosen:
            cause = "there is no header, and the columns are not time, open, high, low, close"
            raise UndecidedError(f"{place(rows[misfits].iloc[0])}: {cause}", "close_column", assumed["close"])
        rows[list(assumed)] = float("nan")
    stamp = "close" if names.plain(stamps.cells.name) in names.CLOSE_TIME else "open"
    return log.keep(rows, rows["close"].notna(), "no close"), stamp


def _stamped_at_open(rows: pd.DataFrame, interval: Interval, stamp: str) -> pd.DataFrame:
    # A stamp such as 23:59:59.999, 23:59 or 10:14 is the last moment of its bar. Zones differ by quarter hours.
    minutes = min(length(interval) // MINUTE, 15)
    in_last_second = minutes >= 1 and (rows.index.second == 59).mean() > 0.5
    if in_last_second or (minutes >= 5 and ((rows.index.minute + 1) % minutes == 0).mean() > 0.5):
        return rows.set_axis(rows.index.floor("min") + MINUTE - interval)
    return rows.set_axis(rows.index - interval) if stamp == "close" else rows


def _between(rows: pd.DataFrame, start: pd.Timestamp | None, stop: pd.Timestamp | None) -> pd.DataFrame:
    first = None if start is None else rows.index.searchsorted(start)
    return rows.iloc[first : None if stop is None else rows.index.searchsorted(stop)]


def _refuse_non_positive(rows: pd.DataFrame) -> None:
    for column in reversed(PRICE_COLUMNS):
        if (bad := rows[column] <= 0).any():
            row = rows[bad].iloc[0]
            cause = f"the {column} of {show_time(row.name)} is {row[column]:g}; prices must be above zero"
            raise InputError(f"{place(row)}: {cause}")
    if (bad := rows["volume"] < 0).any():
        raise InputError(f"{place(rows[bad].iloc[0])}: the volume is below zero")
