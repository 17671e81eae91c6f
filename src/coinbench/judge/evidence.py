"""What the tests need of one row, moment by moment: on one dataset, or pooled over several."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from coinbench.judge.returns import Returns
from coinbench.plugins.losses import NO_CHANGE, SQUARED, Loss


@dataclass(frozen=True, eq=False)
class Evidence:
    losses: Mapping[Loss, np.ndarray]
    """By seed and moment."""
    placebo_losses: Mapping[Loss, np.ndarray]
    agreement: np.ndarray
    """For each one-bar move, its product with the forecasts that span it: as they are, and with their means removed."""


@dataclass(frozen=True, eq=False)
class Part:
    """A row on one of the datasets to pool."""

    own: Returns
    naive: Returns
    moves: Returns


def evidence_of(own: Returns, moves: Returns) -> Evidence:
    """`moves` has the returns over one bar. A longer return is their sum, and they do not overlap as it does."""
    forecast = own.forecast.mean(axis=0)
    first, stop = (moves.targets.searchsorted(times, side="right") for times in (own.origins, own.targets))

    def spanning(values: np.ndarray) -> np.ndarray:
        starting, ending = (np.bincount(edge, values, len(moves.actual) + 1) for edge in (first, stop))
        sums = np.cumsum(starting - ending)[:-1]
        return np.where(np.abs(sums) > NO_CHANGE, sums, 0.0)

    drift = moves.actual[first[0] : stop[-1]].mean()
    agreement = [moves.actual * spanning(forecast), (moves.actual - drift) * spanning(forecast - forecast.mean())]
    return Evidence(own.losses, own.placebo_losses, np.array(agreement))


def pooled(parts: Sequence[Part], bar: pd.Timedelta) -> Evidence:
    """Each dataset weighs the same. Coins move together, so all that happens within one `bar` is one observation."""

    def losses(of: Callable[[Returns], Mapping[Loss, np.ndarray]]) -> dict[Loss, np.ndarray]:
        shared = set.intersection(*(of(part.own).keys() & part.naive.losses.keys() for part in parts))
        times = [part.own.targets for part in parts]
        return {
            loss: _by_moment([_share(of(part.own)[loss], part.naive.losses[loss]) for part in parts], times, bar)
            for loss in shared
        }

    agreements = [evidence_of(part.own, part.moves).agreement / part.naive.losses[SQUARED].sum() for part in parts]
    agreement = _by_moment(agreements, [part.moves.targets for part in parts], bar)
    return Evidence(losses(lambda own: own.losses), losses(lambda own: own.placebo_losses), agreement)


def _share(losses: np.ndarray, naive: np.ndarray) -> np.ndarray:
    """The mean over seeds, as a share of naive's whole loss."""
    return np.asarray(losses.mean(axis=0, keepdims=True) / naive.mean(axis=0).sum())


def _by_moment(values: Sequence[np.ndarray], times: Sequence[pd.DatetimeIndex], bar: pd.Timedelta) -> np.ndarray:
    moments = np.concatenate([own.floor(bar).tz_localize(None) for own in times])
    places = np.unique(moments, return_inverse=True)[1]
    return np.array([np.bincount(places, row) for row in np.concatenate(values, axis=1)])
