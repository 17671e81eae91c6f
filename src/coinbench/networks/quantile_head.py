"""Lets any network forecast quantiles."""

import numpy as np
import torch
from torch import Tensor, nn

# The median is nearly all noise, so it learns more slowly than the spread.
MEDIAN_RATE = 0.3
LARGEST_LOG_SPREAD = 5.0


class QuantileHead(nn.Module):
    """Reads two outputs a step as the median and the log of a factor on `shape`, the quantiles by step and level.

    So the quantiles never cross, and a network that starts at zero starts with the training data's own.
    """

    shape: Tensor

    def __init__(self, network: nn.Module, shape: np.ndarray, median_rate: float) -> None:
        super().__init__()
        self.network, self.median_rate = network, median_rate
        self.register_buffer("shape", torch.tensor(shape, dtype=torch.float32))

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = self.network(inputs)
        if outputs.shape[-1] != 2 * len(self.shape):
            wanted = f"to learn quantiles, `build` is asked for {2 * len(self.shape)}, two for each step"
            raise ValueError(f"the network's output has shape {tuple(outputs.shape)}; {wanted}")
        median, log_spread = outputs.unsqueeze(-1).chunk(2, dim=-2)
        spread: Tensor = log_spread.clamp(-LARGEST_LOG_SPREAD, LARGEST_LOG_SPREAD).exp() * self.shape
        return spread.add(median, alpha=self.median_rate)
