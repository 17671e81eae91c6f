from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import coinbench
from coinbench import Forecaster, register
from coinbench.backtest.fake_future import FakeFuture, with_future
from coinbench.plan.suite import find_suite
from coinbench.plugins import registry
from helpers import InlineExecutor, evaluate_suite, history, market, small_params, write_coin, write_plugin, write_suite


@pytest.mark.slow
def test_changing_the_future_of_both_coins_changes_no_earlier_forecast():
    # Both end on one day, so the test periods start 14 days apart; the change falls inside both.
    coins = {"long": market(days=180, seed=1), "short": market(days=110, seed=2)}
    changed_from = coins["long"][0].index[-12]

    def forecasts(factor):
        for name, (bars, scores) in coins.items():
            later = np.where(bars.index >= changed_from, factor, 1)[:, None]
            write_coin(name, bars * later, scores + (later - 1))
        keys = {"trials": 2, "horizon": 2, "refit_every": 20, "forecasters": find_suite("quick", {}).listed}
        results = evaluate_suite(write_suite(["long.toml", "short.toml"], small_params(), **keys))
        assert {result.status for result in results.values()} == {"ok"}
        tables = {key: result.period("test") for key, result in results.items()}
        return pd.concat(tables).set_index(["origin", "horizon"], append=True)["forecast"]

    before, after = forecasts(1), forecasts(100)

    earlier = before.index.get_level_values("origin") < changed_from
    assert len(set(before[earlier].index.get_level_values(1))) == 14
    pd.testing.assert_series_equal(before[earlier], after[earlier], check_exact=True)
    assert (before[~earlier] != after[~earlier]).all()


def test_every_fit_sees_both_coins_only_up_to_its_first_origin():
    register("spy")(type("Spy", (registry.forecasters()["naive"],), {"uses_source": True}))
    executor = InlineExecutor()
    hours = pd.date_range(end="2023-12-31", periods=5000, freq="h")
    pd.DataFrame({"close": 1.0}, hours).to_csv("hourly.csv", index_label="time")
    Path("hourly.toml").write_text('prices = "hourly.csv"')
    params = {"spy": {"source": "hourly.toml"}}
    evaluate_suite(
        write_suite([write_coin("coin", market(days=100)[0])], params, forecasters=["spy"], trials=1, refit_every=8),
        executor,
    )

    pasts = [task.past for task in executor.ran if task.forecaster.uses_source]
    assert list(map(len, pasts)) == [64, 80, 88, 96]
    assert all(past.close_time(-1) == past.source.close_time(-1) for past in pasts)


def close(history):
    return history.bars["close"]


LEAKS = {
    "shifted target": lambda h: close(h).shift(-1),
    "centred average": lambda h: close(h).rolling(3, center=True, min_periods=1).mean(),
    "scaler fitted on everything": lambda h: close(h) * (1 + 0.01 * close(h) / close(h).max()),
    "tomorrow's volume": lambda h: close(h) * (1 + 1e-6 * h.bars["volume"].shift(-1)),
    "tomorrow's high": lambda h: h.bars["high"].shift(-1),
    "tomorrow's sentiment": lambda h: close(h) * (1 + 0.01 * h.sentiment["score"].shift(-1).fillna(0)),
    "backward fill of sentiment": lambda h: close(h) * (1 + 0.01 * h.sentiment["score"].bfill().fillna(0)),
    "backward fill of prices": lambda h: close(h).where(h.observed).bfill(),
    "a thousandth of a return": lambda h: close(h) * (1 + 0.001 * 0.024 * np.sign(close(h).diff(-1))),
}


def result_of(rule):
    @register("rule")
    class Rule(Forecaster):
        uses_sentiment = "required"

        def predict_many(self, history, origins, horizon):
            return rule(history).to_numpy()[origins, None]

    bars, scores = market()
    coin = write_coin("coin", bars.drop(bars.index[165]), scores.drop(scores.index[181:186]))
    return evaluate_suite(write_suite([coin], forecasters=["rule"]))["coin", "rule", "mood"]


@pytest.mark.parametrize("leak", LEAKS)
def test_the_audit_marks_a_leak_and_keeps_its_forecasts(leak):
    result = result_of(LEAKS[leak])
    assert result.status == "leaked"
    assert result.reason.startswith("the forecast from 2023-1")
    assert len(result.period("test")) == 40


@pytest.mark.parametrize(
    "rule",
    [
        lambda h: close(h).rolling(5).mean(),
        lambda h: close(h) * np.exp(np.random.normal(0, 0.01, len(h))),  # noqa: NPY002
        lambda h: close(h) * (1 + 0.01 * h.sentiment["score"].ffill()),
    ],
)
def test_the_audit_passes_an_honest_forecaster_even_a_random_one(rule):
    assert result_of(rule).status == "ok"


def status_of(forecaster):
    register("mine")(forecaster)
    suite = write_suite([write_coin("coin", market()[0])], forecasters=["mine"], seeds=2)
    return evaluate_suite(suite)["coin", "mine", "none"].status


REMEMBERED = {}


