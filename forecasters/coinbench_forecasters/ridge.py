from typing import Any

from optuna.distributions import FloatDistribution, IntDistribution
from pydantic import NonNegativeFloat

from coinbench import SklearnForecaster, register


@register("ridge")
class Ridge(SklearnForecaster):
    """Ridge regression on past returns and sentiment: the cheap linear yardstick."""

    deterministic = True

    alpha: NonNegativeFloat = 100.0

    search_space = {"window": IntDistribution(1, 20, log=True), "alpha": FloatDistribution(1, 1e5, log=True)}

    def build(self) -> Any:
        from sklearn import linear_model

        # No intercept: with nothing to find, the forecast shrinks to the last close, not to the past drift.
        return linear_model.Ridge(self.alpha, fit_intercept=False)
