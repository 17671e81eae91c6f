"""Cautious linear models. Each takes a row for every bar, skips the NaN targets, and returns its weights."""

import numpy as np

MOST_ROWS = 100_000
HALF_LIFE_AS_SHARE = 0.3
WARM_UP_ROWS = 20
FOLDS = 5
VALIDATED_PENALTY = 10.0


def recent_ridge(inputs: np.ndarray, target: np.ndarray, penalty: float) -> np.ndarray:
    """Recent rows count most."""
    from sklearn.linear_model import Ridge

    inputs, target = _known(inputs, target)
    return np.asarray(Ridge(penalty).fit(inputs, target, _recency(len(target))).coef_)


def robust_ridge(inputs: np.ndarray, target: np.ndarray, penalty: float) -> np.ndarray:
    """Follows the middle of the target, as the pinball loss does, and not its outliers."""
    from sklearn.linear_model import HuberRegressor

    inputs, target = _known(inputs, target)
    huber = HuberRegressor(epsilon=1.2, alpha=penalty, fit_intercept=False)
    return np.asarray(huber.fit(inputs, target, _recency(len(target))).coef_)


def validated_ridge(inputs: np.ndarray, target: np.ndarray, overlap: int, evidence: float) -> np.ndarray:
    """Zeros, unless it predicts later rows in cross-validation, with a t statistic above `evidence`."""
    from sklearn.linear_model import ridge_regression
    from sklearn.model_selection import TimeSeriesSplit

    def weights(rows: np.ndarray | slice) -> np.ndarray:
        return np.asarray(ridge_regression(inputs[rows], target[rows], alpha=VALIDATED_PENALTY * overlap))

    inputs, target = _known(inputs, target)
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


def _known(inputs: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = np.flatnonzero(np.isfinite(target))[-MOST_ROWS:]
    return inputs[rows], target[rows]


def _recency(count: int) -> np.ndarray:
    """The first rows fade in, since their averages rest on few bars."""
    rows = np.arange(1, count + 1)
    return np.asarray(0.5 ** ((1 - rows / count) / HALF_LIFE_AS_SHARE) * np.minimum(rows / WARM_UP_ROWS, 1) ** 2)