@pytest.mark.parametrize(
    "place", ["instance", "class", "new class attribute", "module", "closure", "default", "keyword"]
)
def test_a_leak_is_marked_wherever_the_plugin_caches_what_it_saw(place):
    enclosed = {}

    class Caching(Forecaster):
        shared = {}

        def predict_many(self, history, origins, horizon, default={}, *, keyword={}):  # noqa: B006
            if not hasattr(type(self), "late"):
                type(self).late = {}
            caches = {"instance": vars(self), "class": self.shared, "new class attribute": self.late}
            cache = (caches | {"module": REMEMBERED, "closure": enclosed, "default": default, "keyword": keyword})[
                place
            ]
            return cache.setdefault(len(history), close(history).shift(-1).ffill()).to_numpy()[origins, None]

    assert status_of(Caching) == "leaked"


@pytest.mark.slow
@pytest.mark.parametrize("imported", ["at the top", "inside"])
def test_a_leak_that_a_local_helper_caches_is_marked(imported):
    body = (
        "def predict_many(self, history, origins, horizon):\n    import tools\n    return tools.ahead(history)[origins]"
    )
    path = write_plugin("mine", body)
    path.write_text("import tools\n" * (imported == "at the top") + path.read_text())
    Path("forecasters/tools.py").write_text(
        "SEEN = {}\ndef ahead(h):\n    return SEEN.setdefault(len(h), h.bars[['close']].shift(-1).ffill().to_numpy())"
    )
    assert coinbench.run("simulated-noise", forecasters="mine", trials=0).leaderboard["status"].tolist() == [
        "ok",
        "leaked",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("made_in", ["fit", "predict"])
def test_a_sampler_whose_later_origins_use_up_more_random_numbers_is_honest(made_in):
    class Jumps(Forecaster):
        def fit(self, history, horizon):
            self.generator = np.random.default_rng(self.seed)

        def predict_many(self, history, origins, horizon):
            generator = self.generator if made_in == "fit" else np.random.default_rng(self.seed)
            jumps = generator.poisson(100 * np.abs(np.log(close(history)).diff().to_numpy()[origins, None]))
            return close(history).to_numpy()[origins, None] * np.exp(generator.normal(0, 0.001 * (1 + jumps)))

    assert status_of(Jumps) == "ok"


def test_an_honest_forecaster_is_not_failed_by_the_audits_wild_prices():
    class Wary(Forecaster):
        def predict(self, history, horizon):
            assert np.log(close(history)).diff().abs().max() < 0.5
            return [close(history).iloc[-1]]

    assert status_of(Wary) == "ok"


def test_a_leak_across_the_batch_of_origins_is_marked():
    class Smoothing(Forecaster):
        def predict_many(self, history, origins, horizon):
            closes = close(history).iloc[origins]
            return closes.rolling(15, center=True).mean().fillna(closes).to_numpy()[:, None]

    assert status_of(Smoothing) == "leaked"


MODULE_GENERATOR = np.random.default_rng(1)


@pytest.mark.slow
@pytest.mark.parametrize("generator", ["seeded", "unseeded", "module"])
@pytest.mark.parametrize("leaks", [False, True])
def test_sampling_is_no_leak_and_hides_none(generator, leaks):
    class Sampling(Forecaster):
        def predict_many(self, history, origins, horizon):
            seeded, unseeded = np.random.default_rng(self.seed), np.random.default_rng()
            noise = {"seeded": seeded, "unseeded": unseeded, "module": MODULE_GENERATOR}[generator].normal
            return close(history).to_numpy()[origins + leaks, None] * np.exp(noise(0, 0.005, (len(origins), 1)))

    assert status_of(Sampling) == ("leaked" if leaks else "ok")


def test_quantiles_are_audited_too():
    class Peeking(registry.forecasters()["naive"]):
        def predict_quantiles(self, history, origins, horizon, levels):
            return close(history).to_numpy()[origins + 1, None, None] * (0.95 + levels / 10)

    assert status_of(Peeking) == "leaked"


@pytest.mark.slow
def test_whole_series_emd_leaks_and_so_does_an_ensemble_on_it():
    params = small_params()
    params["emd-lstm"] |= {"decompose": "whole", "training": "separate"}
    params["apart"] = {"forecaster": "emd-lstm", "training": "separate", "span": 16, "epochs": 2}
    suite = write_suite([write_coin("coin", market()[0])], params, forecasters=["ensemble", "apart"], horizon=2)
    statuses = {key[1]: result.status for key, result in evaluate_suite(suite).items()}
    assert [statuses[name] for name in ("emd-lstm", "ensemble", "apart")] == ["leaked", "leaked", "ok"]


@given(cut=st.integers(0, 58), direction=st.sampled_from([1, -1]), closes_only=st.booleans())
def test_an_altered_history_keeps_its_past_and_stays_a_valid_market(cut, direction, closes_only):
    true = history(days=60)
    if closes_only:
        true = replace(true, bars=true.bars[["close"]].reindex(columns=true.bars.columns))

    altered = with_future(true, FakeFuture(cut, direction))

    assert altered.bars[: cut + 1].equals(true.bars[: cut + 1])
    assert altered.sentiment[: cut + 1].equals(true.sentiment[: cut + 1])
    assert (altered.bars[cut + 1 :] != true.bars[cut + 1 :]).all(axis=None)
    assert (altered.sentiment[cut + 1 :] != true.sentiment[cut + 1 :]).all(axis=None)
    assert altered.bars.isna().equals(true.bars.isna())
    assert not (altered.bars["low"] > altered.bars["close"]).any()
    assert not (altered.bars <= 0).any(axis=None)
