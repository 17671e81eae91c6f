"""The store's folder: its runs, its cells and its tasks, each written whole or not at all."""

import json
import secrets
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from coinbench.backtest.cell_result import CellResult
from coinbench.backtest.task import Outcome
from coinbench.base import settings
from coinbench.base.atomic import write_whole
from coinbench.base.console import notice
from coinbench.base.errors import InputError
from coinbench.store import packing
from coinbench.store.records import CellRecord, RunRecord, read_record

FORMAT = 1


@dataclass(frozen=True)
class Store:
    root: Path

    def __post_init__(self) -> None:
        if self._header.exists() and (found := self._read_header()["format"]) != FORMAT:
            raise InputError(f"{self._header}: format {found} is from a newer coinbench; upgrade to use this store")

    @cached_property
    def id(self) -> str:
        """Tells this store's MLflow runs from a colleague's."""
        return str(self._read_header()["id"])

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Makes the store if need be, and holds it against other writers."""
        lock = FileLock(self.root / "results" / "lock")
        try:
            (self.root / "results").mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                notice(f"Another run is using {self.root}. Waiting for it; --store would use another folder.", "yellow")
                lock.acquire()
        except OSError as error:
            raise InputError(f"{self.root}: cannot write to the store: {error.strerror}") from None
        try:
            for partial in self.root.glob("results/*/.*.partial"):
                partial.unlink(missing_ok=True)
            if not self._header.exists():
                self.write(self._header, json.dumps({"format": FORMAT, "id": secrets.token_hex(8)}).encode())
            yield
        finally:
            lock.release()

    def is_busy(self) -> bool:
        try:
            with FileLock(self.root / "results" / "lock", blocking=False):
                return False
        except OSError:
            return True

    def write(self, path: Path, content: bytes) -> None:
        write_whole(path, content, "the store")

    def cell_path(self, key: str) -> Path:
        return self.root / "results" / "cells" / f"{key}.parquet"

    def save_result(self, key: str, result: CellResult) -> None:
        self.write(self.cell_path(key), packing.pack_result(result))

    def reusable_result(self, key: str) -> CellResult | None:
        """One that is damaged, or that failed in whole or in part, is computed again."""
        with suppress(*packing.DAMAGE):
            result = packing.unpack_result(self.cell_path(key))
            return None if result.status == "failed" or result.lost_trials else result
        return None

    def forget(self, keys: Iterable[str], task_prefixes: Collection[str]) -> None:
        """Removes some cells, and every task on their data and code, so that no later run can take them up."""
        tasks = (path for path in self.root.glob("results/tasks/*") if path.name.partition("-")[0] in task_prefixes)
        for path in [*tasks, *map(self.cell_path, keys)]:
            path.unlink(missing_ok=True)

    def save_outcome(self, key: str, outcome: Outcome) -> None:
        self.write(self._task_path(key), packing.pack_outcome(outcome))

    def reusable_outcome(self, key: str) -> Outcome | None:
        with suppress(*packing.DAMAGE):
            return packing.unpack_outcome(self._task_path(key))
        return None

    def start_run(self, record: RunRecord) -> "StoredRun":
        run = StoredRun(self, record)
        self.write(run.unlogged_mark, b"")
        self.write(run.path, json.dumps(asdict(record), indent=1).encode())
        return run

    def runs(self, pattern: str = "*.json") -> Iterator["StoredRun"]:
        """Newest first. A damaged record is passed over, with a notice."""
        for path in sorted((self.root / "results" / "runs").glob(pattern), reverse=True):
            try:
                record = read_record(json.loads(path.with_suffix(".json").read_bytes()))
            except FileNotFoundError:
                continue
            except packing.DAMAGE:
                _report_damage(path)
            else:
                yield StoredRun(self, record)

    def latest_run(self, suite: str | None = None) -> "StoredRun":
        """The newest run that has any results, of the named suite or of any."""
        others = []
        for run in (run for run in self.runs() if run.finished()):
            if suite in (None, run.record.suite) or str(Path(suite or "").resolve()) == run.record.suite_path:
                return run
            others.append(run)
        if suite is None or not others:
            raise InputError(f"{self.root}: no results yet; `coinbench run` makes some, and --store reads elsewhere")
        # A store that was moved with its suite files remembers their old paths.
        name = Path(suite).stem if settings.is_path(suite) else suite
        for run in others:
            if run.record.suite == name and not Path(run.record.suite_path or "").is_file():
                return run
        stored = ", ".join(dict.fromkeys(run.record.suite for run in others))
        raise InputError(f"{self.root}: no results of {suite!r}; there are results of {stored}")

    @property
    def _header(self) -> Path:
        return self.root / "results" / "store.json"

    def _read_header(self) -> dict[str, object]:
        try:
            fields = json.loads(self._header.read_bytes())
            return {"format": fields["format"], "id": fields.get("id")}
        except packing.DAMAGE:
            raise InputError(f"{self._header}: damaged; delete it, and the next run writes it again") from None

    def _task_path(self, key: str) -> Path:
        return self.root / "results" / "tasks" / f"{key}.parquet"


@dataclass(frozen=True)
class StoredRun:
    store: Store
    record: RunRecord

    @property
    def path(self) -> Path:
        return self.store.root / "results" / "runs" / f"{self.record.id}.json"

    @property
    def unlogged_mark(self) -> Path:
        """Exists until MLflow has all of the run."""
        return self.path.with_suffix(".unlogged")

    def finished(self) -> list[CellRecord]:
        return [cell for cell in self.record.cells if self.store.cell_path(cell.key).exists()]

    def is_finished(self) -> bool:
        return len(self.finished()) == len(self.record.cells)

    def caveats(self) -> Iterator[str]:
        """What a reader must know before any of its results."""
        if not self.is_finished():
            done = f"{len(self.finished()):,} of {len(self.record.cells):,} cells are done"
            yield f"This run of {self.record.suite} is unfinished: {done}. Its verdicts allow for the rest."
        if self.record.predates_audit:
            yield "This run predates the present audit and has only its own rows. Do not quote its wins."

    def result(self, cell: CellRecord) -> CellResult:
        path = self.store.cell_path(cell.key)
        try:
            return replace(packing.unpack_result(path), dataset=cell.dataset)
        except packing.DAMAGE:
            raise InputError(f"{path}: this stored result is damaged; `{self.record.command}` repairs it") from None

    def results(self) -> Iterator[CellResult]:
        """The cells that have finished, in the order of the plan."""
        return map(self.result, self.finished())


@cache
def _report_damage(record: Path) -> None:
    effect = "its rows are off their boards, and out of the verdicts' correction, until you run its suite again"
    notice(f"{record}: this record of a run is damaged; {effect}", "yellow")
