"""Tables for the terminal."""

import inspect
import math
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Column, Table

from coinbench import registry, settings
from coinbench.config import read_toml
from coinbench.console import plural
from coinbench.intervals import show_time

if TYPE_CHECKING:
    from coinbench.results import Results

stdout = Console(markup=False, emoji=False, highlight=False)


def table(*columns: str | Column) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)


def figures(*names: str) -> list[Column]:
    return [Column(name, justify="right", no_wrap=True) for name in names]


def print_leaderboard(results: "Results") -> None:
    for (name, step), rows in results.leaderboard.groupby(["dataset", "horizon"], sort=False):
        dataset = results.run.record.datasets[name]
        first, last = (show_time(pd.Timestamp(time)) for time in (dataset.first_target, dataset.last_target))
        simulated = " (simulated data)" if dataset.simulated else ""
        stdout.print(f"\n{name}{simulated}, {plural(step, 'bar')} of {dataset.interval} ahead", style="bold")
        stdout.print(f"{plural(rows['targets'].fillna(0).max(), 'target')} in the test period {first} to {last}")
        stdout.print(_board(rows))
        for reason, cells in rows.groupby("reason", sort=False):
            named = ", ".join(f"{row.forecaster}:{row.sentiment}" for row in cells.itertuples())
            stdout.print(f"{cells['status'].iloc[0]} ({named}): {reason}", soft_wrap=True)
    stdout.print("\nskill = 1 - RMSE / naive's RMSE, on log returns; valid. is the same in tuning.", style="dim")
    stdout.print("A rank is no test: on real prices, gaps of 1% are usually noise.", style="dim")


def print_registry() -> None:
    forecasters = table(Column("forecaster", no_wrap=True), Column("sentiment", no_wrap=True), "")
    for name, forecaster in registry.forecasters().items():
        forecasters.add_row(name, forecaster.uses_sentiment, _summary(forecaster))
    scorers = table(Column("scorer", no_wrap=True), "")
    for name, scorer in registry.scorers().items():
        scorers.add_row(name, _summary(scorer))
    stdout.print(forecasters, "", scorers)
    for kind, folder in (("suite", "benchmarks"), ("dataset", "datasets")):
        files = table(Column(kind, no_wrap=True), "")
        for name, path in settings.named_files(folder).items():
            files.add_row(name, str(read_toml(path).get("description", "")))
        stdout.print("", files)


def _summary(plugin: type) -> str:
    return inspect.cleandoc(plugin.__doc__ or "").partition("\n")[0]


def _board(rows: pd.DataFrame) -> Table:
    names = [Column(name, overflow="fold") for name in ("forecaster", "sentiment")]
    board = table(*figures("rank"), *names, *figures("skill", "valid.", "rmse", "mae", "mape"))
    for row in rows.itertuples():
        board.add_row(
            str(row.rank) if row.status == "ok" else row.status,
            row.forecaster,
            row.sentiment,
            *(_shown(skill, "{:+.2%}") for skill in (row.skill, row.validation_skill)),
            *(_shown(error, _price_format(rows["rmse"].min())) for error in (row.rmse, row.mae)),
            _shown(row.mape, "{:.2f}%"),
            style="bold" if row.forecaster == registry.BASELINE else None if row.status == "ok" else "dim",
        )
    return board


def _price_format(typical: float) -> str:
    """Five significant digits, with the same decimals down a column."""
    if not 1e-3 <= typical < 1e9:
        return "{:.3e}"
    return f"{{:,.{max(0, 4 - math.floor(math.log10(typical)))}f}}"


def _shown(value: Any, template: str) -> str:
    return "" if pd.isna(value) else template.format(value)
