"""Numbers and names as people read them."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from coinbench.base.cell_name import CellName
from coinbench.base.console import plural
from coinbench.base.intervals import show_time
from coinbench.store.records import RunRecord

MAX_NAMES = 4


def shown(value: Any, template: str) -> str:
    return "" if pd.isna(value) else template.format(value)


def percent(share: float) -> str:
    return shown(share, "{:+z.2%}" if pd.isna(share) or abs(share) < 0.9995 else "{:+,.0%}")


def interval(low: float, high: float) -> str:
    """In percent, without the signs that would make it too wide for a table."""
    decimals = 1 if max(abs(low), abs(high)) < 0.0995 else 0
    return "" if pd.isna(low) or low == high else f"{100 * low:+z.{decimals}f} to {100 * high:+z.{decimals}f}"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else shown(value, "{:.3f}" if value < 0.1 else "{:.2f}")


def price_format(typical: float) -> str:
    """Five significant digits, with the same decimals down a column."""
    if not 1e-3 <= typical < 1e9:
        return "{:.3e}"
    return f"{{:,.{max(0, 4 - math.floor(math.log10(typical)))}f}}"


def in_words(row: Any) -> str:
    return CellName.of(row).in_words()


def reference(rows: pd.DataFrame) -> str:
    """The row that the others were tested against."""
    return CellName.parse(rows["against"].dropna().iloc[0]).in_words()


def listed(names: Sequence[str]) -> str:
    if len(names) > MAX_NAMES:
        names = [*names[: MAX_NAMES - 1], f"{len(names) - MAX_NAMES + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def feed_columns(columns: Sequence[str], left_out: Sequence[str]) -> str:
    copies = f"; left out as copies of the prices: {', '.join(left_out)}" if left_out else ""
    return f"columns: {', '.join(columns)}{copies}"


def board_title(record: RunRecord, dataset: str, step: int) -> str:
    title = f"{dataset} (simulated data)" if record.datasets[dataset].simulated else dataset
    return f"{title}, {plural(step, 'bar')} of {record.datasets[dataset].interval} ahead"


def test_period(record: RunRecord, dataset: str) -> str:
    shared = record.datasets[dataset]
    return " to ".join(show_time(pd.Timestamp(time)) for time in (shared.first_target, shared.last_target))
