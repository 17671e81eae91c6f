"""Each fast path gives what plain torch gives, gradients included."""

import pickle
from contextlib import nullcontext
from copy import deepcopy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from coinbench.networks import training
from coinbench.networks.fast import accelerated, attention, compiled, recurrent
from coinbench.networks.fast.optimiser import ClippedAdamW

SEEDED = settings(derandomize=True, deadline=None, max_examples=25)


def flat(outputs):
    if isinstance(outputs, torch.Tensor):
        return [outputs]
    return [tensor for part in outputs if part is not None for tensor in flat(part)]


def strides(tensor):
    return [stride for stride, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1]


def outputs_and_gradients(layer, call, window, path):
    torch.manual_seed(1)
    with path:
        outputs = flat(call(window))
    loss = sum((output * torch.randn(output.shape)).sum() for output in outputs)
    return outputs, torch.autograd.grad(loss, [window, *layer.parameters()])


def assert_same_on_both_paths(layer, call, window):
    window.requires_grad_()
    plain, fast = (outputs_and_gradients(layer, call, window, path) for path in (nullcontext(), accelerated(layer)))
    assert list(map(strides, fast[0])) == list(map(strides, plain[0]))
    for one, other in zip(flat(fast), flat(plain), strict=True):
        assert_close(one, other, rtol=0, atol=2e-5 * max(other.abs().max().item(), 1))


@pytest.mark.slow
@SEEDED
@given(
    kind=st.sampled_from([nn.LSTM, nn.GRU]),
    shape=st.tuples(st.integers(1, 9), st.integers(1, 40), st.integers(1, 5)),
    hidden=st.integers(1, 20),
    layers=st.integers(1, 3),
    batch_first=st.booleans(),
    scale=st.sampled_from([0.01, 1.0, 30.0]),
)
def test_recurrent_layers(kind, shape, hidden, layers, batch_first, scale):
    torch.manual_seed(0)
    layer, window = kind(shape[2], hidden, layers, batch_first=batch_first), scale * torch.randn(shape)
    assert recurrent.recur(layer, window) is not None
    assert_same_on_both_paths(layer, layer, window)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_a_gradient_that_fades_over_a_long_window(kind):
    torch.manual_seed(0)
    layer = kind(2, 8, batch_first=True)
    assert_same_on_both_paths(layer, lambda window: layer(window)[0][:, -1], torch.randn(3, 500, 2))


@SEEDED
@given(
    batch=st.integers(1, 4),
    length=st.integers(1, 70),
    heads=st.integers(1, 4),
    width=st.integers(1, 9),
    bias=st.booleans(),
    scale=st.sampled_from([0.01, 1.0, 4.0]),
)
def test_attention(batch, length, heads, width, bias, scale):
    torch.manual_seed(0)
    layer = nn.MultiheadAttention(heads * width, heads, bias=bias, batch_first=True)
    window = scale * torch.randn(batch, length, heads * width)
    assert attention.attend(layer, window, window, window, need_weights=False) is not None
    assert_same_on_both_paths(layer, lambda x: layer(x, x, x, need_weights=False), window)


@pytest.mark.parametrize("is_training", [True, False])
def test_an_encoder_layer_takes_the_fast_path(is_training, monkeypatch):
    layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, batch_first=True).train(is_training)
    window = torch.randn(2, 30, 8)
    with torch.no_grad():
        plain = layer(window)
        monkeypatch.setattr(nn.MultiheadAttention, "forward", None)
        with accelerated(layer):
            assert_close(layer(window), plain)


MASK = nn.Transformer.generate_square_subsequent_mask(5)
UNWEIGHTED = {"need_weights": False}
UNUSUAL = {
    "two ways": (lambda: nn.LSTM(4, 3, bidirectional=True), lambda layer, x: layer(x)),
    "no bias": (lambda: nn.GRU(4, 3, bias=False), lambda layer, x: layer(x)),
    "dropout between layers": (lambda: nn.GRU(4, 3, 2, dropout=0.5), lambda layer, x: layer(x)),
    "a first state": (lambda: nn.GRU(4, 3), lambda layer, x: layer(x, torch.ones(1, 5, 3))),
    "a first state by name": (lambda: nn.GRU(4, 3), lambda layer, x: layer(x, hx=torch.ones(1, 5, 3))),
    "no batch": (lambda: nn.LSTM(4, 3), lambda layer, x: layer(x[0])),
    "doubles": (lambda: nn.LSTM(4, 3).double(), lambda layer, x: layer(x.double())),
    "time first": (lambda: nn.MultiheadAttention(4, 2), lambda layer, x: layer(x, x, x, **UNWEIGHTED)),
    "weights wanted": (lambda: nn.MultiheadAttention(4, 2, batch_first=True), lambda layer, x: layer(x, x, x)),
    "a mask": (
        lambda: nn.MultiheadAttention(4, 2, batch_first=True),
        lambda layer, x: layer(x, x, x, attn_mask=MASK, **UNWEIGHTED),
    ),
    "other keys": (
        lambda: nn.MultiheadAttention(4, 2, batch_first=True),
        lambda layer, x: layer(x, 2 * x, x, **UNWEIGHTED),
    ),
    "dropout on the weights": (
        lambda: nn.MultiheadAttention(4, 2, 0.5, batch_first=True),
        lambda layer, x: layer(x, x, x, **UNWEIGHTED),
    ),
}


