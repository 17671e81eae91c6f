"""Chooses the origins at which the audit cuts a history: some evenly, and more where a leak would pay."""

import math
from itertools import chain

import numpy as np

from coinbench.backtest.metrics import forecast_returns, losses_beside_naive
from coinbench.plugins.history import History
from coinbench.plugins.losses import PINBALL, SQUARED

EVEN_CUTS = 5
# For a cell's first seed, over all its refits. Only a fit that could win gets many.
FEW_CUTS, MANY_CUTS = 8, 32
LEAST_CUTS_A_FIT = 4
RECENT_RETURNS = 8


def even_cuts(history: History, backtest: range) -> np.ndarray:
    """Origins spread over the backtest, and the last one before a gap ends, where a backward fill would show."""
    origins = np.array(backtest)
    cuts = [origins[np.linspace(0, len(origins) - 1, EVEN_CUTS).round().astype(int)]]
    known = [history.observed] + ([] if history.sentiment is None else [history.sentiment.notna().all(axis=1)])
    for present in (column.to_numpy() for column in known):
        cuts.append(origins[~present[origins] & present[origins + 1]][:1])
    return np.unique(np.concatenate(cuts))


def audit_share(seed: int, stretch: range, backtest: range) -> float:
    """A fit's share of its cell's cuts. It falls with the seed's number, so one more seed changes no other's work."""
    return len(stretch) / len(backtest) / (seed + 1) ** 2


def telling_cuts(history: History, origins: np.ndarray, forecasts: np.ndarray, share: float, seed: int) -> list[int]:
    """The origins where the forecasts gain most, come closest, or are largest or oddest, the most telling first."""
    returns = forecast_returns(history, origins, forecasts)
    point = returns[..., 0]
    with np.errstate(all="ignore"):
        losses = [losses_beside_naive(history, origins, forecasts, loss) for loss in (SQUARED, PINBALL)]
        scores = [*_gains(*losses[0]), np.abs(point - np.median(point, axis=0)), _oddity(history, origins, point)]
        if returns.shape[-1] > 1:
            widths = np.log(returns[..., -1] - returns[..., 1])
            scores += [*_gains(*losses[1]), np.abs(np.diff(widths, axis=0, prepend=widths[:1]))]
    # An origin is as telling as its most telling step.
    rankings = [np.argsort(-np.nan_to_num(score, nan=-np.inf).max(axis=1), kind="stable") for score in scores]

    beats_naive = any((np.nansum(naive - own, axis=0) > 1e-9 * np.nansum(naive)).any() for own, naive in losses)
    if could_win := beats_naive or history.sentiment is not None:
        rankings.append(np.random.default_rng([seed, origins[0]]).permutation(len(origins)))
    count = max(LEAST_CUTS_A_FIT, math.ceil(share * (MANY_CUTS if could_win else FEW_CUTS)))
    in_turn = dict.fromkeys(chain.from_iterable(zip(*(ranking[:count] for ranking in rankings), strict=True)))
    return [int(origins[place]) for place in in_turn][:count]


def _gains(own: np.ndarray, naive: np.ndarray) -> list[np.ndarray]:
    """The gain as a share of the step's whole loss, and as a share of that one target's."""
    return [(naive - own) / np.nansum(naive, axis=0), -own / naive]


def _oddity(history: History, origins: np.ndarray, point: np.ndarray) -> np.ndarray:
    """How far each forecast is from a linear rule on the latest returns and the forecast before it."""
    returns = np.pad(np.diff(np.log(history.bars["close"].to_numpy())), (RECENT_RETURNS, 0))
    recent = np.lib.stride_tricks.sliding_window_view(returns, RECENT_RETURNS)[origins]
    known = np.nan_to_num(point, posinf=0, neginf=0)
    inputs = np.column_stack([np.ones(len(origins)), recent, np.append(0, known[:-1, 0])])
    return np.asarray(np.abs(known - inputs @ np.linalg.lstsq(inputs, known)[0]))
