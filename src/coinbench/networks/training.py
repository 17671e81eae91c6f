"""The one training loop, which serves every network."""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import nn

from coinbench.networks.fast import accelerated
from coinbench.networks.fast.optimiser import ClippedAdamW
from coinbench.plugins.forecaster import PRUNING_CURVE
from coinbench.plugins.losses import SQUARED, Loss

MAX_GRADIENT_NORM = 1.0
PREDICTION_BATCH = 256


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    patience: int
    """Epochs without a better holdout loss before training stops; 0 trains on everything, for all epochs."""
    holdout: float
    """The share of the examples, the latest, that early stopping watches."""
    loss: Loss = SQUARED


@cache
def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def train(
    network: nn.Module, inputs: np.ndarray, targets: np.ndarray, schedule: Schedule, seed: int
) -> Iterator[dict[str, float]]:
    """Trains on examples in time order, whose last target axis is the horizon, and yields each epoch's losses.

    NaN targets are left out. The network ends with the weights of its best epoch.
    """
    learn, watch = _split_examples(targets, schedule)
    network.to(device())
    optimiser = ClippedAdamW(network.parameters(), schedule.learning_rate, schedule.weight_decay, MAX_GRADIENT_NORM)
    shuffler = np.random.default_rng(seed)
    best_loss, best_epoch, best_weights = math.inf, 0, None

    for epoch in range(schedule.epochs):
        batches = _batches(shuffler.permutation(learn), schedule.batch_size)
        losses = {"train_loss": _train_epoch(network, optimiser, inputs, targets, batches, schedule.loss)}
        if schedule.patience:
            outputs, actual = apply(network, inputs, watch), targets[watch]
            own, of_zero = (np.nansum(schedule.loss.by_target(one, one, actual)) for one in (outputs, 0 * outputs))
            # As a share of the loss of a zero output, so that trials with other windows are comparable.
            losses[PRUNING_CURVE] = float(own / (of_zero or 1.0))
            if losses[PRUNING_CURVE] < best_loss:
                best_loss, best_epoch, best_weights = losses[PRUNING_CURVE], epoch, deepcopy(network.state_dict())
        yield losses
        if schedule.patience and epoch - best_epoch >= schedule.patience:
            break
    if best_weights is not None:
        network.load_state_dict(best_weights)
    # So that a saved model loads where there is no GPU.
    network.cpu()


@torch.no_grad()
def apply(network: nn.Module, inputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The network's outputs for some rows of `inputs`."""
    network.to(device()).eval()
    with accelerated(network):
        outputs = [network(_tensor(inputs[batch])) for batch in _batches(rows, PREDICTION_BATCH)]
    return torch.cat(outputs).cpu().double().numpy()


def _split_examples(targets: np.ndarray, schedule: Schedule) -> tuple[np.ndarray, np.ndarray]:
    usable = np.flatnonzero(np.isfinite(targets).reshape(len(targets), -1).any(axis=1))
    learn, watch = usable, usable[:0]
    if schedule.patience and len(usable):
        watch = usable[-math.ceil(schedule.holdout * len(usable)) :]
        # An example whose targets reach into the holdout would flatter the holdout's loss.
        learn = usable[usable <= watch[0] - targets.shape[-1]]
    if not len(learn):
        raise ValueError(f"too few bars to train on: {len(usable)} examples")
    return learn, watch


def _train_epoch(
    network: nn.Module,
    optimiser: ClippedAdamW,
    inputs: np.ndarray,
    targets: np.ndarray,
    batches: list[np.ndarray],
    loss: Loss,
) -> float:
    network.train()
    total, known = torch.zeros((), device=device()), np.isfinite(targets)
    sizes, order = list(map(len, batches)), np.concatenate(batches)
    # A batch's loss is the mean over its known targets, so an unknown one has a weight of 0.
    shares = _tensor(np.concatenate([known[batch] / known[batch].sum() for batch in batches])).split(sizes)
    wanted = _tensor(np.nan_to_num(targets[order])).split(sizes)
    with accelerated(network):
        for batch, own, share in zip(batches, wanted, shares, strict=True):
            outputs = network(_tensor(inputs[batch]))
            if (shape := outputs.shape[:-1] if loss.needs_quantiles else outputs.shape) != own.shape:
                raise ValueError(f"the network's output has shape {tuple(shape)}, not {tuple(own.shape)}")
            errors = outputs - (own.unsqueeze(-1) if loss.needs_quantiles else own)
            batch_loss = loss.of_errors(errors).ravel().dot(share.ravel())
            batch_loss.backward()
            optimiser.step()
            total += batch_loss.detach()
    mean_loss = total.item() / len(batches)
    if not math.isfinite(mean_loss):
        raise ValueError("the training loss is no longer finite; try a lower learning_rate")
    return mean_loss


def _batches(rows: np.ndarray, size: int) -> list[np.ndarray]:
    """Batches of at most `size`, evened out so that no step rests on a few examples."""
    return np.array_split(rows, math.ceil(len(rows) / size))


def _tensor(values: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(values, dtype=np.float32)).to(device())
