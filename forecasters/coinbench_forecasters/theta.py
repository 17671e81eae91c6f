from typing import Any, Literal

from optuna.distributions import IntDistribution

from coinbench import DartsForecaster, register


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
