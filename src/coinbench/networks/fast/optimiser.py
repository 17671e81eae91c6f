"""AdamW with clipped gradients, in one fused call."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

_DEFAULTS = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}


class ClippedAdamW:
    """`clip_grad_norm_` and then `torch.optim.AdamW`, whose first use alone spends a second on importing a compiler."""

    def __init__(self, weights: Iterable[Tensor], learning_rate: float, weight_decay: float, max_norm: float) -> None:
        self.weights, self.max_norm = list(weights), max_norm
        self.settings: dict[str, Any] = {"lr": learning_rate, "weight_decay": weight_decay, "fused": True, **_DEFAULTS}
        self.states: dict[int, tuple[Tensor, Tensor, Tensor]] = {}

    @torch.no_grad()
    def step(self) -> None:
        """Applies the gradients, and clears them."""
        learning = [(own, own.grad, *self._state(own)) for own in self.weights if own.grad is not None]
        weights, gradients, means, squares, steps = map(list, zip(*learning, strict=True))
        norm = torch.linalg.vector_norm(torch.cat([gradient.reshape(-1) for gradient in gradients]))
        excess = norm.div_(self.max_norm).clamp_(min=1).float()
        adamw(weights, gradients, means, squares, [], steps, grad_scale=excess, **self.settings)
        for own in weights:
            own.grad = None

    def _state(self, weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Made at the first gradient, since a lazy layer's weights have no shape before that."""
        if id(weight) not in self.states:
            steps = torch.zeros((), dtype=torch.float32, device=weight.device)
            self.states[id(weight)] = torch.zeros_like(weight), torch.zeros_like(weight), steps
        return self.states[id(weight)]
