from typing import Any

import numpy as np
from optuna.distributions import FloatDistribution, IntDistribution
from pydantic import NonNegativeFloat

from coinbench import SklearnForecaster, register


@register("ridge")
class Ridge(SklearnForecaster):
    """Ridge regression on past returns and sentiment: the cheap linear yardstick."""

    deterministic = True

    alpha: NonNegativeFloat = 100.0
    decay: NonNegativeFloat = 1.0
    """The k-th latest bar is divided by k to this power, so older bars are shrunk more, as in the Minnesota prior."""

    search_space = {"window": IntDistribution(1, 20, log=True), "alpha": FloatDistribution(1, 1e5, log=True)}

    def build(self) -> Any:
        from sklearn import linear_model, pipeline, preprocessing

        fading = preprocessing.FunctionTransformer(_faded, kw_args={"window": self.window, "decay": self.decay})
        # No intercept: with nothing to find, the forecast shrinks to the last close, not to the past drift.
        return pipeline.make_pipeline(fading, linear_model.Ridge(self.alpha, fit_intercept=False))


def _faded(rows: np.ndarray, window: int, decay: float) -> np.ndarray:
    """Each row holds a window of bars, the oldest first."""
    return np.asarray(rows / np.repeat(np.arange(window, 0.0, -1) ** decay, rows.shape[1] // window))
