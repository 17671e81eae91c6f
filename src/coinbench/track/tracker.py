"""Logs each cell as one MLflow run."""

import getpass
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import Metric, Param

from coinbench import settings
from coinbench.console import notice
from coinbench.evaluate import CellResult
from coinbench.export import to_csv
from coinbench.metrics import METRICS
from coinbench.plan import Cell, CellKey
from coinbench.results import CELL, cell_scores
from coinbench.store import StoredRun
from coinbench.track.connection import experiment_id, tracking_uri
from coinbench.track.views import save_views

MAX_TEXT = 5_000


class Tracker:
    """MLflow only mirrors the store, so a fault in it is reported once and the run goes on."""

    def __init__(self, run: StoredRun) -> None:
        self.run, self.uri = run, tracking_uri(run.store)
        self.run_ids: dict[CellKey, str] = {}
        self.working = True
        with self._guarded():
            self.client = MlflowClient(self.uri)
            self.experiment = experiment_id(self.client, run.store, run.record.suite)
            save_views(self.client, self.experiment, run.record)

    def log_cell(self, cell: Cell, result: CellResult) -> None:
        if not self.working:
            return
        with self._guarded():
            ended = int(time.time() * 1000)
            name = f"{result.dataset} {result.forecaster} {result.sentiment}"
            started = ended - int(result.seconds * 1000)
            run_id = self.client.create_run(self.experiment, started, self._tags(cell, result), name).info.run_id
            params = [Param(key, str(value)[:MAX_TEXT]) for key, value in self._params(cell, result).items()]
            self.client.log_batch(run_id, _defined(self._metrics(result), ended), params)
            for file_name, text in _artifacts(result):
                self.client.log_text(run_id, text, file_name)
            self.client.set_terminated(run_id, "FAILED" if result.status == "failed" else "FINISHED", ended)
            self.run_ids[cell.key] = run_id

    def log_ranks(self, leaderboard: pd.DataFrame) -> None:
        if not self.working:
            return
        with self._guarded():
            for key, rows in leaderboard.dropna(subset="rank").groupby(CELL):
                ranks = [(_at_step("rank", row.horizon), row.rank, 0) for row in rows.itertuples()]
                self.client.log_batch(self.run_ids[key], _defined(ranks, int(time.time() * 1000)))

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.working = False
            cause = settings.without_credentials(str(error).partition("\n")[0])
            where = settings.without_credentials(self.uri)
            notice(f"Logging to MLflow at {where} has stopped; the results are still stored. {cause}", "yellow")

    def _tags(self, cell: Cell, result: CellResult) -> dict[str, str]:
        record = self.run.record
        dataset = record.datasets[result.dataset]
        tags = {
            **dict(zip(CELL, cell.key, strict=True)),
            "status": result.status,
            "reason": result.reason,
            "simulated": str(dataset.simulated).lower(),
            "board": record.board(result.dataset),
            "data_fingerprint": cell.dataset.fingerprint(cell.sentiment),
            "source_fingerprint": cell.source and cell.source.fingerprint(cell.sentiment),
            "code_version": record.code_version,
            "libraries": ", ".join(f"{name} {version}" for name, version in record.libraries.items()),
            "suite": record.suite,
            "suite_run": record.id,
            "command": record.command,
            "mlflow.user": getpass.getuser(),
            "mlflow.source.name": "coinbench",
            "mlflow.note.content": "**Simulated data.**" if dataset.simulated else None,
        }
        return {key: str(value)[:MAX_TEXT] for key, value in tags.items() if value is not None}

    def _params(self, cell: Cell, result: CellResult) -> dict[str, Any]:
        record = self.run.record
        evaluation = record.settings | {"first_target": record.datasets[result.dataset].first_target}
        return {
            **result.params,
            "forecaster": cell.entrant.name,
            **({"source": cell.source.name} if cell.source else {}),
            **{f"suite.{key}": value for key, value in evaluation.items()},
        }

    def _metrics(self, result: CellResult) -> list[tuple[str, Any, int]]:
        rows = cell_scores(result, self.run.record.settings["horizon"]).to_dict("records")
        names = [*METRICS, "validation_skill", "targets"]
        return [
            *((_at_step(name, row["horizon"]), row[name], 0) for row in rows for name in names),
            *((name, loss, epoch) for name, curve in result.curves.items() for epoch, loss in enumerate(curve, 1)),
            *(("trial_skill", trial.validation_skill, trial.number) for trial in result.trials),
        ]


def _at_step(name: str, step: int) -> str:
    return name if step == 1 else f"{name}_h{step}"


def _defined(metrics: list[tuple[str, Any, int]], timestamp: int) -> list[Metric]:
    """MLflow stores infinity as a huge number, and NaN breaks its pages."""
    finite = ((name, value, step) for name, value, step in metrics if value is not None and math.isfinite(value))
    return [Metric(name, float(value), timestamp, step) for name, value, step in finite]


def _artifacts(result: CellResult) -> Iterator[tuple[str, str]]:
    if (forecasts := result.period("test")) is not None:
        yield "forecasts.csv", to_csv(forecasts)
    if result.trials:
        yield "trials.csv", to_csv(pd.json_normalize([vars(trial) for trial in result.trials]))
    if result.traceback:
        yield "traceback.txt", result.traceback
