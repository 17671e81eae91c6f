"""Divides a history, in time order, into training, validation and test periods."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pandas as pd

from coinbench.base.errors import InputError
from coinbench.base.intervals import show_time
from coinbench.plugins.history import History

VALIDATION_SHARE = 0.2
MIN_TRAINING_BARS = 30


@dataclass(frozen=True)
class Split:
    """Counts of bars from the start. Validation is the end of the training period."""

    before_validation: int
    training: int
    total: int

    @property
    def validation_origins(self) -> range:
        return range(self.before_validation - 1, self.training - 1)

    @property
    def test_origins(self) -> range:
        return range(self.training - 1, self.total - 1)


def split_history(history: History, test: float | pd.Timestamp, horizon: int, where: str) -> Split:
    observed = np.flatnonzero(history.observed)
    if isinstance(test, float):
        training = _all_but(test, len(observed))
    else:
        training = int(history.bars.index[observed].searchsorted(test))
    if training < MIN_TRAINING_BARS or len(observed) - training < horizon:
        span = f"{len(observed):,} bars from {show_time(history.bars.index[0])} to {show_time(history.bars.index[-1])}"
        chosen = test if isinstance(test, float) else show_time(test)
        raise InputError(
            f"{where}: too few bars: with test = {chosen}, the {span} leave {training:,} for training and "
            f"{len(observed) - training:,} for testing; at least {MIN_TRAINING_BARS} and {horizon} are needed"
        )
    before_validation = _all_but(VALIDATION_SHARE, training)
    return Split(int(observed[before_validation - 1]) + 1, int(observed[training - 1]) + 1, len(history))


def _all_but(share: float, count: int) -> int:
    # In fractions, since 0.7 * 90 falls just short of 63 in floats.
    return math.floor((1 - Fraction(str(share))) * count)
