"""Our own forecaster. The log return up to each step is: drift + scale * (median_shift + error)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat

from coinbench import Features, Forecaster, History, future_returns, register
from coinbench_forecasters.coincast.error_quantiles import FEWEST_ERRORS, ErrorQuantiles
from coinbench_forecasters.coincast.regressions import recent_ridge, robust_ridge, validated_ridge
from coinbench_forecasters.coincast.sentiment_features import SentimentFeatures, sentiment_features
from coinbench_forecasters.coincast.volatility import Volatility

SCALE_PENALTY, MEDIAN_SHIFT_PENALTY = 3.0, 300.0
# Caps the first move after a flat stretch, where the scale is near zero.
LARGEST_SCALED_RETURN = 30.0


@dataclass(frozen=True, eq=False)
class Inputs:
    """For one step, a row for each bar."""

    step: int
    sentiment: SentimentFeatures
    volatility: Volatility
    volatility_features: np.ndarray
    returns: np.ndarray
    """What then happened. A row is known only `step` bars later."""


class StepModel:
    """The return over one number of bars. Each part is fitted to what the parts before it leave unexplained."""

    def __init__(self, inputs: Inputs, evidence: float, error_window: int) -> None:
        step, sentiment, volatility = inputs.step, inputs.sentiment, inputs.volatility

        self.drift_weights = validated_ridge(sentiment.latest, inputs.returns, step, evidence)

        log_size = volatility.target(step, inputs.returns - self.drift(sentiment))
        self.volatility_weights = recent_ridge(inputs.volatility_features, log_size, SCALE_PENALTY * step)
        unexplained = log_size - inputs.volatility_features @ self.volatility_weights
        unexplained -= np.nanmean(unexplained)
        self.sentiment_surprise_weights = validated_ridge(sentiment.surprise, unexplained, step, evidence)

        scaled = self.scaled_returns(inputs)
        self.median_shift_weights = robust_ridge(volatility.latest_moves, scaled, MEDIAN_SHIFT_PENALTY * step)
        self.error_quantiles = ErrorQuantiles(self.errors(inputs), step, error_window)

    def quantiles(self, inputs: Inputs, origins: np.ndarray, levels: np.ndarray) -> np.ndarray:
        drift, scale, median_shift = self.drift(inputs.sentiment), self.scale(inputs), self.median_shift(inputs)
        error = self.error_quantiles(self.errors(inputs), origins, levels)
        return np.asarray(drift[origins, None] + scale[origins, None] * (median_shift[origins, None] + error))

    def drift(self, sentiment: SentimentFeatures) -> np.ndarray:
        """The mean: zero, unless validation proved that sentiment foretells it."""
        return np.asarray(sentiment.latest @ self.drift_weights)

    def scale(self, inputs: Inputs) -> np.ndarray:
        log_factor = inputs.volatility_features @ self.volatility_weights
        log_factor += inputs.sentiment.surprise @ self.sentiment_surprise_weights
        return np.asarray(inputs.volatility.baseline(inputs.step) * np.exp(log_factor))

    def median_shift(self, inputs: Inputs) -> np.ndarray:
        """The median's distance from the mean: most moves are partly undone, while a few run on."""
        return np.asarray(inputs.volatility.latest_moves @ self.median_shift_weights)

    def scaled_returns(self, inputs: Inputs) -> np.ndarray:
        scaled_returns = (inputs.returns - self.drift(inputs.sentiment)) / self.scale(inputs)
        return np.asarray(scaled_returns.clip(-LARGEST_SCALED_RETURN, LARGEST_SCALED_RETURN))

    def errors(self, inputs: Inputs) -> np.ndarray:
        return np.asarray(self.scaled_returns(inputs) - self.median_shift(inputs))


@register("coincast")
class Coincast(Forecaster):
    """Calibrated quantiles from ranges, trends and the calendar, around a drift that must pass validation."""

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
        sentiment = sentiment_features(history, self.features)
        drifts = np.column_stack([model.drift(sentiment)[origins] for model in self.steps[:horizon]])
        return np.asarray(history.bars["close"].to_numpy()[origins, None] * np.exp(drifts))

    def predict_quantiles(self, history: History, origins: np.ndarray, horizon: int, levels: np.ndarray) -> np.ndarray:
        steps = zip(self.steps[:horizon], self._inputs(history, horizon), strict=True)
        returns = np.stack([model.quantiles(inputs, origins, levels) for model, inputs in steps], axis=1)
        return np.asarray(history.bars["close"].to_numpy()[origins, None, None] * np.exp(returns))

    def _inputs(self, history: History, horizon: int) -> Iterator[Inputs]:
        sentiment = sentiment_features(history, self.features)
        volatility = Volatility(history, self.features.return_scale)
        volatility_features = volatility.features()
        for step, returns in enumerate(future_returns(history, horizon).T, start=1):
            yield Inputs(step, sentiment, volatility, next(volatility_features), returns)
