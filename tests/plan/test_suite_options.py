"""Expected leaks, negative delays, refits by time, and running part of a suite."""

from pathlib import Path

import pandas as pd
import pytest

from coinbench import InputError
from coinbench.base import settings
from coinbench.plan.suite import find_suite
from helpers import InlineExecutor, cli, evaluate_suite, market, plan, skill, stored, write_coin, write_suite

PAPERS_EMD = {"forecaster": "emd-lstm", "decompose": "whole", "epochs": 1}


def early_coin(name="coin", delay="-1d", **simulation):
    """Its score for a day is that day's own return, so a day early it is the answer."""
    bars, _ = market(**simulation)
    path = Path(write_coin(name, bars, bars[["close"]].pct_change().fillna(0).rename(columns={"close": "score"})))
    path.write_text(f'{path.read_text()}delay = "{delay}"\n')
    return path.name


def test_a_negative_delay_is_leaked_though_the_audit_sees_nothing():
    ensemble = {"both": {"forecaster": "ensemble", "members": ["ridge", "naive"]}, "ridge": {"alpha": 0.1}}
    results = evaluate_suite(write_suite([early_coin()], ensemble, forecasters=["both"]))
    early = results["coin", "ridge", "mood"]
    assert skill(early) > 0.8
    assert "negative delay" in early.reason
    assert {key[1:] for key, own in results.items() if own.status == "leaked"} == {("ridge", "mood"), ("both", "mood")}


def test_a_negative_delay_in_the_source_coin_is_leaked_too():
    coins = [early_coin("early"), early_coin("honest", "0h", seed=1)]
    cells = plan(write_suite(coins, forecasters=["transformer", "transfer-transformer"]))
    assert "in early" in cells["honest", "transfer-transformer", "mood"].look_ahead
    assert cells["honest", "transformer", "mood"].look_ahead is None


def test_the_zhao_delay_joins_a_days_score_to_that_days_own_bars(real_data):
    cells = plan("zhao2022")
    same_day, honest = (cells["btc-zhao", "lstm", name].history.sentiment for name in ("same-day", "twitter"))
    pd.testing.assert_frame_equal(same_day["2020":"2020"], honest.resample("1D").transform("last")["2020":"2020"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expected", "faults"),
    [
        ([], {"paper:none", "paper:mood", "ridge:mood"}),
        (["paper"], {"ridge:mood"}),
        (["*:mood"], {"paper:none"}),
        (["paper:none", "ridge:mood"], {"paper:mood"}),
    ],
)
def test_an_expected_leak_is_no_fault_and_still_unranked(expected, faults):
    suite = write_suite([early_coin()], {"paper": PAPERS_EMD}, forecasters=["ridge", "paper"], expected_leaks=expected)
    results = stored(suite)
    assert set(results.faults["forecaster"] + ":" + results.faults["sentiment"]) == faults
    leaked = results.leaderboard.query("status == 'leaked'")
    assert len(leaked) == 3
    assert leaked[["rank", "verdict"]].isna().all(axis=None)


@pytest.mark.slow
def test_the_exit_status_is_0_only_where_the_leak_is_expected():
    coin = early_coin()
    assert cli("run", write_suite([coin], forecasters=["ridge"])).returncode == 1
    run = cli("run", write_suite([coin], forecasters=["ridge"], expected_leaks=["*:mood"]))
    assert run.returncode == 0
    assert "as the suite expects" in " ".join(run.stdout.split())


@pytest.mark.parametrize(("row", "message"), [("rigde", "did you mean 'ridge'"), ("*:mod", "did you mean 'mood'")])
def test_a_misspelt_expected_leak_is_refused(row, message):
    with pytest.raises(InputError, match=f"suite.toml: expected_leaks: .*{message}"):
        find_suite(write_suite([early_coin()], expected_leaks=[row]), {})


@pytest.mark.parametrize(("period", "fits"), [(10, 4), ("10", 4), ("10d", 4), ("2w", 3), ("1mo", 2), (10.0, 4)])
def test_refits_are_counted_in_bars_or_in_time(period, fits):
    executor = InlineExecutor()
    evaluate_suite(write_suite([write_coin("coin", market()[0])], forecasters=["naive"], refit_every=period), executor)
    assert len(executor.ran) == fits


@pytest.mark.parametrize("period", [-1, "-1", "0d", "-3d", 1.5, True, "often"])
def test_a_bad_refit_period_is_refused(period):
    with pytest.raises(InputError, match="refit_every: should be"):
        find_suite(write_suite(["btc-daily"], refit_every=period), {})


def test_minutes_that_were_meant_as_months_are_refused():
    with pytest.raises(InputError, match="3m is shorter than a bar of 1d"):
        plan(write_suite([write_coin("coin", market()[0])], refit_every="3m"))


def test_datasets_can_be_overridden_from_the_working_folder():
    suite = find_suite("zhao2022", {"datasets": ["eth-3h", write_coin("coin", market()[0])]})
    assert [dataset.name for dataset in suite.datasets] == ["eth-3h", "coin"]
    assert suite.forecasters["lstm"].fixed["window"] == 240


@pytest.mark.parametrize("name", settings.named_files("benchmarks"))
def test_every_suite_that_ships_is_valid(name):
    assert find_suite(name, {}).spec.description
