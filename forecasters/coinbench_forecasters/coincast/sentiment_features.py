"""What sentiment may say about the direction and the size of the next moves."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from coinbench import Features, History

LATEST_BARS = 2
SURPRISE_HALF_LIFE = 16


@dataclass(frozen=True, eq=False)
class SentimentFeatures:
    """A row for each bar, standardised. Without sentiment there are no columns."""

    latest: np.ndarray
    """The latest sentiment."""
    surprise: np.ndarray
    """How far each column, and its distance from its mean, lie above their recent averages."""


def sentiment_features(history: History, features: Features) -> SentimentFeatures:
    windows = features.windows(history, LATEST_BARS)
    latest = pd.DataFrame(np.column_stack([windows[:, -1], np.abs(windows[:, -1])]))
    surprise = latest - latest.ewm(halflife=SURPRISE_HALF_LIFE).mean()
    return SentimentFeatures(windows.reshape(len(history), -1), surprise.to_numpy(dtype=float))
