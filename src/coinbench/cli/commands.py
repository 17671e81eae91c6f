"""The commands that run a benchmark and read its results."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import coinbench
from coinbench.base.console import notice
from coinbench.cli.flags import JOIN_FLAGS, POST_FLAGS, PRICE_FLAGS, SERIES_FLAGS, Jobs, Store, StoredSuite, with_flags

app = typer.Typer()

Against = Annotated[str, typer.Option(metavar="NAME[:SENTIMENT]", help="The row that every other is tested against.")]
LossName = Annotated[Literal["squared", "pinball"], typer.Option(help="Judge the point forecasts, or the quantiles.")]


@app.command()
@with_flags("sentiment_options", SERIES_FLAGS | JOIN_FLAGS, "Reading your series", "sentiment-")
@with_flags("posts_options", POST_FLAGS | JOIN_FLAGS, "Reading your posts", "posts-")
@with_flags("prices_options", PRICE_FLAGS, "Reading your prices", "prices-")
def run(
    suite: Annotated[str | None, typer.Argument(help="A suite or a dataset, by name or path; default quick.")] = None,
    datasets: Annotated[str | None, typer.Option(metavar="A,B", help="Run on these, not the suite's list.")] = None,
    forecasters: Annotated[str | None, typer.Option(metavar="A,B", help="Run these, not the suite's list.")] = None,
    trials: Annotated[int | None, typer.Option(help="Tuning trials a cell; 0 takes the defaults.")] = None,
    seeds: Annotated[int | None, typer.Option(help="Fits of the best parameters.")] = None,
    horizon: Annotated[int | None, typer.Option(help="How many bars ahead to forecast.")] = None,
    test: Annotated[str | None, typer.Option(help="The test period: a share, or the first target's date.")] = None,
    refit_every: Annotated[str | None, typer.Option(help="Bars, or a time such as 90d; 0 fits once.")] = None,
    prices: Annotated[Path | None, typer.Option(help="Your own bars, in place of the suite's datasets.")] = None,
    posts: Annotated[Path | None, typer.Option(help="Your own posts, to be scored: a file or a folder.")] = None,
    sentiment: Annotated[Path | None, typer.Option(help="Your own ready-made series.")] = None,
    scorer: Annotated[str | None, typer.Option(metavar="A,B", help="For --posts; default vader.")] = None,
    checked: Annotated[
        bool, typer.Option("--checked", help="You have verified the data's timing, so no win is suspect.")
    ] = False,
    time_limit: Annotated[str | None, typer.Option(help="For one trial or fit, such as 30m; default 6h.")] = None,
    jobs: Jobs = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Compute again what the store already has.")] = False,
    store: Store = None,
    **options: Any,
) -> None:
    """Tune and backtest a suite's forecasters, then print the leaderboard."""
    # Every flag is an argument of `coinbench.run`, under the same name.
    arguments = {name: value for name, value in locals().items() if name != "options"} | options
    from coinbench.cli.tables import print_leaderboard

    try:
        results = coinbench.run(**arguments)
    except KeyboardInterrupt:
        notice("Stopped. Every finished trial and fit is stored: the same command, without --force, goes on from here.")
        raise
    print_leaderboard(results)
    notice(f"\nThe report: {results.report()}\nThe store: {results.run.store.root}")
    notice("Browse the runs in MLflow with `coinbench ui`, or `tox -e ui`.")
    if len(results.faults):
        raise typer.Exit(1)


@app.command()
def leaderboard(
    suite: StoredSuite = None,
    format: Annotated[
        Literal["table", "json", "csv", "markdown", "latex"], typer.Option(case_sensitive=False)
    ] = "table",
    against: Against = "naive",
    loss: LossName = "squared",
    show: Annotated[
        Literal["verdicts", "errors", "trading", "overall"],
        typer.Option(help="Which table. JSON and CSV always hold every column of the first three."),
    ] = "verdicts",
    store: Store = None,
) -> None:
    """Print a stored run's leaderboard."""
    from coinbench.base import export
    from coinbench.cli.tables import print_leaderboard
    from coinbench.show import markup, tables

    results = coinbench.load(suite, store=store).compare(against, loss)
    if format == "table":
        print_leaderboard(results, show)
    elif format in ("json", "csv"):
        rows = results.overall if show == "overall" else results.leaderboard
        sys.stdout.write(export.to_json(rows) if format == "json" else export.to_csv(rows))
    else:
        write = markup.to_markdown if format == "markdown" else markup.to_latex
        boards = tables.text_tables(results.run.record, results.leaderboard, show)
        sys.stdout.write(write(boards, tables.legend(results.leaderboard, show)))


@app.command()
def report(
    suite: StoredSuite = None,
    output: Annotated[Path | None, typer.Option(help="The HTML file; default in the store's reports folder.")] = None,
    figures: Annotated[
        Path | None, typer.Option(help="A folder for each figure as SVG and PDF, with its data.")
    ] = None,
    against: Against = "naive",
    loss: LossName = "squared",
    store: Store = None,
) -> None:
    """Write a stored run's report, as one self-contained HTML file, and print its path."""
    print(coinbench.load(suite, store=store).compare(against, loss).report(output, figures))


@app.command()
def predictions(suite: StoredSuite = None, store: Store = None) -> None:
    """Print a stored run's forecasts, as CSV."""
    from coinbench.base import export

    sys.stdout.write(export.to_csv(coinbench.load(suite, store=store).predictions))
