from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coinbench import Forecaster, register
from coinbench.backtest.metrics import placebo_changes
from coinbench.backtest.placebo import PLACEBOS, placebo_histories
from helpers import evaluate_suite, history, market, small_params, stored, write_coin, write_suite

FIRST = 1000


def placebos(feed, least_shift=20, first=FIRST):
    """As columns, over the test period."""
    own = history(days=len(feed), fat_tails=True)
    copies = placebo_histories(replace(own, sentiment=feed.to_frame("score")), first, least_shift)
    return pd.concat([copy.sentiment["score"] for copy in copies], axis=1, keys=range(PLACEBOS))[first:]


def returns():
    return np.log(history(days=2000, fat_tails=True).bars["close"]).diff().fillna(0)


@given(seed=st.integers(0, 999), days=st.integers(40, 300), kind=st.sampled_from(["counts", "flags", "flat", "empty"]))
def test_a_placebo_has_the_feeds_own_values_and_the_same_prices(seed, days, kind):
    generator, own = np.random.default_rng(seed), history(days=days)
    values = {"counts": generator.poisson(20, days), "flags": generator.random(days) < 0.2, "flat": 3, "empty": np.nan}
    feed = own.sentiment.assign(other=values[kind]).astype(float).mask(generator.random((days, 2)) < 0.1)
    for copy in placebo_histories(replace(own, sentiment=feed), days * 4 // 5, 10):
        assert copy.bars is own.bars
        np.testing.assert_array_equal(np.sort(copy.sentiment, axis=0), np.sort(feed, axis=0))


@pytest.mark.parametrize("persistence", [0, 0.9])
def test_it_loses_what_the_feed_knows_beyond_the_prices_and_keeps_its_smoothness(persistence):
    feed = history(days=2000, persistence=persistence, seed=7).sentiment["score"]
    copies = placebos(feed)
    assert copies.corrwith(feed).abs().mean() < 0.2
    assert copies.apply(pd.Series.autocorr).tolist() == pytest.approx([feed[FIRST:].autocorr()] * PLACEBOS, abs=0.04)


@pytest.mark.parametrize("kind", ["return", "volatility", "flag", "weekend", "trend"])
def test_it_keeps_what_prices_and_the_calendar_explain(kind):
    moves = returns()
    weekend, noise = pd.Series(moves.index.day_of_week >= 5, moves.index), np.random.default_rng(0).normal(0, 0.1, 2000)
    feed = {
        "return": moves.ewm(halflife=5).mean(),
        "volatility": moves.abs().ewm(halflife=12).mean(),
        "flag": (moves.abs().ewm(halflife=12).mean() > moves.abs().mean()).astype(float),
        "weekend": weekend + noise,
        "trend": pd.Series(np.arange(2000) / 400 + noise, moves.index),
    }[kind]
    assert placebos(feed).corrwith(feed).mean() > 0.8


def test_a_weekly_feed_still_changes_only_once_a_week():
    feed = history(days=2000, seed=7).sentiment["score"]
    copies = placebos(feed.where(feed.index.day_of_week == 2).ffill())
    assert set(copies.index[copies.diff().abs().max(axis=1) > 0].day_of_week) == {2}


@pytest.mark.parametrize("kind", ["monthly", "weekly with a late row"])
def test_a_feed_without_an_exact_cadence_changes_as_seldom_too(kind):
    feed = history(days=2000, seed=7).sentiment["score"]
    is_due = feed.index.day == 1 if kind == "monthly" else feed.index.day_of_week == 2
    if kind != "monthly":
        is_due[1400:1407] = np.roll(is_due[1400:1407], 1)
    assert (placebos(feed.where(is_due).ffill()).diff().abs() > 0).sum().max() <= is_due[FIRST:].sum() + 1


def test_gaps_move_unless_the_calendar_explains_them():
    feed = history(days=2000, seed=7).sentiment["score"]
    events, weekdays = feed.where(feed > 0.3), feed.where(feed.index.day_of_week < 5)
    assert placebos(events).isna().corrwith(events[FIRST:].isna()).max() < 0.2
    assert placebos(weekdays).isna().eq(weekdays[FIRST:].isna(), axis=0).all(axis=None)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["squared", "pinball"])
