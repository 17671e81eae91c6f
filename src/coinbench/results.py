"""A run's leaderboard and predictions, computed from its stored forecasts."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from coinbench import settings
from coinbench.console import notice
from coinbench.evaluate import CellResult
from coinbench.metrics import METRICS, score
from coinbench.store import StoredRun, latest_run

CELL = ["dataset", "forecaster", "sentiment"]
LEADERBOARD = [
    *CELL,
    "horizon",
    "status",
    "rank",
    "targets",
    *METRICS,
    "validation_skill",
    "simulated",
    "reason",
]
PREDICTIONS = [*CELL, "seed", "origin", "horizon", "forecast", "actual", "target", "origin_close", "status"]
_STATUS_ORDER = {"ok": 0, "leaked": 1, "failed": 2, "skipped": 3}


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    run: StoredRun

    def __repr__(self) -> str:
        return f"<Results of {self.run.record.suite!r} in {self.run.folder}: .leaderboard, .predictions, .trials>"

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """One row for each cell and step of the horizon, best first within each board."""
        record = self.run.record
        rows = pd.concat([cell_scores(result, record.settings["horizon"]) for result in self.run.results()])
        rows = rows.reset_index(drop=True)
        ranked = rows[rows["status"] == "ok"].groupby(["dataset", "horizon"])["log_rmse"]
        rows = rows.assign(
            rank=ranked.rank(method="min"),
            simulated=[record.datasets[name].simulated for name in rows["dataset"]],
            dataset_order=rows["dataset"].map(list(record.datasets).index),
            status_order=rows["status"].map(_STATUS_ORDER),
        )
        rows = rows.sort_values(["dataset_order", "horizon", "status_order", "rank"], ignore_index=True)
        return rows[LEADERBOARD].astype({"rank": "Int64", "targets": "Int64", "reason": "str"})

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Every scored forecast of the test period."""
        tables = [
            table.assign(**_identity(result), status=result.status)
            for result in self.run.results()
            if (table := result.period("test")) is not None
        ]
        return pd.concat(tables, ignore_index=True)[PREDICTIONS] if tables else pd.DataFrame(columns=PREDICTIONS)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Every tuning trial."""
        return pd.DataFrame(_identity(result) | vars(trial) for result in self.run.results() for trial in result.trials)


def load(suite: settings.PathLike | None = None, *, store: settings.PathLike | None = None) -> Results:
    """The latest stored run, of the named suite or of any."""
    run = latest_run(settings.store_folder(store), None if suite is None else str(suite))
    finished, planned = run.finished(), len(run.record.cells)
    if finished < planned:
        notice(f"This run of {run.record.suite} was stopped or is still going: {finished} of {planned} cells are done.")
    return Results(run)


def cell_scores(result: CellResult, horizon: int) -> pd.DataFrame:
    """A cell's unranked rows, one for each step."""
    rows = pd.DataFrame(index=pd.RangeIndex(1, horizon + 1, name="horizon"))
    if (test := result.period("test")) is not None:
        rows = rows.join(score(test))
    if (validation := result.period("validation")) is not None:
        rows["validation_skill"] = score(validation)["skill"]
    rows = rows.reindex(columns=["targets", *METRICS, "log_rmse", "validation_skill"]).reset_index()
    return rows.assign(**_identity(result), status=result.status, reason=result.reason)


def _identity(result: CellResult) -> dict[str, str]:
    return {"dataset": result.dataset, "forecaster": result.forecaster, "sentiment": result.sentiment}
