import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coinbench import Features, future_returns
from coinbench.plugins.history import PRICE_COLUMNS
from coinbench_forecasters.arima import Arima
from coinbench_forecasters.emd.band_cache import trailing_bands
from coinbench_forecasters.emd.bands import frequency_bands
from coinbench_forecasters.recurrent import Lstm
from coinbench_forecasters.transformer import Transformer
from helpers import evaluate_suite, history, market, skill, write_coin, write_suite


@pytest.mark.parametrize("order", [(1, 1, 0), (2, 1, 2), (0, 1, 0), (1, 0, 1), (1, 2, 1)])
@pytest.mark.parametrize("with_sentiment", [False, True])
def test_arimas_single_pass_equals_darts_forecast_from_each_origin(order, with_sentiment):
    from darts import TimeSeries

    whole = history(correlation=0.5) if with_sentiment else replace(history(), sentiment=None)
    model = Arima(**dict(zip("pdq", order, strict=True)))
    model.fit(whole.head(150), 3)
    origins = np.array([149, 170, 199])

    for origin, fast in zip(origins, model.predict_many(whole, origins, 3), strict=True):
        known = whole.head(origin + 1)
        covariates = TimeSeries.from_values(model.regressors(known, 3)) if with_sentiment else None
        levels = model.models[3].predict(3, TimeSeries.from_values(model.levels(known)), future_covariates=covariates)
        plain = model.first_close * np.exp(levels.values().ravel() * model.features.return_scale)
        steps = slice(2 if with_sentiment else 0, None)
        np.testing.assert_allclose(fast[steps], plain[steps], rtol=1e-9)


@pytest.mark.slow
def test_a_longer_horizon_does_not_blind_arimax_to_the_next_bar():
    suite = write_suite([write_coin("coin", *market(days=400, correlation=0.8))], forecasters=["arima"], horizon=3)
    assert skill(evaluate_suite(suite)["coin", "arima", "mood"], step=1) > 0.25


@pytest.mark.slow
def test_sentiment_that_mirrors_the_same_days_return_gives_no_skill():
    bars, _ = market(days=1000)
    mirror = np.log(bars[["close"]]).diff().fillna(0).rename(columns={"close": "score"})
    results = evaluate_suite(write_suite([write_coin("coin", bars, mirror)], forecasters=["arima", "ridge"]))
    assert max(skill(result) for result in results.values()) < 0.02


@given(seed=st.integers(0, 1000), length=st.integers(1, 128), scale=st.sampled_from([1e-9, 1e6]))
def test_bands_add_up_to_the_series_whatever_its_scale(seed, length, scale):
    series = np.random.default_rng(seed).normal(size=length).cumsum()
    bands = frequency_bands(series)
    assert bands.shape == (3, length)
    np.testing.assert_allclose(bands.sum(axis=0), series - series.mean(), atol=1e-9)
    np.testing.assert_allclose(frequency_bands(series * scale) / scale, bands, atol=1e-6)


def test_a_trend_lands_in_the_low_band_however_few_modes_there_are():
    time = np.arange(128.0)
    high, _, low = frequency_bands(np.sin(time) + time / 10)
    assert np.corrcoef(high, np.sin(time))[0, 1] > 0.95
    assert np.corrcoef(low, time)[0, 1] > 0.99
    assert not frequency_bands(np.ones(64)).any()


@given(first=st.integers(1, 70), count=st.integers(1, 80), span=st.sampled_from([16, 40]))
def test_bands_from_the_shared_cache_equal_fresh_ones(first, count, span):
    series, ends = np.random.default_rng(0).normal(size=150).cumsum(), range(first, first + count)
    found = dict(trailing_bands(series, span, ends))
    assert sorted(found) == list(ends)
    for end in ends:
        np.testing.assert_array_equal(found[end], frequency_bands(series[max(0, end - span) : end]))


def test_another_process_need_not_decompose_the_same_windows_again(monkeypatch):
    series = np.random.default_rng(1).normal(size=100).cumsum()
    first = dict(trailing_bands(series, 16, range(32, 96)))
    monkeypatch.setattr("coinbench_forecasters.emd.bands.frequency_bands", None)
    np.testing.assert_equal(dict(trailing_bands(series, 16, range(32, 96))), first)


def test_windows_are_not_all_copied_into_memory():
    whole, model = history(days=5000), Lstm(window=500, hidden=2, epochs=1, batch_size=32)
    Lstm(window=2, epochs=1).fit(whole.head(50), 1)
    tracemalloc.start()
    model.fit(whole, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * model.inputs(whole, 0, len(whole)).astype(np.float32).nbytes


def test_missing_sentiment_is_flagged_and_not_taken_for_neutral():
    whole = history()
    whole.sentiment.iloc[50:60] = np.nan
    rows = Features(whole.head(100))(whole)
    assert rows[50:60, 1:].tolist() == [[0, 1]] * 10
    assert not rows[60:, 2].any()


def test_a_filled_bar_is_no_training_target():
    whole = history()
    whole.observed.iloc[10] = False
    unknown = np.argwhere(np.isnan(future_returns(whole, 2))).tolist()
    assert unknown == [[8, 1], [9, 0], [198, 1], [199, 0], [199, 1]]


def test_early_stopping_ends_with_the_best_epochs_weights():
    past = history(days=400)
    stopped = Lstm(epochs=200, patience=3, learning_rate=0.02)
    stopped.fit(past, 1)
    curve = stopped.monitor.curves["validation_loss"]
    best_epochs = int(np.argmin(curve)) + 1
    cut_short = Lstm(epochs=best_epochs, patience=3, learning_rate=0.02)
    cut_short.fit(past, 1)

    assert len(curve) == best_epochs + 3
    assert stopped.predict(past, 1) == cut_short.predict(past, 1)


def test_no_patience_trains_for_every_epoch():
    model = Lstm(epochs=7, patience=0)
    model.fit(history(), 1)
    assert {name: len(curve) for name, curve in model.monitor.curves.items()} == {"train_loss": 7}


@pytest.mark.slow
def test_the_transformer_learns_at_the_papers_size():
    past = history(days=330, volatility=0.002)
    past.bars[PRICE_COLUMNS] = past.bars[PRICE_COLUMNS].mul(np.exp(0.01 * np.arange(330)), axis=0)
    model = Transformer(
        layers=6, heads=8, head_width=4, window=240, epochs=3, batch_size=8, patience=0, learning_rate=0.005
    )
    model.fit(past, 1)
    # An untrained network forecasts no change.
    assert np.log(model.predict(past, 1)[0] / past.bars["close"].iloc[-1]) == pytest.approx(0.01, rel=0.2)


def test_a_network_trains_on_cuda_where_there_is_one():
    import torch

    if not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    model = Lstm(epochs=1)
    model.fit(history(), 1)
    model.predict(history(), 1)
    assert {parameter.device.type for parameter in model.network.parameters()} == {"cuda"}
