"""AdamW with clipped gradients, in one fused call."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class ClippedAdamW:
    """`clip_grad_norm_` and then `torch.optim.AdamW`, whose first use alone spends a second on importing a compiler."""

    def __init__(self, weights: Iterable[Tensor], learning_rate: float, weight_decay: float, max_norm: float) -> None:
        self.learning_rate, self.weight_decay, self.max_norm = learning_rate, weight_decay, max_norm
        self.weights = list(weights)
        self.states: dict[int, tuple[Tensor, Tensor, Tensor]] = {}

    @torch.no_grad()
    def step(self) -> None:
        """Applies the gradients, and clears them."""
        learning = [(own, own.grad, *self._state(own)) for own in self.weights if own.grad is not None]
        weights, gradients, means, squares, steps = map(list, zip(*learning, strict=True))
        norm = torch.linalg.vector_norm(torch.cat([gradient.reshape(-1) for gradient in gradients]))
        adamw(
            weights,
            gradients,
            means,
            squares,
            [],
            steps,
            fused=True,
            grad_scale=norm.div_(self.max_norm).clamp_(min=1).float(),
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.learning_rate,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for own in weights:
            own.grad = None

    def _state(self, weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Made at the first gradient, since a lazy layer's weights have no shape before that."""
        if id(weight) not in self.states:
            steps = torch.zeros((), dtype=torch.float32, device=weight.device)
            self.states[id(weight)] = torch.zeros_like(weight), torch.zeros_like(weight), steps
        return self.states[id(weight)]
