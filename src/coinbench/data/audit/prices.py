"""Finds prices that can be forecast only because of how they were recorded."""

import numpy as np

from coinbench.data.audit.correlation import correlation, lagged, standard_ranks
from coinbench.plugins.history import History

MAX_REPEATED_SHARE = 0.03
MIN_REPEATS = 5
# Averaging a random walk over each bar gives its returns an autocorrelation of 0.25. Traded closes have about none.
MAX_AUTOCORRELATION = 0.08
STANDARD_ERRORS = 3


def price_doubt(history: History, training: int) -> str | None:
    """Why a win on these prices may be false, judged on the test period and on all the bars."""
    returns = np.log(history.bars["close"][history.observed]).diff().iloc[1:]
    periods = [returns[history.bars.index[training] :].to_numpy(), returns.to_numpy()]
    if any(map(_look_stale, periods)):
        return (
            "the prices look stale, as many closes repeat the one before, and a stale price is easy to beat; "
            "remove the bars that were filled in"
        )
    if any(map(_look_averaged, periods)):
        return (
            "the prices look averaged or smoothed, as each move tends to go on in the next bar, and nobody can trade "
            "at an average; use each bar's last traded price"
        )
    return None


def _look_stale(returns: np.ndarray) -> bool:
    return bool(np.sum(returns == 0) > max(MIN_REPEATS, MAX_REPEATED_SHARE * len(returns)))


def _look_averaged(returns: np.ndarray) -> bool:
    ranks = standard_ranks(returns)
    autocorrelation, error = correlation(ranks, lagged(ranks, 1))
    return autocorrelation > max(MAX_AUTOCORRELATION, STANDARD_ERRORS * error)
