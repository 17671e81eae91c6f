import numpy as np

from coinbench import Forecaster, History, register


@register("naive")
class Naive(Forecaster):
    """The last close: the forecast to beat."""

    deterministic = True

    def predict_many(self, history: History, origins: np.ndarray, horizon: int) -> np.ndarray:
        return np.repeat(history.bars[["close"]].to_numpy()[origins], horizon, axis=1)
