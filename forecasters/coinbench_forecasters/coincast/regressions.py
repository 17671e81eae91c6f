"""Cautious linear models. Each takes a row for every bar, and skips the NaN targets."""

import numpy as np
import pandas as pd

HALF_LIFE_IN_BARS = 1000
BARS_BETWEEN_UPDATES = 10
WARM_UP_ROWS = 20

MOST_ROWS = 100_000
FOLDS = 5
VALIDATED_PENALTY = 10.0


def trailing_ridge(inputs: np.ndarray, target: np.ndarray, step: int, penalty: float) -> np.ndarray:
    """Each row's prediction, by a ridge on the targets known by then. A target is known `step` bars after its row."""
    from scipy.signal import lfilter

    count, width = inputs.shape
    # The first rows fade in, since their averages rest on few bars.
    weight = np.isfinite(target) * np.minimum(np.arange(1, count + 1) / WARM_UP_ROWS, 1) ** 2
    rows = np.column_stack([inputs, np.nan_to_num(target)]) * np.sqrt(weight)[:, None]

    # Delayed, so that a block holds only what is known at its first bar.
    block_of_row = np.arange(count) // BARS_BETWEEN_UPDATES
    delayed = np.pad(rows, ((step + BARS_BETWEEN_UPDATES - 1, 0), (0, 0)))
    blocks = delayed[: (block_of_row[-1] + 1) * BARS_BETWEEN_UPDATES].reshape(-1, BARS_BETWEEN_UPDATES, width + 1)
    decay = 0.5 ** (BARS_BETWEEN_UPDATES / HALF_LIFE_IN_BARS)
    products = lfilter([1], [1, -decay], blocks.transpose(0, 2, 1) @ blocks, axis=0)

    # Neighbouring targets share `step` bars, so they are that much less evidence.
    weights = np.linalg.solve(products[:, :-1, :-1] + step * penalty * np.eye(width), products[:, :-1, -1:])
    return np.asarray((inputs * weights[block_of_row, :, 0]).sum(axis=1))


def less_trailing_mean(values: np.ndarray) -> np.ndarray:
    """Stands in for the intercept of a trailing ridge."""
    mean = pd.DataFrame(values).ewm(halflife=HALF_LIFE_IN_BARS).mean()
    return np.asarray(values - mean.to_numpy().reshape(values.shape))


def validated_ridge(inputs: np.ndarray, target: np.ndarray, overlap: int, evidence: float) -> np.ndarray:
    """Its weights: zeros, unless it predicts later rows in cross-validation, with a t statistic above `evidence`."""
    from sklearn.linear_model import ridge_regression
    from sklearn.model_selection import TimeSeriesSplit

    def weights(rows: np.ndarray | slice) -> np.ndarray:
        return np.asarray(ridge_regression(inputs[rows], target[rows], alpha=VALIDATED_PENALTY * overlap))

    known = np.flatnonzero(np.isfinite(target))[-MOST_ROWS:]
    inputs, target = inputs[known], target[known]
    nothing = np.zeros(inputs.shape[1])
    if len(target) < 2 * (FOLDS + 1) * overlap or not inputs.any():
        return nothing
    folds = TimeSeriesSplit(FOLDS, gap=overlap - 1).split(inputs)
    foretold = np.concatenate([inputs[later] @ weights(earlier) for earlier, later in folds])
    agreement = foretold * target[-len(foretold) :]
    # Neighbouring targets share `overlap` bars, so they are that much less evidence.
    needed = evidence * np.sqrt(overlap * np.sum(agreement**2))
    if agreement.sum() <= needed:
        return nothing
    # Shrunk to the size that held in validation, and further the more narrowly it passed.
    held, margin = min(agreement.sum() / np.sum(foretold**2), 1), 1 - (needed / agreement.sum()) ** 2
    return np.asarray(weights(slice(None)) * held * margin)
