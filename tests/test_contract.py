"""What every registered forecaster must do. A new one is covered without a new test."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from coinbench import registry
from coinbench.parameters import checked_params
from helpers import evaluate_suite, history, market, small_params, write_coin, write_suite

pytestmark = pytest.mark.parametrize("name", registry.forecasters())


def own_results(name, coin, **keys):
    datasets = [write_coin("coin", *coin), write_coin("other", *market(days=120, seed=9))]
    results = evaluate_suite(write_suite(datasets, small_params(), forecasters=[name], **keys))
    return {key[2]: result for key, result in results.items() if key[:2] == ("coin", name)}


def fitted(name, past, horizon):
    forecaster = registry.forecasters()[name]
    if forecaster.members:
        pytest.skip("the engine averages its members")
    model = forecaster(**small_params()[name])
    model.fit(past, horizon)
    return model


def seen_by(name, whole):
    return replace(whole, sentiment=None) if registry.forecasters()[name].uses_sentiment == "never" else whole


def test_passes_the_audit_on_data_with_gaps_and_repeats_itself(name):
    bars, scores = market(days=120)
    coin = bars.drop(bars.index[[30, 31, 105]]), scores.drop(scores.index[[*range(40, 50), *range(106, 113)]])
    first, second = (own_results(name, coin, horizon=3) for _ in range(2))

    declared = registry.forecasters()[name].uses_sentiment
    assert set(first) == {"never": {"none"}, "optional": {"none", "mood"}, "required": {"mood"}}[declared]
    for sentiment, result in first.items():
        assert (result.status, result.reason) == ("ok", None)
        assert set(result.forecasts["horizon"]) == {1, 2, 3}
        assert np.abs(np.log(result.forecasts["forecast"] / result.forecasts["origin_close"])).max() < 0.5
        pd.testing.assert_frame_equal(result.forecasts, second[sentiment].forecasts, check_exact=True)
    if declared == "optional":
        assert not first["none"].forecasts.equals(first["mood"].forecasts)


def test_copes_with_closes_only_and_a_price_that_never_moves(name):
    bars, scores = market(days=120)
    for result in own_results(name, (bars[["close"]] * 0 + 2.5, scores * 0), trials=1).values():
        assert (result.status, result.reason) == ("ok", None)
        np.testing.assert_allclose(result.forecasts["forecast"], 2.5, rtol=0.05)


def test_one_forecast_equals_the_batched_one_and_inputs_stay_unchanged(name):
    whole, other = seen_by(name, history(days=120)), seen_by(name, history(days=90, seed=9))
    before = whole.copy()
    model = fitted(name, replace(whole.head(90), source=other), horizon=2)
    origins = np.array([89, 100, 119])

    one_by_one = [model.predict(whole.head(origin + 1), 2) for origin in origins]

    np.testing.assert_allclose(model.predict_many(whole, origins, 2), one_by_one, rtol=1e-6)
    pd.testing.assert_frame_equal(whole.bars, before.bars)
    assert whole.sentiment is None or whole.sentiment.equals(before.sentiment)


def test_fits_on_as_few_bars_as_it_declares(name):
    needed = max(2, registry.forecasters()[name](**small_params()[name]).min_bars(4))
    past = seen_by(name, history(days=needed))
    forecast = fitted(name, replace(past, source=past), horizon=4).predict(past, 4)
    assert forecast.shape == (4,)
    assert (forecast > 0).all()


def test_its_search_space_holds_its_defaults_and_only_valid_values(name):
    forecaster = registry.forecasters()[name]
    defaults = checked_params(forecaster, {})
    assert forecaster.__doc__
    for parameter, values in forecaster.search_space.items():
        if hasattr(values, "choices"):
            assert defaults[parameter] in values.choices
        else:
            assert values.low <= defaults[parameter] <= values.high
        for value in getattr(values, "choices", None) or (values.low, values.high):
            assert checked_params(forecaster, {parameter: value})[parameter] == value
