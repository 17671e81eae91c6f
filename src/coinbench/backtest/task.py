"""What goes to a worker, and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from coinbench.backtest.audit import Leak
from coinbench.base.digest import digest
from coinbench.plugins.forecaster import Forecaster
from coinbench.plugins.history import History
from coinbench.plugins.losses import SQUARED, Loss


@dataclass(frozen=True, eq=False)
class Task:
    """One fit, with the forecasts from the origins that it serves."""

    forecaster: type[Forecaster]
    params: Mapping[str, Any]
    seed: int
    data: History
    """All of the cell's data, the same for all its tasks, so that it need travel only once. The worker cuts it."""
    origins: range
    horizon: int
    data_and_code_key: str = ""
    """A digest of the data and of the code."""
    loss: Loss = SQUARED
    audit_cuts: tuple[int, ...] = ()
    audit_share: float = 0.0
    """Its share of the cuts that a cell's forecasts choose."""
    pruning_thresholds: tuple[float, ...] = ()
    in_sample_origins: range = range(0)
    """Training origins to forecast from too, where no trial has measured the errors."""
    test_start: int | None = None
    """The test period's first origin. If it is set and there is a feed, the task forecasts from placebos too."""
    is_trial: bool = False

    @property
    def key(self) -> str:
        """Stands for all that determines the outcome."""
        terms = self.loss.name, self.seed, self.origins, self.horizon, self.is_trial, self.in_sample_origins
        audit = self.audit_cuts, self.audit_share, self.test_start
        return f"{self.data_and_code_key}-{digest(sorted(self.params.items()), terms, audit, self.pruning_thresholds)}"

    @property
    def past(self) -> History:
        """All that `fit` may see: the bars up to the first origin, and the other coin up to their last price."""
        past, source = self.data.head(self.origins[0] + 1), self.data.source
        if source is None:
            return past
        last_price = past.close_time(np.flatnonzero(past.observed)[-1])
        return replace(past, source=source.closed_by(last_price))

    @property
    def history(self) -> History:
        """What `predict_many` sees. For a trial it ends where the test period starts."""
        return self.data.head(self.origins[-1] + 2 if self.is_trial else len(self.data))


@dataclass(frozen=True, eq=False)
class Outcome:
    forecasts: np.ndarray | None = None
    """By origin and step: the close, then any quantiles. None if the task failed or was pruned."""
    in_sample: np.ndarray | None = None
    placebos: np.ndarray | None = None
    """For each placebo copy of the feed, the log of its forecasts over `forecasts`."""
    curves: dict[str, list[float]] = field(default_factory=dict)
    leak: Leak | None = None
    error: str | None = None
    traceback: str | None = None
    crashed: bool = False
    """Whether the error is the worker's death or the time limit, which other parameters are not tried against."""
    seconds: float = 0.0
