"""Times coinbench beside the scripts that it replaces, as whole processes that take turns: `tox -e speed`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from coinbench.base.console import notice
from coinbench.data.locations import resolve
from coinbench.data.spec import find_dataset
from coinbench.plugins.workers import ENVIRONMENT

Work = dict[str, Any]
HEADER = """\
| Work | Size | Cores | coinbench | The other | Ratio | Ratio without start-up | Skill, ours and theirs |
|---|---|---|---|---|---|---|---|"""

SIZES: dict[str, Work] = {
    "small": {
        "bars": 1500,
        "network": {"window": 14, "hidden": 25, "batch_size": 32, "epochs": 20},
        "head_width": 4,
        "posts": "eth-tweets",
    },
    "large": {
        "bars": 4000,
        "network": {"window": 40, "hidden": 64, "batch_size": 32, "epochs": 10},
        "head_width": 16,
        "posts": "btc-tweets",
    },
}
PAPER_SIZE = {"layers": 6, "heads": 8, "window": 240, "batch_size": 32, "epochs": 2}
# Small enough to be trained to the end with dropout too, which shows what leaving it out does to the error.
TRAINABLE_SIZE = {"layers": 2, "heads": 4, "window": 12, "batch_size": 32, "epochs": 8}


@dataclass(frozen=True)
class Row:
    title: str
    rival: str
    work: Work
    cores: tuple[str, ...] = ("one",)
    is_one_step: bool = False
    """Whether the work is so short that the time of its process says nothing."""


def rows(size: Work) -> dict[str, Row]:
    both, width = ("all", "one"), {"head_width": size["head_width"]}
    grid = {"kind": "study", "forecasters": ["arima", "lstm", "gru"], "trials": 3, "seeds": 2}
    seeds = {"kind": "study", "forecasters": ["lstm", "gru"], "trials": 0, "seeds": 5}
    step = {"kind": "steps", "transformer": PAPER_SIZE | width, "examples": 64, "checked": 32, "seeds": 1}
    trained = {"kind": "steps", "transformer": TRAINABLE_SIZE | width, "examples": 896, "checked": 550, "seeds": 3}
    origins = {"kind": "origins", "origins": 600, "order": {"p": 2, "q": 1}}
    return {
        "grid": Row("Tuned ARIMA, LSTM and GRU", "with_darts.py", grid, both),
        "budget": Row("The same, 8 trials and 3 seeds", "with_darts.py", grid | {"trials": 8, "seeds": 3}, both),
        "seeds": Row("LSTM and GRU, 5 seeds", "with_darts.py", seeds, both),
        "lstm": Row("LSTM fit and backtest", "with_darts.py", {"kind": "fit", "forecaster": "lstm"}),
        "gru": Row("GRU fit and backtest", "with_darts.py", {"kind": "fit", "forecaster": "gru"}),
        "step": Row("Transformer step, paper's size", "with_torch.py", step, is_one_step=True),
        "kernel": Row("The same, neither with dropout", "with_torch.py", step | {"dropout": 0.0}, is_one_step=True),
        "trained": Row("Transformer step, trained to the end", "with_torch.py", trained, is_one_step=True),
        "arima": Row("ARIMA at 600 origins", "with_darts.py", origins, is_one_step=True),
        "tweets": Row("Scoring tweets", "with_a_loop.py", {"kind": "tweets"}, both),
    }


def write_prices(path: Path, bars: int) -> str:
    """Returns that follow the last two, so that a model that learns less has a larger error."""
    returns = lfilter([0.01], [1, -0.6, 0.3], np.random.default_rng(bars).standard_normal(bars))
    days = pd.date_range("2000-01-01", periods=bars, name="time")
    pd.DataFrame({"close": 100 * np.exp(returns.cumsum())}, days).to_csv(path)
    return str(path)


def write_tweets(path: Path, dataset: str) -> str:
    files = resolve(find_dataset(dataset).spec.sentiment["vader"].posts, Path(find_dataset(dataset).folder))
    path.write_bytes(b"".join(line + b"\n" for file in files for line in file.read_bytes().splitlines() if line))
    return str(path)


def measure(script: str, work: Work, cores: str) -> dict[str, float]:
    """One process, with an empty store and cache. Compiled code, Python's and Numba's, stays from earlier ones."""
    chosen = sorted(os.sched_getaffinity(0))[: 1 if cores == "one" else None]
    with tempfile.TemporaryDirectory() as folder:
        environment = {key: value for key, value in os.environ.items() if key != "MLFLOW_TRACKING_URI"}
        environment |= {"COINBENCH_STORE": f"{folder}/store", "COINBENCH_CACHE": f"{folder}/cache"}
        environment |= {"MLFLOW_DISABLE_TELEMETRY": "true", "CUDA_VISIBLE_DEVICES": ""}
        started = time.perf_counter()
        process = subprocess.run(
            [sys.executable, Path(__file__).resolve().with_name(script), json.dumps(work)],
            cwd=folder,
            env=environment | (ENVIRONMENT if cores == "one" else {}),
            preexec_fn=lambda: os.sched_setaffinity(0, chosen),
            capture_output=True,
            text=True,
        )
        elapsed = time.perf_counter() - started
    if process.returncode:
        sys.exit(f"{script} failed:\n{process.stderr}")
    return {"process": elapsed, "seconds": np.nan} | json.loads(process.stdout.splitlines()[-1])


def compare(row: Row, work: Work, cores: str, repeats: int) -> Iterator[str]:
    turns = [[measure(script, work, cores) for script in ("with_coinbench.py", row.rival)] for _ in range(repeats)]
    notice(f"{row.title}: {turns}")
    ours, theirs = (pd.DataFrame(side).median() for side in zip(*turns, strict=True))
    shown, ratios = "seconds" if row.is_one_step else "process", theirs / ours
    yield from (f"{side[shown]:.3g} s" for side in (ours, theirs))
    yield f"**{ratios[shown]:,.1f}x**"
    yield "" if row.is_one_step or np.isnan(ratios["seconds"]) else f"{ratios['seconds']:.1f}x"
    yield f"{ours['quality']:.2%}, {theirs['quality']:.2%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=(names := list(rows(SIZES["small"]))), default=names)
    parser.add_argument("--sizes", nargs="+", choices=list(SIZES), default=list(SIZES))
    parser.add_argument("--cores", nargs="+", choices=["all", "one"], default=["all", "one"])
    parser.add_argument("--repeats", type=int, default=3, help="turns for each side, of which the median counts")
    parser.add_argument("--with", type=json.loads, default={}, dest="own", help='JSON such as {"bars": 9000}')
    chosen = parser.parse_args()

    print(HEADER)
    with tempfile.TemporaryDirectory() as folder:
        for name, label in ((name, label) for name in chosen.rows for label in chosen.sizes):
            size = SIZES[label] | chosen.own
            row, work = rows(size)[name], size | {"prices": write_prices(Path(folder, "prices.csv"), size["bars"])}
            if name == "tweets":
                work["tweets"] = write_tweets(Path(folder, "tweets.jsonl"), size["posts"])
            for cores in (cores for cores in row.cores if cores in chosen.cores):
                cells = compare(row, work | row.work | chosen.own, cores, chosen.repeats)
                print("| " + " | ".join([row.title, label + "*" * bool(chosen.own), cores, *cells]) + " |", flush=True)


if __name__ == "__main__":
    main()
