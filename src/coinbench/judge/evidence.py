"""What the tests need of one row, moment by moment: on one dataset, or pooled over several."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from coinbench.judge.returns import Returns
from coinbench.plugins.losses import NO_CHANGE, SQUARED, Loss

VOLATILITY_HALF_LIFE = 15
# Volatile days hold most of the noise. An effect of a fixed size is best found by dividing by the volatility, and one
# that grows with it by not doing so; this lies between.
WEIGHT_POWER = 0.5


@dataclass(frozen=True, eq=False)
class Evidence:
    losses: Mapping[Loss, np.ndarray]
    """By seed and moment."""
    placebo_losses: Mapping[Loss, np.ndarray]
    """By placebo and moment."""
    placebo_test: Mapping[Loss, np.ndarray]
    """The row's own losses, the placebos' handicap, and each placebo's losses, with less weight on volatile moments."""
    agreement: np.ndarray
    """For each one-bar move, its product with the forecasts that span it: as they are, and with their means removed."""


@dataclass(frozen=True, eq=False)
class Part:
    """A row on one of the datasets to pool."""

    own: Returns
    naive: Returns
    moves: Returns

    def naive_total(self, loss: Loss) -> float:
        """Each loss is taken as a share of this."""
        return float(self.naive.losses[loss].mean(axis=0).sum())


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
    weights = _weights(moves)
    placebo_test = {
        loss: weights[first] * np.vstack([own.losses[loss].mean(axis=0), own.placebo_handicaps[loss], placebos])
        for loss, placebos in own.placebo_losses.items()
    }
    return Evidence(own.losses, own.placebo_losses, placebo_test, weights * agreement)


def pooled(parts: Sequence[Part], bar: pd.Timedelta) -> Evidence:
    """Each dataset weighs the same. Coins move together, so all that happens within one `bar` is one observation."""

    each, targets = [evidence_of(part.own, part.moves) for part in parts], [part.own.targets for part in parts]

    def joined(of: Callable[[Evidence], Mapping[Loss, np.ndarray]], over_seeds: bool) -> dict[Loss, np.ndarray]:
        shared = set.intersection(
            *(of(own).keys() & part.naive.losses.keys() for own, part in zip(each, parts, strict=True))
        )
        sums = {}
        for loss in shared:
            shares = [of(own)[loss] / part.naive_total(loss) for own, part in zip(each, parts, strict=True)]
            sums[loss] = _by_moment([own.mean(axis=0)[None] for own in shares] if over_seeds else shares, targets, bar)
        return sums

    agreements = [own.agreement / part.naive_total(SQUARED) for own, part in zip(each, parts, strict=True)]
    return Evidence(
        losses=joined(lambda own: own.losses, over_seeds=True),
        placebo_losses=joined(lambda own: own.placebo_losses, over_seeds=True),
        placebo_test=joined(lambda own: own.placebo_test, over_seeds=False),
        agreement=_by_moment(agreements, [part.moves.targets for part in parts], bar),
    )


def _weights(moves: Returns) -> np.ndarray:
    """For each move, from the sizes of those before it."""
    if not (usual := np.abs(moves.actual).mean()):
        return np.ones(len(moves.actual))
    # The floor keeps the first move after a flat stretch from deciding a test.
    return np.asarray((moves.trailing_sizes(VOLATILITY_HALF_LIFE) / usual).clip(min=0.1) ** -WEIGHT_POWER)


def _by_moment(values: Sequence[np.ndarray], times: Sequence[pd.DatetimeIndex], bar: pd.Timedelta) -> np.ndarray:
    moments = np.concatenate([own.floor(bar).tz_localize(None) for own in times])
    places = np.unique(moments, return_inverse=True)[1]
    return np.array([np.bincount(places, row) for row in np.concatenate(values, axis=1)])
