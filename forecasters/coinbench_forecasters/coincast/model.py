"""Our own forecaster. The log return up to each step is: drift + scale * (shift + error)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat

from coinbench import Features, Forecaster, History, future_returns, register
from coinbench_forecasters.coincast.error_quantiles import FEWEST_ERRORS, ErrorQuantiles
from coinbench_forecasters.coincast.regressions import less_trailing_mean, trailing_ridge, validated_ridge
from coinbench_forecasters.coincast.sentiment_features import SentimentFeatures, sentiment_features
from coinbench_forecasters.coincast.volatility import Volatility

SCALE_PENALTY = 50.0
# These cap the first moves after a flat stretch, where the scale is near zero.
LARGEST_SCALED_RETURN, LARGEST_LOG_MISS = 30.0, 2.0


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
        step, sentiment = inputs.step, inputs.sentiment
        self.drift_weights = validated_ridge(sentiment.latest, inputs.returns, step, evidence)

        unexplained = self.log_size(inputs) - self.expected_log_size(inputs)
        unexplained -= np.nanmean(unexplained)
        self.sentiment_surprise_weights = validated_ridge(sentiment.surprise, unexplained, step, evidence)

        self.error_quantiles = ErrorQuantiles(self.errors(inputs, self.scale(inputs)), step, error_window)

    def quantiles(self, inputs: Inputs, origins: np.ndarray, levels: np.ndarray) -> np.ndarray:
        scale = self.scale(inputs)
        scaled = self.scaled_quantiles(inputs, self.errors(inputs, scale), origins, levels)
        return np.asarray(self.drift(inputs.sentiment)[origins, None] + scale[origins, None] * scaled)

    def scaled_quantiles(
        self, inputs: Inputs, errors: np.ndarray, origins: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        # A capped error says that the price woke, not how large the next errors will be.
        errors = np.where(np.abs(errors) < LARGEST_SCALED_RETURN, errors, np.nan)
        shifts = self.error_quantiles.shifts(errors, inputs.volatility.latest_moves(), levels)
        # Each level has its own shift, so neighbours may cross.
        return np.sort(shifts[origins] + self.error_quantiles(errors, origins, levels))

    def drift(self, sentiment: SentimentFeatures) -> np.ndarray:
        """The mean: zero, unless validation proved that sentiment foretells it."""
        return np.asarray(sentiment.latest @ self.drift_weights)

    def log_size(self, inputs: Inputs) -> np.ndarray:
        return inputs.volatility.target(inputs.step, inputs.returns - self.drift(inputs.sentiment))

    def expected_log_size(self, inputs: Inputs) -> np.ndarray:
        """What the prior weights expect, corrected by how they have fared on this coin up to each bar.

        It is right only up to a constant, which the errors' quantiles take up.
        """
        prior = inputs.volatility_features @ inputs.volatility.prior_weights(inputs.step)
        features, misses = map(less_trailing_mean, (inputs.volatility_features, self.log_size(inputs) - prior))
        misses = misses.clip(-LARGEST_LOG_MISS, LARGEST_LOG_MISS)
        return np.asarray(prior + trailing_ridge(features, misses, inputs.step, SCALE_PENALTY))

    def scale(self, inputs: Inputs) -> np.ndarray:
        log_factor = self.expected_log_size(inputs) + inputs.sentiment.surprise @ self.sentiment_surprise_weights
        return np.asarray(inputs.volatility.baseline(inputs.step) * np.exp(log_factor))

    def errors(self, inputs: Inputs, scale: np.ndarray) -> np.ndarray:
        errors = (inputs.returns - self.drift(inputs.sentiment)) / scale
        return np.asarray(errors.clip(-LARGEST_SCALED_RETURN, LARGEST_SCALED_RETURN))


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
