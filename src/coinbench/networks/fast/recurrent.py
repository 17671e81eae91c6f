"""LSTM and GRU layers as compiled loops, with their backward passes written out.

Inside, arrays are laid out by time, feature and example, so each gate is one flat run of numbers. A step's `state`
stacks the last output, the input and a row of ones, so one product with the joined weights gives all of its gates.
Outputs have torch's own strides, on which `view` and dropout's masks depend.
"""

from typing import Any

import numpy as np
import torch
from numpy import float32
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from coinbench.networks.fast.compiled import ONE, ZERO, inlined, kernel, sigmoid, tanh

# A gradient that has faded below this is dropped before it turns subnormal, which is many times slower.
_FADED = float32(1e-25)


def recur(layer: nn.LSTM | nn.GRU, *inputs: Tensor, **options: Any) -> tuple[Tensor, Any] | None:
    """What the layer returns, or None unless it runs one way, from a zero state, with biases and no dropout."""
    has_extras = layer.bidirectional or layer.proj_size or not layer.bias or (layer.training and layer.dropout)
    if has_extras or options or len(inputs) != 1 or inputs[0].shape[2] != layer.input_size:
        return None
    signal = inputs[0].transpose(0, 1) if layer.batch_first else inputs[0]
    run: Any = _Lstm.apply if isinstance(layer, nn.LSTM) else _Gru.apply
    finals = []
    for weights in layer.all_weights:
        signal, *final = run(signal, *weights)
        finals.append(final)
    state = tuple(finals[0] if len(finals) == 1 else map(torch.cat, zip(*finals, strict=True)))
    return signal.transpose(0, 1) if layer.batch_first else signal, state if len(state) > 1 else state[0]


class _Lstm(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *tensors: Tensor) -> tuple[Tensor, ...]:
        signal, on_input, on_output, input_bias, output_bias = _arrays(*tensors)
        weights = np.concatenate([on_output, on_input, (input_bias + output_bias)[:, None]], axis=1)
        size = on_output.shape[1]
        states = _states(signal, size)
        context.set_materialize_grads(False)
        context.kept = weights, states, *_lstm_forward(weights, states)
        return _tensors(*_turned(states[1:, :size], states[-1:, :size], context.kept[3][-1:]))

    @staticmethod
    @once_differentiable
    def backward(context: Any, *d_outputs: Tensor | None) -> tuple[Tensor, ...]:
        size = len(context.kept[0]) // 4
        d_signal, d_last, d_cell = _gradients(d_outputs, context.kept[1], size)
        d_inputs, d_weights = _lstm_backward(d_signal, d_last[0], d_cell[0], *context.kept)
        return _tensors(d_inputs.mT, d_weights[:, size:-1], d_weights[:, :size], d_weights[:, -1], d_weights[:, -1])


class _Gru(torch.autograd.Function):
    """The reset gate scales only the last output's part of the candidate, so the input's part has its own weights."""

    @staticmethod
    def forward(context: Any, *tensors: Tensor) -> tuple[Tensor, ...]:
        signal, on_input, on_output, input_bias, output_bias = _arrays(*tensors)
        size = on_output.shape[1]
        weights = np.concatenate([on_output, on_input, input_bias[:, None]], axis=1)
        direct = weights[2 * size :, size:].copy()
        weights[2 * size :, size:] = 0
        weights[:, -1] += output_bias
        states = _states(signal, size)
        context.set_materialize_grads(False)
        context.kept = weights, direct, states, *_gru_forward(weights, direct, states)
        return _tensors(*_turned(states[1:, :size], states[-1:, :size]))

    @staticmethod
    @once_differentiable
    def backward(context: Any, *d_outputs: Tensor | None) -> tuple[Tensor, ...]:
        size = len(context.kept[0]) // 3
        d_signal, d_last = _gradients(d_outputs, context.kept[2], size)
        d_inputs, d_weights, d_direct = _gru_backward(d_signal, d_last[0], *context.kept)
        d_on_input = np.concatenate([d_weights[: 2 * size, size:], d_direct])
        return _tensors(d_inputs.mT, d_on_input[:, :-1], d_weights[:, :size], d_on_input[:, -1], d_weights[:, -1])


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().numpy() for tensor in tensors]


