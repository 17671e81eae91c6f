"""The commands for writing a forecaster, and for using one."""

import sys
from typing import Annotated, Literal

import typer

import coinbench
from coinbench.cli.flags import Store
from coinbench.console import notice

app = typer.Typer()


@app.command("list")
def list_() -> None:
    """List the forecasters, scorers, suites and datasets."""
    from coinbench.cli.tables import print_registry

    print_registry()


@app.command()
def new(name: str) -> None:
    """Write a short working forecaster into forecasters/, to edit as you like."""
    from coinbench.scaffold import write_plugin

    print(write_plugin(name))
    notice(f"Next: coinbench check {name}\nThen: coinbench run --forecasters {name}")


@app.command()
def check(name: str) -> None:
    """Check that a forecaster keeps the contract, and say how to fix what it breaks."""
    from contextlib import redirect_stdout

    from coinbench.contract import clauses

    results, breached = sys.stdout, False
    with redirect_stdout(sys.stderr):
        for clause in clauses(name, {}):
            print(clause, file=results, flush=True)
            breached |= clause.breach is not None
    if breached:
        raise typer.Exit(1)


@app.command()
def forecast(
    dataset: Annotated[str, typer.Argument(help="A dataset by name or path, or a file of prices.")],
    forecaster: Annotated[
        str | None, typer.Option(metavar="NAME[:SENTIMENT]", help="Default the first in rank.")
    ] = None,
    format: Annotated[Literal["table", "csv", "json"], typer.Option(case_sensitive=False)] = "table",
    log_model: Annotated[bool, typer.Option("--log-model", help="Log the model to MLflow as a pyfunc.")] = False,
    register: Annotated[str | None, typer.Option(metavar="NAME", help="Log it, and register it so.")] = None,
    store: Store = None,
) -> None:
    """Refit a benchmarked forecaster on all the data, and print the next closes."""
    from contextlib import redirect_stdout

    from coinbench import export
    from coinbench.cli.tables import print_outlook

    with redirect_stdout(sys.stderr):
        outlook = coinbench.forecast(dataset, forecaster, store=store)
    if format == "table":
        print_outlook(outlook)
    else:
        sys.stdout.write(export.to_csv(outlook.table) if format == "csv" else export.to_json(outlook.table))
        notice(outlook.verdict)
    if log_model or register:
        from coinbench import settings
        from coinbench.track.connection import tracking_uri

        notice(f"Logged as {outlook.log_model(register)}")
        notice(f"in the MLflow at {settings.without_credentials(tracking_uri(outlook.store.root))}")
