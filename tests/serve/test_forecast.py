import json

import numpy as np
import pandas as pd
import pytest

import coinbench
from coinbench import InputError
from coinbench.data.dataset import load_dataset
from coinbench.data.spec import find_dataset
from coinbench.plugins import registry
from coinbench.plugins.scaffold import write_plugin as new
from helpers import cli, market, small_params, stored, write_coin, write_suite

pytestmark = pytest.mark.slow


@pytest.fixture
def coin():
    return write_coin("coin", *market(days=400, correlation=0.8))


def test_the_winner_is_refitted_on_all_the_data_with_its_tuned_parameters(coin):
    results = stored(write_suite([coin], forecasters=["ridge"], trials=4, horizon=2))
    [params] = (result.params for result in results.run.results() if result.sentiment == "mood")
    history = load_dataset(find_dataset(coin)).history("mood")
    model = registry.forecasters()["ridge"](**params)
    model.fit(history, 2)

    printed, shown = cli("forecast", coin, "--format", "json"), cli("forecast", coin)

    rows = pd.DataFrame(json.loads(printed.stdout))
    assert rows["time"].tolist() == ["2024-01-01T00:00:00Z", "2024-01-02T00:00:00Z"]
    np.testing.assert_allclose(rows["forecast"], model.predict(history, 2))
    assert (rows["q05"] < rows["forecast"]).all()
    assert (rows["q95"] / rows["q05"]).is_monotonic_increasing
    assert "ridge with mood beat naive (verdict: better" in printed.stderr
    assert "2024-01-02 2024-01-03 00:00" in shown.stdout


def test_an_ensemble_and_a_transfer_model_forecast_the_planted_move():
    bars, scores = market(days=600, correlation=0.95)
    scores.iloc[-1] = 0.4
    coins = [write_coin("coin", bars, scores), write_coin("other", *market(days=600, correlation=0.95, seed=1))]
    params = small_params() | {"sslstm": {"window": 2}, "transfer-transformer": {"window": 1, "epochs": 8}}
    stored(write_suite(coins, params, forecasters=["ensemble", "transfer-transformer"]))
    names = ["ensemble:mood", "emd-lstm", "sslstm:mood", "transfer-transformer:mood"]
    ensemble, emd, sslstm, transfer = (coinbench.forecast("coin.toml", name).table["forecast"][0] for name in names)

    assert ensemble == pytest.approx((emd + sslstm) / 2)
    # A score of 0.4 is 1.6 deviations, and a day's volatility is 3%. An untrained network forecasts no change.
    moves = np.log(np.array([sslstm, transfer]) / bars["close"].iloc[-1])
    assert moves == pytest.approx([0.95 * 1.6 * 0.03] * 2, rel=0.25)


def test_only_a_benchmarked_honest_forecaster_is_used(coin):
    with pytest.raises(InputError, match=r"first run: coinbench run .*coin\.toml$"):
        coinbench.forecast(coin)
    stored(write_suite([coin], {"emd-lstm": {"decompose": "whole", "epochs": 1}}, forecasters=["emd-lstm"]))
    with pytest.raises(InputError, match="is not used: it is leaked"):
        coinbench.forecast(coin, "emd-lstm")
    with pytest.raises(InputError, match=r"coin\.toml --forecasters gru$"):
        coinbench.forecast(coin, "gru")
    assert "forecast that every other is tested against" in coinbench.forecast("coin.csv").verdict


def test_the_data_may_grow_but_a_verdict_is_not_lent_to_other_prices_or_other_code(coin):
    plugin, (bars, scores) = new("mine"), market(days=400, correlation=0.8)
    write_coin("coin", bars[:-20], scores[:-20])
    stored(write_suite([coin], forecasters=["mine"]))
    write_coin("coin", bars, scores)
    assert coinbench.forecast(coin).table["time"][0] == pd.Timestamp("2024-01-01", tz="UTC")

    plugin.write_text(plugin.read_text().replace("0.9", "0.1"))
    with pytest.raises(InputError, match="the code of mine has changed"):
        coinbench.forecast(coin, "mine")
    write_coin("coin", *market(days=400, seed=1))
    with pytest.raises(InputError, match="are on other prices"):
        coinbench.forecast(coin)


def test_a_run_on_own_files_and_an_own_class_is_forecast_as_it_was_run(coin):
    class Mine(registry.forecasters()["ridge"]):
        pass

    options = {"prices_options": {"interval": "2d"}, "forecasters": [Mine], "trials": 0}
    coinbench.run(prices="coin.csv", sentiment="coin-scores.csv", **options)
    next_closes = coinbench.forecast("coin.csv", Mine)

    assert (next_closes.model.interval.days, next_closes.benchmarked.sentiment) == (2, "coin-scores")
    faulty = {"needs at least": next_closes.inputs[-2:], "not of the length": next_closes.inputs[::2]}
    for message, inputs in (
        faulty | {"two rows for": pd.concat([next_closes.inputs, next_closes.inputs[-1:]])}
    ).items():
        with pytest.raises(InputError, match=message):
            next_closes.model.predict(inputs)


def test_a_market_that_shuts_at_weekends_gets_a_forecast_for_monday_as_in_the_backtest():
    bars, scores = market(days=402, correlation=0.8)
    weekdays = bars[bars.index.day_of_week < 5]
    stored(write_suite([write_coin("stock", weekdays, scores)], forecasters=["ridge"], horizon=7))

    table = coinbench.forecast("stock.toml", "ridge:mood").table

    assert weekdays.index[-1].day_name() == "Friday"
    assert table["time"].dt.strftime("%a %d").tolist() == ["Mon 01", "Tue 02", "Wed 03", "Thu 04", "Fri 05"]
    assert table["horizon"].tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(("days", "is_missing"), [(0, False), (2, False), (9, True)])
def test_a_feed_that_has_ended_is_said_to_be_missing(days, is_missing):
    bars, scores = market(days=400, correlation=0.8)
    stored(write_suite([write_coin("coin", bars, scores[: 400 - days])], forecasters=["ridge"]))
    verdict = coinbench.forecast("coin.toml", "ridge:mood").verdict
    assert ("mood is missing since the bar of 2023-12-2" in verdict) == is_missing


def test_a_network_that_learnt_quantiles_forecasts_its_own(coin):
    stored(write_suite([coin], small_params(), forecasters=["gru"], loss="pinball"))
    found = coinbench.forecast(coin, "gru:none")
    assert found.table["q05"][0] < found.table["q50"][0] == found.table["forecast"][0] < found.table["q95"][0]
    assert "in pinball loss" in found.verdict
