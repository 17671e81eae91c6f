"""Verdicts by period, and pooled over datasets."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from coinbench import InputError
from coinbench.cli import app
from helpers import market, stored, write_coin, write_suite


def coin(name="coin", strength=0.0, until="2100", seed=0, feed_seed=9, checked=True):
    """Seven years to the end of 2023, with a feed that foretells the next return up to a date."""
    bars, scores = market(days=2556, seed=seed)[0], market(days=2556, seed=feed_seed)[1]
    effect = (0.03 * strength * 4 * scores["score"].shift(fill_value=0)).where(bars.index < until, 0)
    return write_coin(name, bars.mul(np.exp(effect.cumsum()), axis=0), scores, checked=checked)


def results_of(*coins, periods="", **keys):
    suite = Path(write_suite(list(coins), forecasters=["ridge"], test="2020-01-01", **keys))
    suite.write_text(suite.read_text() + periods)
    return stored(str(suite))


def of_the_feed(rows):
    return rows[rows["sentiment"] == "mood"]


def printed(*arguments):
    return CliRunner().invoke(app, ["leaderboard", *arguments], catch_exceptions=False).stdout


@pytest.mark.slow
def test_a_feed_that_worked_and_then_stopped_is_said_to_have():
    results = results_of(coin(strength=0.5, until="2022"))
    years = of_the_feed(results.periods).set_index("period")
    assert years["targets"].to_dict() == {"2020": 366, "2021": 365, "2022": 365, "2023": 365}
    assert (years["sentiment_verdict"] == "helps").tolist() == years["signal"].tolist() == [True, True, False, False]
    assert "it helps in 2020 and 2021: ridge. It worked up to 2021, and then stopped" in results.findings[1]
    pd.testing.assert_series_equal(
        of_the_feed(results.compare(period=2021).leaderboard).set_index("period").iloc[0], years.loc["2021"]
    )
    assert "On coin in 2023, no forecaster beats naive" in results.compare(period="2023").findings[0]
    assert printed("--show", "periods").count("helps +") == 2


@pytest.mark.slow
def test_many_periods_are_printed_whole_on_a_narrow_terminal():
    halves = [
        f'"{year} H{half}" = [{year}-0{6 * half - 5}-01, {year}-{6 * half:02}-30]'
        for year in range(2020, 2024)
        for half in (1, 2)
    ]
    results_of(coin(strength=0.6), periods="\n".join(["[periods]", *halves]))
    text = printed("--show", "periods")
    assert (text.count("helps +"), "…" in text, max(map(len, text.splitlines())) <= 80) == (8, False, True)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_steady_small_gain_that_misses_some_years_is_not_said_to_have_stopped(seed):
    results = results_of(coin(strength=0.13, seed=seed))
    assert of_the_feed(results.leaderboard)["sentiment_verdict"].tolist() == ["helps"]
    assert "tie" in set(of_the_feed(results.periods)["sentiment_verdict"])
    assert "stopped" not in results.findings[1]


@pytest.mark.slow
def test_a_suite_names_its_periods_and_naming_only_the_good_one_makes_no_win_easier():
    planted = coin(strength=0.3, until="2021")
    by_year = results_of(planted).compare(period="2020").leaderboard
    named = results_of(planted, periods='[periods]\ngood = [2020-01-01, "2020-12-31"]\nold = [2001-01-01, 2001-12-31]')
    pd.testing.assert_frame_equal(named.periods.assign(period="2020"), by_year)
    assert pd.read_csv(io.StringIO(printed("--period", "good", "--format", "csv")))["targets"].tolist() == [366] * 3
    with pytest.raises(InputError, match="did you mean 'good'"):
        named.compare(period="god")
    with pytest.raises(InputError, match="no target of the test period lies in old"):
        _ = named.compare(period="old").leaderboard


@pytest.mark.parametrize(
    ("span", "cause"),
    [
        ('["2022-01-01"]', "should be its first and last date"),
        ('["2022-03-01", "2022-01-01"]', "ends on 2022-01-01, before it starts"),
        ('["March", "2022-01-01"]', "should be a date such as"),
    ],
)
def test_a_bad_period_is_named(span, cause):
    with pytest.raises(InputError, match=f"suite.toml: periods.bear: {cause}"):
        results_of("simulated-noise", periods=f"[periods]\nbear = {span}")


@pytest.mark.slow
def test_pooling_independent_coins_adds_evidence_and_pooling_copies_adds_none():
    def p_value(*coins):
        return of_the_feed(results_of(*coins).overall)["placebo_p_value"].item()

    others = [coin(f"coin{seed}", 0.08, seed=seed, feed_seed=9 + seed) for seed in range(4)]
    alone = of_the_feed(results_of(*others).leaderboard)["placebo_p_value"]
    assert p_value(*others) < alone.min() / 10
    copy = write_coin("copy", pd.read_csv("coin0.csv", index_col=0) * 2, pd.read_csv("coin0-scores.csv", index_col=0))
    assert p_value(others[0], copy) == pytest.approx(alone.iloc[0], rel=0.01)


@pytest.mark.slow
def test_a_doubt_reaches_the_periods_and_the_pool():
    results = results_of(coin("early", 0.5, checked=False), coin("other", 0.5, seed=1))
    for rows in (results.periods.query("dataset == 'early'"), results.overall):
        assert of_the_feed(rows)["sentiment_verdict"].unique().tolist() == ["suspect"]
        assert of_the_feed(rows)["signal"].isna().all()
        assert "better" not in set(rows["verdict"])
    assert "Pooled over the datasets, no gain over naive can be trusted." in " ".join(results.findings)


@pytest.mark.slow
def test_sentences_on_later_steps_name_them_and_the_table_shows_the_steps_asked_for():
    results = results_of(coin(strength=0.6), horizon=4)
    assert "At steps 2 to 4, mood helps ridge." in results.findings[2]
    assert ("2 bars of" in printed(), "2 bars of" in printed("--horizon", "all")) == (False, True)
    chosen = results.compare(horizon=[4, 2]).leaderboard
    pd.testing.assert_frame_equal(chosen, results.leaderboard.query("horizon in (2, 4)").reset_index(drop=True))
    with pytest.raises(InputError, match="from 1 to 4"):
        results.compare(horizon=5)


@pytest.mark.slow
def test_a_feed_that_only_ends_is_not_said_to_have_stopped_working():
    planted = coin(strength=0.5)
    pd.read_csv("coin-scores.csv").query("date < '2023'").to_csv("coin-scores.csv", index=False)
    sentence = results_of(planted).findings[1]
    assert "It has no values after 2023-01-0" in sentence
    assert "stopped" not in sentence


@pytest.mark.slow
def test_a_gain_beyond_belief_in_one_year_taints_the_whole_and_every_row_with_that_feed():
    """The leak is in the difference of two columns, where the audit of each alone cannot see it."""
    bars, noise = market(days=2556)[0], np.random.default_rng(0).normal(size=(2, 2556))
    coming = (np.log(bars["close"]).diff().shift(-1).fillna(0) / 0.03).where(bars.index < "2021", noise[1])
    feed = pd.DataFrame({"one": 30 * noise[0] + 0.55 * coming + 0.8 * np.roll(noise[1], 99), "other": 30 * noise[0]})
    params = {"plain": {"forecaster": "ridge", "alpha": 0, "window": 1}, "timid": {"forecaster": "ridge", "alpha": 5}}
    dataset = write_coin("coin", bars, feed, checked=False)
    results = stored(write_suite([dataset], params, forecasters=list(params), test="2020-01-01"))

    rows = of_the_feed(results.leaderboard)
    assert (rows["doubt"].isna().all(), (rows["skill_low"] < 0.02).all()) == (True, True)
    assert rows["reason"].str.startswith("in 2020, its gain is more than real markets give").all()
    for table in (rows, of_the_feed(results.periods), of_the_feed(results.overall)):
        assert not {"better", "helps"} & {*table["verdict"], *table["sentiment_verdict"]}
    assert "worked" not in " ".join(results.findings)


@pytest.mark.slow
def test_a_dataset_too_short_for_a_verdict_is_not_pooled():
    short = write_coin("short", *(table[:"2020-01-20"] for table in market(days=2556, seed=1)))
    results = results_of(coin(strength=0.3), short)
    assert of_the_feed(results.overall)[["datasets", "pooled"]].to_numpy().tolist() == [[2, 1]]
    assert "Pooled" not in " ".join(results.findings)
