"""Finds a feed that worked and then stopped."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from coinbench.judge.columns import LEVEL

_INTERVAL_IN_ERRORS = 2 * NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Stop:
    last_good_period: str
    most_since: float
    """The largest gain over the placebos since then that fits the evidence."""
    strength: float


def find_stop(periods: pd.DataFrame, chances: int) -> Stop | None:
    """From one cell's rows for periods that follow one another. `chances` is how many cells are searched like this.

    A later period without a win is not enough, since a steady small gain often misses one. The gain must have fallen
    significantly, and to where it no longer shows.
    """
    periods = periods.dropna(subset="placebo_gain_low")
    gains, weights = periods["placebo_gain"].to_numpy(), periods["targets"].to_numpy(dtype=float)
    errors = (periods["placebo_gain_high"] - periods["placebo_gain_low"]).to_numpy() / _INTERVAL_IN_ERRORS

    def mean(part: slice) -> tuple[float, float]:
        shares = weights[part] / weights[part].sum()
        return float(shares @ gains[part]), float(np.linalg.norm(shares * errors[part]))

    stops = []
    for split in range(1, len(periods)):
        (before, error_before), (since, error_since) = mean(slice(split)), mean(slice(split, None))
        needed = NormalDist().inv_cdf(1 - LEVEL / (chances * (len(periods) - 1)))
        strength = (before - since) / (np.hypot(error_before, error_since) or np.inf)
        most_since = since + error_since * _INTERVAL_IN_ERRORS / 2
        if strength > needed and since < NormalDist().inv_cdf(1 - LEVEL) * error_since and most_since < before:
            stops.append(Stop(periods["period"].iloc[split - 1], most_since, strength))
    return max(stops, key=lambda stop: stop.strength, default=None)
