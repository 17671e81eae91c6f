"""Says which columns of a table are a bar's open, high, low, close and volume."""

import re

import pandas as pd

from coinbench.plugins.history import BAR_COLUMNS, PRICE_COLUMNS
from coinbench.read import names
from coinbench.read.table import Table
from coinbench.read.values.numbers import is_numeric

_INDICATOR = re.compile(r"volume([sewv]?ma(\d.*)?|(avg|average|mean|change|chg|weighted|ratio|delta|osc|moving).*)")


def named_columns(table: Table, columns: list[str], settled: dict[str, str]) -> dict[str, str]:
    """The column for each role: the `settled` ones, and the rest by their names."""
    roles = dict(settled)
    for role in BAR_COLUMNS:
        free = [column for column in columns if column not in roles.values()]
        groups = [_base_volume(free)] if role == "volume" else names.matching(free, names.BAR[role])
        if role not in roles and groups and groups[0]:
            roles[role] = names.only(groups[0], role, table.name)
    if not roles and len(columns) == 1:
        return {"close": columns[0]}
    if "close" not in roles:
        raise names.absent(table.columns, "close", table.name)
    return roles


def assumed_columns(table: Table, columns: list[str], chosen: dict[str, str]) -> dict[str, str]:
    """Without a header, the roles that the user has not `chosen` are taken to be in the usual order."""
    sample = table.cells[columns].head(200)
    if len(columns) < len(PRICE_COLUMNS) or (chosen and not all(is_numeric(sample[name]) for name in columns[:4])):
        return {}
    usual = dict(zip(BAR_COLUMNS, columns, strict=False))
    if _has_mean_price(sample):
        usual["volume"] = columns[5]
    return {role: column for role, column in usual.items() if role not in chosen and column not in chosen.values()}


def _has_mean_price(sample: pd.DataFrame) -> bool:
    """Kraken's API writes open, high, low, close, the mean price (0 without trades), volume and trades."""
    if len(sample.columns) != 7:
        return False
    high, low, fifth = (pd.to_numeric(sample.iloc[:, at], errors="coerce") for at in (1, 2, 4))
    return bool(fifth.between(low, high)[fifth != 0].mean() > 0.9)


def _base_volume(columns: list[str]) -> list[str]:
    """Of `Volume BTC`, `Volume USD` and `Volume MA`, the one that counts coins, or else money."""
    columns = [column for column in columns if not _INDICATOR.fullmatch(names.plain(column))]
    matched = next(iter(names.matching(columns, names.BAR["volume"])), [])
    if any(names.plain(column) in names.BAR["volume"] for column in matched):
        return matched
    volumes = [column for column in columns if names.plain(column).startswith("volume")]
    return [column for column in volumes if not names.is_money(column)] or matched
