"""What a leaderboard shows, in sentences that claim no more than its verdicts do."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from coinbench.base.cell_name import BASELINE, NAIVE, NO_SENTIMENT
from coinbench.base.console import plural
from coinbench.judge.columns import SUSPECT, is_suspect
from coinbench.plugins.losses import LOSSES
from coinbench.show.wording import in_words, listed, percent, reference
from coinbench.store.folder import StoredRun


def findings(run: StoredRun, leaderboard: pd.DataFrame) -> list[str]:
    sentences = list(run.caveats())
    for dataset, rows in leaderboard.groupby("dataset", sort=False):
        several, next_bar = rows["horizon"].max() > 1, rows[rows["horizon"] == 1]
        place = str(dataset)
        sentences.append(" ".join(_forecasters(next_bar, f"{place}, one bar ahead" if several else place)))
        if several and rows["verdict"].notna().any():
            sentences.append(_later_steps(rows[rows["horizon"] > 1], place))
        for feed, own in rows[rows["sentiment"] != NO_SENTIMENT].groupby("sentiment"):
            sentences.append(_feed(own, feed, place))
        for reason, own in rows[is_suspect(rows)].groupby("reason", sort=False):
            sentences.append(f"On {place}, the gain of {_names(own)} is suspect: {reason}.")
        for doubt in sorted(set(rows["doubt"].dropna()) - set(rows["doubt"][is_suspect(rows)])):
            sentences.append(f"The data of {place} is doubtful: {doubt}.")
        if _rests_on_checked(rows).any():
            sentences.append(f"The data of {place} is marked as checked, so its timing was taken on trust.")
        if faults := _faults(next_bar):
            sentences.append(f"On {place}, {faults}.")
        if (missing := rows["missing"].max()) and run.is_finished():
            sentences.append(f"On {place}, an unfinished run left {plural(missing, 'row')} without a result.")
    return sentences


def cell_verdict(row: pd.Series) -> str:
    """What one row shows, for whoever is about to use its forecaster."""
    name, tested = in_words(row), f"On {plural(row.targets, 'test target')} of {row.dataset}, one bar ahead"
    if row.forecaster == BASELINE:
        return f"{BASELINE} repeats the last close. It is the forecast that every other is tested against."
    if pd.isna(row.verdict):
        return f"{tested}, {name} could not be tested against {BASELINE}."
    if row.verdict == SUSPECT:
        return f"{tested}, the gain of {name} is suspect: {row.reason}."
    outcome = {"better": "beat", "worse": "was worse than", "tie": "was not shown to beat"}[row.verdict]
    evidence = f"skill {percent(row.skill)}, 95% interval {percent(row.skill_low)} to {percent(row.skill_high)}"
    trust = " Its data was marked as checked." if _rests_on_checked(row) else ""
    trust += "" if pd.isna(row.doubt) else f" Its data is doubtful: {row.doubt}."
    return f"{tested}, {name} {outcome} {BASELINE} (verdict: {row.verdict}; {evidence}).{trust}"


def _rests_on_checked(rows: pd.DataFrame | pd.Series) -> Any:
    wins = (rows["verdict"] == "better") | (rows["sentiment_verdict"] == "helps")
    return wins & rows["checked"] & np.logical_not(rows["simulated"])


def _names(rows: pd.DataFrame) -> str:
    # Those with sentiment first, so that "with" cannot seem to cover the names before it.
    rows = rows.sort_values("sentiment", key=lambda names: names == NO_SENTIMENT, kind="stable")
    return listed(list(dict.fromkeys(map(in_words, rows.itertuples()))))


def _forecasters(rows: pd.DataFrame, place: str) -> Iterator[str]:
    tested = rows.dropna(subset="verdict")
    if tested.empty:
        yield f"On {place}, there is no verdict: {_why_untested(rows)}."
        return
    rival, measure = reference(rows), LOSSES[rows["loss"].iloc[0]].measure
    better, worse = (tested[tested["verdict"] == verdict] for verdict in ("better", "worse"))
    if better.empty and (tested["verdict"] == SUSPECT).any():
        yield f"On {place}, no gain over {rival} can be trusted."
        return
    best = (tested if better.empty else better).iloc[0]
    interval = f"95% interval {percent(best.gain_low)} to {percent(best.gain_high)}"
    gain = f"{in_words(best)}, has a gain of {percent(best.gain)} in {measure} ({interval})"
    if better.empty:
        yield f"On {place}, no forecaster beats {rival}."
        if best.verdict == "tie" and pd.isna(best.detectable_gain):
            yield f"The best, {in_words(best)}, has the very same errors."
        elif best.verdict == "tie":
            allowed = f", allowing for {best.comparisons:,} comparisons" if best.comparisons > 1 else ""
            yield f"The best, {gain}. That is a tie{allowed}:"
            yield f"the test could have missed a gain of {best.detectable_gain:.1%}."
    else:
        yield f"On {place}, {len(better)} of {plural(len(tested), 'cell')} {_verb('beat', better)} {rival}."
        yield f"The best, {gain}."
    if len(worse):
        yield f"Worse than {rival}: {_names(worse)}."


def _why_untested(rows: pd.DataFrame) -> str:
    ranked = rows[rows["status"] == "ok"]
    if len(ranked) < 2:
        return "fewer than two cells are ranked"
    if ranked["skill"].isna().all():
        return "the price never moves in the test period"
    if ranked["skill_low"].isna().all():
        return f"the test period is too short, at {plural(ranked['targets'].max(), 'target')}"
    return "the row to compare against is not ranked, or has no quantiles"


def _later_steps(rows: pd.DataFrame, place: str) -> str:
    better = rows[rows["verdict"] == "better"]
    if rows["verdict"].isna().all():
        return f"Further ahead on {place}, there are too few targets for a verdict."
    if better.empty and (rows["verdict"] == SUSPECT).any():
        return f"Further ahead on {place}, no gain over {reference(rows)} can be trusted."
    if better.empty:
        return f"Further ahead on {place}, no forecaster beats {reference(rows)}."
    steps = listed([str(step) for step in better["horizon"].unique()])
    return f"Further ahead on {place}, at step {steps}, {reference(rows)} is beaten by {_names(better)}."


def _feed(rows: pd.DataFrame, feed: str, place: str) -> str:
    """A feed has value only where it helps a forecaster that also beats the naive forecast."""
    tested = rows.dropna(subset="sentiment_verdict")
    if tested.empty:
        reasons = rows.loc[rows["status"].isin(["skipped", "leaked", "stale"]), "reason"]
        cause = reasons.iloc[0] if len(reasons) == len(rows) else "no pair of cells with and without it could be tested"
        return f"There is no verdict on {feed} for {place}: {cause}."
    helped, hurt = (tested[tested["sentiment_verdict"] == verdict] for verdict in ("helps", "hurts"))
    total, harm = plural(tested["forecaster"].nunique(), "forecaster"), ""
    if len(hurt):
        harm = f" It hurts {listed(list(hurt['forecaster'].unique()))}."
    if is_suspect(tested).any() and (helped.empty or (tested["verdict"] == SUSPECT).any()):
        return f"Whether {feed} helps on {place} cannot be said while a gain with it is suspect.{harm}"
    if helped.empty:
        missed = tested.loc[tested["horizon"] == tested["horizon"].min(), "sentiment_detectable_gain"].median()
        caution = "" if pd.isna(missed) else f" A typical test could have missed a gain of {missed:.1%}."
        return f"There is no evidence that {feed} helps on {place}, with {total} tested.{harm}{caution}"
    winners, names = helped[helped["verdict"] == "better"], listed(list(helped["forecaster"].unique()))
    if helped["against"].iloc[0] != str(NAIVE):
        return f"On {place}, {feed} helps {names}. Only the verdicts against {BASELINE} say if that has value.{harm}"
    if winners.empty:
        return f"On {place}, {feed} helps {names}, but that shows no value: none is shown to beat {BASELINE}.{harm}"
    count = winners.drop_duplicates("forecaster")
    helps = f"it helps {len(count)} of {total}, which then also {_verb('beat', count)} {BASELINE}"
    return f"On {place}, {feed} has value: {helps}.{harm}"


def _faults(rows: pd.DataFrame) -> str:
    leaked = rows["status"] == "leaked"
    outcomes = {
        "saw the future, and cannot be ranked": rows[leaked & ~rows["leak_expected"]],
        "saw the future, as the suite expects, and cannot be ranked": rows[leaked & rows["leak_expected"]],
        "failed": rows[rows["status"] == "failed"],
        "went stale, and cannot be ranked": rows[rows["status"] == "stale"],
    }
    return "; ".join(f"{_names(own)} {outcome}" for outcome, own in outcomes.items() if len(own))


def _verb(verb: str, rows: pd.DataFrame) -> str:
    return f"{verb}s" if len(rows) == 1 else verb
