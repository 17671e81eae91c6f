"""A stored run's leaderboard, predictions and trials."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from coinbench import settings
from coinbench.caching import cache_table, cached_table
from coinbench.cell_name import BASELINE
from coinbench.code_digest import WHOLE_ENGINE, modules_digest
from coinbench.console import notice
from coinbench.digest import digest
from coinbench.evaluate import CellResult
from coinbench.judge import columns
from coinbench.judge.outcomes import with_quantiles
from coinbench.metrics import QUANTILE_COLUMNS
from coinbench.store.boards import StoredBoard, current_boards
from coinbench.store.folder import Store, StoredRun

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
    def boards(self) -> list[StoredBoard]:
        """The run's boards as the store has them now, with the rows of other runs."""
        return list(current_boards(self.run))

    @cached_property
    def version(self) -> str:
        """Changes whenever the leaderboard could."""
        record, store = self.run.record, self.run.store
        rows = {
            (row.cell, row.in_run, row.stale, row.checked, row.doubt): store.cell_path(row.cell.key)
            for board in self.boards
            for row in board.rows.values()
        }
        files = [(row, path.stat().st_mtime_ns) for row, path in rows.items()]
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
        """Writes the HTML report and returns its path. `figures` is a folder for each figure as SVG, PDF and CSV."""
        # Named for its content, so that an unchanged report is not drawn again.
        kept = self.run.store.root / "reports" / f"{self.run.record.suite}-{self.version[:8]}.html"
        if output is not None or figures is not None or not kept.exists():
            from coinbench.show.report import write_report

            write_report(
                self.run,
                self.boards,
                self.leaderboard,
                Path(output or kept),
                None if figures is None else Path(figures),
            )
        return Path(output or kept)


def load(suite: settings.PathLike | None = None, *, store: settings.PathLike | None = None) -> Results:
    """The latest stored run, of the named suite or of any."""
    run = Store(settings.store_folder(store)).latest_run(None if suite is None else str(suite))
    for caveat in run.caveats():
        notice(caveat, "yellow")
    return Results(run)


def _identity(result: CellResult) -> dict[str, str]:
    return {"dataset": result.dataset, "forecaster": result.forecaster, "sentiment": result.sentiment}
