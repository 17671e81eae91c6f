"""Quicker CPU paths for some of torch's layers. Networks are written, and saved, in plain torch.

In: a network. Out: the same outputs and gradients, up to rounding.
It may import nothing else of coinbench.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import nn

from coinbench.networks.fast.attention import attend
from coinbench.networks.fast.recurrent import recur

# By exact type, since a subclass may compute something else.
_PATHS: dict[type, Callable[..., Any]] = {nn.LSTM: recur, nn.GRU: recur, nn.MultiheadAttention: attend}


@contextmanager
def accelerated(network: nn.Module) -> Iterator[None]:
    """Meanwhile the network's layers take a fast path wherever it gives the same result, up to rounding."""
    layers = [layer for layer in network.modules() if type(layer) in _PATHS and "forward" not in vars(layer)]
    was_fused = torch.backends.mha.get_fastpath_enabled()
    # That path would pass the attention layer by, and hold the weights of a whole batch in memory.
    torch.backends.mha.set_fastpath_enabled(False)
    for layer in layers:
        vars(layer)["forward"] = partial(_forward, layer)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_fused)
        for layer in layers:
            del vars(layer)["forward"]


def _forward(layer: nn.Module, *inputs: Any, **options: Any) -> Any:
    is_plain = inputs and all(map(_is_plain_batch, inputs)) and not torch.is_autocast_enabled("cpu")
    outputs = _PATHS[type(layer)](layer, *inputs, **options) if is_plain else None
    return outputs or type(layer).forward(layer, *inputs, **options)


def _is_plain_batch(value: Any) -> bool:
    is_tensor = type(value) is torch.Tensor
    return is_tensor and value.is_cpu and value.dtype is torch.float32 and value.dim() == 3 and value.numel() > 0
