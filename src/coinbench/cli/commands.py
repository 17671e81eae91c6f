"""The commands that run a benchmark and read its results."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import coinbench
from coinbench.cli.flags import JOIN_FLAGS, POST_FLAGS, PRICE_FLAGS, SERIES_FLAGS, Jobs, with_flags
from coinbench.console import notice

app = typer.Typer()

StoredSuite = Annotated[str | None, typer.Argument(metavar="[SUITE]", help="A name or a path; default the latest run.")]
Store = Annotated[Path | None, typer.Option(help="The results folder; default COINBENCH_STORE, or ./mlflow.")]


@app.command()
@with_flags("sentiment_options", SERIES_FLAGS | JOIN_FLAGS, "Reading your series", "sentiment-")
@with_flags("posts_options", POST_FLAGS | JOIN_FLAGS, "Reading your posts", "posts-")
@with_flags("prices_options", PRICE_FLAGS, "Reading your prices", "prices-")
def run(
    suite: Annotated[
        str | None, typer.Argument(metavar="[SUITE]", help="A suite or a dataset, by name or path; default quick.")
    ] = None,
    forecasters: Annotated[str | None, typer.Option(metavar="A,B", help="Run these, not the suite's list.")] = None,
    trials: Annotated[int | None, typer.Option(help="Tuning trials a cell; 0 takes the defaults.")] = None,
    seeds: Annotated[int | None, typer.Option(help="Fits of the best parameters.")] = None,
    horizon: Annotated[int | None, typer.Option(help="How many bars ahead to forecast.")] = None,
    test: Annotated[str | None, typer.Option(help="The test period: a share, or the first target's date.")] = None,
    refit_every: Annotated[int | None, typer.Option(help="Bars between refits; 0 fits once.")] = None,
    prices: Annotated[Path | None, typer.Option(help="Your own bars, in place of the suite's datasets.")] = None,
    posts: Annotated[Path | None, typer.Option(help="Your own posts, to be scored: a file or a folder.")] = None,
    sentiment: Annotated[Path | None, typer.Option(help="Your own ready-made series.")] = None,
    scorer: Annotated[str | None, typer.Option(metavar="A,B", help="For --posts; default vader.")] = None,
    jobs: Jobs = None,
    store: Store = None,
    **options: Any,
) -> None:
    """Tune and backtest a suite's forecasters, then print the leaderboard."""
    from coinbench.cli.tables import print_leaderboard

    try:
        results = coinbench.run(
            suite,
            forecasters=forecasters,
            trials=trials,
            seeds=seeds,
            horizon=horizon,
            test=test,
            refit_every=refit_every,
            prices=prices,
            posts=posts,
            sentiment=sentiment,
            scorer=scorer,
            jobs=jobs,
            store=store,
            **options,
        )
    except KeyboardInterrupt:
        notice("Stopped. The finished cells are stored, and `coinbench leaderboard` shows them.")
        raise
    print_leaderboard(results)
    notice("Browse the runs in MLflow with `coinbench ui`, or `tox -e ui`.")
    if results.leaderboard["status"].isin(["failed", "leaked"]).any():
        raise typer.Exit(1)


@app.command()
def leaderboard(
    suite: StoredSuite = None,
    format: Annotated[Literal["table", "json", "csv"], typer.Option(case_sensitive=False)] = "table",
    store: Store = None,
) -> None:
    """Print a stored run's leaderboard."""
    from coinbench import export
    from coinbench.cli.tables import print_leaderboard

    results = coinbench.load(suite, store=store)
    if format == "table":
        print_leaderboard(results)
    else:
        sys.stdout.write({"json": export.to_json, "csv": export.to_csv}[format](results.leaderboard))


@app.command()
def predictions(suite: StoredSuite = None, store: Store = None) -> None:
    """Print a stored run's forecasts, as CSV."""
    from coinbench import export

    sys.stdout.write(export.to_csv(coinbench.load(suite, store=store).predictions))


@app.command("list")
def list_() -> None:
    """List the forecasters, scorers, suites and datasets."""
    from coinbench.cli.tables import print_registry

    print_registry()


@app.command()
def ui(
    suite: StoredSuite = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Default 5000, or any free port.")] = None,
    store: Store = None,
) -> None:
    """Serve the MLflow UI on loopback, and print a link to each dataset's leaderboard."""
    from coinbench import settings

    stored = coinbench.load(suite, store=store).run

    from coinbench.track import connection, server

    uri, paths = connection.tracking_uri(stored.store), server.view_paths(stored)

    def print_links(address: str) -> None:
        for dataset, path in paths.items():
            print(f"{dataset}: {address}{path}", flush=True)

    if connection.is_server(uri):
        print_links(settings.without_credentials(uri).rstrip("/"))
        return
    notice("Starting MLflow...")
    with server.serving(stored.store, port) as (address, process):
        print_links(address)
        notice("Press Ctrl-C to stop.")
        try:
            raise typer.Exit(1 if process.wait() else 0)
        except KeyboardInterrupt:
            return
