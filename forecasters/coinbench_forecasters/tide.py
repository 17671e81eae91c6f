from typing import Any

from optuna.distributions import FloatDistribution, IntDistribution
from pydantic import PositiveFloat, PositiveInt

from coinbench import DartsForecaster, register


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