def _tensors(*arrays: np.ndarray) -> tuple[Tensor, ...]:
    return tuple(torch.from_numpy(np.ascontiguousarray(array)) for array in arrays)


def _turned(*arrays: np.ndarray) -> list[np.ndarray]:
    """Copies, with features and examples swapped."""
    return [array.mT.copy() for array in arrays]


def _gradients(d_outputs: tuple[Tensor | None, ...], states: np.ndarray, size: int) -> list[np.ndarray]:
    """Of the outputs at every step, and then of each final state, in the kernels' layout. An unused one's is zeros."""
    lengths, batch = (len(states) - 1, 1, 1), states.shape[2]
    return [
        np.zeros((length, size, batch), float32) if given is None else given.detach().numpy().mT.copy()
        for given, length in zip(d_outputs, lengths, strict=False)
    ]


def _states(signal: np.ndarray, size: int) -> np.ndarray:
    steps, batch, inputs = signal.shape
    states = np.empty((steps + 1, size + inputs + 1, batch), float32)
    states[0, :size], states[:-1, size:-1], states[:, -1] = 0, signal.mT, 1
    return states


@kernel
def _lstm_forward(weights: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    steps, size, batch = len(states) - 1, len(weights) // 4, states.shape[2]
    gates, cells = np.empty((steps, 4 * size, batch), float32), np.empty((steps + 1, size, batch), float32)
    cells[0].fill(0)
    for step in range(steps):
        np.dot(weights, states[step], gates[step])
        admit, keep, candidate, show = _quarters(gates[step])
        before, cell, output = cells[step].ravel(), cells[step + 1].ravel(), states[step + 1].ravel()
        for gate in (admit, keep, show):
            _open(gate)
        for at in range(len(cell)):
            candidate[at] = tanh(candidate[at])
            cell[at] = keep[at] * before[at] + admit[at] * candidate[at]
        for at in range(len(cell)):
            output[at] = show[at] * tanh(cell[at])
    return gates, cells


@kernel
def _lstm_backward(
    d_signal: np.ndarray,
    d_last: np.ndarray,
    d_last_cell: np.ndarray,
    weights: np.ndarray,
    states: np.ndarray,
    gates: np.ndarray,
    cells: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    steps, size, batch = d_signal.shape
    d_inputs = np.empty((steps, states.shape[1] - size - 1, batch), float32)
    d_gates, d_state, d_weights = np.empty_like(gates[0]), np.empty_like(states[0]), np.zeros_like(weights)
    d_admit, d_keep, d_candidate, d_show = _quarters(d_gates)
    d_output, d_cell = d_last.ravel(), d_last_cell.ravel()
    for step in range(steps - 1, -1, -1):
        admit, keep, candidate, show = _quarters(gates[step])
        before, cell, d_above = cells[step].ravel(), cells[step + 1].ravel(), d_signal[step].ravel()
        for at in range(len(cell)):
            d_shown, squashed = _unless_faded(d_output[at] + d_above[at]) * show[at], tanh(cell[at])
            d_show[at] = d_shown * squashed * (ONE - show[at])
            d_cell[at] = _unless_faded(d_cell[at] + d_shown * (ONE - squashed * squashed))
        for at in range(len(cell)):
            d_admitted, new = d_cell[at] * admit[at], candidate[at]
            d_admit[at] = d_admitted * new * (ONE - admit[at])
            d_candidate[at] = d_admitted * (ONE - new * new)
        for at in range(len(cell)):
            d_cell[at] *= keep[at]
            d_keep[at] = d_cell[at] * before[at] * (ONE - keep[at])
        _through_product(weights, states[step], d_gates, d_weights, d_state)
        d_output = d_state.ravel()
        _copy(d_state[size:-1], d_inputs[step])
    return d_inputs, d_weights


@kernel
def _gru_forward(weights: np.ndarray, direct: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    steps, size, batch = len(states) - 1, len(direct), states.shape[2]
    gates, candidates = np.empty((steps, 3 * size, batch), float32), np.empty((steps, size, batch), float32)
    for step in range(steps):
        np.dot(weights, states[step], gates[step])
        np.dot(direct, states[step, size:], candidates[step])
        reset, keep, recalled = _thirds(gates[step])
        before, candidate, output = states[step].ravel(), candidates[step].ravel(), states[step + 1].ravel()
        for gate in (reset, keep):
            _open(gate)
        for at in range(len(keep)):
            candidate[at] = tanh(candidate[at] + reset[at] * recalled[at])
            output[at] = candidate[at] + keep[at] * (before[at] - candidate[at])
    return gates, candidates


@kernel
def _gru_backward(
    d_signal: np.ndarray,
    d_last: np.ndarray,
    weights: np.ndarray,
    direct: np.ndarray,
    states: np.ndarray,
    gates: np.ndarray,
    candidates: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    steps, size, batch = d_signal.shape
    d_inputs = np.empty((steps, states.shape[1] - size - 1, batch), float32)
    d_gates, d_state, d_weights = np.empty_like(gates[0]), np.empty_like(states[0]), np.zeros_like(weights)
    d_candidates, d_input, d_direct = np.empty_like(d_last), np.empty_like(states[0, size:]), np.zeros_like(direct)
    d_reset, d_keep, d_recalled = _thirds(d_gates)
    d_output, d_candidate = d_last.ravel(), d_candidates.ravel()
    for step in range(steps - 1, -1, -1):
        reset, keep, recalled = _thirds(gates[step])
        before, candidate, d_above = states[step].ravel(), candidates[step].ravel(), d_signal[step].ravel()
        _add(d_above, d_output)
        for at in range(len(keep)):
            d_new, new = _unless_faded(d_output[at]) * (ONE - keep[at]), candidate[at]
            d_keep[at] = d_new * keep[at] * (before[at] - new)
            d_candidate[at] = d_new * (ONE - new * new)
        for at in range(len(keep)):
            d_recalled[at] = d_candidate[at] * reset[at]
            d_reset[at] = d_recalled[at] * recalled[at] * (ONE - reset[at])
        _through_product(weights, states[step], d_gates, d_weights, d_state)
        _through_product(direct, states[step, size:], d_candidates, d_direct, d_input)
        d_before = d_state.ravel()
        for at in range(len(keep)):
            d_output[at] = _unless_faded(d_output[at]) * keep[at] + d_before[at]
        _copy(d_state[size:-1], d_inputs[step])
        _add(d_input[:-1].ravel(), d_inputs[step].ravel())
    return d_inputs, d_weights, d_direct


@kernel
def _through_product(
    weights: np.ndarray, factor: np.ndarray, d_product: np.ndarray, d_weights: np.ndarray, d_factor: np.ndarray
) -> None:
    """Takes a gradient back through `weights @ factor`: adds to the weights' own, and sets the factor's."""
    np.dot(weights.T, d_product, d_factor)
    _add(np.dot(d_product, factor.T).ravel(), d_weights.ravel())


# Numba's own `+=` and slice assignment allow for broadcasting, and are slower to run and to compile.
@kernel
def _add(values: np.ndarray, totals: np.ndarray) -> None:
    for at in range(len(values)):
        totals[at] += values[at]


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    values, places = source.ravel(), target.ravel()
    for at in range(len(values)):
        places[at] = values[at]


@kernel
def _open(gate: np.ndarray) -> None:
    for at in range(len(gate)):
        gate[at] = sigmoid(gate[at])


# Indexed, since Numba forgets that unpacked rows are contiguous, and then vectorises nothing.
@inlined
def _quarters(gates: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    rows = gates.reshape(4, -1)
    return rows[0], rows[1], rows[2], rows[3]


@inlined
def _thirds(gates: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = gates.reshape(3, -1)
    return rows[0], rows[1], rows[2]


@inlined
def _unless_faded(gradient: float32) -> float32:
    return ZERO if abs(gradient) < _FADED else gradient
