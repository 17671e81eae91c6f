"""How one cell is evaluated: tuned, then fitted and backtested for each seed."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from coinbench.audit import choose_cuts
from coinbench.backtest import Outcome, Task
from coinbench.forecaster import PRUNING_CURVE
from coinbench.metrics import forecast_table, score
from coinbench.plan import Cell
from coinbench.suite import SuiteSpec
from coinbench.tuning import Study, Trial

Status = Literal["ok", "failed", "leaked", "skipped"]


@dataclass(frozen=True, eq=False)
class CellResult:
    dataset: str
    forecaster: str
    sentiment: str
    status: Status
    reason: str | None = None
    forecasts: pd.DataFrame | None = None
    """A `forecast_table` with `seed` and `period`: test, or validation for the best trial's forecasts."""
    params: dict[str, Any] = field(default_factory=dict)
    trials: list[Trial] = field(default_factory=list)
    curves: dict[str, list[float]] = field(default_factory=dict)
    """The losses by epoch of the first seed's first fit."""
    traceback: str | None = None
    seconds: float = 0.0

    def period(self, name: str) -> pd.DataFrame | None:
        rows = None if self.forecasts is None else self.forecasts[self.forecasts["period"] == name]
        return None if rows is None or rows.empty else rows.drop(columns="period")


# An evaluation yields tasks that can run side by side, and is sent their outcomes: all of them, or those up to
# the first failure. It never runs anything itself, so its result cannot depend on the order of work.
Evaluation = Generator[list[Task], list[Outcome], CellResult]


def task_count(cell: Cell, spec: SuiteSpec) -> int:
    """The most tasks that a cell can ask for."""
    if cell.skipped or cell.members:
        return 0
    return _trial_budget(cell, spec) + len(_fitted_seeds(cell, spec)) * len(_refit_stretches(cell, spec))


def evaluate(cell: Cell, spec: SuiteSpec) -> Evaluation:
    if cell.skipped:
        return CellResult(*cell.key, "skipped", cell.skipped)
    study = Study(cell.entrant)
    trial_outcomes = yield from _tune(cell, spec, study)
    best = study.best()
    result = CellResult(
        *cell.key,
        "ok",
        params=cell.entrant.defaults | (best.params if best else {}),
        trials=study.trials,
        seconds=sum(trial.seconds for trial in study.trials),
    )
    if study.trials and best is None:
        return replace(result, status="failed", reason=trial_outcomes[0].error, traceback=trial_outcomes[0].traceback)

    outcomes = yield _backtest_tasks(cell, spec, result.params)
    result = replace(result, curves=outcomes[0].curves, seconds=result.seconds + sum(o.seconds for o in outcomes))
    if outcomes[-1].error:
        return replace(result, status="failed", reason=outcomes[-1].error, traceback=outcomes[-1].traceback)

    tables = [] if best is None else [_validation_table(cell, trial_outcomes[best.number])]
    result = replace(result, forecasts=pd.concat(tables + _test_tables(cell, spec, outcomes), ignore_index=True))
    if leaks := [outcome.leak for outcome in outcomes if outcome.leak]:
        return replace(result, status="leaked", reason=str(max(leaks, key=lambda leak: leak.difference)))
    return result


def average_members(cell: Cell, members: Sequence[CellResult]) -> CellResult:
    """An ensemble's result: the mean of its members' forecasts, seed by seed. It shares their faults."""
    params = {"members": [f"{member.forecaster}:{member.sentiment}" for member in members]}
    result = CellResult(*cell.key, "ok", params=params)
    for status in ("leaked", "failed"):
        if faulty := next((member for member in members if member.status == status), None):
            result = replace(
                result,
                status=faulty.status,
                reason=f"its member {faulty.forecaster} {status}: {faulty.reason}",
            )
    tables = [member.forecasts for member in members if member.forecasts is not None]
    if len(tables) < len(members):
        return result
    return replace(result, forecasts=tables[0].assign(forecast=np.mean([t["forecast"] for t in tables], axis=0)))


def _tune(cell: Cell, spec: SuiteSpec, study: Study) -> Generator[list[Task], list[Outcome], list[Outcome]]:
    past, history = cell.past(cell.split.before_validation), cell.history.head(cell.split.training)
    outcomes: list[Outcome] = []
    for number in range(_trial_budget(cell, spec)):
        tuned = study.ask()
        if earlier := next((trial for trial in study.trials if trial.params == tuned), None):
            outcome = replace(outcomes[earlier.number], seconds=0.0)
        else:
            params, origins = {**cell.entrant.fixed, **tuned}, cell.split.validation_origins
            task = Task(cell.entrant.forecaster, params, 0, past, history, origins, spec.horizon)
            [outcome] = yield [replace(task, pruning_thresholds=study.thresholds())]
        outcomes.append(outcome)
        study.tell(_trial(cell, number, tuned, outcome), outcome.curves.get(PRUNING_CURVE, []))
    return outcomes


def _trial(cell: Cell, number: int, tuned: dict[str, Any], outcome: Outcome) -> Trial:
    epochs = max(map(len, outcome.curves.values()), default=0)
    trial = Trial(number, tuned, "pruned", epochs=epochs, seconds=outcome.seconds, reason=outcome.error)
    if outcome.forecasts is None:
        return replace(trial, state="failed") if outcome.error else trial
    skill = score(_validation_table(cell, outcome))["skill"].mean()
    return replace(trial, state="complete", validation_skill=None if np.isnan(skill) else float(skill))


def _validation_table(cell: Cell, outcome: Outcome) -> pd.DataFrame:
    history = cell.history.head(cell.split.training)
    table = forecast_table(history, cell.split.validation_origins, np.asarray(outcome.forecasts))
    return table.assign(seed=0, period="validation")


def _backtest_tasks(cell: Cell, spec: SuiteSpec, params: dict[str, Any]) -> list[Task]:
    history = cell.history
    cuts = choose_cuts(history, cell.split.test_origins)
    fits = [
        (cell.past(origins[0] + 1), origins, tuple(np.intersect1d(cuts, origins).tolist()))
        for origins in _refit_stretches(cell, spec)
    ]
    return [
        Task(cell.entrant.forecaster, params, seed, past, history, origins, spec.horizon, own_cuts)
        for seed in _fitted_seeds(cell, spec)
        for past, origins, own_cuts in fits
    ]


def _test_tables(cell: Cell, spec: SuiteSpec, outcomes: list[Outcome]) -> list[pd.DataFrame]:
    origins = cell.split.test_origins
    fitted = np.concatenate([np.asarray(outcome.forecasts) for outcome in outcomes])
    by_seed = np.broadcast_to(fitted.reshape(-1, len(origins), spec.horizon), (spec.seeds, len(origins), spec.horizon))
    return [
        forecast_table(cell.history, origins, forecasts).assign(seed=seed, period="test")
        for seed, forecasts in enumerate(by_seed)
    ]


def _trial_budget(cell: Cell, spec: SuiteSpec) -> int:
    """With nothing to tune, one trial still measures the validation skill."""
    is_tunable = cell.entrant.forecaster.search_space.keys() - cell.entrant.fixed.keys()
    return spec.trials if is_tunable else min(spec.trials, 1)


def _fitted_seeds(cell: Cell, spec: SuiteSpec) -> range:
    return range(1 if cell.entrant.forecaster.deterministic else spec.seeds)


def _refit_stretches(cell: Cell, spec: SuiteSpec) -> list[np.ndarray]:
    """The origins that each fit serves."""
    origins = cell.split.test_origins
    size = spec.refit_every or len(origins)
    return [origins[first : first + size] for first in range(0, len(origins), size)]
