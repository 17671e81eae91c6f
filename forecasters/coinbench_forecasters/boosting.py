from typing import Any

from optuna.distributions import FloatDistribution, IntDistribution
from pydantic import PositiveFloat, PositiveInt

from coinbench import SklearnForecaster, register


@register("boosting")
class Boosting(SklearnForecaster):
    """scikit-learn's gradient-boosted trees on past returns, volume and sentiment."""

    columns = ("close", "volume")
    deterministic = True

    trees: PositiveInt = 60
    depth: PositiveInt = 2
    learning_rate: PositiveFloat = 0.04

    search_space = {
        "window": IntDistribution(1, 10),
        "depth": IntDistribution(1, 4),
        "learning_rate": FloatDistribution(0.005, 0.1, log=True),
    }

    def build(self) -> Any:
        from sklearn.ensemble import HistGradientBoostingRegressor

        return HistGradientBoostingRegressor(
            max_iter=self.trees,
            max_depth=self.depth,
            learning_rate=self.learning_rate,
            early_stopping=False,
            random_state=0,
        )
