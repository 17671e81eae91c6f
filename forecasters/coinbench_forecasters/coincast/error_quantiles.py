"""Quantiles from a forecaster's own standardised errors."""

import numpy as np
import pandas as pd

from coinbench_forecasters.coincast.regressions import trailing_ridge

SHARES = np.linspace(0, 1, 1001)
FEWEST_ERRORS = 30
TRAILING_WEIGHT = 0.7
SHIFT_PENALTY = 300.0


class ErrorQuantiles:
    """An error is filed under its origin. A `share` is that of the errors between a level and its mirror image."""

    def __init__(self, training_errors: np.ndarray, step: int, window: int) -> None:
        self.step, self.window = step, window
        self.training_sizes = np.nanquantile(np.abs(training_errors), SHARES)

    def __call__(self, errors: np.ndarray, origins: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """By origin and level, symmetric about zero: the quantiles in training, moved toward the latest errors'."""
        shares, share_of_level = _shares(levels)
        in_training = np.interp(shares, SHARES, self.training_sizes)
        trailing = self._trailing_sizes(errors, origins, shares)
        sizes = in_training + TRAILING_WEIGHT * np.nan_to_num(trailing - in_training)
        return np.asarray(np.sign(levels - 0.5) * sizes[:, share_of_level])

    def shifts(self, errors: np.ndarray, latest_moves: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """By bar and level: how far the latest moves displace that quantile.

        Most moves are partly undone while a few run on, so the middle and the tails can shift opposite ways. Each pair
        of levels takes one Newton step of quantile regression, with the density of a Laplace distribution.
        """
        shares, share_of_level = _shares(levels)
        laplace_scale = np.median(self.training_sizes) / np.log(2)
        shifts = []
        for share, size in zip(shares, np.interp(shares, SHARES, self.training_sizes), strict=True):
            side_missed = np.sign(errors) * (np.abs(errors) > size)
            # Few errors reach the tails, so there is less to learn from.
            outside = 1 - share
            shifts.append(trailing_ridge(latest_moves, side_missed / outside, self.step, SHIFT_PENALTY / outside))
        return np.asarray(laplace_scale * np.column_stack(shifts)[:, share_of_level])

    def _trailing_sizes(self, errors: np.ndarray, origins: np.ndarray, shares: np.ndarray) -> np.ndarray:
        # An error is known only once its target has closed.
        sizes = pd.Series(np.abs(errors)).shift(self.step)
        needed = sizes.iloc[max(0, origins.min() - self.window) : origins.max() + 1]
        windows = needed.rolling(self.window, min_periods=FEWEST_ERRORS)
        return np.column_stack([windows.quantile(share).loc[origins] for share in shares])


def _shares(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct shares, and which of them each level has."""
    return np.unique(np.abs(2 * levels - 1).round(12), return_inverse=True)
