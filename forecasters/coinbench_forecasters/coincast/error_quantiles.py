"""Quantiles from a forecaster's own standardised errors."""

import numpy as np
import pandas as pd

SHARES = np.linspace(0, 1, 1001)
FEWEST_ERRORS = 30
TRAILING_WEIGHT = 0.7


class ErrorQuantiles:
    """Symmetric about zero, since the skew of past errors does not last. An error is filed under its origin."""

    def __init__(self, training_errors: np.ndarray, step: int, window: int) -> None:
        self.step, self.window = step, window
        self.training_sizes = np.nanquantile(np.abs(training_errors), SHARES)

    def __call__(self, errors: np.ndarray, origins: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """By origin and level: the quantiles in training, moved toward those of the errors last seen at the origin."""
        shares, share_of_level = np.unique(np.abs(2 * levels - 1).round(12), return_inverse=True)
        in_training = np.interp(shares, SHARES, self.training_sizes)
        trailing = self._trailing_sizes(errors, origins, shares)
        sizes = in_training + TRAILING_WEIGHT * np.nan_to_num(trailing - in_training)
        return np.asarray(np.sign(levels - 0.5) * sizes[:, share_of_level])

    def _trailing_sizes(self, errors: np.ndarray, origins: np.ndarray, shares: np.ndarray) -> np.ndarray:
        # An error is known only once its target has closed.
        sizes = pd.Series(np.abs(errors)).shift(self.step)
        needed = sizes.iloc[max(0, origins.min() - self.window) : origins.max() + 1]
        windows = needed.rolling(self.window, min_periods=FEWEST_ERRORS)
        return np.column_stack([windows.quantile(share).loc[origins] for share in shares])
