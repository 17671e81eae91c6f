"""Turns a suite into cells, and finds every fault in the input before any training."""

import secrets
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from coinbench.cell_name import NO_SENTIMENT
from coinbench.code_digest import COMPUTING, code_digest, modules_digest
from coinbench.coverage import MIN_COVERAGE, coverage, shortfall
from coinbench.data.dataset import Dataset, load_dataset
from coinbench.data.spec import DatasetFile
from coinbench.digest import digest
from coinbench.errors import InputError, unknown
from coinbench.history import History
from coinbench.intervals import length, show_time
from coinbench.split import Split, split_history
from coinbench.suite import Entrant, Suite

SAME_COIN_CORRELATION = 0.97

CellKey = tuple[str, str, str]


@dataclass(frozen=True, eq=False)
class Cell:
    """One forecaster on one dataset with one sentiment source."""

    dataset: Dataset
    split: Split
    entrant: Entrant
    sentiment: str
    source: Dataset | None = None
    members: tuple["Cell", ...] = ()
    twin: str | None = None
    """The label of the cell that stands for this one without sentiment."""
    skipped: str | None = None
    """Why the cell cannot run."""
    code: str = ""
    """A digest of the forecaster's code and the engine's."""
    own_code: str | None = None
    """A digest of the forecaster's alone. None if files do not determine it; `code` then matches nothing stored."""

    @property
    def key(self) -> CellKey:
        return self.dataset.name, self.entrant.label, self.sentiment

    @property
    def history(self) -> History:
        return self.dataset.history(self.sentiment)

    @property
    def look_ahead(self) -> str | None:
        """Why its data makes it leaked, whatever the audit of its forecaster finds."""
        for dataset in filter(None, (self.dataset, self.source)):
            if (feed := dataset.feeds.get(self.sentiment)) and feed.look_ahead:
                return f"in {dataset.name}, {self.sentiment} {feed.look_ahead}"
        return None

    @cached_property
    def data(self) -> History:
        """The history, with all of the other coin's if there is one."""
        return (
            self.history if self.source is None else replace(self.history, source=self.source.history(self.sentiment))
        )

    @cached_property
    def basis(self) -> str:
        return digest(self.code, self.data.fingerprint)


def plan_cells(suite: Suite, jobs: int | None = None) -> list[Cell]:
    """The suite's cells, with the twins and members that they need. Members come before their ensemble."""
    planner = _Planner(suite, jobs)
    for dataset in planner.datasets:
        split = split_history(dataset.prices, suite.spec.test, suite.spec.horizon, dataset.origin)
        suite.spec.bars_between_refits(dataset.prices.interval)
        for label in suite.listed:
            for sentiment in [NO_SENTIMENT, *dataset.feeds]:
                planner.add(dataset, split, suite.entrants[label], sentiment)
    return list(planner.cells.values())


