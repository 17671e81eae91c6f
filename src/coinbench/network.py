"""The base class of forecasters that are torch networks. torch itself loads only once one is fitted."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from coinbench.features import Features, future_returns
from coinbench.forecaster import Forecaster
from coinbench.history import History

if TYPE_CHECKING:
    from torch import nn

MIN_EXAMPLES = 20


class NetworkForecaster(Forecaster):
    """Write `build`; the shared loop trains the network with early stopping, on CUDA where there is one."""

    uses_sentiment = "optional"
    _seeds_torch = True
    columns: ClassVar[Sequence[str]] = ("close",)
    """The bar columns that the network reads, the close first."""

    window: PositiveInt = 16
    epochs: PositiveInt = 30
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 0.003
    weight_decay: NonNegativeFloat = 0.01
    patience: NonNegativeInt = 5
    holdout: Annotated[float, Field(gt=0, le=0.5)] = 0.15
    target: Literal["return", "price"] = "return"

    def build(self, inputs: int, horizon: int) -> "nn.Module":
        """A module from (batch, window, inputs) to (batch, horizon)."""
        raise NotImplementedError(f"{type(self).__name__} must define build")

    def min_bars(self, horizon: int) -> int:
        return self.window + 2 * horizon + MIN_EXAMPLES

    def fit(self, history: History, horizon: int) -> None:
        self.start(history, horizon)
        self.train(history, horizon)

    def predict_many(self, history: History, origins: np.ndarray, horizon: int) -> np.ndarray:
        from coinbench import training

        first = origins.min()
        inputs = self.inputs(history, first, origins.max() + 1)
        outputs = training.apply(self.network, inputs, origins - first)
        return self.closes(history, origins, outputs)[:, :horizon]

    def start(self, history: History, horizon: int) -> None:
        """Learns the scales of `history` and builds an untrained network."""
        import torch

        torch.manual_seed(self.seed)
        self.learn_scales(history)
        self.network = self.build(self.inputs(history, self.window, self.window + 1).shape[-1], horizon)

    def learn_scales(self, history: History) -> None:
        self.features = Features(history, self.columns, levels=self.target == "price")

    def train(self, history: History, horizon: int, curve_prefix: str = "") -> None:
        """Trains the network further on `history`."""
        from coinbench import training

        first, stop = self.window, len(history) - 1
        schedule = training.Schedule(
            self.epochs, self.batch_size, self.learning_rate, self.weight_decay, self.patience, self.holdout
        )
        inputs, targets = self.inputs(history, first, stop), self.targets(history, horizon)[first:stop]
        for losses in training.train(self.network, inputs, targets, schedule, self.seed):
            self.report(**{curve_prefix + name: loss for name, loss in losses.items()})

    def inputs(self, history: History, first: int, stop: int) -> np.ndarray:
        """The network's input at each origin from `first` to before `stop`."""
        return self.features.windows(history, self.window)[first:stop]

    def targets(self, history: History, horizon: int) -> np.ndarray:
        """What the network should output at each bar; NaN where that is unknown."""
        returns = future_returns(history, horizon)
        if self.target == "return":
            return np.asarray(returns / self.return_scales(horizon))
        closes = history.bars[["close"]].to_numpy() * np.exp(returns)
        return np.asarray((closes - self.features.centre[0]) / self.features.spread[0])

    def closes(self, history: History, origins: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Turns the network's outputs back into prices."""
        if self.target == "price":
            return np.asarray(self.features.centre[0] + outputs * np.nan_to_num(self.features.spread[0], posinf=0))
        last_closes = history.bars[["close"]].to_numpy()[origins]
        return np.asarray(last_closes * np.exp(outputs * self.return_scales(outputs.shape[-1])))

    def return_scales(self, horizon: int) -> np.ndarray:
        """A random walk's typical move at each step, so that all steps weigh the same in the loss."""
        return self.features.return_scale * np.sqrt(np.arange(1, horizon + 1))
