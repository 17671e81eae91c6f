"""Self-attention, one head at a time, so that its weights stay in the processor's cache."""

import math
from typing import Any

import numpy as np
import torch
from numpy import float32
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from coinbench.networks.fast.compiled import ONE, exp2, kernel

# Above this, torch's own kernel is as quick, and a head's weights outgrow the cache.
MAX_WINDOW = 1024


def attend(layer: nn.MultiheadAttention, *inputs: Tensor, **options: Any) -> tuple[Tensor, None] | None:
    """What the layer returns, or None unless this is plain self-attention with no mask and no dropout."""
    window = inputs[0] if len(inputs) == 3 and inputs[0] is inputs[1] is inputs[2] else None
    has_extras = layer.bias_k is not None or layer.add_zero_attn or (layer.training and layer.dropout)
    is_unmasked = all(value is None or value is False for value in ({"need_weights": True} | options).values())
    if window is None or has_extras or not is_unmasked or not layer.batch_first or window.shape[1] > MAX_WINDOW:
        return None
    projected = nn.functional.linear(window, layer.in_proj_weight, layer.in_proj_bias)
    mixed = _Attention.apply(projected.unflatten(2, (3, layer.num_heads, -1))).flatten(2)
    return nn.functional.linear(mixed, layer.out_proj.weight, layer.out_proj.bias).transpose(0, 1), None


class _Attention(torch.autograd.Function):
    """From (batch, time, query | key | value, head, width) to (time, batch, head, width), as torch lays it out."""

    @staticmethod
    def forward(context: Any, projected: Tensor) -> Tensor:
        mixed, context.log_totals = _forward(projected.detach().contiguous().numpy())
        context.save_for_backward(projected, outputs := torch.from_numpy(mixed))
        return outputs

    @staticmethod
    @once_differentiable
    def backward(context: Any, d_mixed: Tensor) -> Tensor:
        projected, mixed = (tensor.detach().contiguous().numpy() for tensor in context.saved_tensors)
        return torch.from_numpy(_backward(d_mixed.contiguous().numpy(), projected, mixed, context.log_totals))


# Weights are laid out by key and then query, so that the softmax of all queries advances side by side.
@kernel
def _forward(projected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    batch, length, _, heads, width = projected.shape
    mixed, log_totals = np.empty((length, batch, heads, width), float32), np.empty((batch, heads, length), float32)
    weights, own = np.empty((length, length), float32), np.empty((length, width), float32)
    parts = np.empty((3, length, width), float32)
    peak, total = np.empty(length, float32), np.empty(length, float32)
    for example in range(batch):
        for head in range(heads):
            _score(projected[example], head, parts, weights)
            peak.fill(-np.inf)
            total.fill(0)
            for key in range(length):
                for query in range(length):
                    peak[query] = max(peak[query], weights[key, query])
            for key in range(length):
                for query in range(length):
                    weights[key, query] = exp2(weights[key, query] - peak[query])
                    total[query] += weights[key, query]
            np.dot(weights.T, parts[2], own)
            for query in range(length):
                log_totals[example, head, query] = peak[query] + np.log2(total[query])
                for column in range(width):
                    mixed[query, example, head, column] = own[query, column] * (ONE / total[query])
    return mixed, log_totals


@kernel
def _backward(d_mixed: np.ndarray, projected: np.ndarray, mixed: np.ndarray, log_totals: np.ndarray) -> np.ndarray:
    batch, length, _, heads, width = projected.shape
    d_projected, scale = np.empty_like(projected), float32(1 / math.sqrt(width))
    weights, d_scores = np.empty((length, length), float32), np.empty((length, length), float32)
    parts, d_parts = np.empty((3, length, width), float32), np.empty((3, length, width), float32)
    d_own, d_mean = np.empty((length, width), float32), np.empty(length, float32)
    for example in range(batch):
        for head in range(heads):
            d_mean.fill(0)
            for query in range(length):
                for column in range(width):
                    d_own[query, column] = d_mixed[query, example, head, column]
                    d_mean[query] += d_own[query, column] * mixed[query, example, head, column]
            # Computing the weights again is quicker than fetching them from memory.
            _score(projected[example], head, parts, weights)
            np.dot(parts[2], d_own.T, d_scores)
            log_total = log_totals[example, head]
            for key in range(length):
                for query in range(length):
                    weights[key, query] = exp2(weights[key, query] - log_total[query])
                    d_scores[key, query] = weights[key, query] * (d_scores[key, query] - d_mean[query])
            np.dot(d_scores.T, parts[1], d_parts[0])
            np.dot(d_scores, parts[0], d_parts[1])
            np.dot(weights, d_own, d_parts[2])
            for time in range(length):
                for part, factor in enumerate((scale, float32(math.log(2)), ONE)):
                    for column in range(width):
                        d_projected[example, time, part, head, column] = factor * d_parts[part, time, column]
    return d_projected


@kernel
def _score(projected: np.ndarray, head: int, parts: np.ndarray, scores: np.ndarray) -> None:
    """Gathers a head's queries, keys and values, and scores them. Queries are scaled for a softmax in base 2."""
    length, _, _, width = projected.shape
    for part, factor in enumerate((float32(1 / (math.log(2) * math.sqrt(width))), ONE, ONE)):
        for time in range(length):
            for column in range(width):
                parts[part, time, column] = factor * projected[time, part, head, column]
    np.dot(parts[1], parts[0].T, scores)