@pytest.mark.parametrize("seed", range(3))
def test_a_placebo_that_throws_a_model_off_hands_the_feed_no_win(seed, loss):
    """The feed cancels what the model takes from the prices, and no placebo does so exactly."""

    @register("brittle")
    class Brittle(Forecaster):
        uses_sentiment = "optional"

        def predict_many(self, history, origins, horizon):
            moves = np.log(history.bars["close"]).diff(200).fillna(0)
            error = 0 * moves + 0.003 if history.sentiment is None else (history.sentiment["score"] - moves) / 10
            return (history.bars["close"] * np.exp(error)).to_numpy()[origins, None]

    bars = market(days=2000, seed=seed)[0]
    feed = np.log(bars[["close"]]).diff(200).fillna(0).set_axis(["score"], axis=1)
    results = stored(write_suite([write_coin("coin", bars, feed)], forecasters=["brittle"], test=0.6))
    row = results.compare(loss=loss).leaderboard.set_index("sentiment").loc["mood"]
    assert row.placebo_gain_low > 0
    assert row.sentiment_verdict == "tie"


def test_a_feed_of_events_helps_by_its_presence_alone():
    bars, scores = market(days=1500)
    events = (scores > -0.1).astype(float)
    bars = bars.mul(np.exp(0.03 * (events["score"].shift(fill_value=0) - 0.65).cumsum()), axis=0)
    coin = Path(write_coin("coin", bars, events[events["score"] > 0]))
    coin.write_text(coin.read_text() + 'max_age = "1h"\nperiod = "1d"')
    rows = stored(write_suite([str(coin)], forecasters=["ridge"])).leaderboard
    assert rows["sentiment_verdict"].dropna().tolist() == ["helps"]


def test_a_short_test_period_is_still_shifted_by_more_than_the_window():
    feed = history(days=2000, seed=7).sentiment["score"]
    copies = placebos(feed, least_shift=60, first=1950)
    near = [copies.corrwith(feed.shift(lag)).max() for lag in range(-20, 60)]
    assert max(near) < 0.7


def test_the_same_fit_is_scored_on_the_placebos_and_an_ensemble_averages_them():
    coin = write_coin("coin", *market(days=400, correlation=0.8))
    params = small_params() | {"both": {"forecaster": "ensemble", "members": ["gru:none", "ridge"]}}
    results = evaluate_suite(write_suite([coin], params, forecasters=["both"], horizon=2, refit_every=30, seeds=2))
    both, gru, ridge = (
        results["coin", *key].period("test") for key in [("both", "mood"), ("gru", "none"), ("ridge", "mood")]
    )

    def closes(table):
        return table["forecast"].to_numpy() * np.exp(placebo_changes(table)[..., 0].astype(float))

    assert placebo_changes(gru) is None
    assert closes(ridge).shape == (PLACEBOS, len(ridge))
    np.testing.assert_allclose(closes(both), (closes(ridge) + gru["forecast"].to_numpy()) / 2, rtol=1e-7)


def test_a_forecaster_that_cannot_take_a_placebo_keeps_its_rank_and_gets_no_verdict_on_the_feed():
    bars, scores = market(days=300)

    @register("fussy")
    class Fussy(Forecaster):
        uses_sentiment = "optional"

        def predict(self, history, horizon):
            assert history.sentiment is None or np.allclose(history.sentiment[:264], scores[: min(264, len(history))])
            return history.bars["close"].to_numpy()[-1:]

    results = stored(write_suite([write_coin("coin", bars, scores)], forecasters=["fussy"], test=0.12))
    row = results.leaderboard.set_index("sentiment").loc["mood"]
    assert (row.status, row.verdict, pd.isna(row.sentiment_verdict)) == ("ok", "tie", True)
    assert "There is no verdict on mood for coin: it has no forecasts from placebo copies" in results.findings[1]
