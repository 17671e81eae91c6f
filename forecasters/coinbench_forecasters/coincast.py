"""Our own forecaster. The log return up to each step is: drift + scale * (lean + error)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat

from coinbench import Features, Forecaster, History, future_returns, register
from coinbench_forecasters.calibration import FEWEST_ERRORS, ErrorQuantiles
from coinbench_forecasters.crowd import Crowd, read_crowd
from coinbench_forecasters.regressions import proven_ridge, recent_ridge, robust_ridge
from coinbench_forecasters.turbulence import Turbulence

SCALE_PENALTY, LEAN_PENALTY = 3.0, 300.0
# In scales. It binds only where a price wakes from standing still.
LARGEST_SURPRISE = 30.0


@dataclass(frozen=True, eq=False)
class Inputs:
    """For one step, a row for each bar."""

    step: int
    crowd: Crowd
    turbulence: Turbulence
    clues: np.ndarray
    returns: np.ndarray
    """What then happened. A row is known only `step` bars later."""


class StepModel:
    """The return over one number of bars. Each part is fitted to what the parts before it leave unexplained."""

    def __init__(self, inputs: Inputs, evidence: float, error_window: int) -> None:
        step, crowd, turbulence = inputs.step, inputs.crowd, inputs.turbulence

        self.mood_weights = proven_ridge(crowd.mood, inputs.returns, step, evidence)

        log_size = turbulence.outcome(step, inputs.returns - self.drift(crowd))
        self.clue_weights = recent_ridge(inputs.clues, log_size, SCALE_PENALTY * step)
        unexplained = log_size - inputs.clues @ self.clue_weights
        self.buzz_weights = proven_ridge(crowd.buzz, unexplained - np.nanmean(unexplained), step, evidence)

        self.lean_weights = robust_ridge(turbulence.latest_moves, self.surprises(inputs), LEAN_PENALTY * step)
        self.error_quantiles = ErrorQuantiles(self.errors(inputs), step, error_window)

    def quantiles(self, inputs: Inputs, origins: np.ndarray, levels: np.ndarray) -> np.ndarray:
        drift, scale, lean = self.drift(inputs.crowd), self.scale(inputs), self.lean(inputs)
        error = self.error_quantiles(self.errors(inputs), origins, levels)
        return np.asarray(drift[origins, None] + scale[origins, None] * (lean[origins, None] + error))

    def drift(self, crowd: Crowd) -> np.ndarray:
        """The mean: zero, unless validation proved that sentiment foretells it."""
        return np.asarray(crowd.mood @ self.mood_weights)

    def scale(self, inputs: Inputs) -> np.ndarray:
        log_factor = inputs.clues @ self.clue_weights + inputs.crowd.buzz @ self.buzz_weights
        return np.asarray(inputs.turbulence.baseline(inputs.step) * np.exp(log_factor))

    def lean(self, inputs: Inputs) -> np.ndarray:
        """The median's distance from the mean: most moves are partly undone, while a few run on."""
        return np.asarray(inputs.turbulence.latest_moves @ self.lean_weights)

    def surprises(self, inputs: Inputs) -> np.ndarray:
        surprises = (inputs.returns - self.drift(inputs.crowd)) / self.scale(inputs)
        return np.asarray(surprises.clip(-LARGEST_SURPRISE, LARGEST_SURPRISE))

    def errors(self, inputs: Inputs) -> np.ndarray:
        return np.asarray(self.surprises(inputs) - self.lean(inputs))


@register("coincast")
class Coincast(Forecaster):
    """Calibrated quantiles from ranges, trends and the calendar, around a drift that validation has to prove."""

    uses_sentiment = "optional"
    deterministic = True

    evidence: NonNegativeFloat = 2.5
    """The t statistic that sentiment needs in validation, before it may move the drift or the scale."""
    error_window: Annotated[int, Field(ge=FEWEST_ERRORS)] = 700
    """How many of the latest bars' errors calibrate the quantiles."""

    def min_bars(self, horizon: int) -> int:
        return 36 + 2 * horizon

    def fit(self, history: History, horizon: int) -> None:
        self.features = Features(history, columns=())
        self.steps = [StepModel(inputs, self.evidence, self.error_window) for inputs in self._inputs(history, horizon)]

    def predict_many(self, history: History, origins: np.ndarray, horizon: int) -> np.ndarray:
        crowd = read_crowd(history, self.features)
        drifts = np.column_stack([model.drift(crowd)[origins] for model in self.steps[:horizon]])
        return np.asarray(history.bars["close"].to_numpy()[origins, None] * np.exp(drifts))

    def predict_quantiles(self, history: History, origins: np.ndarray, horizon: int, levels: np.ndarray) -> np.ndarray:
        steps = zip(self.steps[:horizon], self._inputs(history, horizon), strict=True)
        returns = np.stack([model.quantiles(inputs, origins, levels) for model, inputs in steps], axis=1)
        return np.asarray(history.bars["close"].to_numpy()[origins, None, None] * np.exp(returns))

    def _inputs(self, history: History, horizon: int) -> Iterator[Inputs]:
        crowd, turbulence = read_crowd(history, self.features), Turbulence(history, self.features.return_scale)
        clues = turbulence.clues()
        for step, returns in enumerate(future_returns(history, horizon).T, start=1):
            yield Inputs(step, crowd, turbulence, next(clues), returns)
