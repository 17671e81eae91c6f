"""The statistical tests, and their correction for the number of rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy import special
from statsmodels.stats.diagnostic import pesaran_timmermann
from statsmodels.stats.sandwich_covariance import S_hac_simple

MIN_TARGETS = 30
MIN_TARGETS_PER_STEP = 10
# Losses closer than this, as a share of their size, differ only by rounding.
ROUNDING = 1e-9

Key = TypeVar("Key")


@dataclass(frozen=True)
class Difference:
    """Of mean losses; below zero, the first forecast is the better one."""

    mean: float
    standard_error: float
    freedom: float
    """The degrees of freedom of that error."""

    @property
    def p_value(self) -> float:
        """Two-sided."""
        return 2 * min(self.p_lower, 1 - self.p_lower) if self.mean else 1.0

    @property
    def p_lower(self) -> float:
        """One-sided, for the first loss being the lower."""
        if not self.standard_error:
            return float(self.mean >= 0)
        return float(special.stdtr(self.freedom, self.mean / self.standard_error))


def is_testable(targets: int, step: int) -> bool:
    return targets >= max(MIN_TARGETS, MIN_TARGETS_PER_STEP * step)


def lags(targets: int, step: int) -> int:
    return max(math.ceil(targets ** (1 / 3)), _overlap_lags(step))


def _overlap_lags(step: int) -> int:
    """Overlapping errors are correlated for step - 1 lags, which Bartlett's weights discount near their end."""
    return 3 * (step - 1)


def diebold_mariano(losses: np.ndarray, other: np.ndarray, step: int) -> Difference:
    """With Newey and West's variance, and the small-sample correction of Harvey, Leybourne and Newbold."""
    differences, targets = losses - other, len(losses)
    if np.abs(differences).max() <= ROUNDING * np.mean(losses + other):
        return Difference(0.0, 0.0, targets - 1)
    long_run_variance = S_hac_simple(differences - differences.mean(), lags(targets, step)).item() / targets
    corrected_targets = targets + 1 - 2 * step + step * (step - 1) / targets
    # Overlapping errors leave few independent stretches to take a variance from.
    freedom = min(targets - 1, 1.5 * targets / (_overlap_lags(step) + 1))
    return Difference(float(differences.mean()), math.sqrt(max(long_run_variance, 0) / corrected_targets), freedom)


def placebo_p_value(losses: np.ndarray, handicap: np.ndarray, placebos: np.ndarray, step: int, is_whole: bool) -> float:
    """One-sided, for the losses being below the mean of the placebos', both with and without their handicap.

    A placebo can throw a model with large, offsetting weights far off. Any real feed would beat that.
    """
    plain, fair = (diebold_mariano(losses + extra, placebos.mean(axis=0), step) for extra in (0, handicap))
    return max(fair.p_lower, (plain if is_whole else _with_spread(plain, placebos.mean(axis=1))).p_lower)


def _with_spread(found: Difference, placebo_means: np.ndarray) -> Difference:
    """In a part of the test period a slow feed may sit at a lucky level, which only the placebos' spread shows."""
    count = len(placebo_means)
    within, between = found.standard_error**2, placebo_means.var(ddof=1) * (1 + 1 / count)
    if not 0 < within < between:
        return found
    # Satterthwaite's degrees of freedom for a sum of two variances.
    freedom = between**2 / (within**2 / found.freedom + (between - within) ** 2 / (count - 1))
    return Difference(found.mean, math.sqrt(between), min(freedom, found.freedom))


def signal_p_value(agreement: np.ndarray) -> float:
    """Clark and West's one-sided test that a forecast and the move agree, with Hodrick's variance for long steps.

    Both rows of `Evidence.agreement` must pass. With the first alone, "always up" would be a signal in any rising
    market. With the second alone, reverting to an average would be one in a random walk.
    """
    sizes = np.sqrt(np.sum(agreement**2, axis=1))
    return float(special.ndtr(-np.min(agreement.sum(axis=1) / sizes))) if sizes.all() else 1.0


def breach_p_value(breaches: np.ndarray, promised: float, step: int) -> float:
    """Two-sided: whether a quantile is breached as often as it should be. Breaches may come in clusters."""
    found = diebold_mariano(breaches, np.full(len(breaches), promised), step)
    # Rare breaches show too little variance of their own, and none if there are none.
    at_least = math.sqrt(promised * (1 - promised) * (1 + (step - 1) / 3) / len(breaches))
    return Difference(found.mean, max(found.standard_error, at_least), found.freedom).p_value


def direction_p_value(actual: np.ndarray, forecast: np.ndarray, step: int) -> float:
    """Pesaran and Timmermann's one-sided test, on returns that do not overlap."""
    actual, forecast = actual[::step], forecast[::step]
    # Like any test on a table of counts, it needs a few cases in each margin.
    rarest = min(np.sum(sign * moves > 0) for moves in (actual, forecast) for sign in (1, -1))
    if len(actual) < MIN_TARGETS or rarest < 5:
        return math.nan
    return float(pesaran_timmermann(actual, forecast, alternative="larger").pvalue)


def holm(p_values: np.ndarray, untested: int = 0) -> np.ndarray:
    """Corrects for these tests, and for `untested` more as if they had found nothing. An undefined one stays so."""
    # Written out, since statsmodels' own runs the garbage collector, which takes longer than all the rest of a board.
    corrected = np.array(p_values, dtype=float)
    order = np.argsort(corrected)[: np.isfinite(corrected).sum()]
    factors = untested + np.arange(len(order), 0, -1)
    corrected[order] = np.minimum(np.maximum.accumulate(corrected[order] * factors), 1)
    return corrected


def corrected(p_values: Mapping[Key, float], comparisons: int, has_stand_ins: bool) -> dict[Key, float]:
    """Holm's method over so many comparisons, of which these are the ones that could be made.

    In it one clear result eases the others' tests. A result that is about to be replaced must not, so that takes
    Bonferroni's method.
    """
    raw = np.array(list(p_values.values()), dtype=float)
    found = np.minimum(raw * comparisons, 1) if has_stand_ins else holm(raw, comparisons - int(np.isfinite(raw).sum()))
    return dict(zip(p_values, found.tolist(), strict=True))
