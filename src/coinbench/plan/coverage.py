"""Whether a sentiment source covers enough of a dataset to be judged."""

import pandas as pd

from coinbench.base.intervals import show_time
from coinbench.plugins.history import History

MIN_COVERAGE = 0.5


def coverage(history: History, first: int, stop: int) -> float:
    """The share of the observed bars in a range that have sentiment."""
    return float(_has_sentiment(history).iloc[first:stop][history.observed.iloc[first:stop]].mean())


def shortfall(history: History, training: int) -> str | None:
    """Why the source is too thin, if it is, with the dates that would work."""
    shares = coverage(history, 0, training), coverage(history, training, len(history))
    if min(shares) >= MIN_COVERAGE:
        return None
    cause = f"the sentiment covers {shares[0]:.0%} of the training bars and {shares[1]:.0%} of the test bars"
    covered = _has_sentiment(history)
    if not covered.any():
        return cause
    first, last = _densest_stretch(covered)
    return f'{cause}, and half of each is needed; it would work with start = "{first}" and end = "{last}"'


def _has_sentiment(history: History) -> pd.Series:
    return pd.DataFrame(history.sentiment, history.bars.index).notna().any(axis=1)


def _densest_stretch(covered: pd.Series) -> tuple[str, str]:
    """The stretch in which covered bars most outnumber the others."""
    balance = (2 * covered.astype(int) - 1).cumsum()
    before = balance.shift(fill_value=0)
    last = (balance - before.cummin()).idxmax()
    return show_time(before[:last][::-1].idxmin()), show_time(last)
