import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from coinbench import Forecaster, register
from coinbench.backtest.metrics import forecast_table
from coinbench.judge.returns import score
from coinbench.plan.split import split_history
from coinbench.plugins import registry
from helpers import (
    InlineExecutor,
    evaluate_suite,
    history,
    market,
    skill,
    small_params,
    stored,
    write_coin,
    write_suite,
)


class Scaled(Forecaster):
    """Forecasts the last close times `factor`, and reports a loss that grows with its distance from 1."""

    factor: float = 1.05
    spare: int = 1
    search_space = {"factor": FloatDistribution(0.9, 1.1), "spare": IntDistribution(1, 5)}

    def fit(self, history, horizon):
        for _ in range(10):
            self.report(validation_loss=abs(self.factor - 1))

    def predict(self, history, horizon):
        return np.full(horizon, history.bars["close"].iloc[-1] * self.factor)


def evaluated(forecaster, params=None, executor=None, **keys):
    register("mine")(forecaster)
    suite = write_suite([write_coin("coin", market()[0])], {"mine": params or {}}, forecasters=["mine"], **keys)
    results = evaluate_suite(suite, executor)
    assert results["coin", "naive", "none"].status == "ok"
    return results["coin", "mine", "none"]


def test_tuning_starts_from_the_defaults_prunes_weak_trials_and_fits_the_best_for_each_seed():
    executor = InlineExecutor()
    result = evaluated(Scaled, executor=executor, trials=12, seeds=3)

    complete = [trial for trial in result.trials if trial.state == "complete"]
    pruned = [trial for trial in result.trials if trial.state == "pruned"]
    best = max(complete, key=lambda trial: trial.validation_skill)
    assert len(complete) + len(pruned) == 12
    assert result.trials[0].params == {"factor": 1.05, "spare": 1}
    assert {trial.epochs for trial in pruned} == {4}
    assert abs(best.params["factor"] - 1) < 0.02
    assert skill(result, "validation") == pytest.approx(best.validation_skill, rel=1e-12)
    assert [(task.seed, task.params) for task in executor.ran[-3:]] == [(seed, best.params) for seed in range(3)]


def test_the_suites_one_loss_decides_training_tuning_the_keys_and_the_board():
    @register("spread")
    class Spread(registry.forecasters()["naive"]):
        width: float = 0.5
        search_space = {"width": FloatDistribution(0.01, 0.5, log=True)}

        def predict_quantiles(self, history, origins, horizon, levels):
            return self.predict_many(history, origins, horizon)[..., None] * np.exp(self.width * (levels - 0.5))

    suite = write_suite(
        [write_coin("coin", market(days=400)[0])], small_params(), forecasters=["spread", "gru"], trials=6
    )
    squared = stored(suite).run
    pinball = stored(suite, loss="Pinball").run

    (_, untuned, one), (_, tuned, other) = squared.results(), pinball.results()
    # A normal spread of 3% has its 5% and 95% quantiles 10% apart.
    assert (untuned.params["width"], tuned.params["width"]) == (0.5, pytest.approx(0.1, rel=0.6))
    assert one.curves["train_loss"][0] == pytest.approx(1, rel=0.2)
    assert other.curves["train_loss"][0] == pytest.approx(0.3, rel=0.3)
    assert squared.record.board("coin") != pinball.record.board("coin")
    assert squared.record.cells[0].key != pinball.record.cells[0].key


def test_trials_see_nothing_of_the_test_period():
    executor = InlineExecutor()
    result = evaluated(Scaled, executor=executor, trials=2, horizon=3)
    trials = [task for task in executor.ran if task.forecaster is Scaled][:2]
    assert [(len(task.past), len(task.history)) for task in trials] == [(128, 160)] * 2
    assert result.period("validation")["target"].max() == result.period("test")["origin"].min()


@pytest.mark.parametrize(
    "values", [CategoricalDistribution([0.9, 1.0]), FloatDistribution(1.1, 1.2), IntDistribution(2, 3)]
)
def test_defaults_outside_the_search_space_are_still_the_first_trial(values):
    result = evaluated(type("Outside", (Scaled,), {"search_space": {"factor": values}}), trials=4)
    assert (result.status, result.trials[0].params, len(result.trials)) == ("ok", {"factor": 1.05}, 4)


def test_a_fixed_parameter_leaves_the_search_space():
    result = evaluated(Scaled, {"factor": 2.0}, trials=3)
    assert all(set(trial.params) == {"spare"} for trial in result.trials)
    assert result.params["factor"] == 2.0


def test_a_trial_that_raises_is_passed_over():
    class Picky(Scaled):
        def fit(self, history, horizon):
            if self.factor == 1.05:
                raise ValueError("not that one")

    result = evaluated(Picky, trials=3)
    assert (result.status, result.trials[0].state) == ("ok", "failed")
    assert result.trials[0].reason == "ValueError: not that one"


