"""What a forecast is scored by. Training, tuning, judging and the store's keys all take one of these."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

QUANTILE_LEVELS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
# A forecast this close to the last close is one of no change, up to rounding.
NO_CHANGE = 1e-12
_TILTS = np.array(QUANTILE_LEVELS) - 0.5


def _pinball(errors: Any) -> Any:
    tilts = _TILTS if isinstance(errors, np.ndarray) else errors.new_tensor(_TILTS)
    return (abs(errors) / 2 - tilts * errors).mean(-1)


def _mean_pinball(quantiles: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    ordered, distances = np.sort(sizes), np.abs(quantiles)
    # The mean of |q - size| and |q + size| is the larger of |q| and the size.
    below = ordered.searchsorted(distances)
    above = np.append(ordered[::-1].cumsum()[::-1], 0)[below]
    return np.asarray(((below * distances + above) / len(ordered) / 2 - _TILTS * quantiles).mean(-1))


def symmetric_quantiles(errors: np.ndarray) -> np.ndarray:
    """At `QUANTILE_LEVELS`, as a new last axis in place of the first. A drift or a skew in past errors seldom lasts."""
    sizes = np.nanquantile(np.abs(errors), np.abs(2 * _TILTS), axis=0)
    return np.asarray(np.sign(_TILTS) * np.moveaxis(sizes, 0, -1))


@dataclass(frozen=True)
class Loss:
    name: str
    measure: str
    """What its error is called in a sentence."""
    column: str
    """Of the leaderboard, which holds that error."""
    needs_quantiles: bool
    of_errors: Callable[[Any], Any] = field(compare=False, repr=False)
    """The loss of each forecast from its error, in NumPy or in torch. Quantiles have their levels as a last axis."""
    power: float = 1.0
    """Turns a mean loss into an error in the units of a return."""

    def by_target(self, point: np.ndarray, quantiles: np.ndarray, actual: np.ndarray) -> np.ndarray:
        return np.asarray(self.of_errors(quantiles - actual[..., None] if self.needs_quantiles else point - actual))

    def by_chance(self, point: np.ndarray, quantiles: np.ndarray, actual: np.ndarray) -> np.ndarray:
        """Each forecast's mean loss against every return, with either sign: what it costs if it knows nothing."""
        return _mean_pinball(quantiles, np.abs(actual)) if self.needs_quantiles else point**2 + np.mean(actual**2)

    def error(self, mean_losses: np.ndarray) -> np.ndarray:
        """From mean losses whose last axis is the seeds'."""
        return np.asarray(np.mean(mean_losses**self.power, axis=-1))

    def gain(self, mean_losses: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """The share by which one error is below another. It is undefined where the reference makes none."""
        own, other = self.error(mean_losses), self.error(reference)
        return np.asarray(1 - own / np.where(other > NO_CHANGE, other, np.nan))[()]


SQUARED = Loss("squared", "RMSE", "return_rmse", False, lambda errors: errors * errors, power=0.5)
PINBALL = Loss("pinball", "pinball loss", "pinball", True, _pinball)
LOSSES = {loss.name: loss for loss in (SQUARED, PINBALL)}
