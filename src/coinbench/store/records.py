"""The record of a run: what was asked for, written before any training."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from coinbench import provenance
from coinbench.data.spec import DatasetFile
from coinbench.digest import digest
from coinbench.intervals import show_interval
from coinbench.plan import Cell
from coinbench.suite import Suite, SuiteSpec


@dataclass(frozen=True)
class DatasetRecord:
    fingerprint: str
    interval: str
    first_target: str
    last_target: str
    simulated: bool
    sentiment: dict[str, str]
    """Each source's fingerprint."""
    keys: Mapping[str, Any] | None
    """For a dataset that was given by flags, its keys."""


@dataclass(frozen=True)
class CellRecord:
    dataset: str
    forecaster: str
    sentiment: str
    key: str
    """A digest of all that determines the cell's result, and the name of its files."""
    leak_expected: bool = False


@dataclass(frozen=True)
class RunRecord:
    id: str
    suite: str
    suite_path: str | None
    command: str
    settings: dict[str, Any]
    datasets: dict[str, DatasetRecord]
    cells: list[CellRecord]
    code_version: str
    libraries: dict[str, str]

    def board(self, dataset: str) -> str:
        """A digest of the terms that a dataset's cells share. Each step of the horizon is ranked apart within it."""
        shared = self.datasets[dataset]
        return digest(shared.fingerprint, shared.first_target, self.settings["refit_every"])[:16]


def record_run(suite: Suite, cells: list[Cell], command: str) -> RunRecord:
    spec, some_cell = suite.spec, {cell.dataset.name: cell for cell in cells}
    return RunRecord(
        id=f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{secrets.token_hex(2)}",
        suite=suite.name,
        suite_path=str(suite.path.resolve()) if suite.path else None,
        command=command,
        settings={
            "test": spec.test if isinstance(spec.test, float) else spec.test.isoformat(),
            **{name: getattr(spec, name) for name in ("horizon", "refit_every", "trials", "seeds", "fee")},
        },
        datasets={file.name: _dataset_record(some_cell[file.name], file) for file in suite.datasets},
        cells=[CellRecord(*cell.key, cell_key(cell, spec), suite.expects_leak(*cell.key[1:])) for cell in cells],
        code_version=provenance.code_version(),
        libraries=provenance.library_versions(),
    )


def cell_key(cell: Cell, spec: SuiteSpec) -> str:
    terms = cell.split, spec.horizon, spec.refit_every, spec.trials, spec.seeds
    members = [cell_key(member, spec) for member in cell.members]
    return digest(
        cell.key, cell.basis, sorted(cell.entrant.fixed.items()), terms, members, cell.skipped, cell.look_ahead
    )


def _dataset_record(cell: Cell, file: DatasetFile) -> DatasetRecord:
    prices = cell.dataset.prices
    targets = prices.bars.index[cell.split.training :][prices.observed.iloc[cell.split.training :]]
    first, last = targets[0].isoformat(), targets[-1].isoformat()
    feeds = {name: cell.dataset.history(name).fingerprint for name in cell.dataset.sentiment}
    return DatasetRecord(
        prices.fingerprint, show_interval(prices.interval), first, last, cell.dataset.simulated, feeds, file.keys
    )
