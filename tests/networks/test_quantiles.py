"""Any network learns quantiles through the shared loop."""

import numpy as np
import pandas as pd
import pytest

from coinbench import NetworkForecaster, register
from coinbench.plugins import registry
from helpers import evaluate_suite, market, small_params, stored, write_coin, write_suite

pytestmark = pytest.mark.slow


def calm_weekends():
    bars = market(days=1200)[0]
    sizes = np.where(bars.index.day_of_week >= 5, 0.2, 1.0)
    return write_coin(
        "coin", pd.DataFrame({"close": np.exp((sizes * np.log(bars["close"]).diff().fillna(0)).cumsum())})
    )


@pytest.mark.parametrize("name", ["lstm", "gru", "transformer", "plugin"])
def test_a_network_learns_the_size_from_the_calendar_with_no_code_of_its_own(name):
    @register("plugin")
    class Plugin(NetworkForecaster):
        window: int = 2

        def build(self, inputs, horizon):
            from torch import nn

            return nn.Sequential(nn.Flatten(), nn.Linear(self.window * inputs, horizon))

    results = stored(write_suite([calm_weekends()], forecasters=[name], loss="pinball", horizon=2))
    row = results.leaderboard.query("horizon == 1").set_index("forecaster").loc[name]
    assert (row.status, row.loss, row["rank"], row.verdict) == ("ok", "pinball", 1, "better")
    assert 0.84 < row.coverage < 0.96
    own = results.predictions.query("forecaster == @name and horizon == 1")
    widths = np.log(own["q95"] / own["q05"]).groupby(own["target"].dt.day_of_week >= 5).mean()
    assert widths[True] < widths[False] / 2


def test_every_built_in_network_gives_ordered_quantiles_without_look_ahead_and_ensembles_average_them():
    coins = [write_coin(f"coin{seed}", *market(seed=seed)) for seed in (0, 1)]
    names = [name for name, cls in registry.forecasters().items() if issubclass(cls, NetworkForecaster)]
    params = small_params() | {
        "levels": {"forecaster": "lstm", "target": "price", "epochs": 20, "learning_rate": 0.02},
        "bands": {"forecaster": "emd-lstm", "training": "separate", "span": 16, "epochs": 1},
    }
    params["transfer-transformer"]["source"] = coins[1]
    suite = write_suite(
        coins[:1], params, forecasters=[*names, "levels", "bands", "ensemble"], loss="pinball", horizon=2
    )
    results = {key[1:]: own for key, own in evaluate_suite(suite).items() if key[1] != "naive"}

    assert {key: own.reason for key, own in results.items() if own.status != "ok"} == {}
    quantiles = {key: own.period("test").filter(regex=r"^q\d").to_numpy() for key, own in results.items()}
    assert all(own.shape[1] == 11 and (np.diff(own) > 0).all() for own in quantiles.values())
    np.testing.assert_allclose(
        quantiles["ensemble", "mood"], (quantiles["emd-lstm", "none"] + quantiles["sslstm", "mood"]) / 2
    )


def test_a_run_on_the_point_forecast_still_answers_on_the_size():
    sentence = stored(write_suite([calm_weekends()], forecasters=["har", "ridge"])).findings[-1]
    assert sentence.startswith("The size of the move can be forecast: the quantiles of har beat naive's")
    steady = write_coin("steady", market(days=600)[0])
    assert "har do not beat naive's: any gain" in stored(write_suite([steady], forecasters=["har"])).findings[-1]
