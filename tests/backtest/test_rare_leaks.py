"""Forecasters that look ahead on a few days only."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import coinbench
import leaks
from coinbench import Forecaster, register
from coinbench.backtest.audit import Audit
from coinbench.backtest.cuts import FEW_CUTS, MANY_CUTS
from coinbench.backtest.run_task import run_task
from coinbench.plugins import registry
from helpers import InlineExecutor, evaluate_suite, market, write_coin, write_suite


@pytest.mark.slow
@pytest.mark.parametrize(("use", "number"), [("all", 0), ("all", 6), ("a third", 2), ("its sign", 8)])
@pytest.mark.parametrize("days", leaks.DAYS)
def test_a_leak_on_three_days_in_a_hundred_is_marked(days, use, number):
    bars = market(days=2500, fat_tails=True, seed=number)[0]
    assert leaks.is_marked(leaks.Peeker, leaks.peeker(days, use, number), bars)


@pytest.mark.slow
@pytest.mark.parametrize("noise", leaks.NOISES)
def test_a_sampler_is_not_marked(noise):
    assert not leaks.is_marked(leaks.Sampler, {"noise": noise}, market(days=1000)[0])


def test_a_forecaster_that_squeezes_its_batch_is_not_failed_by_the_audit():
    class Squeezing(Forecaster):
        def predict_many(self, history, origins, horizon):
            return history.bars[["close"]].to_numpy()[origins].squeeze()[:, None]

    assert not leaks.is_marked(Squeezing, {}, market()[0])


def test_a_leak_on_days_that_no_call_repeats_is_marked():
    class Unseeded(Forecaster):
        def predict_many(self, history, origins, horizon):
            peeks = np.random.default_rng().random(len(origins)) < 0.03
            return history.bars[["close"]].to_numpy()[origins + peeks]

    assert leaks.is_marked(Unseeded, {}, market(days=5000)[0])


def test_a_rare_leak_in_the_width_of_the_quantiles_is_marked():
    class Warned(registry.forecasters()["naive"]):
        def predict_quantiles(self, history, origins, horizon, levels):
            is_large = np.log(history.bars["close"]).diff(-1).abs().to_numpy()[origins] > 0.04
            spread = np.where(is_large & (origins % 7 == 3), 0.2, 0.08)[:, None, None] * (levels - 0.5)
            return self.predict_many(history, origins, horizon)[..., None] * np.exp(spread)

    assert leaks.is_marked(Warned, {}, market(days=2500)[0])


@pytest.mark.slow
def test_despike_is_marked_wherever_the_data_ends(shared, real_data):
    Path("forecasters").mkdir()
    shutil.copy(shared / "faults/files/despike.py", "forecasters")
    bars, despike = coinbench.read_prices("btc-binance-daily"), registry.forecasters()["despike"]
    assert all(leaks.is_marked(despike, {}, bars[:-end]) for end in range(1, 61))


def test_a_fit_that_could_win_gets_many_cuts_which_its_seeds_and_refits_share(monkeypatch):
    @register("biased")
    class Biased(Forecaster):
        uses_sentiment = "optional"

        def predict_many(self, history, origins, horizon):
            return 1.1 * history.bars[["close"]].to_numpy()[origins]

    executor, counts = InlineExecutor(), []
    suite = write_suite([write_coin("coin", *market(days=1000))], forecasters=["biased"], seeds=2, refit_every=100)
    evaluate_suite(suite, executor)
    monkeypatch.setattr(Audit, "follow_up", lambda _audit, _scored, cuts: counts.append(len(set(cuts))))
    for task in executor.ran[2:]:
        run_task(replace(task, audit_cuts=()))

    many, few = MANY_CUTS // 2, FEW_CUTS // 2
    assert counts == [few, few, 4, 4, many, many, many // 4, many // 4]
