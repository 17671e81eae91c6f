"""Reads price bars from any vendor's layout."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from coinbench.errors import InputError
from coinbench.history import BAR_COLUMNS, PRICE_COLUMNS
from coinbench.intervals import Interval, length, show_interval, show_time
from coinbench.read import names
from coinbench.read.options import ReadOptions, UndecidedError
from coinbench.read.resample import on_grid, resample
from coinbench.read.sources import Source, read_table, source_name
from coinbench.read.stamped import PLACE, ReadLog, place, spacing, stamped_rows, without_repeats
from coinbench.read.table import Table
from coinbench.read.times import time_cells

SECOND = pd.Timedelta(seconds=1)


class PriceOptions(ReadOptions):
    open_column: str | None = None
    high_column: str | None = None
    low_column: str | None = None
    close_column: str | None = None
    volume_column: str | None = None
    stamp: Literal["open", "close"] | None = None
    """Which end of its bar a row's time marks."""

    def chosen(self, role: str) -> str | None:
        column: str | None = getattr(self, f"{role}_column")
        return column


@dataclass(frozen=True, eq=False)
class Prices:
    bars: pd.DataFrame
    """The observed bars, oldest first, stamped at their open in UTC."""
    interval: Interval
    log: ReadLog


def read_prices(
    sources: Sequence[Source],
    options: PriceOptions,
    interval: Interval | None = None,
    start: pd.Timestamp | None = None,
    stop: pd.Timestamp | None = None,
) -> Prices:
    """The bars that open from `start` to before `stop`, resampled to `interval`."""
    log, name = ReadLog(), source_name(sources[0])
    parts = [_read_file(source, options, log) for source in sources]
    rows = without_repeats(pd.concat([part for part, _ in parts]), log, "bar")
    if len(rows) < 2:
        raise InputError(f"{name}: fewer than two bars have a close")
    own_interval = spacing(rows.index)
    rows = _stamped_at_open(rows, own_interval, options.stamp or parts[0][1])

    if interval is not None and length(interval) < length(own_interval):
        cause = f"its bars are {show_interval(own_interval)} long, and cannot be split into {show_interval(interval)}"
        raise InputError(f"{name}: {cause}")
    whole_span = f"{show_time(rows.index[0])} to {show_time(rows.index[-1])}"
    _refuse_non_positive(_between(rows, start, stop))
    bars = _between(_evenly_spaced(rows, own_interval, interval, log), start, stop)
    interval = own_interval if interval is None else interval
    if len(bars) and bars.index[-1] <= pd.Timestamp.now("UTC") < bars.index[-1] + interval:
        bars = bars.iloc[:-1]
        log.dropped["unfinished"] += 1
    if bars.empty:
        raise InputError(f"{name}: no whole bar lies between start and end; the file covers {whole_span}")
    return Prices(bars, interval, log)


def _evenly_spaced(rows: pd.DataFrame, own_interval: Interval, wanted: Interval | None, log: ReadLog) -> pd.DataFrame:
    if wanted is None:
        return on_grid(rows, own_interval, log).drop(columns=PLACE)
    if length(wanted) == length(own_interval):
        with suppress(UndecidedError):
            return on_grid(rows, own_interval, log).drop(columns=PLACE)
    return resample(rows.drop(columns=PLACE), own_interval, wanted, log)


def _read_file(source: Source, options: PriceOptions, log: ReadLog) -> tuple[pd.DataFrame, str]:
    chosen = [column for role in BAR_COLUMNS if (column := options.chosen(role))]
    table = read_table(source, [*chosen, *(name for known in names.BAR.values() for name in known)], options)
    stamps = time_cells(table, options.time_column)
    roles = _bar_columns(table, options, str(stamps.name))
    rows = stamped_rows(table, stamps, list(dict.fromkeys(roles.values())), options, log)
    rows = rows[PLACE].assign(**{role: rows[column] for role, column in roles.items()})
    rows = rows.reindex(columns=[*BAR_COLUMNS, *PLACE])
    if not table.has_header and not chosen:
        _check_assumed_order(table, rows)
    stamp = "close" if names.plain(stamps.name) in names.CLOSE_TIME else "open"
    return log.keep(rows, rows["close"].notna(), "no close"), stamp


def _bar_columns(table: Table, options: PriceOptions, time_column: str) -> dict[str, str]:
    others = [column for column in table.columns if column != time_column]
    roles = {role: names.named(others, column, table.name) for role in BAR_COLUMNS if (column := options.chosen(role))}
    if not table.has_header and not roles and len(others) >= len(PRICE_COLUMNS):
        return dict(zip(BAR_COLUMNS, others, strict=False))
    for role in BAR_COLUMNS:
        free = [column for column in others if column not in roles.values()]
        groups = names.matching(free, names.BAR[role])
        if role == "volume":
            groups = [_base_volume(groups[0] if groups else [], free)]
        if role not in roles and groups and groups[0]:
            roles[role] = names.only(groups[0], role, table.name)
    if "close" not in roles and len(others) == 1 and not roles:
        return {"close": others[0]}
    if "close" not in roles:
        raise names.absent(table.columns, "close", table.name)
    return roles


def _base_volume(matched: list[str], columns: list[str]) -> list[str]:
    """Of `Volume BTC` and `Volume USD`, the one that counts coins."""
    if any(names.plain(column) in names.BAR["volume"] for column in matched):
        return matched
    volumes = [column for column in columns if names.plain(column).startswith("volume")]
    in_coins = [column for column in volumes if not names.is_money(column)]
    return in_coins or matched


def _check_assumed_order(table: Table, rows: pd.DataFrame) -> None:
    """Without a header the order is taken to be time, open, high, low, close, which the values must bear out."""
    ends = rows[["open", "close"]]
    broken = (rows["high"] < ends.max(axis=1)) | (rows["low"] > ends.min(axis=1))
    if broken.mean() > 0.1:
        cause = "there is no header, and the columns are not time, open, high, low, close"
        raise UndecidedError(f"{place(rows[broken].iloc[0])}: {cause}", "close_column", table.columns[4])


def _stamped_at_open(rows: pd.DataFrame, interval: Interval, stamp: str) -> pd.DataFrame:
    # A stamp such as 23:59:59.999 is the last moment of its bar.
    if length(interval) >= 60 * SECOND and (rows.index.second == 59).all():
        return rows.set_axis(rows.index.floor("s") + SECOND - interval)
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
