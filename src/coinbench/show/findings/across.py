"""The answers that span a run's datasets."""

from collections.abc import Iterator

import pandas as pd

from coinbench.base.cell_name import BASELINE, NO_SENTIMENT
from coinbench.judge.columns import SUSPECT, is_doubted, is_suspect
from coinbench.judge.judge import Judge
from coinbench.plugins.losses import PINBALL
from coinbench.show.findings import feeds
from coinbench.show.wording import at_most, gain_in_words, in_words, names, reference, verb


def datasets(overall: pd.DataFrame, leaderboard: pd.DataFrame) -> Iterator[str]:
    pooled = overall[overall["pooled"].fillna(0) > 1]
    if (tested := pooled.dropna(subset="verdict")).empty:
        return
    rival, better = reference(leaderboard), tested[tested["verdict"] == "better"]
    if len(better):
        parts = [f"{names(better)} {verb('beat', better)} {rival}."]
    elif (tested["verdict"] == SUSPECT).any():
        parts = [f"no gain over {rival} can be trusted."]
    else:
        parts = [f"no forecaster beats {rival}: any gain is under {at_most(tested['gain_high'].max())}."]
    if len(signals := pooled[pooled["signal"].fillna(False) & (pooled["verdict"] != "better")]):
        parts.append(f"There is a signal in {names(signals)}.")
    for feed, own in feeds.by_feed(pooled.dropna(subset="sentiment_verdict")):
        if len(helped := own[own["sentiment_verdict"] == "helps"]):
            parts.append(f"The feed {feed} helps {feeds.forecasters(helped)}.")
        elif not is_suspect(own).any():
            most = at_most(own["sentiment_gain_high"].max())
            parts.append(f"There is no evidence that {feed} helps: any gain is under {most}.")
    if len(doubted := pooled[is_doubted(pooled)]):
        parts.append(f"The gain of {names(doubted)} is suspect: {doubted['reason'].iloc[0]}.")
    yield f"Pooled over the datasets, {' '.join(parts)}"


def size_of_the_move(judge: Judge, leaderboard: pd.DataFrame) -> Iterator[str]:
    """Of the rows with quantiles of their own and no feed, whose gain can hardly come from the direction."""
    able = leaderboard[leaderboard["own_quantiles"] & (leaderboard["sentiment"] == NO_SENTIMENT)].dropna(subset="rank")
    if judge.loss.needs_quantiles or able.empty:
        return
    rows = judge.but(against=BASELINE, loss=PINBALL).overall().dropna(subset="verdict")
    if (rows := rows[rows["forecaster"].isin(able["forecaster"]) & (rows["sentiment"] == NO_SENTIMENT)]).empty:
        return
    where = " over the datasets" if rows["pooled"].max() > 1 else ""
    if len(better := rows[rows["verdict"] == "better"]):
        beat = f"the quantiles of {names(better)} beat {BASELINE}'s{where}"
        best = f"{in_words(better.iloc[0])} has {gain_in_words(better.iloc[0], PINBALL)}"
        yield f"The size of the move can be forecast: {beat}, and {best}."
    elif len(doubted := rows[rows["verdict"] == SUSPECT]):
        yield f"On the size of the move, the gain of {names(doubted)} is suspect: {doubted['reason'].iloc[0]}."
    else:
        bound = f"any gain in {PINBALL.measure} is under {at_most(rows['gain_high'].max())}"
        yield f"On the size of the move, the quantiles of {names(rows)} do not beat {BASELINE}'s{where}: {bound}."
