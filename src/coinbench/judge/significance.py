"""Tests of whether one series of losses is really lower than another."""

import math
import warnings
from dataclasses import dataclass
from itertools import islice

import numpy as np
from arch.bootstrap import MCS, StationaryBootstrap
from scipy import stats
from statsmodels.stats.diagnostic import pesaran_timmermann
from statsmodels.tsa.stattools import diebold_mariano_test

LEVEL = 0.05
POWER = 0.8
CONFIDENCE_SET_LEVEL = 0.10
RESAMPLES = 1000
# The time for a confidence set grows with the square of the cells.
MAX_CELLS_FOR_CONFIDENCE_SET = 500
MIN_TARGETS = 30
MIN_TARGETS_PER_STEP = 10
# Losses closer than this, as a share of their size, differ only by rounding.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Difference:
    """Of mean losses; below zero, the first forecast is the better one."""

    mean: float
    standard_error: float
    p_value: float
    targets: int

    def detectable(self, comparisons: int) -> float:
        """The smallest true difference that the test would find four times in five, at Holm's strictest level."""
        quantiles = stats.t.ppf([1 - LEVEL / 2 / comparisons, POWER], self.targets - 1)
        return float(quantiles.sum() * self.standard_error)


def is_testable(targets: int, step: int) -> bool:
    return targets >= max(MIN_TARGETS, MIN_TARGETS_PER_STEP * step)


def lags(targets: int, step: int) -> int:
    # Overlapping errors are correlated for step - 1 lags, which Bartlett's weights would discount if it ended there.
    return max(math.ceil(targets ** (1 / 3)), 3 * (step - 1))


def diebold_mariano(losses: np.ndarray, other: np.ndarray, step: int) -> Difference:
    """Two-sided, with Newey and West's variance and the small-sample correction of Harvey, Leybourne and Newbold."""
    targets, mean, size = len(losses), float(np.mean(losses - other)), np.mean(losses + other)
    if np.abs(losses - other).max() <= ROUNDING * size:
        return Difference(0.0, 0.0, 1.0, targets)
    test = diebold_mariano_test(
        np.zeros(targets),
        losses / size,
        other / size,
        criterion=lambda _actual, loss: loss,
        lags=lags(targets, step),
        harvey_adj=True,
        horizon=step,
    )
    statistic, p_value = test[:2]
    return Difference(mean, abs(mean / statistic) if statistic else math.nan, p_value, targets)


def holm(p_values: np.ndarray, untested: int = 0) -> np.ndarray:
    """Corrects for these tests, and for `untested` more as if they had found nothing. An undefined one stays so."""
    # Written out, since statsmodels' own runs the garbage collector, which takes longer than all the rest of a board.
    corrected = np.array(p_values, dtype=float)
    order = np.argsort(corrected)[: np.isfinite(corrected).sum()]
    factors = untested + np.arange(len(order), 0, -1)
    corrected[order] = np.minimum(np.maximum.accumulate(corrected[order] * factors), 1)
    return corrected


def resampled_means(losses: np.ndarray, step: int) -> np.ndarray:
    """The means of each column over block-bootstrap resamples of the rows, shaped (resamples, columns)."""
    targets = len(losses)
    draws = StationaryBootstrap(_block(targets, step), np.arange(targets), seed=0).bootstrap(RESAMPLES)
    counts = (np.bincount(rows, minlength=targets) for (rows,), _ in draws)
    means = []
    while batch := list(islice(counts, 50)):
        means.append(np.array(batch, dtype=float) @ losses / targets)
    return np.concatenate(means)


def confidence_set(losses: np.ndarray, step: int) -> np.ndarray:
    """Which columns are in Hansen, Lunde and Nason's model confidence set. Equal columns share their fate."""
    scaled = losses / losses.mean()
    prints = [np.round(column / (1000 * ROUNDING)).tobytes() for column in scaled.T]
    firsts = [prints.index(own) for own in prints]
    distinct = sorted(set(firsts))
    if len(distinct) < 2:
        return np.ones(len(firsts), dtype=bool)
    block = _block(len(losses), step)
    models = MCS(scaled[:, distinct], CONFIDENCE_SET_LEVEL, RESAMPLES, block, method="max", seed=0)
    with warnings.catch_warnings():
        # It warns of losses whose difference never varies, and then handles them.
        warnings.simplefilter("ignore", RuntimeWarning)
        models.compute()
    return np.isin(firsts, [distinct[position] for position in map(int, models.included)])  # type: ignore[arg-type]


def direction_p_value(actual: np.ndarray, forecast: np.ndarray, step: int) -> float:
    """Pesaran and Timmermann's one-sided test, on returns that do not overlap."""
    actual, forecast = actual[::step], forecast[::step]
    # Like any test on a table of counts, it needs a few cases in each margin.
    if (
        len(actual) < MIN_TARGETS
        or min(np.sum(sign * moves > 0) for moves in (actual, forecast) for sign in (1, -1)) < 5
    ):
        return math.nan
    return float(pesaran_timmermann(actual, forecast, alternative="larger").pvalue)


def _block(targets: int, step: int) -> int:
    return lags(targets, step) + 1
