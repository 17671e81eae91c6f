"""The commands that look at data, and fetch it."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import coinbench
from coinbench.base.console import notice
from coinbench.base.errors import InputError
from coinbench.cli.flags import POST_FLAGS, PRICE_FLAGS, Jobs, with_flags

app = typer.Typer()
data = typer.Typer(help="Look at prices, or fetch fresh ones.", no_args_is_help=True)
app.add_typer(data, name="data")

Format = Annotated[Literal["table", "csv"], typer.Option(case_sensitive=False)]


@data.command()
@with_flags("keys", PRICE_FLAGS, "Reading the file")
def show(
    file: Annotated[str, typer.Argument(help="A file or folder of prices, or a dataset by name or path.")],
    format: Format = "table",
    **options: Any,
) -> None:
    """Show how prices are read: their range, gaps and suspicious bars, or with --format csv the bars."""
    from coinbench.base import export
    from coinbench.cli.data_tables import print_prices
    from coinbench.data import preview

    dataset, prices = preview.inspect_prices(file, options["keys"])
    if format == "csv":
        sys.stdout.write(export.to_csv(prices.bars.reset_index()))
    else:
        print_prices(dataset, prices)


@data.command()
def fetch(
    symbol: Annotated[str, typer.Argument(help="A Binance spot pair, such as BTCUSDT.")],
    interval: Annotated[str, typer.Option(help="The bars' length, from 1m to 1d.")] = "1d",
    start: Annotated[str | None, typer.Option(help="The first date; default the listing.")] = None,
    output: Annotated[Path, typer.Option(help="The folder for the prices and their dataset file.")] = Path(),
) -> None:
    """Fetch a symbol's bars from Binance's public archive, and write a dataset file that is ready to run."""
    from coinbench.base.intervals import parse_moment
    from coinbench.data.binance import fetch_symbol

    try:
        first = None if start is None else parse_moment(start)
    except ValueError as error:
        raise InputError(f"--start: {error}") from None
    dataset = fetch_symbol(symbol, interval, output, first)
    print(dataset)
    notice(f"Benchmark it with: coinbench run {shlex.quote(str(dataset))}")


@app.command()
@with_flags("keys", POST_FLAGS, "Reading the file")
def sentiment(
    file: Annotated[Path, typer.Argument(help="A file or folder of posts.")],
    scorer: Annotated[str, typer.Option(help="vader, textblob, or your own.")] = "vader",
    format: Format = "table",
    jobs: Jobs = None,
    **options: Any,
) -> None:
    """Score posts, and print one row for each UTC day that has any."""
    from coinbench.base import export
    from coinbench.cli.data_tables import print_days

    days = coinbench.score_posts(file, scorer=scorer, jobs=jobs, **options["keys"])
    if format == "csv":
        sys.stdout.write(export.to_csv(days.reset_index()))
    else:
        print_days(days)
