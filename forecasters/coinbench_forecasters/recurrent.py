from typing import TYPE_CHECKING, Annotated

from optuna.distributions import FloatDistribution, IntDistribution
from pydantic import Field, PositiveInt

from coinbench import NetworkForecaster, register

if TYPE_CHECKING:
    from torch import nn


class Recurrent(NetworkForecaster):
    """Recurrent layers, then a linear head on their final output."""

    hidden: PositiveInt = 32
    layers: PositiveInt = 1

    search_space = {
        "window": IntDistribution(4, 32, log=True),
        "hidden": IntDistribution(16, 64, step=16),
        "learning_rate": FloatDistribution(1e-3, 2e-2, log=True),
    }

    def assemble(self, kind: str, inputs: int, horizon: int) -> "nn.Module":
        from torch import nn

        from coinbench_forecasters.layers import Head, LastState

        return nn.Sequential(LastState(getattr(nn, kind), inputs, self.hidden, self.layers), Head(self.hidden, horizon))


@register("gru")
class Gru(Recurrent):
    """A GRU and a linear head."""

    def build(self, inputs: int, horizon: int) -> "nn.Module":
        return self.assemble("GRU", inputs, horizon)


@register("lstm")
class Lstm(Recurrent):
    """An LSTM and a linear head."""

    def build(self, inputs: int, horizon: int) -> "nn.Module":
        return self.assemble("LSTM", inputs, horizon)


@register("stacked-lstm")
class StackedLstm(Lstm):
    """Two or more LSTM layers on price and volume."""

    uses_sentiment = "never"
    columns = ("close", "volume")

    layers: Annotated[int, Field(ge=2)] = 2

    search_space = {**Recurrent.search_space, "layers": IntDistribution(2, 3)}


@register("sslstm")
class Sslstm(StackedLstm):
    """The stacked LSTM plus sentiment (Arslan 2025)."""

    uses_sentiment = "required"
    twin = "stacked-lstm"
