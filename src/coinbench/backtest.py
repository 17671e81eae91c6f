"""A task, one fit with its forecasts, and the pure function that carries it out in a worker."""

import random
import sys
import time
import traceback
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coinbench.audit import Leak, audit
from coinbench.forecaster import Forecaster, Monitor, TrialPruned
from coinbench.history import History
from coinbench.intervals import show_time


@dataclass(frozen=True, eq=False)
class Task:
    forecaster: type[Forecaster]
    params: Mapping[str, Any]
    seed: int
    past: History
    """What `fit` sees: the bars up to the first origin."""
    history: History
    """What `predict_many` sees."""
    origins: np.ndarray
    horizon: int
    audit_cuts: tuple[int, ...] = ()
    pruning_thresholds: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Outcome:
    forecasts: np.ndarray | None = None
    """One row for each origin; None if the task failed or was pruned."""
    curves: dict[str, list[float]] = field(default_factory=dict)
    leak: Leak | None = None
    error: str | None = None
    traceback: str | None = None
    seconds: float = 0.0


def run_task(task: Task) -> Outcome:
    started, monitor = time.perf_counter(), Monitor(task.pruning_thresholds)
    found: dict[str, Any] = {}
    try:
        found["forecasts"], found["leak"] = _fit_and_forecast(task, monitor)
    except TrialPruned:
        pass
    except (Exception, SystemExit) as error:
        found = {"error": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}
    return Outcome(**found, curves=monitor.curves, seconds=time.perf_counter() - started)


def _fit_and_forecast(task: Task, monitor: Monitor) -> tuple[np.ndarray, Leak | None]:
    _seed_everything(task.seed)
    model = task.forecaster(**task.params)
    model.seed, model.monitor = task.seed, monitor
    model.fit(task.past.copy(), task.horizon)

    def predict(history: History, origins: np.ndarray) -> np.ndarray:
        fresh = deepcopy(model)
        _seed_everything(task.seed)
        forecasts = np.array(fresh.predict_many(history.copy(), origins.copy(), task.horizon), dtype=float)
        if forecasts.shape != (wanted := (len(origins), task.horizon)):
            raise ValueError(f"the forecasts have shape {forecasts.shape}, not (origins, horizon) = {wanted}")
        return forecasts

    leak = audit(predict, task.history, task.origins, task.audit_cuts)
    forecasts = predict(task.history, task.origins)
    if leak is None:
        _require_prices(forecasts, task)
    return forecasts, leak


def _require_prices(forecasts: np.ndarray, task: Task) -> None:
    has_target = task.origins[:, None] + np.arange(1, task.horizon + 1) < len(task.history)
    if (bad := has_target & ~(np.isfinite(forecasts) & (forecasts > 0))).any():
        origin = task.history.bars.index[task.origins[bad.any(axis=1).argmax()]]
        raise ValueError(f"the forecast from {show_time(origin)} is {forecasts[bad][0]:g}, not a price above zero")


def _seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002  (forecasters may draw from the global generator)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
