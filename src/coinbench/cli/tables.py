"""Tables for the terminal."""

import inspect
from typing import TYPE_CHECKING

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Column, Table

from coinbench import registry, settings
from coinbench.config import read_toml
from coinbench.forecaster import Forecaster
from coinbench.intervals import show_time

if TYPE_CHECKING:
    from coinbench.outlook import Outlook
    from coinbench.results import Results

WIDE_TERMINAL = 112
ROW_STYLES = {"baseline": "bold", "better": "green", "worse": "red", "suspect": "yellow", "unranked": "dim"}

stdout = Console(markup=False, emoji=False, highlight=False)


def table(*columns: str | Column) -> Table:
    return Table(
        *columns,
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        padding=(0, int(stdout.width >= WIDE_TERMINAL), 0, 0),
    )


def figures(*names: str) -> list[Column]:
    return [Column(name, justify="right", no_wrap=True) for name in names]


def print_leaderboard(results: "Results", show: str = "verdicts") -> None:
    from coinbench.show import tables

    record, leaderboard = results.run.record, results.leaderboard
    shown = [show, "overall"] if show == "verdicts" and len(record.datasets) > 1 else [show]
    for name in shown:
        for text in tables.text_tables(record, leaderboard, name):
            cells = text.cells
            if name == "verdicts" and stdout.width < WIDE_TERMINAL:
                cells = cells[[column for column in cells if column in tables.NARROW]]
            grid = table(*(Column(c, overflow="fold") if c in tables.WORD_COLUMNS else figures(c)[0] for c in cells))
            for row, kind in zip(cells.to_numpy(), text.kinds, strict=True):
                grid.add_row(*row, style=ROW_STYLES.get(kind))
            stdout.print(f"\n{text.title}", style="bold")
            stdout.print(text.caption, grid, sep="\n")
            for note in text.notes:
                stdout.print(note, soft_wrap=True)
    stdout.print("\n" + tables.legend(leaderboard, show), style="dim")
    for sentence in results.findings if show == "verdicts" else ():
        stdout.print("\n" + sentence)


def print_registry() -> None:
    forecasters = table(Column("forecaster", no_wrap=True), Column("origin", overflow="fold"), "")
    for name, forecaster in registry.forecasters().items():
        forecasters.add_row(
            name, registry.origin(forecaster), f"{_summary(forecaster)} [{_abilities(forecaster)}]".strip()
        )
    scorers = table(Column("scorer", no_wrap=True), Column("origin", overflow="fold"), "")
    for name, scorer in registry.scorers().items():
        scorers.add_row(name, registry.origin(scorer), _summary(scorer))
    stdout.print(forecasters, "", scorers)
    for kind, folder in (("suite", "benchmarks"), ("dataset", "datasets")):
        files = table(Column(kind, no_wrap=True), "")
        for name, path in settings.named_files(folder).items():
            files.add_row(name, str(read_toml(path).get("description", "")))
        stdout.print("", files)


def _summary(plugin: type) -> str:
    return inspect.cleandoc(plugin.__doc__ or "").partition("\n")[0]


def _abilities(forecaster: type[Forecaster]) -> str:
    abilities = {
        f"sentiment {forecaster.uses_sentiment}": True,
        f"tunes {len(forecaster.search_space)}": forecaster.search_space,
        "quantiles": forecaster.predict_quantiles is not Forecaster.predict_quantiles,
        "transfer": forecaster.uses_source,
        "ensemble": forecaster.members,
        str(forecaster.lacking()): forecaster.lacking(),
    }
    return "; ".join(text for text, has in abilities.items() if has)


def print_outlook(outlook: "Outlook") -> None:
    from coinbench.show.wording import cell_name, percent, price_format, shown

    cell, last = outlook.benchmarked, outlook.inputs.iloc[-1]
    price, closes_at = price_format(last["close"]), outlook.table["time"] + outlook.model.interval
    stdout.print(f"{cell_name(cell.forecaster, cell.sentiment)} on {cell.dataset}", style="bold")
    stdout.print(f"The last bar opened at {show_time(last['time'])} and closed at {price.format(last['close'])}.")
    grid = table(
        *(Column(name, no_wrap=True) for name in ("bar (UTC)", "closes at")),
        *figures("close", "change", "90% interval"),
    )
    for row, close_time in zip(outlook.table.itertuples(), closes_at, strict=True):
        spread = shown(row.q05, f"{price} to {shown(row.q95, price)}")
        change = percent(row.forecast / last["close"] - 1)
        grid.add_row(show_time(row.time), f"{close_time:%Y-%m-%d %H:%M}", price.format(row.forecast), change, spread)
    stdout.print("", grid, "", outlook.verdict, sep="\n")
    if closes_at.iloc[0] < pd.Timestamp.now("UTC"):
        stdout.print("The data ends in the past; `coinbench data fetch` gets fresh prices.", style="dim")
