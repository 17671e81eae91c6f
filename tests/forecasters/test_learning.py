import numpy as np
import pandas as pd
import pytest

from coinbench.plugins import registry
from helpers import evaluate_suite, market, skill, write_coin, write_suite

pytestmark = pytest.mark.slow


def test_every_cell_with_sentiment_finds_a_planted_effect_at_any_price():
    dear = write_coin("dear", *market(days=1500, correlation=0.8, price=60_000, seed=11))
    cheap = write_coin("cheap", *market(days=1500, correlation=0.8, price=0.000003, seed=12))
    users = [name for name, forecaster in registry.forecasters().items() if forecaster.uses_sentiment != "never"]

    results = evaluate_suite(write_suite([dear, cheap], {"emd-lstm": {"span": 32}}, forecasters=users))

    skills = {key: skill(result) for key, result in results.items()}
    assert sum(key[2] == "mood" for key in skills) == 2 * len(users)
    assert {key: value for key, value in skills.items() if key[2] == "mood" and value < 0.15} == {}
    assert {key: value for key, value in skills.items() if key[2] == "none" and abs(value) > 0.03} == {}


@pytest.mark.parametrize("name", ["ridge", "arima", "gru", "lstm", "stacked-lstm", "emd-lstm", "transformer"])
def test_learns_a_sine_wave_at_every_step(name):
    bars, _ = market(days=500, volatility=0.002)
    wave = bars[["close"]].mul(np.exp(0.1 * np.sin(np.arange(500) / 2)), axis=0)
    params = {"emd-lstm": {"span": 32}, "arima": {"p": 3}, "ridge": {"alpha": 10}}
    result = evaluate_suite(write_suite([write_coin("wave", wave)], params, forecasters=[name], horizon=3))
    assert min(skill(result["wave", name, "none"], step=step) for step in (1, 2, 3)) > 0.5


@pytest.mark.parametrize("name", ["lstm", "emd-lstm"])
def test_price_levels_can_be_the_target(name):
    days = pd.date_range("2020-01-01", periods=500)
    wave = pd.DataFrame({"close": 100 + 20 * np.sin(np.arange(500) / 2)}, days)
    params = {name: {"target": "price", "learning_rate": 0.02, **({"span": 32} if name == "emd-lstm" else {})}}
    result = evaluate_suite(write_suite([write_coin("wave", wave)], params, forecasters=[name]))
    assert skill(result["wave", name, "none"]) > 0.5


def test_transfer_without_fine_tuning_knows_only_what_the_source_taught():
    taught = write_coin("taught", *market(days=900, correlation=0.8, seed=1))
    opposite = write_coin("opposite", *market(days=900, correlation=-0.8, seed=2))
    params = {
        label: {"forecaster": "transfer-transformer", "source": taught, "fine_tune": label == "tuned"}
        for label in ("tuned", "unchanged")
    }
    results = evaluate_suite(write_suite([opposite], params, forecasters=list(params)))
    assert skill(results["opposite", "unchanged", "mood"]) < -0.15
    assert skill(results["opposite", "tuned", "mood"]) > 0.15
