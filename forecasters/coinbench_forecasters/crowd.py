"""What sentiment may say about the direction and the size of the next moves."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from coinbench import Features, History

MOOD_BARS = 2
BUZZ_HALF_LIFE = 16


@dataclass(frozen=True, eq=False)
class Crowd:
    """A row for each bar, standardised. Without sentiment there are no columns."""

    mood: np.ndarray
    """The latest sentiment."""
    buzz: np.ndarray
    """How far each column, and its distance from its mean, lie above their recent averages."""


def read_crowd(history: History, sentiment: Features) -> Crowd:
    windows = sentiment.windows(history, MOOD_BARS)
    latest = pd.DataFrame(np.column_stack([windows[:, -1], np.abs(windows[:, -1])]))
    buzz = latest - latest.ewm(halflife=BUZZ_HALF_LIFE).mean()
    return Crowd(windows.reshape(len(history), -1), buzz.to_numpy(dtype=float))
