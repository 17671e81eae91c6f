"""How one cell is evaluated: tuned, then fitted and backtested for each seed."""

import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from coinbench.cuts import audit_share, even_cuts
from coinbench.forecaster import PRUNING_CURVE
from coinbench.metrics import QUANTILE_COLUMNS, forecast_table, score
from coinbench.plan import Cell
from coinbench.suite import SuiteSpec
from coinbench.task import Outcome, Task
from coinbench.tuning import Study, Trial

_ROW = ["period", "seed", "origin", "horizon"]
Status = Literal["ok", "failed", "leaked", "skipped", "stale"]


@dataclass(frozen=True, eq=False)
class CellResult:
    dataset: str
    forecaster: str
    sentiment: str
    status: Status
    reason: str | None = None
    forecasts: pd.DataFrame | None = None
    """A `forecast_table` with `seed` and `period`: test, validation (the best trial's) or, untuned, in-sample."""
    params: dict[str, Any] = field(default_factory=dict)
    trials: list[Trial] = field(default_factory=list)
    curves: dict[str, list[float]] = field(default_factory=dict)
    """The losses by epoch of the first seed's first fit."""
    traceback: str | None = None
    seconds: float = 0.0
    finished: float = field(default_factory=time.time)
    registered_name: str = ""
    twin: str | None = None
    source: str | None = None
    source_file: str | None = None
    data_fingerprint: str = ""
    code: str | None = None
    """A digest of the forecaster's code."""
    lost_trials: bool = False
    """Whether a trial of it, or of a member, failed. The fault may pass, so the next run tries that trial again."""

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
        return _result(cell, "skipped", reason=cell.skipped)
    if cell.entrant.fault:
        return _result(cell, "failed", reason=cell.entrant.fault)
    study = Study(cell.entrant)
    trial_outcomes = yield from _tune(cell, spec, study)
    best = study.best()
    found: dict[str, Any] = {
        "params": cell.entrant.defaults | (best.params if best else {}),
        "trials": study.trials,
        "lost_trials": any(trial.state == "failed" for trial in study.trials),
        "seconds": sum(trial.seconds for trial in study.trials),
    }
    if trial_outcomes and (trial_outcomes[-1].crashed or best is None):
        fault = trial_outcomes[-1 if trial_outcomes[-1].crashed else 0]
        return _result(cell, "failed", reason=fault.error, traceback=fault.traceback, **found)

    outcomes = yield _backtest_tasks(cell, spec, found["params"])
    found |= {"curves": outcomes[0].curves, "seconds": found["seconds"] + sum(o.seconds for o in outcomes)}
    if outcomes[-1].error:
        return _result(cell, "failed", reason=outcomes[-1].error, traceback=outcomes[-1].traceback, **found)

    tables = _test_tables(cell, spec, outcomes)
    if best is not None:
        tables.append(_past_table(cell, trial_outcomes[best.number].forecasts, "validation"))
    elif outcomes[0].in_sample is not None:
        tables.append(_past_table(cell, outcomes[0].in_sample, "in-sample"))
    found["forecasts"] = pd.concat(tables, ignore_index=True)
    if leaks := [outcome.leak for outcome in outcomes if outcome.leak]:
        return _result(cell, "leaked", reason=str(max(leaks, key=lambda leak: leak.difference)), **found)
    return _result(cell, "leaked" if cell.look_ahead else "ok", reason=cell.look_ahead, **found)


def average_members(cell: Cell, members: Sequence[CellResult]) -> CellResult:
    """An ensemble's result: the mean of its members' forecasts, seed by seed. It shares their faults."""
    result = _result(cell, "ok", params={"members": [f"{member.forecaster}:{member.sentiment}" for member in members]})
    result = replace(result, lost_trials=any(member.lost_trials for member in members))
    for status in ("leaked", "failed"):
        if faulty := next((member for member in members if member.status == status), None):
            reason = f"its member {faulty.forecaster} {status}: {faulty.reason}"
            result = replace(result, status=faulty.status, reason=reason)
    tables = [member.forecasts.set_index(_ROW) for member in members if member.forecasts is not None]
    if len(tables) < len(members):
        return result
    mean = pd.concat([table["forecast"] for table in tables], axis=1, join="inner").mean(axis=1, skipna=False)
    shared = tables[0].drop(columns=QUANTILE_COLUMNS, errors="ignore").loc[mean.index]
    return replace(result, forecasts=shared.assign(forecast=mean).reset_index())


