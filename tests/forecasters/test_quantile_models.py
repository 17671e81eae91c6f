"""garch, har and coincast, judged by their quantiles on made-up markets."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from arch import arch_model
from hypothesis import given, settings
from hypothesis import strategies as st

from coinbench import future_returns
from coinbench.base.intervals import DAY, parse_interval
from coinbench.data.align import fill_gaps
from coinbench.plugins.losses import QUANTILE_LEVELS
from coinbench_forecasters.coincast.model import Coincast
from coinbench_forecasters.coincast.regressions import BARS_BETWEEN_UPDATES, trailing_ridge
from coinbench_forecasters.garch import Garch
from coinbench_forecasters.har import Har
from helpers import history

LEVELS = np.array(QUANTILE_LEVELS)
all_models = pytest.mark.parametrize("model", [Garch, Har, Coincast])
range_models = pytest.mark.parametrize("model", [Har, Coincast])


class Backtest:
    """One fit on the first bars, and forecasts from every later one, as log returns."""

    def __init__(self, model, whole, training, horizon=1):
        self.model, self.origins = model(), np.arange(training - 1, len(whole) - horizon)
        self.model.fit(whole.head(training), horizon)
        close = whole.bars["close"].to_numpy()[self.origins, None]
        self.points = np.log(self.model.predict_many(whole, self.origins, horizon) / close)
        self.quantiles = np.log(self.model.predict_quantiles(whole, self.origins, horizon, LEVELS) / close[..., None])
        self.widths = self.quantiles[..., -1] - self.quantiles[..., 0]
        self.actual = future_returns(whole, horizon)[self.origins]
        self.errors = self.actual[..., None] - self.quantiles
        self.pinball = np.nanmean(np.maximum(LEVELS * self.errors, (LEVELS - 1) * self.errors))


def closes_only(returns, interval=DAY, kept=slice(None)):
    times = pd.date_range("1980-01-01", periods=len(returns), freq=interval, tz="UTC", name="time")
    bars = pd.DataFrame({"close": 100 * np.exp(np.cumsum(returns))}, times)
    return fill_gaps(bars.reindex(columns=["open", "high", "low", "close", "volume"])[kept], interval, "coin")


def noise(count, seed=0):
    return 0.01 * np.random.default_rng(seed).normal(size=count)


def archs_model(ours, whole):
    returns = np.diff(np.log(whole.bars["close"])) / ours.return_scale
    return arch_model(returns, dist="t", rescale=False)


def test_garch_equals_archs_own_forecast():
    whole = history(days=700, fat_tails=True)
    ours = Backtest(Garch, whole, 500)
    theirs = archs_model(ours.model, whole).fit(last_obs=499, disp="off")

    forecast = theirs.forecast(start=498)
    unit = theirs.model.distribution.ppf(LEVELS, theirs.params[["nu"]].to_numpy())
    expected = forecast.mean.to_numpy() + np.sqrt(forecast.variance.to_numpy()) * unit

    np.testing.assert_allclose(ours.quantiles[:, 0] / ours.model.return_scale, expected[:-1], atol=0.005)


def test_garchs_later_steps_agree_with_archs_simulation():
    whole = history(days=505, fat_tails=True)
    ours = Backtest(Garch, whole, 500, horizon=5)
    theirs = archs_model(ours.model, whole.head(500)).fit(disp="off")
    generator, freedom = np.random.default_rng(1), theirs.params["nu"]

    def draw(size):
        return generator.standard_t(freedom, size) * np.sqrt(1 - 2 / freedom)

    paths = theirs.forecast(horizon=5, method="simulation", simulations=100_000, rng=draw).simulations.values[-1]
    expected = np.quantile(paths.cumsum(axis=1), LEVELS, axis=0).T

    np.testing.assert_allclose(ours.quantiles[0] / ours.model.return_scale, expected, rtol=0.03, atol=0.03)


def test_garch_survives_a_flat_likelihood():
    # From arch's own start, the optimiser ends at a mean of thousands of typical returns on this series.
    backtest = Backtest(Garch, history(days=2000, seed=109), 1200)
    assert np.abs(backtest.points).max() < 0.003


@all_models
def test_every_level_is_calibrated_at_every_step_in_clusters_of_volatility(model):
    backtest = Backtest(model, history(days=9000, fat_tails=True, seed=3), 4000, horizon=4)
    np.testing.assert_allclose((backtest.errors < 0).mean(axis=0), np.tile(LEVELS, (4, 1)), atol=0.03)

    inside = (backtest.errors[:, 0, 0] > 0) & (backtest.errors[:, 0, -1] < 0)
    calm, wild = np.array_split(inside[backtest.widths[:, 0].argsort()], 2)
    assert [calm.mean(), wild.mean()] == pytest.approx([0.9, 0.9], abs=0.025)


@range_models
def test_it_is_close_to_garch_where_garch_is_the_truth(model):
    whole = history(days=4000, fat_tails=True, seed=4)
    assert Backtest(model, whole, 2000).pinball < 1.015 * Backtest(Garch, whole, 2000).pinball


@range_models
def test_it_reads_volatility_from_the_range(model):
    generator = np.random.default_rng(0)
    volatility = np.exp(0.7 * generator.normal(size=400)).repeat(5)
    paths = (volatility[:, None] * noise((2000, 30))).cumsum(axis=1) / 5
    plain = closes_only(paths[:, -1])
    opening = plain.bars["close"] / np.exp(paths[:, -1])
    extremes = {"high": opening * np.exp(paths.max(axis=1)), "low": opening * np.exp(paths.min(axis=1))}
    ranged = replace(plain, bars=plain.bars.assign(**extremes))
    assert Backtest(model, ranged, 1000).pinball < 0.99 * Backtest(model, plain, 1000).pinball


def test_har_learns_a_busy_hour_and_a_quiet_weekend_around_the_last_close():
    interval = parse_interval("2h")
    times = closes_only(noise(12 * 500), interval).bars.index
    size = np.where(times.hour == 14, 3, 1) * np.where(times.day_of_week >= 5, 0.5, 1)
    backtest = Backtest(Har, closes_only(noise(len(times)) * size, interval), 12 * 300)

    widths = pd.Series(backtest.widths[:, 0]).groupby(size[backtest.origins + 1]).mean()

    assert (widths / widths[1]).tolist() == pytest.approx(widths.index.tolist(), rel=0.25)
    assert not backtest.points.any()


@range_models
def test_a_coin_that_calms_for_good_is_not_pulled_back_to_its_wild_years(model):
    backtest = Backtest(model, closes_only(noise(3000) * np.where(np.arange(3000) < 600, 5, 1)), 600)
    assert (backtest.errors[500:, 0, [0, -1]] < 0).mean(axis=0) == pytest.approx([0.05, 0.95], abs=0.02)


def test_coincast_follows_a_busy_hour_that_moves_after_training():
    bar = np.arange(12 * 500)
    busy = bar % 12 == np.where(bar < 12 * 200, 3, 8)
    backtest = Backtest(Coincast, closes_only(noise(len(bar)) * (1 + 2 * busy), parse_interval("2h")), 12 * 200, 2)

    widths = pd.DataFrame(backtest.widths, (backtest.origins + 1) % 12).tail(600).groupby(level=0).mean()

    assert widths[0][8] > 2 * widths[0][3]
    assert set(widths[1].nlargest(2).index) == {7, 8}


def test_coincast_leans_against_a_move_that_tends_to_be_undone():
    shocks = noise(2001)
    returns = shocks[1:] - 0.3 * shocks[:-1]
    backtest = Backtest(Coincast, closes_only(returns), 1500)
    assert np.corrcoef(backtest.quantiles[:, 0, 5], returns[backtest.origins])[0, 1] < -0.8
    assert not backtest.points.any()


def test_coincast_learns_after_training_that_moves_have_begun_to_be_undone():
    shocks = noise(4001)
    returns = shocks[1:] - np.where(np.arange(4000) < 1000, 0, 0.4) * shocks[:-1]
    backtest = Backtest(Coincast, closes_only(returns), 1000)
    slope = np.polyfit(returns[backtest.origins][-1000:], backtest.quantiles[-1000:, 0, 5], 1)[0]
    assert -0.45 < slope < -0.2


def test_coincast_shifts_the_middle_and_the_tails_opposite_ways():
    generator, returns = np.random.default_rng(0), np.ones(4000)
    for bar, skewed in enumerate(generator.exponential(size=3999) - 1):
        returns[bar + 1] = np.sign(returns[bar]) * skewed
    backtest = Backtest(Coincast, closes_only(0.01 * returns), 3000)
    rose = returns[backtest.origins] > 0
    after_a_rise = backtest.quantiles[rose, 0].mean(axis=0) - backtest.quantiles[~rose, 0].mean(axis=0)
    assert after_a_rise[5] < 0 < min(after_a_rise[[0, -1]])


@pytest.mark.parametrize("step", [1, 4, 25])
def test_a_trailing_ridge_learns_from_a_target_only_once_it_is_known(step):
    for row in range(30, 60):
        learnt = trailing_ridge(np.ones((100, 1)), np.eye(100)[row], step, penalty=1)
        assert row + step <= np.flatnonzero(learnt)[0] < row + step + BARS_BETWEEN_UPDATES


def test_coincast_recalibrates_when_the_tails_change_after_training():
    heavy = 0.01 * np.random.default_rng(1).standard_t(2, 1000)
    backtest = Backtest(Coincast, closes_only(np.append(heavy, noise(4000))), 1000)
    assert (backtest.errors[1000:, 0, [0, -1]] < 0).mean(axis=0) == pytest.approx([0.05, 0.95], abs=0.025)


def test_coincast_moves_and_narrows_its_quantiles_with_a_planted_effect():
    whole = history(days=1500, correlation=0.8)
    informed, blind = (Backtest(Coincast, data, 1000) for data in (whole, replace(whole, sentiment=None)))
    assert np.std(informed.actual - informed.points) < 0.65 * np.std(informed.actual)
    assert informed.pinball < 0.65 * blind.pinball


def test_coincast_widens_after_a_burst_of_posts_that_foretells_large_moves():
    activity = np.random.default_rng(1).normal(size=1501)
    plain = closes_only(noise(1500) * np.exp(0.5 * activity[:-1]))
    posts = pd.DataFrame({"posts": 100 * np.exp(0.3 * activity[1:])}, plain.bars.index)
    posts.iloc[[*range(200, 230), *range(1200, 1210)]] = np.nan
    informed, blind = (Backtest(Coincast, data, 1000) for data in (replace(plain, sentiment=posts), plain))
    assert informed.pinball < 0.96 * blind.pinball


@settings(max_examples=8)
@given(seed=st.integers(0, 1000), persistence=st.sampled_from([0, 0.98]))
def test_sentiment_that_is_noise_costs_coincast_next_to_nothing(seed, persistence):
    whole = history(days=900, fat_tails=True, persistence=persistence, seed=seed)
    informed, blind = (Backtest(Coincast, data, 600, 2) for data in (whole, replace(whole, sentiment=None)))
    assert informed.pinball < 1.005 * blind.pinball


@all_models
@settings(max_examples=4)
@given(exponent=st.integers(-9, 9))
def test_the_unit_of_the_price_makes_no_difference(model, exponent):
    markets = (history(days=400, fat_tails=True, correlation=0.5, price=price) for price in (1, 10.0**exponent))
    one, other = (Backtest(model, whole, 300, horizon=2).quantiles for whole in markets)
    np.testing.assert_allclose(one, other, atol=1e-4)


@st.composite
def rough_markets(draw):
    """Closes only, at any interval, with missing bars, a price that sticks, and perhaps a spell of no moves at all."""
    generator = np.random.default_rng(draw(st.integers(0, 1000)))
    returns = 0.01 * generator.standard_t(3, 200) * (generator.random(200) >= draw(st.sampled_from([0, 0.5, 0.95])))
    returns[slice(*draw(st.sampled_from([(0, 0), (0, 60), (0, 130), (60, 160), (0, 200)])))] = 0
    kept = generator.random(200) >= draw(st.sampled_from([0, 0.1, 0.7]))
    kept[[0, 119, -1]] = True
    return closes_only(returns, parse_interval(draw(st.sampled_from(["1m", "7m", "5h", "1d", "1w", "1mo"]))), kept)


@pytest.mark.slow
@all_models
@settings(max_examples=10)
@given(whole=rough_markets(), origin=st.integers(119, 196))
def test_rough_data_gets_ordered_quantiles_that_owe_nothing_to_later_bars(model, whole, origin):
    backtest = Backtest(model, whole, 120, horizon=3)
    assert np.abs(backtest.quantiles).max() < 3
    assert (np.diff(backtest.quantiles) >= 0).all()

    alone = backtest.model.predict_quantiles(whole.head(origin + 1), np.array([origin]), 3, LEVELS)[0]
    expected = whole.bars["close"].iloc[origin] * np.exp(backtest.quantiles[origin - 119])
    np.testing.assert_allclose(alone, expected, rtol=1e-9)


@range_models
@pytest.mark.parametrize("seed", range(4))
def test_a_price_that_first_moves_after_training_gets_no_wild_quantiles(model, seed):
    kept = np.isin(np.arange(200), [0, 119, 199]) | (np.random.default_rng(seed).random(200) > 0.7)
    whole = closes_only(np.append(np.zeros(130), 2 * noise(70, seed)), kept=kept)
    assert np.abs(Backtest(model, whole, 120, horizon=3).quantiles).max() < 0.5


@all_models
def test_a_gap_is_not_mistaken_for_calm(model):
    returns = np.diff(np.log(history(days=701, fat_tails=True).bars["close"]))
    backtest = Backtest(model, closes_only(returns, kept=~np.isin(np.arange(700), range(600, 630))), 500)
    before, at_its_end = backtest.widths[np.isin(backtest.origins, [599, 629]), 0]
    assert at_its_end > 0.99 * before
