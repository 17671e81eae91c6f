"""The scripts behind the published tables."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

from helpers import ROOT, market, stored, write_coin, write_suite

BENCHMARKS = ROOT / "benchmarks"


@pytest.fixture
def findings():
    return runpy.run_path(str(BENCHMARKS / "findings" / "tables.py"))


def test_the_page_has_a_filled_place_for_every_table(findings):
    places = list(findings["PLACE"].finditer(findings["PAGE"].read_text(encoding="utf-8")))
    assert sorted(place[2] for place in places) == sorted(findings["TABLES"])
    assert all("|" in place[0] for place in places)


@pytest.mark.slow
def test_a_table_comes_only_from_a_run_of_the_suite_as_it_ships(findings):
    Path("benchmarks").mkdir()
    coin, page = f"../{write_coin('coin', market(days=400)[0])}", "<!-- table: size -->\nold\n<!-- end -->"
    write_suite([coin], name="benchmarks/quantiles.toml", forecasters=["garch", "har"], loss="pinball")
    results = stored("quantiles")
    gain = results.compare("garch", "pinball").leaderboard.set_index("forecaster").loc["har", "gain"]
    assert f"| `har` | {gain:+.2%} | {gain:+.2%} |" in findings["PLACE"].sub(findings["filled"], page)

    findings["results"].cache_clear()
    write_suite([coin], name="benchmarks/quantiles.toml", forecasters=["garch", "har"], loss="pinball", seeds=2)
    assert findings["PLACE"].sub(findings["filled"], page) == page


def test_errors_in_zhaos_units(findings):
    forecasts = pd.DataFrame({"forecast": [130.0, 140.0], "actual": [120.0, 160.0]})
    assert findings["in_scaled_units"](forecasts, pd.Series([100.0, 200.0])) == "0.025000, 0.41667, 0.15000"


def test_both_sides_of_a_speed_comparison_make_the_same_forecasts():
    speed = {name: runpy.run_path(str(BENCHMARKS / "speed" / f"{name}.py")) for name in ("compare", "with_coinbench")}
    darts = runpy.run_path(str(BENCHMARKS / "speed" / "with_darts.py"))
    work = {"prices": speed["compare"]["write_prices"](Path("prices.csv"), 300), "origins": 20}
    work["order"] = {"p": 2, "q": 1}
    ours, theirs = (side["origins"](work)["quality"] for side in (speed["with_coinbench"], darts))
    assert ours == pytest.approx(theirs, abs=1e-4)
    assert ours != 0
