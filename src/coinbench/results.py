"""A stored run's leaderboard, predictions and trials."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from coinbench import settings
from coinbench.atomic import write_whole
from coinbench.code_digest import modules_digest
from coinbench.console import notice
from coinbench.digest import digest
from coinbench.errors import InputError
from coinbench.evaluate import CellResult
from coinbench.judge import columns
from coinbench.judge.outcomes import with_quantiles
from coinbench.metrics import QUANTILE_COLUMNS
from coinbench.registry import BASELINE
from coinbench.store.folder import Store, StoredRun
from coinbench.store.packing import DAMAGE

PREDICTIONS = [
    *[*columns.CELL, "seed", "origin", "horizon", "forecast", "actual", "target", "origin_close", "status"],
    *QUANTILE_COLUMNS,
]


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    run: StoredRun
    against: str = BASELINE
    loss: str = "squared"

    def __repr__(self) -> str:
        return f"<Results of {self.run.record.suite!r} in {self.run.store.root}: .leaderboard, .predictions, ...>"

    def compare(self, against: str = BASELINE, loss: str = "squared") -> "Results":
        """The same results, with verdicts against `NAME[:SENTIMENT]`, or on the `pinball` loss."""
        return replace(self, against=against, loss=loss)

    @cached_property
    def version(self) -> str:
        """Changes whenever the leaderboard could."""
        record, store = self.run.record, self.run.store
        files = [(cell.key, store.cell_path(cell.key).stat().st_mtime_ns) for cell in self.run.finished()]
        code = modules_digest(["coinbench.judge.leaderboard"]) or record.id
        return digest(files, record.cells, record.settings, record.datasets, self.against, self.loss, code)

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """One row for each cell and step of the horizon, best first within each board."""
        cached = settings.cache_folder() / "leaderboards" / f"{self.version}.parquet"
        with suppress(*DAMAGE):
            return pd.read_parquet(cached)
        # The libraries of statistics take seconds to import.
        from coinbench.judge.leaderboard import build_leaderboard

        leaderboard = build_leaderboard(self.run.record, self.run.results(), self.against, self.loss)
        with suppress(InputError):
            write_whole(cached, leaderboard.to_parquet(), "the cache")
        return leaderboard

    @property
    def faults(self) -> pd.DataFrame:
        """The leaderboard's rows that failed, or that leaked though the suite did not expect it."""
        status = self.leaderboard["status"]
        return self.leaderboard[(status == "failed") | ((status == "leaked") & ~self.leaderboard["leak_expected"])]

    @property
    def overall(self) -> pd.DataFrame:
        """Each cell's mean skill, mean rank and wins across the datasets."""
        return columns.overall(self.leaderboard)

    @property
    def findings(self) -> list[str]:
        """The answers, in plain sentences."""
        from coinbench.show.findings import findings

        return findings(self.leaderboard)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Every scored forecast of the test period, with its quantiles."""
        tables = [
            table.assign(**_identity(result), status=result.status)
            for result in self.run.results()
            if (table := with_quantiles(result)) is not None
        ]
        return pd.concat(tables, ignore_index=True)[PREDICTIONS] if tables else pd.DataFrame(columns=PREDICTIONS)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Every tuning trial."""
        return pd.DataFrame(_identity(result) | vars(trial) for result in self.run.results() for trial in result.trials)

    def report(self, output: settings.PathLike | None = None, figures: settings.PathLike | None = None) -> Path:
        """Writes the HTML report and returns its path. `figures` is a folder for each figure as SVG, PDF and CSV."""
        # Named for its content, so that an unchanged report is not drawn again.
        kept = self.run.store.root / "reports" / f"{self.run.record.suite}-{self.version[:8]}.html"
        if output is not None or figures is not None or not kept.exists():
            from coinbench.show.report import write_report

            write_report(self.run, self.leaderboard, Path(output or kept), None if figures is None else Path(figures))
        return Path(output or kept)


def load(suite: settings.PathLike | None = None, *, store: settings.PathLike | None = None) -> Results:
    """The latest stored run, of the named suite or of any."""
    run = Store(settings.store_folder(store)).latest_run(None if suite is None else str(suite))
    finished, planned = len(run.finished()), len(run.record.cells)
    if finished < planned:
        notice(f"This run of {run.record.suite} was stopped or is still going: {finished} of {planned} cells are done.")
    return Results(run)


def _identity(result: CellResult) -> dict[str, str]:
    return {"dataset": result.dataset, "forecaster": result.forecaster, "sentiment": result.sentiment}
