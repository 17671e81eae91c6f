"""Reads a ready-made series: sentiment scores, counts or on-chain figures, for periods of any length."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from coinbench.errors import InputError
from coinbench.intervals import Interval
from coinbench.read import names
from coinbench.read.numbers import is_numeric
from coinbench.read.options import ReadOptions, UndecidedError
from coinbench.read.sources import Source, read_table, source_name
from coinbench.read.stamped import PLACE, ReadLog, spacing, stamped_rows, without_repeats
from coinbench.read.times import time_cells

_HEADER_NAMES = ["score", "sentiment", "value"]
_COUNTERS = ("unnamed", "index", "id")


@dataclass(frozen=True, eq=False)
class Series:
    rows: pd.DataFrame
    """Oldest first. Each row covers the period that starts at its stamp."""
    period: Interval
    log: ReadLog


def read_series(
    sources: Sequence[Source],
    options: ReadOptions,
    columns: Sequence[str] | None = None,
    period: Interval | None = None,
) -> Series:
    log = ReadLog()
    rows = without_repeats(pd.concat([_read_file(source, options, columns, log) for source in sources]), log, "row")
    if period is None and len(rows) < 2:
        message = f"{source_name(sources[0])}: one row does not show how long a period it covers"
        raise UndecidedError(message, "period", "1d")
    return Series(rows.drop(columns=PLACE), period or spacing(rows.index), log)


def _read_file(source: Source, options: ReadOptions, wanted: Sequence[str] | None, log: ReadLog) -> pd.DataFrame:
    table = read_table(source, wanted or _HEADER_NAMES, options)
    stamps = time_cells(table, options.time_column)
    if wanted:
        columns = list(dict.fromkeys(names.named(table.columns, column, table.name) for column in wanted))
    else:
        columns = [
            column
            for column in table.columns
            if column != stamps.name
            and names.plain(column).rstrip("0123456789") not in (*names.TIME, *_COUNTERS)
            and is_numeric(table.cells[column])
        ]
    if not columns:
        raise InputError(f"{table.name}: no column of numbers beside the times in {stamps.name!r}")
    return stamped_rows(table, stamps, columns, options, log)
