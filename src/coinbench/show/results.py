"""A stored run's leaderboard, predictions and trials."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from coinbench.backtest.cell_result import CellResult
from coinbench.backtest.metrics import QUANTILE_COLUMNS
from coinbench.base import settings
from coinbench.base.cache import cache_table, cached_table
from coinbench.base.cell_name import BASELINE
from coinbench.base.console import notice
from coinbench.base.digest import digest
from coinbench.base.errors import InputError, unknown
from coinbench.judge import columns
from coinbench.judge.returns import with_quantiles
from coinbench.plugins.code_digest import WHOLE_ENGINE, modules_digest
from coinbench.plugins.losses import LOSSES, SQUARED, Loss
from coinbench.store.boards import StoredBoard, current_boards
from coinbench.store.folder import Store, StoredRun

PREDICTIONS = [
    *[*columns.CELL, "seed", "origin", "horizon", "forecast", "actual", "target", "origin_close", "status"],
    *QUANTILE_COLUMNS,
]


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """What a run found. `run` and `load` give one; start with `leaderboard` and `findings`.

    Attributes:
        run: The stored run.
        against: The row that every other is tested against. `compare` changes it.
        loss: What the rows are ranked and tested by. `compare` changes it.
    """

    run: StoredRun
    against: str = BASELINE
    loss: Loss = SQUARED

    def __repr__(self) -> str:
        return f"<Results of {self.run.record.suite!r} in {self.run.store.root}: .leaderboard, .predictions, ...>"

    def compare(self, against: str = BASELINE, loss: str = "squared") -> "Results":
        """The same results, judged another way.

        Args:
            against: The row that every other is tested against, as `NAME` or `NAME:SENTIMENT`.
            loss: "squared" to judge the point forecasts, or "pinball" to judge the quantiles.
        """
        if loss not in LOSSES:
            raise InputError(unknown("loss", loss, LOSSES))
        return replace(self, against=against, loss=LOSSES[loss])

    @cached_property
    def boards(self) -> list[StoredBoard]:
        """The run's boards as the store has them now, with the rows of other runs."""
        return list(current_boards(self.run))

    @cached_property
    def version(self) -> str:
        """Changes whenever the leaderboard could."""
        record, store = self.run.record, self.run.store
        rows = {row.cell.key: row for board in self.boards for row in board.rows.values()}
        files = [(row, store.cell_path(key).stat().st_mtime_ns) for key, row in rows.items()]
        boards = [([row.cell.key for row in board.rows.values()], sorted(board.planned)) for board in self.boards]
        code = modules_digest([__name__], WHOLE_ENGINE) or record.id
        terms = record.settings, record.datasets, self.run.is_finished(), self.against, self.loss
        return digest(files, boards, terms, code)

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """One row for each cell and step of the horizon, best first within each board."""
        if (leaderboard := cached_table(f"leaderboards/{self.version}")) is None:
            # The libraries of statistics take seconds to import.
            from coinbench.judge.leaderboard import build_leaderboard

            leaderboard = build_leaderboard(self.run, self.boards, self.against, self.loss)
            cache_table(f"leaderboards/{self.version}", leaderboard)
        return leaderboard

    @property
    def faults(self) -> pd.DataFrame:
        """This run's rows that failed, or that leaked though the suite did not expect it."""
        rows = self.leaderboard[self.leaderboard["in_run"]]
        return rows[(rows["status"] == "failed") | ((rows["status"] == "leaked") & ~rows["leak_expected"])]

    @property
    def overall(self) -> pd.DataFrame:
        """Each cell's mean skill, mean rank and wins across the datasets."""
        return columns.overall(self.leaderboard)

    @property
    def findings(self) -> list[str]:
        """The answers, in plain sentences."""
        from coinbench.show.findings import findings

        return findings(self.run, self.leaderboard)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Every forecast of the test period that this run scored, with its quantiles."""
        tables = [
            table.assign(**_identity(result), status=result.status)
            for result in self.run.results()
            if (table := with_quantiles(result)) is not None
        ]
        return pd.concat(tables, ignore_index=True)[PREDICTIONS] if tables else pd.DataFrame(columns=PREDICTIONS)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Every tuning trial of this run."""
        return pd.DataFrame(_identity(result) | vars(trial) for result in self.run.results() for trial in result.trials)

    def report(self, output: settings.PathLike | None = None, figures: settings.PathLike | None = None) -> Path:
        """Writes the report as one HTML file, and returns its path.

        Args:
            output: The file to write. Default one in the store's `reports` folder.
            figures: A folder that also gets each figure as SVG and PDF, with its data as CSV.
        """
        # Named for its content, so that an unchanged report is not drawn again.
        kept = self.run.store.root / "reports" / f"{self.run.record.suite}-{self.version[:8]}.html"
        if output is not None or figures is not None or not kept.exists():
            from coinbench.show.report import write_report

            write_report(self, Path(output or kept), None if figures is None else Path(figures))
        return Path(output or kept)


def load(suite: settings.PathLike | None = None, *, store: settings.PathLike | None = None) -> Results:
    """Opens the latest stored run.

    Args:
        suite: The name or the path of the suite that it ran. Default any.
        store: The results folder. Default `COINBENCH_STORE`, or `./mlflow`.
    """
    run = Store(settings.store_folder(store)).latest_run(None if suite is None else str(suite))
    for caveat in run.caveats():
        notice(caveat, "yellow")
    return Results(run)


def _identity(result: CellResult) -> dict[str, str]:
    return {"dataset": result.dataset, "forecaster": result.forecaster, "sentiment": result.sentiment}