class _Planner:
    def __init__(self, suite: Suite, jobs: int | None) -> None:
        self.suite, self.jobs = suite, jobs
        self.loaded: dict[object, Dataset] = {}
        self.datasets = [self.load(file) for file in suite.datasets]
        self.cells: dict[CellKey, Cell] = {}
        self.engine, self.codes = modules_digest(["coinbench.backtest"], COMPUTING), dict[type, str | None]()
        self.unfinished: list[str] = []

    def load(self, file: DatasetFile) -> Dataset:
        identity = file.path.resolve() if file.path else file
        if identity not in self.loaded:
            self.loaded[identity] = load_dataset(file, self.jobs)
        return self.loaded[identity]

    def add(self, dataset: Dataset, split: Split, entrant: Entrant, sentiment: str) -> Cell:
        """The cell that stands for a forecaster with this sentiment source, added if it is new."""
        declared = entrant.forecaster
        cell = Cell(dataset, split, entrant, NO_SENTIMENT if declared.uses_sentiment == "never" else sentiment)
        twin = self.twin(entrant)
        if declared.uses_sentiment == "required" and sentiment == NO_SENTIMENT:
            cell = replace(cell, skipped="it needs sentiment, and the dataset has no sentiment source")
            if not dataset.feeds and (twin is None or twin.label != entrant.label):
                self.cells[cell.key] = cell
            return self.add(dataset, split, twin, sentiment) if twin else cell
        if cell.sentiment != NO_SENTIMENT and twin:
            cell = replace(cell, twin=twin.label)
        if entrant.label in self.unfinished:
            raise InputError(f"{self.suite.path}: {entrant.label} is among its own members")
        if cell.key not in self.cells:
            self.unfinished.append(entrant.label)
            self.cells[cell.key] = self.complete(self.with_code(cell))
            self.unfinished.pop()
        return self.cells[cell.key]

    def twin(self, entrant: Entrant) -> Entrant | None:
        """What stands for a forecaster without sentiment. It has the same fixed parameters, to be a fair match."""
        if entrant.forecaster.uses_sentiment != "required":
            return entrant
        if entrant.forecaster.twin is None:
            return None
        twin = self.related(entrant, entrant.forecaster.twin)
        fixed = {name: value for name, value in entrant.fixed.items() if name in twin.defaults}
        return twin if fixed == twin.fixed else replace(twin, label=entrant.label, fixed=fixed)

    def with_code(self, cell: Cell) -> Cell:
        forecaster = cell.entrant.forecaster
        if forecaster not in self.codes:
            self.codes[forecaster] = code_digest(forecaster)
        if self.engine is None or self.codes[forecaster] is None:
            return replace(cell, code=secrets.token_hex(16))
        return replace(cell, code=digest(self.engine, self.codes[forecaster]), own_code=self.codes[forecaster])

    def related(self, entrant: Entrant, label: str) -> Entrant:
        if label not in self.suite.entrants:
            raise InputError(
                f"{self.suite.path}: {entrant.label} builds on an {unknown('forecaster', label, self.suite.entrants)}"
            )
        return self.suite.entrants[label]

    def complete(self, cell: Cell) -> Cell:
        if lacking := cell.entrant.forecaster.lacking():
            return replace(cell, skipped=lacking)
        if cell.sentiment != NO_SENTIMENT and (reason := shortfall(cell.history, cell.split.training)):
            return replace(cell, skipped=reason)
        if cell.entrant.members:
            return self.with_members(cell)
        spec = self.suite.spec
        first_fit = cell.split.before_validation if spec.trials else cell.split.training
        try:
            needed = cell.entrant.min_bars(spec.horizon)
        except Exception:
            # The same fault will fail the cell, alone and with its traceback.
            needed = 1
        if first_fit < needed:
            period = "validation" if spec.trials else "test"
            raise InputError(
                f"{cell.dataset.origin}: too few bars: {cell.entrant.label} needs {needed:,} to fit on, and only "
                f"{first_fit:,} of the {cell.split.total:,} lie before the {period} period"
            )
        return self.with_source(cell, first_fit, needed) if cell.entrant.forecaster.uses_source else cell

    def with_members(self, cell: Cell) -> Cell:
        members = []
        for member in cell.entrant.members:
            label = member.removesuffix(f":{NO_SENTIMENT}")
            sentiment = cell.sentiment if label == member else NO_SENTIMENT
            members.append(self.add(cell.dataset, cell.split, self.related(cell.entrant, label), sentiment))
        if skipped := next((member for member in members if member.skipped), None):
            return replace(cell, skipped=f"its member {skipped.entrant.label} is skipped: {skipped.skipped}")
        return replace(cell, members=tuple(members))

    def with_source(self, cell: Cell, first_fit: int, needed: int) -> Cell:
        source = self.load(cell.entrant.source) if cell.entrant.source else self.other_coin(cell)
        if source is None:
            return replace(
                cell, skipped="it needs a dataset of another coin with bars of the same length, or a `source`"
            )
        if source is cell.dataset:
            return replace(cell, skipped="its source is this same dataset")
        if cell.sentiment != NO_SENTIMENT:
            if cell.sentiment not in source.feeds:
                return replace(cell, skipped=f"its source, {source.name}, has no sentiment named {cell.sentiment!r}")
            columns, feed = cell.dataset.feeds[cell.sentiment].table.columns, source.feeds[cell.sentiment]
            if set(feed.table.columns) != set(columns):
                return replace(cell, skipped=f"in its source, {source.name}, {cell.sentiment!r} has other columns")
            source = replace(source, feeds={cell.sentiment: replace(feed, table=feed.table[columns])})

        moment = cell.history.close_time(first_fit - 1)
        known, by = source.history(cell.sentiment).closed_by(moment), f"by {show_time(moment)}"
        if len(known) < needed:
            return replace(cell, skipped=f"its source, {source.name}, has {len(known):,} bars {by}, not {needed:,}")
        if cell.sentiment != NO_SENTIMENT and coverage(known, 0, len(known)) < MIN_COVERAGE:
            return replace(cell, skipped=f"in its source, {source.name}, under half of the bars {by} have sentiment")
        return replace(cell, source=source)

    def other_coin(self, cell: Cell) -> Dataset | None:
        """The first other coin with bars of the same length, and if possible with the same sentiment sources."""
        own = cell.dataset
        others = [
            other
            for other in self.datasets
            if length(other.prices.interval) == length(own.prices.interval)
            and not _is_same_coin(own.prices.head(cell.split.before_validation), other.prices)
            and other is not own
        ]
        return min(others, key=lambda other: len(own.feeds.keys() - other.feeds.keys()), default=None)


def _is_same_coin(one: History, other: History) -> bool:
    with np.errstate(invalid="ignore", divide="ignore"):
        returns = [np.log(history.bars["close"]).diff() for history in (one, other)]
        return bool(returns[0].corr(returns[1], min_periods=20) > SAME_COIN_CORRELATION)
