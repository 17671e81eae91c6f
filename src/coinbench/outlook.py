"""`coinbench.forecast`: refits a benchmarked forecaster on all the data, and forecasts the next closes."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from coinbench import settings
from coinbench.backtest import describe, fitted
from coinbench.code_digest import code_digest
from coinbench.data.dataset import Dataset, load_dataset
from coinbench.data.spec import find_dataset
from coinbench.errors import InputError, unknown
from coinbench.evaluate import CellResult
from coinbench.fitted_model import FittedModel, Part, inputs_of
from coinbench.forecaster import Forecaster
from coinbench.history import NO_SENTIMENT, History
from coinbench.judge.outcomes import error_quantiles
from coinbench.own_files import dataset_of_prices, is_prices
from coinbench.parameters import checked_params
from coinbench.registry import forecasters, name_of
from coinbench.results import Results
from coinbench.show.findings import cell_verdict
from coinbench.store.folder import Store, StoredRun
from coinbench.store.records import DatasetRecord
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
    dataset: settings.PathLike,
    forecaster: str | type[Forecaster] | None = None,
    *,
    store: settings.PathLike | None = None,
) -> Outlook:
    """Takes `NAME[:SENTIMENT]` or a class, or else the first in rank, from the latest run on this data that has it."""
    folder, known = Store(settings.store_folder(store)), forecasters()
    if isinstance(forecaster, type):
        known, forecaster = known | {name_of(forecaster): forecaster}, name_of(forecaster)
    results, data = _benchmarked(folder, str(dataset), forecaster, known)
    row, stored = _best_row(results, data, forecaster), _stored_results(results.run, data.name)
    chosen = stored(row.forecaster, row.sentiment)

    history, horizon = data.history(chosen.sentiment), results.run.record.settings["horizon"]
    columns = [] if history.sentiment is None else list(history.sentiment.columns)
    # The test period's errors are the latest that the forecaster made out of sample.
    spreads, inputs = error_quantiles(chosen.period("test")), inputs_of(history)
    try:
        model = FittedModel(
            _refitted(chosen, stored, known, data, horizon), horizon, history.interval, columns, spreads
        )
        table = model.predict(inputs)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{chosen.forecaster} failed on all of {data.name}: {describe(error)}") from error
    verdict, record = cell_verdict(row), results.run.record.datasets[data.name]
    if columns and _as_then(history, record).fingerprint != record.sentiment[chosen.sentiment]:
        verdict += " The sentiment of that period has changed since."
    return Outlook(table, verdict, inputs, model, chosen, folder)


def _benchmarked(store: Store, reference: str, wanted: str | None, known: Collection[str]) -> tuple[Results, Dataset]:
    """The latest run on the start of these very prices, and the data as it is now."""
    file = dataset_of_prices(reference) if is_prices(reference) else find_dataset(reference)
    loaded: dict[str, Dataset] = {}
    names: set[str] = set()
    for run in (run for run in store.runs() if file.name in run.record.datasets):
        record, cells = run.record.datasets[file.name], [cell for cell in run.finished() if cell.dataset == file.name]
        own = {name for cell in cells for name in (cell.forecaster, f"{cell.forecaster}:{cell.sentiment}")}
        names |= own
        if own and wanted in {None, *own}:
            if (keys := repr(record.keys)) not in loaded:
                loaded[keys] = load_dataset(file if file.path else dataset_of_prices(reference, record.keys))
            if _as_then(loaded[keys].prices, record).fingerprint == record.fingerprint:
                return Results(run), loaded[keys]
    if wanted is not None and names and wanted not in names and (":" in wanted or wanted not in known):
        raise InputError(f"--forecaster: {unknown('row', wanted, sorted(names))}")
    label = str(wanted).partition(":")[0]
    command = f"coinbench run {file.reference or f'--prices {reference}'}" + f" --forecasters {label}" * bool(wanted)
    cause = f"its results for {file.name} are on other prices" if loaded else "it has no such result"
    raise InputError(f"{store.root}: no parameters or verdict to go by, as {cause}; first run: {command}")


def _as_then(history: History, record: DatasetRecord) -> History:
    return history.closed_by(pd.Timestamp(record.last_target) + history.interval)


def _best_row(results: Results, data: Dataset, wanted: str | None) -> pd.Series:
    rows = results.leaderboard[results.leaderboard["dataset"] == data.name]
    if wanted is not None:
        rows = rows[(rows["forecaster"] == wanted) | (rows["forecaster"] + ":" + rows["sentiment"] == wanted)]
    best = rows.iloc[0]
    if best.status != "ok":
        raise InputError(f"{best.forecaster} on {data.name} is {best.status}, so it is not used: {best.reason}")
    if best.sentiment not in (NO_SENTIMENT, *data.sentiment):
        raise InputError(
            f"{data.origin} has no sentiment {best.sentiment!r} now; use --forecaster {best.forecaster}:none"
        )
    return best


def _stored_results(run: StoredRun, dataset: str) -> Callable[[str, str], CellResult]:
    cells = {(cell.forecaster, cell.sentiment): cell for cell in run.record.cells if cell.dataset == dataset}
    return lambda forecaster, sentiment: run.result(cells[forecaster, sentiment])


def _refitted(
    result: CellResult, stored: Callable[[str, str], CellResult], known: Mapping[str, Any], data: Dataset, horizon: int
) -> Part:
    if result.registered_name not in known:
        raise InputError(f"{result.registered_name} is not registered here; run from its folder, or pass its class")
    forecaster, reads_sentiment = known[result.registered_name], result.sentiment != NO_SENTIMENT
    if result.code is not None and code_digest(forecaster) not in (None, result.code):
        raise InputError(f"the code of {result.registered_name} has changed since its verdict; run the benchmark again")
    if forecaster.members:
        members = (stored(*member.rpartition(":")[::2]) for member in result.params["members"])
        return Part(None, tuple(_refitted(member, stored, known, data, horizon) for member in members), reads_sentiment)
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
