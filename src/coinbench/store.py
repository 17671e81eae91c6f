"""Results on disk: the source of truth from which scores and MLflow runs derive."""

import hashlib
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from coinbench import provenance, settings
from coinbench.atomic import write_whole
from coinbench.errors import InputError, unknown
from coinbench.evaluate import CellResult
from coinbench.intervals import show_interval
from coinbench.plan import Cell
from coinbench.suite import Suite
from coinbench.tuning import Trial

FORMAT = 1
_CELL_FILES = "[0-9]*.json"


@dataclass(frozen=True)
class DatasetRecord:
    fingerprint: str
    interval: str
    first_target: str
    last_target: str
    simulated: bool


@dataclass(frozen=True)
class RunRecord:
    """What was asked for. It is written before any training."""

    id: str
    suite: str
    suite_path: str | None
    command: str
    settings: dict[str, Any]
    datasets: dict[str, DatasetRecord]
    cells: list[list[str]]
    """Each cell's dataset, forecaster and sentiment. A cell's files are named for its position here."""
    code_version: str
    libraries: dict[str, str]
    format: int = FORMAT

    def board(self, dataset: str) -> str:
        """A digest of the terms that a dataset's cells share. Each step of the horizon is ranked apart within it."""
        shared = self.datasets[dataset]
        terms = [dataset, shared.fingerprint, shared.first_target, self.settings["refit_every"]]
        return hashlib.sha256(json.dumps(terms).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    record: RunRecord

    @property
    def store(self) -> Path:
        return self.folder.parents[1]

    def save(self, position: int, result: CellResult) -> None:
        if result.forecasts is not None:
            _write(self.folder / f"{position}.parquet", result.forecasts.to_parquet())
        # Written last: a cell exists once this file does.
        _write_json(self.folder / f"{position}.json", asdict(replace(result, forecasts=None)))

    def finished(self) -> int:
        return len(list(self.folder.glob(_CELL_FILES)))

    def results(self) -> Iterator[CellResult]:
        """The cells that have finished, in the order of the plan."""
        for position in range(len(self.record.cells)):
            path = self.folder / f"{position}.json"
            if path.exists():
                with _reading(path):
                    fields = json.loads(path.read_bytes())
                    result = CellResult(**fields | {"trials": [Trial(**trial) for trial in fields["trials"]]})
                if result.status in ("ok", "leaked"):
                    with _reading(path.with_suffix(".parquet")):
                        result = replace(result, forecasts=pd.read_parquet(path.with_suffix(".parquet")))
                yield result


def start_run(store: Path, suite: Suite, cells: list[Cell], command: str) -> StoredRun:
    spec = suite.spec
    record = RunRecord(
        id=f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{secrets.token_hex(2)}",
        suite=suite.name,
        suite_path=str(suite.path.resolve()) if suite.path else None,
        command=command,
        settings={
            "horizon": spec.horizon,
            "test": spec.test if isinstance(spec.test, float) else spec.test.isoformat(),
            "refit_every": spec.refit_every,
            "trials": spec.trials,
            "seeds": spec.seeds,
        },
        datasets={name: _dataset_record(cell) for name, cell in {c.dataset.name: c for c in cells}.items()},
        cells=[list(cell.key) for cell in cells],
        code_version=provenance.code_version(),
        libraries=provenance.library_versions(),
    )
    run = StoredRun(store / "results" / record.id, record)
    _write_json(run.folder / "run.json", asdict(record))
    return run


def latest_run(store: Path, suite: str | None = None) -> StoredRun:
    """The newest run that has any results, of the named suite or of any."""
    runs = (
        _open_run(path.parent)
        for path in sorted(store.glob("results/*/run.json"), reverse=True)
        if any(path.parent.glob(_CELL_FILES))
    )
    others = []
    for run in runs:
        if suite in (None, run.record.suite) or str(Path(suite or "").resolve()) == run.record.suite_path:
            return run
        others.append(run)
    if suite is None or not others:
        raise InputError(f"{store}: no results yet; `coinbench run` makes some, and --store reads another folder")
    # A store that was moved with its suite files remembers their old paths.
    name = Path(suite).stem if settings.is_path(suite) else suite
    for run in others:
        if run.record.suite == name and not Path(run.record.suite_path or "").is_file():
            return run
    raise InputError(f"{store}: no results for the {unknown('suite', suite, {run.record.suite for run in others})}")


def _open_run(folder: Path) -> StoredRun:
    with _reading(path := folder / "run.json"):
        fields = json.loads(path.read_bytes())
        if fields["format"] > FORMAT:
            raise InputError(f"{path}: written in format {fields['format']} by a newer coinbench; upgrade to read it")
        datasets = {name: DatasetRecord(**dataset) for name, dataset in fields["datasets"].items()}
        return StoredRun(folder, RunRecord(**fields | {"datasets": datasets}))


def _dataset_record(cell: Cell) -> DatasetRecord:
    prices = cell.dataset.prices
    targets = prices.bars.index[cell.split.training :][prices.observed.iloc[cell.split.training :]]
    first, last = targets[0].isoformat(), targets[-1].isoformat()
    return DatasetRecord(
        cell.dataset.fingerprint(), show_interval(prices.interval), first, last, cell.dataset.simulated
    )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: this stored result is damaged ({error}); run the suite again") from None


def _write_json(path: Path, fields: dict[str, Any]) -> None:
    _write(path, json.dumps(fields, indent=1, default=str).encode())


def _write(path: Path, content: bytes) -> None:
    write_whole(path, content, "the store")
