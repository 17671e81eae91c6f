"""The torch layers from which the built-in networks are assembled."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


class LastState(nn.Module):
    """Runs a recurrent layer over the window and keeps its final output."""

    def __init__(self, kind: type[nn.GRU | nn.LSTM], inputs: int, hidden: int, layers: int = 1) -> None:
        super().__init__()
        self.recurrent = kind(inputs, hidden, layers, batch_first=True)

    def forward(self, window: Tensor) -> Tensor:
        state = self.recurrent(window)[1]
        by_layer: Tensor = state[0] if isinstance(state, tuple) else state
        return by_layer[-1]


class Head(nn.Linear):
    """A dense layer that starts at zero, so that an untrained network forecasts no change."""

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)


class PerBand(nn.ModuleList):
    """Gives each band of (batch, band, window, inputs) to its own network, and may sum their forecasts."""

    def __init__(self, networks: Iterable[nn.Module], summed: bool) -> None:
        super().__init__(networks)
        self.summed = summed

    def forward(self, bands: Tensor) -> Tensor:
        forecasts = torch.stack([network(bands[:, band]) for band, network in enumerate(self)], dim=1)
        return forecasts.sum(dim=1) if self.summed else forecasts


class Time2Vec(nn.Module):
    """Joins to each bar a learned code for its place in the window: one linear term and some sine terms."""

    def __init__(self, sines: int) -> None:
        super().__init__()
        # Periods start spread from a few bars to a long window, so that neighbours can be told apart.
        self.frequencies = nn.Parameter(torch.logspace(0, -1.5, sines))
        self.phases = nn.Parameter(2 * torch.pi * torch.rand(sines))
        self.slope = nn.Parameter(torch.ones(1))
        self.intercept = nn.Parameter(torch.zeros(1))

    def forward(self, window: Tensor) -> Tensor:
        batch, length, _ = window.shape
        time = torch.arange(1 - length, 1, device=window.device).unsqueeze(1)
        code = torch.cat(
            [self.slope * time / length + self.intercept, (self.frequencies * time + self.phases).sin()], 1
        )
        return torch.cat([window, code.expand(batch, -1, -1)], dim=2)


class GlobalAveragePooling(nn.Module):
    def forward(self, window: Tensor) -> Tensor:
        return window.mean(dim=1)
