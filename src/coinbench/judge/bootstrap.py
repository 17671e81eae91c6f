"""Resamples a board's losses in blocks, for its intervals and its model confidence set."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from arch.bootstrap import StationaryBootstrap

from coinbench.judge.significance import ROUNDING, lags

RESAMPLES, BATCH = 1000, 50
MOST_TARGETS_KEPT = 5_000
CONFIDENCE_SET_LEVEL = 0.10
# The time for a confidence set grows with the square of the cells.
MAX_CELLS_FOR_CONFIDENCE_SET = 500


def resampled_means(losses: np.ndarray, step: int) -> np.ndarray:
    """The means of each column over block-bootstrap resamples of the rows, shaped (resamples, columns)."""
    counts = _kept_counts if len(losses) <= MOST_TARGETS_KEPT else _counts
    batches = counts(len(losses), lags(len(losses), step) + 1)
    return np.concatenate([batch.astype(float) @ losses / len(losses) for batch in batches])


def _counts(targets: int, block: int) -> Iterator[np.ndarray]:
    """How often each resample draws each target, a batch of resamples at a time."""
    bootstrap = StationaryBootstrap(block, np.arange(targets), seed=0)
    for _ in range(RESAMPLES // BATCH):
        draws = (np.asarray(bootstrap.update_indices()) for _ in range(BATCH))
        yield np.array([np.bincount(rows, minlength=targets) for rows in draws], dtype=np.uint8)


@lru_cache(maxsize=16)
def _kept_counts(targets: int, block: int) -> list[np.ndarray]:
    """Drawing is the slow part, and a run's datasets and years mostly have the same number of targets."""
    return list(_counts(targets, block))


def confidence_set(means: np.ndarray, resampled: np.ndarray) -> np.ndarray:
    """Which mean losses are in Hansen, Lunde and Nason's model confidence set, by their range statistic.

    arch's own resamples again, and takes time that grows with the cube of the cells.
    """
    noise = resampled - means
    errors = np.array([np.sqrt(np.mean((noise - own[:, None]) ** 2, axis=0)) for own in noise.T])
    # Losses that are equal but for rounding share their fate.
    errors[errors <= ROUNDING * means.mean()] = np.inf
    statistics = (means[:, None] - means) / errors

    left, dropped, ranges = list(range(len(means))), [], []
    while left:
        worst_of_each = statistics[np.ix_(left, left)].max(axis=1)
        ranges.append(worst_of_each.max())
        dropped.append(left.pop(worst_of_each.argmax()))
    # From the best row back to the worst, each row only adds its own pairs to the resampled range.
    by_chance, p_values = np.zeros(len(noise)), np.ones(len(means))
    for place in reversed(range(len(means) - 1)):
        row, rest = dropped[place], dropped[place + 1 :]
        by_chance = np.maximum(by_chance, (np.abs(noise[:, rest] - noise[:, [row]]) / errors[row, rest]).max(axis=1))
        p_values[place] = np.mean(by_chance >= ranges[place])
    return np.isin(np.arange(len(means)), np.compress(np.maximum.accumulate(p_values) > CONFIDENCE_SET_LEVEL, dropped))
