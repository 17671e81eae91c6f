"""What a forecast is scored by. Training, tuning, judging and the store's keys all take one of these."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

QUANTILE_LEVELS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
# A forecast this close to the last close is one of no change, up to rounding.
NO_CHANGE = 1e-12


def pinball_loss(quantiles: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Averaged over the levels, which are the last axis of the quantiles."""
    misses, levels = actual[..., None] - quantiles, np.array(QUANTILE_LEVELS)
    return np.asarray(np.maximum(levels * misses, (levels - 1) * misses).mean(axis=-1))


@dataclass(frozen=True)
class Loss:
    name: str
    measure: str
    """What its error is called in a sentence."""
    needs_quantiles: bool
    of_errors: Callable[[Any], Any] = field(compare=False, repr=False)
    """The loss of each point forecast, from its error, in NumPy or in torch."""
    power: float = 1.0
    """Turns a mean loss into an error in the units of a return."""

    def by_target(self, point: np.ndarray, quantiles: np.ndarray, actual: np.ndarray) -> np.ndarray:
        return pinball_loss(quantiles, actual) if self.needs_quantiles else np.asarray(self.of_errors(point - actual))

    def error(self, mean_losses: np.ndarray) -> np.ndarray:
        """From mean losses whose last axis is the seeds'."""
        return np.asarray(np.mean(mean_losses**self.power, axis=-1))

    def gain(self, mean_losses: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """The share by which one error is below another. It is undefined where the reference makes none."""
        own, other = self.error(mean_losses), self.error(reference)
        return np.asarray(1 - own / np.where(other > NO_CHANGE, other, np.nan))[()]


SQUARED = Loss("squared", "RMSE", False, lambda errors: errors * errors, power=0.5)
# A point forecast counts as quantiles that are all the same.
PINBALL = Loss("pinball", "pinball loss", True, lambda errors: abs(errors) / 2)
LOSSES = {loss.name: loss for loss in (SQUARED, PINBALL)}
