"""`coinbench.forecast`: refits a benchmarked forecaster on all the data, and forecasts the next closes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from coinbench import settings
from coinbench.backtest import describe, fitted
from coinbench.data.dataset import Dataset, load_dataset
from coinbench.data.spec import DatasetFile, find_dataset
from coinbench.errors import InputError, unknown
from coinbench.evaluate import CellResult
from coinbench.fitted_model import FittedModel, Part, inputs_of
from coinbench.history import NO_SENTIMENT
from coinbench.judge.outcomes import error_quantiles
from coinbench.own_files import dataset_of_prices
from coinbench.parameters import checked_params
from coinbench.registry import forecasters
from coinbench.results import Results
from coinbench.show.findings import cell_verdict
from coinbench.store.folder import Store, StoredRun
from coinbench.task import Task


@dataclass(frozen=True, eq=False)
class Outlook:
    table: pd.DataFrame
    """For each step: the `time` at which its bar opens, the `forecast` of its close, and the quantiles."""
    verdict: str
    """What the benchmark showed of this forecaster, in a sentence."""
    inputs: pd.DataFrame
    """The bars and the sentiment that the forecast is from, as a logged model takes them."""
    model: FittedModel
    benchmarked: CellResult
    store: Store

    def log_model(self, register: str | None = None) -> str:
        """Logs the model to MLflow as a pyfunc, registers it if given a name, and returns its URI."""
        from coinbench.track.model import log_model

        return log_model(self.store, self.model, self.inputs, self.benchmarked, self.verdict, register)


def forecast(
    dataset: settings.PathLike, forecaster: str | None = None, *, store: settings.PathLike | None = None
) -> Outlook:
    """Takes `NAME[:SENTIMENT]`, or else the first in rank, from the latest run on the dataset that has it."""
    reference = str(dataset)
    file = dataset_of_prices(reference) or find_dataset(reference)
    folder = Store(settings.store_folder(store))
    results, rows = _benchmarked(folder, file, forecaster)
    data, stored = load_dataset(file), _stored_results(results.run, file.name)
    chosen = stored(rows["forecaster"].iloc[0], rows["sentiment"].iloc[0])

    history, horizon = data.history(chosen.sentiment), results.run.record.settings["horizon"]
    columns = [] if history.sentiment is None else list(history.sentiment.columns)
    # The test period's errors are the latest that the forecaster made out of sample.
    spreads = error_quantiles(chosen.period("test"))
    inputs, verdict = inputs_of(history), cell_verdict(rows.iloc[0])
    try:
        model = FittedModel(_refitted(chosen, stored, data, horizon), horizon, history.interval, columns, spreads)
        table = model.predict(inputs)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{chosen.forecaster} failed on all of {file.name}: {describe(error)}") from error
    if history.fingerprint != chosen.data_fingerprint and chosen.source is None:
        verdict += " The data has changed since that run."
    return Outlook(table, verdict, inputs, model, chosen, folder)


def _benchmarked(store: Store, file: DatasetFile, wanted: str | None) -> tuple[Results, pd.DataFrame]:
    """The run, and the cell's rows in its leaderboard."""
    sources = {NO_SENTIMENT, *file.sentiment_names}
    known: set[str] = set()
    for run in store.runs():
        cells = [cell for cell in run.finished() if cell.dataset == file.name and cell.sentiment in sources]
        names = {name for cell in cells for name in (cell.forecaster, f"{cell.forecaster}:{cell.sentiment}")}
        known |= names
        if cells and (wanted is None or wanted in names):
            results = Results(run)
            rows = results.leaderboard.query("dataset == @file.name and sentiment in @sources")
            if wanted is not None:
                rows = rows[(rows["forecaster"] == wanted) | (rows["forecaster"] + ":" + rows["sentiment"] == wanted)]
            if (best := rows.iloc[0]).status != "ok":
                raise InputError(f"{best.forecaster} on {file.name} is {best.status}, so it is not used: {best.reason}")
            return results, rows[(rows["forecaster"] == best.forecaster) & (rows["sentiment"] == best.sentiment)]
    if wanted is not None and known and wanted.partition(":")[0] not in forecasters():
        raise InputError(f"--forecaster: {unknown('forecaster', wanted, sorted(known))}")
    which = f" --forecasters {wanted.partition(':')[0]}" if wanted else ""
    command = f"coinbench run {file.reference or f'--prices {file.spec.prices}'}{which}"
    raise InputError(f"{store.root} has no such result to take parameters and a verdict from; first run: {command}")


def _stored_results(run: StoredRun, dataset: str) -> Callable[[str, str], CellResult]:
    cells = {(cell.forecaster, cell.sentiment): cell for cell in run.record.cells if cell.dataset == dataset}
    return lambda forecaster, sentiment: run.result(cells[forecaster, sentiment])


def _refitted(result: CellResult, stored: Callable[[str, str], CellResult], data: Dataset, horizon: int) -> Part:
    if result.registered_name not in (known := forecasters()):
        raise InputError(
            f"the {unknown('forecaster', result.registered_name, known)} (It must be registered here too.)"
        )
    forecaster, reads_sentiment = known[result.registered_name], result.sentiment != NO_SENTIMENT
    if forecaster.members:
        members = (stored(*member.rpartition(":")[::2]) for member in result.params["members"])
        return Part(None, tuple(_refitted(member, stored, data, horizon) for member in members), reads_sentiment)
    history = data.history(result.sentiment)
    if result.source_file:
        source = load_dataset(find_dataset(result.source_file)).history(result.sentiment)
        columns = None if history.sentiment is None else source.sentiment[history.sentiment.columns]  # type: ignore[index]
        history = replace(history, source=replace(source, sentiment=columns))
    last = range(len(history) - 1, len(history))
    return Part(
        fitted(Task(forecaster, _tuned(forecaster, result.params), 0, history, last, horizon)), (), reads_sentiment
    )


def _tuned(forecaster: Any, stored: Mapping[str, Any]) -> dict[str, Any]:
    """The stored parameters that differ from the defaults, some of which JSON can hold only as text."""
    defaults = checked_params(forecaster, {})
    return {name: value for name, value in stored.items() if name not in defaults or str(value) != str(defaults[name])}
