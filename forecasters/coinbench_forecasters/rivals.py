"""Well-known models from other fields, each through an adapter."""

from typing import Any, Literal

from optuna.distributions import FloatDistribution, IntDistribution
from pydantic import PositiveFloat, PositiveInt

from coinbench import DartsForecaster, SklearnForecaster, register


@register("theta")
class Theta(DartsForecaster):
    """darts' Theta method on log prices, fitted anew at each origin."""

    deterministic = True

    target: Literal["return", "level"] = "level"

    search_space = {"context": IntDistribution(32, 512, log=True)}

    def build(self, horizon: int) -> Any:
        from darts.models import Theta
        from darts.utils.utils import SeasonalityMode

        return Theta(season_mode=SeasonalityMode.NONE)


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


@register("tide")
class Tide(DartsForecaster):
    """darts' TiDE, a dense encoder and decoder (Das et al. 2023)."""

    uses_sentiment = "optional"

    window: PositiveInt = 4
    hidden: PositiveInt = 16
    epochs: PositiveInt = 8
    learning_rate: PositiveFloat = 0.005

    search_space = {
        "window": IntDistribution(2, 16, log=True),
        "learning_rate": FloatDistribution(1e-3, 2e-2, log=True),
    }

    def min_bars(self, horizon: int) -> int:
        return self.window + super().min_bars(horizon)

    def build(self, horizon: int) -> Any:
        from darts.models import TiDEModel

        return TiDEModel(
            self.window,
            horizon,
            hidden_size=self.hidden,
            temporal_width_past=0,
            n_epochs=self.epochs,
            batch_size=64,
            optimizer_kwargs={"lr": self.learning_rate},
            random_state=self.seed,
        )
