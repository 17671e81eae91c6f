"""Keeps MLflow in step with a stored run: one MLflow run for each cell, however often this is repeated or cut short."""

import getpass
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from mlflow.entities import Metric, Param, RunTag

from coinbench import settings
from coinbench.console import notice
from coinbench.digest import digest
from coinbench.evaluate import CellResult
from coinbench.judge.columns import CELL
from coinbench.results import Results
from coinbench.store.folder import Store, StoredRun
from coinbench.track import content
from coinbench.track.connection import REPORTS_EXPERIMENT, all_runs, connect, experiment_id, tracking_uri
from coinbench.track.views import save_views

MAX_TEXT = 5_000
MEANWHILE = "The run goes on, and logs what is missing at its end."
LATER = "The results are stored; `coinbench sync` or the next run will log them."


@dataclass
class _Logged:
    """What MLflow holds of one of this user's runs."""

    id: str
    is_complete: bool
    tags: dict[str, str]
    metrics: dict[str, float] = field(default_factory=dict)


class Tracker:
    """MLflow only mirrors the store, so a fault in it pauses logging, and the run goes on."""

    def __init__(self, run: StoredRun, advice: str = LATER) -> None:
        self.run, self.user = run, getpass.getuser()
        self.owner = digest(self.user, run.store.id)[:16]
        self.logged: dict[str, list[_Logged]] = defaultdict(list)
        self.fault: str | None = None
        with self._guarded(advice):
            self._open()

    def log_cell(self, result: CellResult) -> None:
        if self.fault is None:
            with self._guarded(MEANWHILE):
                self._log_cell(result)

    def finish(self, results: Results) -> bool:
        """Logs whatever is missing, then the verdicts, the views and the report. Says whether MLflow has it all."""
        was_paused, self.fault = self.fault is not None, None
        with self._guarded(LATER):
            leaderboard = results.leaderboard
            if was_paused:
                self._open()
            runs = {(r.dataset, r.forecaster, r.sentiment): self._log_cell(r) for r in self.run.results()}
            for key, rows in leaderboard.groupby(CELL):
                if runs[key].tags["suite_run"] == self.run.record.id:
                    self._update(runs[key], *content.scores(rows.itertuples()))
            self._retire_outdated()
            self._rank()
            save_views(self.client, self.experiment, self.run)
            if len(runs) == len(self.run.record.cells):
                self._log_report(results)
            self.run.unlogged_mark.unlink(missing_ok=True)
        return self.fault is None

    @contextmanager
    def _guarded(self, advice: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.fault = settings.without_credentials(str(error).partition("\n")[0])[:300]
            where = settings.without_credentials(tracking_uri(self.run.store.root))
            if "malformed" in self.fault or "not a database" in self.fault:
                advice = "The results are stored. Move that file away, and `coinbench sync` rebuilds it from them."
            notice(f"MLflow at {where} cannot be logged to: {self.fault}\n{advice}", "yellow")

    def _open(self) -> None:
        self.client, record = connect(self.run.store), self.run.record
        self.experiment = experiment_id(self.client, self.run.store, f"coinbench/{record.suite}")
        self.logged.clear()
        for run in all_runs(self.client, self.experiment, f"tags.owner = '{self.owner}' and tags.current = 'true'"):
            logged = _Logged(run.info.run_id, run.info.status != "RUNNING", run.data.tags, run.data.metrics)
            self.logged[logged.tags["cell"]].append(logged)

    def _log_cell(self, result: CellResult) -> _Logged:
        record, now = self.run.record, _now()
        cell = digest(record.board(result.dataset), result.dataset, result.forecaster, result.sentiment)
        earlier, own_content = self.logged[cell], content.content_digest(result)
        # A later run's result stays the current one, even if this run is logged after it.
        logged = next((run for run in earlier if run.is_complete and run.tags["suite_run"] > record.id), None)
        logged = logged or next((run for run in earlier if run.tags["content"] == own_content), None)
        if logged is None:
            marks = {
                "owner": self.owner,
                "cell": cell,
                "content": own_content,
                "suite_run": record.id,
                "current": "true",
            }
            tags = _texts(content.tags(record, result) | marks | {"user": self.user, "mlflow.user": self.user})
            name, started = f"{result.dataset} {result.forecaster} {result.sentiment}", now - int(result.seconds * 1000)
            logged = _Logged(self.client.create_run(self.experiment, started, tags, name).info.run_id, False, tags)
        if not logged.is_complete:
            params = [Param(key, value) for key, value in _texts(content.params(record, result)).items()]
            self.client.log_batch(logged.id, _metrics(content.curves(result), int(result.finished * 1000)), params)
            for file_name, text in content.artifacts(result):
                self.client.log_text(logged.id, text, file_name)
            self.client.set_terminated(logged.id, "FAILED" if result.status == "failed" else "FINISHED", now)
            logged.is_complete = True
        for replaced in (run for run in earlier if run is not logged):
            if not replaced.is_complete:
                self.client.set_terminated(replaced.id, "KILLED")
            self.client.set_tag(replaced.id, "current", "false")
        self.logged[cell] = [logged]
        self._update(logged, {}, {"suite_run": max(logged.tags["suite_run"], record.id)})
        return logged

    def _update(self, logged: _Logged, metrics: content.Metrics, tags: Mapping[str, str]) -> None:
        """Writes only what differs."""
        metrics = {key: value for key, value in metrics.items() if logged.metrics.get(key[0]) != value}
        tags = {key: text for key, text in tags.items() if logged.tags.get(key, "") != text}
        if metrics or tags:
            self.client.log_batch(logged.id, _metrics(metrics, _now()), tags=[RunTag(*tag) for tag in tags.items()])
            logged.metrics |= {name: value for (name, _), value in metrics.items()}
            logged.tags |= tags

    def _retire_outdated(self) -> None:
        """A cell that was not run again is no longer current once its sentiment has changed."""
        record = self.run.record
        feeds = {(record.board(name), name): dataset.sentiment for name, dataset in record.datasets.items()}
        for cell, (run, *_) in [item for item in self.logged.items() if item[1]]:
            feed = feeds.get((run.tags["board"], run.tags["dataset"]), {}).get(run.tags["sentiment"])
            if feed and run.tags["sentiment_fingerprint"] != feed and run.tags["suite_run"] < record.id:
                self.client.set_tag(run.id, "current", "false")
                del self.logged[cell]

    def _rank(self) -> None:
        """Among all of this user's current cells on a board, whichever run computed them."""
        boards = defaultdict(list)
        for run in (run for runs in self.logged.values() for run in runs if run.tags["status"] == "ok"):
            boards[run.tags["board"]].append(run)
        steps = range(1, self.run.record.settings["horizon"] + 1)
        for runs in boards.values():
            skills = {step: [run.metrics.get(content.at_step("skill", step)) for run in runs] for step in steps}
            ranks = pd.DataFrame(skills, dtype=float).round(11).rank(method="min", ascending=False)
            for run, (_, own) in zip(runs, ranks.iterrows(), strict=True):
                self._update(run, {(content.at_step("rank", step), 0): rank for step, rank in own.dropna().items()}, {})

    def _log_report(self, results: Results) -> None:
        experiment, record = experiment_id(self.client, self.run.store, REPORTS_EXPERIMENT), self.run.record
        tags = {"owner": self.owner, "report": digest(record.suite, record.cells, record.settings)}
        found = self.client.search_runs([experiment], " and ".join(f"tags.{k} = '{v}'" for k, v in tags.items()))
        run = (
            found[0]
            if found
            else self.client.create_run(experiment, None, tags | {"mlflow.user": self.user}, record.suite)
        )
        if run.info.status == "RUNNING" or run.data.tags.get("version") != results.version:
            self.client.log_text(run.info.run_id, results.report().read_text(encoding="utf-8"), "report.html")
            self.client.set_tag(run.info.run_id, "version", results.version)
            self.client.set_terminated(run.info.run_id)
        path = f"/#/experiments/{experiment}/runs/{run.info.run_id}/artifacts/report.html"
        self.client.set_experiment_tag(self.experiment, f"coinbench.report.{self.owner}", path)


def log_missing(store: Store) -> None:
    """Logs the earlier runs that were cut short, or that found MLflow down."""
    for run in reversed(list(store.runs("*.unlogged"))):
        # One with damaged cells is logged once a run has repaired them.
        if not all(store.is_readable(cell.key) for cell in run.finished()):
            continue
        if not run.finished():
            run.unlogged_mark.unlink()
        elif not sync(run):
            return


def sync(run: StoredRun) -> bool:
    return (tracker := Tracker(run)).fault is None and tracker.finish(Results(run))


def _now() -> int:
    return int(time.time() * 1000)


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {key: str(value)[:MAX_TEXT] for key, value in values.items() if value is not None}


def _metrics(metrics: content.Metrics, timestamp: int) -> list[Metric]:
    """With names that MLflow accepts, since a forecaster names its own curves."""
    return [Metric(re.sub(r"[^\w -]", "_", name), value, timestamp, step) for (name, step), value in metrics.items()]