@pytest.mark.parametrize("trials", [0, 2])
@pytest.mark.parametrize(
    ("forecast", "reason"),
    [
        (lambda: 1 / 0, "ZeroDivisionError: division by zero"),
        (lambda: [np.nan], "is nan, not a price above zero"),
        (lambda: [-1.0], "is -1, not a price above zero"),
        (lambda: [1.0, 2.0], "not (origins, horizon)"),
        (lambda: sys.exit(3), "SystemExit: 3"),
    ],
)
def test_a_broken_forecaster_fails_alone_with_its_reason(forecast, reason, trials):
    class Broken(Forecaster):
        def predict(self, history, horizon):
            return forecast()

    result = evaluated(Broken, trials=trials, seeds=2)
    assert result.status == "failed"
    assert reason in result.reason
    assert "Traceback" in result.traceback


def test_a_forecaster_that_writes_into_its_history_harms_nobody():
    class Vandal(Scaled):
        def fit(self, history, horizon):
            history.bars.iloc[:] = 1.0

        def predict_many(self, history, origins, horizon):
            history.bars.iloc[:] = 1.0
            return np.ones((len(origins), horizon))

    np.testing.assert_allclose(evaluated(Vandal).period("test")["actual"], market()[0]["close"][160:])


def test_a_refit_serves_the_origins_up_to_the_next():
    class Remembers(Forecaster):
        def fit(self, history, horizon):
            self.bars = len(history)

        def predict(self, history, horizon):
            return np.full(horizon, self.bars)

    forecasts = evaluated(Remembers, refit_every=15).period("test")["forecast"]
    assert forecasts.tolist() == [160] * 15 + [175] * 15 + [190] * 10


@pytest.mark.slow
def test_the_ensemble_is_the_mean_of_its_members_seed_by_seed_and_fits_nothing():
    executor = InlineExecutor()
    suite = write_suite([write_coin("coin", *market())], small_params(), forecasters=["ensemble"], seeds=2)
    results = {key[1:]: result.period("test")["forecast"] for key, result in evaluate_suite(suite, executor).items()}

    emd = results["emd-lstm", "none"]
    assert results["ensemble", "none"].equals((emd + results["stacked-lstm", "none"]) / 2)
    assert results["ensemble", "mood"].equals((emd + results["sslstm", "mood"]) / 2)
    assert len(executor.ran) == 1 + 3 * 2
    assert (emd[:40].to_numpy() != emd[40:].to_numpy()).all()


def test_a_suite_can_give_the_ensemble_other_members():
    params = {"pair": {"forecaster": "ensemble", "members": ["naive", "ridge"]}}
    results = evaluate_suite(write_suite([write_coin("coin", *market())], params, forecasters=["pair"]))
    forecasts = {key[1:]: result.forecasts["forecast"] for key, result in results.items()}
    assert forecasts["pair", "mood"].equals((forecasts["naive", "none"] + forecasts["ridge", "mood"]) / 2)


def test_an_ensemble_fails_with_its_member():
    register("broken")(type("Broken", (Forecaster,), {}))
    result = evaluated(type("Pair", (Forecaster,), {"members": ("naive", "broken")}))
    assert result.status == "failed"
    assert "its member broken failed" in result.reason


@pytest.mark.slow
def test_results_do_not_depend_on_the_order_of_work():
    keys = {"forecasters": ["ridge", "lstm"], "trials": 4, "seeds": 2, "refit_every": 20}
    suite = write_suite([write_coin("coin", *market())], small_params(), **keys)
    one, many = evaluate_suite(suite, InlineExecutor(1)), evaluate_suite(suite, InlineExecutor(7))
    assert list(one) != list(many)
    assert all(one[key].forecasts.equals(many[key].forecasts) for key in one)


@given(missing=st.sets(st.integers(1, 98), max_size=40), horizon=st.integers(1, 4), percent=st.integers(10, 40))
def test_the_split_counts_observed_bars_and_only_those_are_targets(missing, horizon, percent):
    whole = history(days=100)
    whole.observed.iloc[list(missing)] = False

    split = split_history(whole, percent / 100, horizon, "coin")
    table = forecast_table(whole, split.test_origins, np.ones((len(split.test_origins), horizon, 1)))

    assert whole.observed[: split.training].sum() == (100 - len(missing)) * (100 - percent) // 100
    assert split.test_origins[0] == split.training - 1
    assert whole.observed[table["target"]].all()
    assert (
        table["target"][table["horizon"] == 1].tolist()
        == whole.observed[split.training :].loc[lambda o: o].index.tolist()
    )
    assert (table["target"] - table["origin"]).dt.days.equals(table["horizon"])


def test_metrics_follow_their_definitions_and_are_means_over_seeds():
    table = pd.DataFrame(
        {"seed": [0, 0, 1, 1], "horizon": 1, "origin_close": 100.0, "actual": [110.0, 90.0] * 2}
    ).assign(forecast=[107.0, 94.0, 110.0, 90.0], origin=pd.Timestamp(0), target=pd.Timestamp(1))

    row = score(table).loc[1]

    first_seed = np.hypot(np.log(107 / 110), np.log(94 / 90)) / np.hypot(np.log(1.1), np.log(0.9))
    assert row["targets"] == 2
    assert row["skill"] == pytest.approx(1 - first_seed / 2)
    assert row[["mse", "rmse", "mae"]].tolist() == pytest.approx([12.5 / 2, 12.5**0.5 / 2, 3.5 / 2])
    assert row["mape"] == pytest.approx(100 * (3 / 110 + 4 / 90) / 4)
