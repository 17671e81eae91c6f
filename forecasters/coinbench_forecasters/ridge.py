import numpy as np
from optuna.distributions import FloatDistribution, IntDistribution
from pydantic import NonNegativeFloat, PositiveInt

from coinbench import Features, Forecaster, History, future_returns, register


@register("ridge")
class Ridge(Forecaster):
    """Ridge regression on past returns and sentiment: the cheap linear yardstick."""

    uses_sentiment = "optional"
    deterministic = True

    window: PositiveInt = 3
    alpha: NonNegativeFloat = 100.0

    search_space = {"window": IntDistribution(1, 20, log=True), "alpha": FloatDistribution(1, 1e5, log=True)}

    def min_bars(self, horizon: int) -> int:
        return self.window + horizon + 10

    def fit(self, history: History, horizon: int) -> None:
        from sklearn import linear_model

        self.features = Features(history)
        inputs = self._inputs(history, np.arange(self.window, len(history)))
        self.weights = np.empty((inputs.shape[1], horizon))
        for step, returns in enumerate(future_returns(history, horizon)[self.window :].T):
            known = np.isfinite(returns)
            # No intercept: with nothing to find, the forecast shrinks to the last close, not to the past drift.
            regression = linear_model.Ridge(self.alpha, fit_intercept=False)
            self.weights[:, step] = regression.fit(inputs[known], returns[known]).coef_

    def predict_many(self, history: History, origins: np.ndarray, horizon: int) -> np.ndarray:
        returns = self._inputs(history, origins) @ self.weights[:, :horizon]
        return np.asarray(history.bars[["close"]].to_numpy()[origins] * np.exp(returns))

    def _inputs(self, history: History, origins: np.ndarray) -> np.ndarray:
        return np.reshape(self.features.windows(history, self.window)[origins], (len(origins), -1))
