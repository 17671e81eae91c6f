"""How often the default board finds an effect of a known size that is added to the real returns."""

import re
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import markets
from coinbench.base.cell_name import CellName
from coinbench.judge.leaderboard import build_leaderboard
from coinbench.plan.suite import find_suite
from trials import Table, evaluated, on_all_cores, real_bars, share

GAINS = {"ridge": (0.0025, 0.005, 0.01, 0.02), "lstm": (0.005, 0.01, 0.02)}
# As many as `quick` has, which the verdicts are corrected for.
ROWS, PAIRS = 23, 10


def row_in_market(forecaster: str, gain: float, number: int) -> pd.Series:
    """BTC and ETH take turns, and so do a feed of white noise and one with an autocorrelation of 0.9."""
    bars = real_bars(number)
    feed = markets.unrelated(0.9 * (number // 2 % 2))(bars["close"], np.random.default_rng([4, number]))
    with tempfile.TemporaryDirectory() as folder:
        dataset = markets.write_dataset(Path(folder), "coin", markets.with_effect(bars, feed, gain), feed)
        run, [board] = evaluated(find_suite("quick", {"datasets": [dataset], "forecasters": [forecaster], "seeds": 1}))
        others = {
            CellName(f"other {row}", "feed" if row < PAIRS - 1 else "none") for row in range(ROWS - len(board.planned))
        }
        rows = build_leaderboard(run, [replace(board, planned=board.planned | others)], "naive", run.record.loss)
    return rows.set_index("sentiment").loc["feed"]


def table(count: int, only: str = "") -> Table:
    for forecaster, gain in ((forecaster, gain) for forecaster, gains in GAINS.items() for gain in gains):
        if re.search(only, name := f"{forecaster} {gain:.2%}"):
            rows = pd.DataFrame(on_all_cores(name, partial(row_in_market, forecaster, gain), range(count)))
            found = {"`helps`": rows["sentiment_verdict"] == "helps", "`signal`": rows["signal"].astype(bool)}
            found["`better`"] = rows["verdict"] == "better"
            shares = {column: share(own) for column, own in found.items()}
            yield {"Forecaster": forecaster, "True gain": f"{gain:.2%}", "Markets": count, **shares}
