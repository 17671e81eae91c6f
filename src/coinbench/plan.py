"""Turns a suite into cells, and finds every fault in the input before any training."""

from dataclasses import dataclass, replace

from coinbench.coverage import MIN_COVERAGE, coverage, shortfall
from coinbench.data.dataset import Dataset, load_dataset
from coinbench.data.spec import DatasetFile
from coinbench.errors import InputError, unknown
from coinbench.history import NO_SENTIMENT, History
from coinbench.intervals import length, show_time
from coinbench.split import Split, split_history
from coinbench.suite import Entrant, Suite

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
    skipped: str | None = None
    """Why the cell cannot run."""

    @property
    def key(self) -> CellKey:
        return self.dataset.name, self.entrant.label, self.sentiment

    @property
    def history(self) -> History:
        return self.dataset.history(self.sentiment)

    def past(self, bars: int) -> History:
        """All that a fit may see after `bars` bars. The other coin is cut at the same moment."""
        past = self.history.head(bars)
        if self.source is None:
            return past
        return replace(past, source=self.source.history(self.sentiment).closed_by(past.close_time(-1)))


def plan_cells(suite: Suite, jobs: int | None = None) -> list[Cell]:
    """The suite's cells, with the twins and members that they need. Members come before their ensemble."""
    planner = _Planner(suite, jobs)
    for dataset in planner.datasets:
        split = split_history(dataset.prices, suite.spec.test, suite.spec.horizon, dataset.origin)
        for label in suite.listed:
            for sentiment in [NO_SENTIMENT, *dataset.sentiment]:
                planner.add(dataset, split, suite.entrants[label], sentiment)
    return list(planner.cells.values())


class _Planner:
    def __init__(self, suite: Suite, jobs: int | None) -> None:
        self.suite, self.jobs = suite, jobs
        self.loaded: dict[object, Dataset] = {}
        self.datasets = [self.load(file) for file in suite.datasets]
        self.cells: dict[CellKey, Cell] = {}

    def load(self, file: DatasetFile) -> Dataset:
        identity = file.path.resolve() if file.path else file
        if identity not in self.loaded:
            self.loaded[identity] = load_dataset(file, self.jobs)
        return self.loaded[identity]

    def add(self, dataset: Dataset, split: Split, entrant: Entrant, sentiment: str) -> Cell:
        """The cell that stands for a forecaster with this sentiment source, added if it is new."""
        declared = entrant.forecaster
        cell = Cell(dataset, split, entrant, NO_SENTIMENT if declared.uses_sentiment == "never" else sentiment)
        if declared.uses_sentiment == "required" and sentiment == NO_SENTIMENT:
            cell = replace(cell, skipped="it needs sentiment, and the dataset has no sentiment source")
            if not dataset.sentiment:
                self.cells[cell.key] = cell
            return self.add(dataset, split, self.related(entrant, declared.twin), sentiment) if declared.twin else cell
        if cell.key not in self.cells:
            self.cells[cell.key] = self.complete(cell)
        return self.cells[cell.key]

    def related(self, entrant: Entrant, label: str) -> Entrant:
        if label not in self.suite.entrants:
            raise InputError(f"{entrant.name} builds on an {unknown('forecaster', label, self.suite.entrants)}")
        return self.suite.entrants[label]

    def complete(self, cell: Cell) -> Cell:
        if cell.sentiment != NO_SENTIMENT and (reason := shortfall(cell.history, cell.split.training)):
            return replace(cell, skipped=reason)
        if cell.entrant.forecaster.members:
            return self.with_members(cell)
        spec = self.suite.spec
        first_fit = cell.split.before_validation if spec.trials else cell.split.training
        needed = cell.entrant.forecaster(**cell.entrant.fixed).min_bars(spec.horizon)
        if first_fit < needed:
            period = "validation" if spec.trials else "test"
            raise InputError(
                f"{cell.dataset.origin}: too few bars: {cell.entrant.label} needs {needed:,} to fit on, and only "
                f"{first_fit:,} of the {cell.split.total:,} lie before the {period} period"
            )
        return self.with_source(cell, first_fit, needed) if cell.entrant.forecaster.uses_source else cell

    def with_members(self, cell: Cell) -> Cell:
        members = []
        for member in cell.entrant.forecaster.members:
            label = member.removesuffix(f":{NO_SENTIMENT}")
            sentiment = cell.sentiment if label == member else NO_SENTIMENT
            members.append(self.add(cell.dataset, cell.split, self.related(cell.entrant, label), sentiment))
        if skipped := next((member for member in members if member.skipped), None):
            return replace(cell, skipped=f"its member {skipped.entrant.label} is skipped: {skipped.skipped}")
        return replace(cell, members=tuple(members))

    def with_source(self, cell: Cell, first_fit: int, needed: int) -> Cell:
        source = self.load(cell.entrant.source) if cell.entrant.source else self.other_coin(cell.dataset)
        if source is None:
            return replace(cell, skipped="it needs another dataset with bars of the same length, or a `source`")
        if source is cell.dataset:
            return replace(cell, skipped="its source is this same dataset")
        if cell.sentiment != NO_SENTIMENT:
            if cell.sentiment not in source.sentiment:
                return replace(cell, skipped=f"its source, {source.name}, has no sentiment named {cell.sentiment!r}")
            columns = cell.dataset.sentiment[cell.sentiment].columns
            if set(source.sentiment[cell.sentiment].columns) != set(columns):
                return replace(cell, skipped=f"in its source, {source.name}, {cell.sentiment!r} has other columns")
            source = replace(source, sentiment={cell.sentiment: source.sentiment[cell.sentiment][columns]})

        moment = cell.history.close_time(first_fit - 1)
        known, by = source.history(cell.sentiment).closed_by(moment), f"by {show_time(moment)}"
        if len(known) < needed:
            return replace(cell, skipped=f"its source, {source.name}, has {len(known):,} bars {by}, not {needed:,}")
        if cell.sentiment != NO_SENTIMENT and coverage(known, 0, len(known)) < MIN_COVERAGE:
            return replace(cell, skipped=f"in its source, {source.name}, under half of the bars {by} have sentiment")
        return replace(cell, source=source)

    def other_coin(self, dataset: Dataset) -> Dataset | None:
        interval = length(dataset.prices.interval)
        alike = (other for other in self.datasets if length(other.prices.interval) == interval)
        return next((other for other in alike if other is not dataset), None)