def _result(cell: Cell, status: Status, **found: Any) -> CellResult:
    if cell.source is not None:
        found |= {"source": cell.source.name, "source_file": cell.source.file.reference}
    found |= {"registered_name": cell.entrant.name, "twin": cell.twin, "data_fingerprint": cell.data.fingerprint}
    found["code"] = cell.own_code
    return CellResult(cell.dataset.name, cell.entrant.label, cell.sentiment, status, **found)


def _tune(cell: Cell, spec: SuiteSpec, study: Study) -> Generator[list[Task], list[Outcome], list[Outcome]]:
    outcomes: list[Outcome] = []
    for number in range(_trial_budget(cell, spec)):
        tuned = study.ask()
        if earlier := next((trial for trial in study.trials if trial.params == tuned), None):
            outcome = replace(outcomes[earlier.number], seconds=0.0)
        else:
            task = _task(cell, spec, cell.entrant.defaults | tuned, 0, cell.split.validation_origins)
            [outcome] = yield [replace(task, is_trial=True, pruning_thresholds=study.thresholds())]
        outcomes.append(outcome)
        study.tell(_trial(cell, number, tuned, outcome), outcome.curves.get(PRUNING_CURVE, []))
        if outcome.crashed:
            break
    return outcomes


def _task(cell: Cell, spec: SuiteSpec, params: dict[str, Any], seed: int, origins: range) -> Task:
    return Task(cell.entrant.forecaster, params, seed, cell.data, origins, spec.horizon, cell.basis)


def _trial(cell: Cell, number: int, tuned: dict[str, Any], outcome: Outcome) -> Trial:
    epochs = max(map(len, outcome.curves.values()), default=0)
    trial = Trial(number, tuned, "pruned", epochs=epochs, seconds=outcome.seconds, reason=outcome.error)
    if outcome.forecasts is None:
        return replace(trial, state="failed") if outcome.error else trial
    skill = score(_past_table(cell, outcome.forecasts, "validation"))["skill"].mean()
    return replace(trial, state="complete", validation_skill=None if np.isnan(skill) else float(skill))


def _past_table(cell: Cell, forecasts: np.ndarray | None, period: str) -> pd.DataFrame:
    history = cell.history.head(cell.split.training)
    return forecast_table(history, cell.split.validation_origins, np.asarray(forecasts)).assign(seed=0, period=period)


def _backtest_tasks(cell: Cell, spec: SuiteSpec, params: dict[str, Any]) -> list[Task]:
    cuts = even_cuts(cell.history, cell.split.test_origins).tolist()
    tasks = [
        replace(
            _task(cell, spec, params, seed, origins),
            audit_cuts=tuple(cut for cut in cuts if cut in origins),
            audit_share=audit_share(seed, origins, cell.split.test_origins),
        )
        for seed in _fitted_seeds(cell, spec)
        for origins in _refit_stretches(cell, spec)
    ]
    if not spec.trials:
        tasks[0] = replace(tasks[0], in_sample_origins=cell.split.validation_origins)
    return tasks


def _test_tables(cell: Cell, spec: SuiteSpec, outcomes: list[Outcome]) -> list[pd.DataFrame]:
    origins = cell.split.test_origins
    fitted = np.concatenate([np.asarray(outcome.forecasts) for outcome in outcomes])
    by_seed = np.split(fitted, len(fitted) // len(origins))
    tables = [forecast_table(cell.history, origins, forecasts) for forecasts in by_seed]
    return [tables[seed % len(tables)].assign(seed=seed, period="test") for seed in range(spec.seeds)]


def _trial_budget(cell: Cell, spec: SuiteSpec) -> int:
    """With nothing to tune, one trial still measures the validation skill."""
    is_tunable = cell.entrant.forecaster.search_space.keys() - cell.entrant.fixed.keys()
    return spec.trials if is_tunable else min(spec.trials, 1)


def _fitted_seeds(cell: Cell, spec: SuiteSpec) -> range:
    return range(1 if cell.entrant.forecaster.deterministic else spec.seeds)


def _refit_stretches(cell: Cell, spec: SuiteSpec) -> list[range]:
    """The origins that each fit serves."""
    origins = cell.split.test_origins
    size = spec.bars_between_refits(cell.history.interval) or len(origins)
    return [origins[first : first + size] for first in range(0, len(origins), size)]
