"""Placebo copies of a feed: like it in every way, but for what it knows beyond the prices.

Each column is split into the part that past returns, volatility, the calendar and a trend explain, and the rest.
A placebo keeps the first part in place and shifts the rest round within the test period.
"""

from dataclasses import replace
from itertools import accumulate

import numpy as np
import pandas as pd

from coinbench.plugins.history import History
from coinbench.plugins.size_features import log_sizes, next_bar_calendar

# Chance in the placebos adds one part in this many to the variance of the test.
PLACEBOS = 8
HALF_LIVES = (1, 3, 9, 27, 81)
# Keeps a short history from being explained away by chance.
PENALTY = 1.0
FEWEST_CHANGES = 10


def placebo_histories(history: History, first_origin: int, least_shift: int) -> list[History]:
    """A test period too short for shifts of `least_shift` bars is extended back into the training bars."""
    feed = pd.DataFrame(history.sentiment)
    updates = _updates(feed, history.observed)
    first = max(0, min(first_origin, len(history) - 3 * least_shift))
    tested = updates >= first
    least_share = np.clip(least_shift / (len(history) - first), 1 / (PLACEBOS + 1), 0.5)
    shifts = np.ceil(tested.sum() * np.linspace(least_share, 1 - least_share, PLACEBOS)).astype(int)
    inputs = _price_and_calendar_inputs(history)[updates]

    copies = np.repeat(feed.to_numpy()[None, updates], PLACEBOS, axis=0)
    for column, values in enumerate(feed.to_numpy()[updates].T):
        is_present = ~np.isnan(values)
        known = np.sort(values[tested & is_present])
        # A feed of events tells most by when it has a value at all, so its gaps are shifted in the same way.
        gaps, scores = (_shifted_scores(own, inputs, tested, shifts) for own in (is_present.astype(float), values))
        for copy, presence, score in zip(copies, gaps, scores, strict=True):
            rows = np.argsort(-presence, kind="stable")[: len(known)]
            # The column's own values in another order, so that a forecaster meets nothing new or illegal.
            copy[tested, column] = np.nan
            copy[np.flatnonzero(tested)[rows[np.argsort(score[rows], kind="stable")]], column] = known

    latest_update = np.searchsorted(updates, np.arange(len(feed)), side="right") - 1
    tables = (pd.DataFrame(copy[latest_update], feed.index, feed.columns) for copy in copies)
    return [replace(history, sentiment=table) for table in tables]


def _shifted_scores(values: np.ndarray, inputs: np.ndarray, tested: np.ndarray, shifts: np.ndarray) -> list[np.ndarray]:
    """For each shift, over the tested rows: the explained part in place, plus the rest from elsewhere."""
    # Ranks have no outliers or skew that would make the rest large where the explained part is.
    ranks = _normal_scores(values)
    explained = _as_own_values(_explained(ranks, inputs), ranks) if np.nan_to_num(ranks).any() else np.zeros(len(ranks))
    rest = np.nan_to_num(ranks - explained)[tested]
    return [explained[tested] + np.roll(rest, shift) for shift in shifts]


def _updates(feed: pd.DataFrame, observed: pd.Series) -> np.ndarray:
    """The bars at which the feed can change. A daily feed on hourly bars must stand still in between, in a copy too."""
    values, bars = feed.fillna(np.inf).to_numpy(), np.arange(len(feed))
    changes = np.flatnonzero(np.append(True, (values[1:] != values[:-1]).any(axis=1)))
    cadence = int(np.quantile(np.diff(changes), 0.1)) if len(changes) > FEWEST_CHANGES else 1
    # It may also have been updated to the same value, wherever a whole period fits between two changes.
    latest = changes.searchsorted(bars, side="right") - 1
    since, until = bars - changes[latest], np.append(changes, len(feed) + cadence)[latest + 1] - bars
    return np.union1d(changes, bars[(since % cadence == 0) & (until > cadence / 2) & observed.to_numpy()])


def _price_and_calendar_inputs(history: History) -> np.ndarray:
    """For each bar, standardised: trailing returns and sizes at several scales, the calendar and a trend."""
    returns = np.log(history.bars["close"]).diff().fillna(0)
    sizes = pd.Series(log_sizes(history, returns.abs().mean() or 1.0), returns.index)
    usual = np.exp(sizes.ewm(halflife=HALF_LIVES[2]).mean())
    columns = [_normal_scores(series.to_numpy()) for series in (returns, returns.abs(), sizes)]
    for half_life in HALF_LIVES:
        averages = (series.ewm(halflife=half_life).mean() for series in (returns, returns / usual, returns**2, sizes))
        columns += [_normal_scores(average.to_numpy()) for average in averages]
    time = np.linspace(-1, 1, len(history))
    inputs = np.column_stack([*columns, *next_bar_calendar(history), time, time**2])
    return np.asarray((inputs - inputs.mean(axis=0)) / (inputs.std(axis=0) + 1e-9))


def _explained(values: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """By a regression that includes the last value, since any slow series seems to explain any other without it."""
    known = np.nan_to_num(values)
    design = np.column_stack([np.append(0, known[:-1]), inputs, np.vstack([inputs[:1], inputs[:-1]])])
    usable = np.isfinite(values + np.append(np.nan, values[:-1]))
    gram = design[usable].T @ design[usable] + PENALTY * np.eye(design.shape[1])
    persistence, *weights = np.linalg.solve(gram, design[usable].T @ values[usable])
    carried = float(np.clip(persistence, -1, 1))
    return np.fromiter(accumulate(design[:, 1:] @ weights, lambda last, push: carried * last + push), float)


def _as_own_values(explained: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The values in the order of their explained part, if that fits better, as for a flag of high volatility."""
    present, ordered = np.flatnonzero(~np.isnan(values)), explained.copy()
    ordered[present[np.argsort(explained[present], kind="stable")]] = np.sort(values[present])
    return min(explained, ordered, key=lambda own: float(np.nansum((values - own) ** 2)))


def _normal_scores(values: np.ndarray) -> np.ndarray:
    from scipy.special import ndtri

    ranks = pd.Series(values).rank()
    return np.asarray(ndtri(ranks / (ranks.count() + 1)))
