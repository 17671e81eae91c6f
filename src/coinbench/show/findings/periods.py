"""What the periods add to a board's verdicts."""

from collections.abc import Iterator
from itertools import pairwise

import pandas as pd

from coinbench.base.intervals import moment_after
from coinbench.judge.columns import LEADERBOARD, is_doubted
from coinbench.judge.fading import find_stop
from coinbench.judge.judge import Judge
from coinbench.judge.periods import periods_of
from coinbench.show.findings import feeds
from coinbench.show.wording import at_most, listed, names, reference, verb
from coinbench.store.records import RunRecord


def comparable(judge: Judge) -> pd.DataFrame:
    """The periods' rows. There are none if the one period is the whole, or is all that the reader asked for."""
    record = judge.run.record
    if judge.view.period or not (record.periods or len(periods_of(record)) > 1):
        return pd.DataFrame(columns=LEADERBOARD)
    return judge.periods()


def forecasters(rows: pd.DataFrame) -> Iterator[str]:
    if rows["verdict"].isna().all():
        return
    better = rows[rows["verdict"] == "better"]
    if len(better):
        yield f"By period, {reference(rows)} is beaten in {_periods(better)}, by {names(better)}."
    elif len(signals := rows[rows["signal"].fillna(False)]):
        yield f"By period, {names(signals)} {verb('show', signals)} a signal in {_periods(signals)}."
    elif not is_doubted(rows).any():
        yield "No single period has a win."
    if len(doubted := rows[is_doubted(rows)]):
        yield f"By period, what shows in {_periods(doubted)} is suspect."


def feed(rows: pd.DataFrame, whole: pd.DataFrame, name: str, record: RunRecord) -> Iterator[str]:
    """`whole` has the feed's rows for the whole test period."""
    rows = rows[rows["sentiment"] == name]
    if len(helped := rows[rows["sentiment_verdict"] == "helps"]):
        yield f"By period, it helps in {_periods(helped)}: {feeds.forecasters(helped)}."
    if len(ends := whole["feed_ends"].dropna()):
        yield f"It has no values after {ends.iloc[0]}."
        # A feed that is gone has not stopped working.
        covered = [own.name for own in periods_of(record).values() if own.stop <= moment_after(ends.iloc[0])]
        rows = rows[rows["period"].isin(covered)]
    if any(one.stop > following.start for one, following in pairwise(periods_of(record).values())):
        return
    ever_helped = {*helped["forecaster"], *whole.loc[whole["sentiment_verdict"] == "helps", "forecaster"]}
    stops = [find_stop(rows[rows["forecaster"] == label], len(ever_helped)) for label in sorted(ever_helped)]
    if stop := max(filter(None, stops), key=lambda stop: stop.strength, default=None):
        order = list(periods_of(record))
        if not helped["period"].isin(order[order.index(stop.last_good_period) + 1 :]).any():
            since = f"any gain since is under {at_most(stop.most_since)}"
            yield f"It worked up to {stop.last_good_period}, and then stopped: {since}."


def _periods(rows: pd.DataFrame) -> str:
    return listed(list(rows["period"].unique()))