@pytest.mark.parametrize("case", UNUSUAL)
def test_what_a_fast_path_does_not_cover_is_left_to_torch(case):
    build, call = UNUSUAL[case]
    layer = build()
    assert_same_on_both_paths(layer, lambda window: call(layer, window), torch.randn(2, 5, 4))


def test_a_network_is_plain_torch_again_afterwards():
    network = nn.ModuleList([nn.GRU(1, 2), nn.MultiheadAttention(2, 1)])
    with pytest.raises(RuntimeError, match="input_size"), accelerated(network):
        network[0](torch.zeros(1, 1, 7))
    assert b"coinbench" not in pickle.dumps(network)
    assert torch.backends.mha.get_fastpath_enabled()


def test_nan_is_not_hidden():
    window, lstm, heads = torch.zeros(1, 20, 2), nn.LSTM(2, 16, batch_first=True), nn.MultiheadAttention(2, 1)
    window[0, 3], heads.batch_first = torch.nan, True
    assert recurrent.recur(lstm, window)[0][0, -1].isnan().all()
    assert attention.attend(heads, window, window, window, need_weights=False)[0].isnan().all()


def test_tanh_and_exp2_are_right_to_the_last_digits_of_a_float():
    values = np.linspace(-50, 50, 2001, dtype=np.float32)
    assert [compiled.tanh(x) for x in values] == pytest.approx(np.tanh(values), abs=1e-6)
    assert [compiled.exp2(x) for x in values] == pytest.approx(np.exp2(values), rel=1e-6, abs=0)


@pytest.mark.parametrize("max_norm", [0.01, 1e6])
def test_the_optimiser_is_clipping_and_then_adamw(max_norm):
    torch.manual_seed(0)
    plain = nn.ModuleList([nn.Linear(3, 4), nn.Linear(4, 1).requires_grad_(False), nn.Linear(1, 1)])
    fast = deepcopy(plain)
    reference = torch.optim.AdamW(plain.parameters(), 0.01, weight_decay=0.1)
    optimiser = ClippedAdamW(fast.parameters(), 0.01, 0.1, max_norm)
    for scale in torch.logspace(-2, 1, 20):
        inputs = scale * torch.randn(8, 3)
        for network in (plain, fast):
            network[1](network[0](inputs)).square().mean().backward()
        nn.utils.clip_grad_norm_(plain.parameters(), max_norm)
        reference.step()
        reference.zero_grad()
        optimiser.step()
    assert_close(fast.state_dict(), plain.state_dict())


def test_a_lazy_layer_trains():
    network, inputs = nn.Sequential(nn.Flatten(), nn.LazyLinear(1)), np.random.default_rng(0).normal(size=(64, 2, 1))
    curve = list(training.train(network, inputs, inputs[:, 0], training.Schedule(30, 16, 0.05, 0, 0, 0.1), 0))
    assert curve[-1]["train_loss"] < 0.01


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.recurrent, self.head = kind(2, 6, batch_first=True), nn.Linear(6, 3)

    def forward(self, window):
        return self.head(self.recurrent(window)[0][:, -1])


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_the_training_loop_equals_a_textbook_one(kind, monkeypatch):
    monkeypatch.setattr(training, "device", lambda: torch.device("cpu"))
    torch.manual_seed(0)
    plain, inputs, targets = Recurrent(kind), torch.randn(60, 5, 2), 3 * torch.randn(60, 3)
    targets[::7, 1:] = torch.nan
    fast, schedule = deepcopy(plain), training.Schedule(3, 20, 0.01, 0.01, 0, 0.1)
    curve = [losses["train_loss"] for losses in training.train(fast, inputs.numpy(), targets.numpy(), schedule, 5)]

    optimiser, shuffler, losses = torch.optim.AdamW(plain.parameters(), 0.01), np.random.default_rng(5), []
    for batch in (batch for _ in range(3) for batch in np.split(shuffler.permutation(60), 3)):
        known = targets[batch].isfinite()
        loss = nn.functional.mse_loss(plain(inputs[batch])[known], targets[batch][known])
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(plain.parameters(), training.MAX_GRADIENT_NORM)
        optimiser.step()
        losses.append(loss.item())
    assert_close(fast.state_dict(), plain.state_dict())
    assert curve == pytest.approx(np.reshape(losses, (3, 3)).mean(axis=1), rel=1e-5)
