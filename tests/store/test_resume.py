import errno
import json
import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest

import coinbench
from coinbench import InputError
from coinbench.base import atomic
from coinbench.store.folder import Store
from coinbench.track.tracker import sync
from helpers import FIXTURES, cli, market, mlflow_runs, plan, running, wait_until, write_coin, write_plugin, write_suite

FIXTURE = FIXTURES / "format-1"

# Writes a line for each fit, so that a test can see what was computed.
NOISY = """
size: float = 0.01
search_space = {"size": FloatDistribution(0.001, 0.02)}

def fit(self, history, horizon):
    import time
    time.sleep(PAUSE)
    with open("fits.log", "a") as log:
        log.write(f"NAME:{self.seed} ")

def predict_many(self, history, origins, horizon):
    noise = np.random.default_rng([self.seed, origins[0]]).normal(0, self.size)
    return history.bars[["close"]].to_numpy()[origins] * (1 + noise)
"""


def noisy(name, pause=0):
    return write_plugin(name, NOISY.replace("NAME", name).replace("PAUSE", str(pause)))


def fits(suite, **options):
    Path("fits.log").write_text("")
    coinbench.run(suite, **options)
    return sorted(Path("fits.log").read_text().split())


@pytest.fixture
def suite():
    noisy("a"), noisy("b")
    return write_suite([write_coin("coin", *market())], forecasters=["a"], trials=2)


@pytest.mark.slow
def test_only_what_is_missing_or_changed_is_computed(suite):
    assert fits(suite) == ["a:0"] * 3
    assert fits(suite) == []
    assert fits(suite, seeds=2) == ["a:1"]
    assert fits(suite, forecasters="a,b") == ["b:0"] * 3
    noisy("b").write_text(noisy("b").read_text() + "# edited\n")
    assert fits(suite, forecasters="a,b") == ["b:0"] * 3
    assert fits(suite, force=True) == ["a:0"] * 3
    assert sorted(run.data.tags["forecaster"] for run in mlflow_runs(condition="tags.current = 'true'")[1]) == [
        "a",
        "b",
        "naive",
    ]


@pytest.mark.slow
def test_what_force_discards_never_comes_back(suite):
    write_plugin("reads", "def predict(self, history, horizon):\n    return [float(open('price.txt').read())]")
    for price, force in (("1", False), ("unreadable", True), ("2", False)):
        Path("price.txt").write_text(price)
        results = coinbench.run(suite, forecasters="reads", force=force)
    assert results.predictions["forecast"].iloc[-1] == 2


@pytest.mark.slow
def test_a_row_on_sentiment_that_has_changed_is_no_longer_current(suite):
    coinbench.run(suite, forecasters="ridge")
    write_coin("coin", market()[0], market(seed=1)[1])
    coinbench.run(suite, forecasters=[])
    assert {run.data.tags["sentiment"] for run in mlflow_runs(condition="tags.current = 'true'")[1]} == {"none"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("importing", "file"),
    [
        ("import shared_parts", "forecasters/shared_parts.py"),
        ("import importlib; importlib.import_module('shared_parts')", "forecasters/shared_parts.py"),
        ("def later():\n    from library.parts import SIZE", "library/parts.py"),
    ],
)
def test_a_result_is_keyed_by_the_datas_content_and_by_the_code_that_it_builds_on(suite, importing, file, monkeypatch):
    def data_and_code_key():
        return plan(suite)["coin", "a", "none"].data_and_code_key

    Path(file).parent.mkdir(exist_ok=True)
    monkeypatch.syspath_prepend(Path.cwd())
    noisy("a").write_text(f"{importing}\n" + noisy("a").read_text())
    Path(file).write_text("SIZE = 1")
    first, (bars, scores) = data_and_code_key(), market()
    write_coin("coin", bars[::-1], scores * 2)
    assert data_and_code_key() == first
    Path(file).write_text("SIZE = 2")
    assert (second := data_and_code_key()) != first
    write_coin("coin", bars.assign(volume=1.0), scores)
    assert data_and_code_key() not in (first, second)


@pytest.mark.slow
def test_a_class_from_a_function_is_never_taken_from_the_store(suite):
    def constant(value):
        return type("Constant", (coinbench.Forecaster,), {"predict": lambda *_: [value]})

    runs = (coinbench.run(suite, forecasters=[constant(value)], trials=0) for value in (1.0, 2.0))
    assert [run.predictions["forecast"].iloc[-1] for run in runs] == [1, 2]


@pytest.mark.slow
def test_a_failed_cell_is_tried_again_and_so_is_its_ensemble(suite):
    write_plugin("needy", "def predict(self, history, horizon):\n    return [float(open('price.txt').read())]")
    suite = write_suite(["coin.toml"], {"ensemble": {"members": ["a", "needy"]}}, forecasters=["ensemble"])
    assert list(coinbench.run(suite).leaderboard["status"]).count("failed") == 3
    Path("price.txt").write_text("5")
    assert fits(suite) == []
    assert set(coinbench.load().leaderboard["status"]) == {"ok"}


@pytest.mark.slow
def test_a_forecaster_that_exits_crashes_or_hangs_fails_alone(suite):
    faults = {
        "exits": "print(subprocess.Popen(['sleep', '99']).pid, file=open('child', 'w'), flush=True); os._exit(3)",
        "segfaults": "ctypes.string_at(0)",
        "hangs": "time.sleep(999)",
    }
    faults |= {"is-killed": "os.kill(os.getpid(), 9)", "wants-too-much": "np.ones(2**50)"}
    for name, fault in faults.items():
        write_plugin(name, f"def fit(self, history, horizon):\n    import ctypes, os, subprocess, time\n    {fault}")

    board = coinbench.run(suite, forecasters=[*faults, "a"], time_limit="10s").leaderboard.set_index("forecaster")

    assert board.loc[["a", "naive"], "status"].tolist() == ["ok", "ok"]
    wait_until(
        lambda: not any(p.pid == int(Path("child").read_text()) and is_alive(p) for p in psutil.process_iter()), 5
    )
    causes = ["EXIT(3)", "SIGSEGV", "time limit of 10 s", "as when memory runs out", "MemoryError"]
    assert [cause in board.loc[name, "reason"] for name, cause in zip(faults, causes, strict=True)] == [True] * 5


@pytest.mark.slow
def test_a_run_that_is_killed_again_and_again_ends_as_an_undisturbed_one():
    """COINBENCH_TEST_KILLS=20 makes it a longer trial."""
    kills, chance = int(os.environ.get("COINBENCH_TEST_KILLS", 3)), random.Random(0)
    noisy("a", pause=0.05)
    labels = {f"a{number}": {"forecaster": "a", "size": 0.001 * number} for number in range(1, 2 * kills)}
    suite = write_suite(
        [write_coin("coin", *market())], labels, forecasters=["a", *labels], trials=3, seeds=2, refit_every=10
    )
    started = time.monotonic()
    assert cli("run", suite, "--store", "undisturbed").returncode == 0
    longest = min(time.monotonic() - started, 7)

    for _ in range(kills):
        with running("coinbench", "run", suite, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
            time.sleep(chance.uniform(1, longest))
            workers = psutil.Process(process.pid).children(recursive=True)
            process.kill()
            wait_until(lambda workers=workers: not any(map(is_alive, workers)), 20)
    results = coinbench.run(suite)

    pd.testing.assert_frame_equal(
        results.predictions, coinbench.load(store="undisturbed").predictions, check_exact=True
    )
    runs = mlflow_runs()[1]
    assert sorted(run.data.tags["forecaster"] for run in runs) == sorted(results.leaderboard["forecaster"])
    assert {run.info.status for run in runs} == {"FINISHED"}


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
def test_a_second_run_on_one_store_waits_for_the_first(suite):
    first = Store(Path("mlflow").resolve()).writing()
    first.__enter__()
    with running("coinbench", "run", suite, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL) as second:
        assert any("Another run is using" in line for line in second.stderr)
        first.__exit__(None, None, None)
        second.communicate(timeout=120)
    assert second.returncode == 0


@pytest.mark.slow
def test_damaged_files_are_named_and_the_next_run_repairs_them(suite):
    expected = coinbench.run(suite).predictions
    for path in [*Path("mlflow/results/cells").iterdir(), *sorted(Path("mlflow/results/tasks").iterdir())[::2]]:
        path.write_bytes(path.read_bytes()[:100])
    Path("mlflow/results/runs/99999999.json").write_text("{")
    coinbench.load().run.unlogged_mark.touch()

    with pytest.raises(
        InputError, match=r"\.parquet: this stored result is damaged; `coinbench run suite.toml` repairs"
    ):
        _ = coinbench.load().predictions
    pd.testing.assert_frame_equal(coinbench.run(suite).predictions, expected)


@pytest.mark.slow
@pytest.mark.parametrize("fault", [errno.ENOSPC, errno.EROFS])
def test_a_store_that_cannot_be_written_says_so_and_keeps_what_it_has(suite, fault, monkeypatch):
    expected = coinbench.run(suite).predictions
    files = set(Path("mlflow/results").rglob("*"))

    def refuse(_descriptor):
        raise OSError(fault, os.strerror(fault))

    with monkeypatch.context() as patch:
        patch.setattr(atomic.os, "fsync", refuse)
        with pytest.raises(InputError, match=f"cannot write to the store: {os.strerror(fault)}"):
            coinbench.run(suite, seeds=2)
    assert set(Path("mlflow/results").rglob("*")) == files
    pd.testing.assert_frame_equal(coinbench.load().predictions, expected)


@pytest.mark.slow
def test_a_deleted_experiment_or_run_is_repaired_and_a_copied_store_stands_alone(suite):
    coinbench.run(suite)
    client, runs = mlflow_runs()
    client.delete_experiment(runs[0].info.experiment_id)
    coinbench.run(suite)
    client.delete_run(runs[0].info.run_id)
    shutil.copytree("mlflow", "copy")
    shutil.rmtree("mlflow")

    assert sync(coinbench.load(store="copy").run)

    client, runs = mlflow_runs("copy")
    assert len(runs) == 2
    assert all(Path(client.download_artifacts(run.info.run_id, "forecasts.csv")).is_file() for run in runs)
    assert not Path("mlflow").exists()


@pytest.mark.slow
def test_a_store_of_format_1_opens_whole_and_its_mlflow_runs_are_rebuilt():
    shutil.copytree(FIXTURE / "results", "mlflow/results")

    assert cli("sync").returncode == 0

    results, expected = coinbench.load(), pd.read_csv(FIXTURE / "leaderboard.csv")
    rows = results.leaderboard
    # Quantiles from past errors are worked out when a store is read, and now follow the latest errors.
    assert rows["pinball"].tolist() == pytest.approx(expected.pop("pinball").tolist(), rel=0.1, nan_ok=True)
    pd.testing.assert_frame_equal(rows[list(expected)].astype(expected.dtypes), expected)
    feed = rows.query("sentiment == 'mood' and horizon == 1 and status == 'ok'").iloc[0]
    assert (feed.signal, feed.sentiment_gain > 0) == (True, True)
    assert feed[["sentiment_verdict", "sentiment_p_value", "placebo_gain"]].isna().all()
    assert (len(results.predictions), len(results.trials)) == (5 * 2 * (32 + 31), 9)
    assert len(mlflow_runs(suite="fixture")[1]) == len(expected) / 2


def test_a_store_from_a_newer_version_is_refused(suite):
    Path("mlflow/results").mkdir(parents=True)
    Path("mlflow/results/store.json").write_text(json.dumps({"format": 2}))
    for use in (coinbench.load, lambda: coinbench.run(suite)):
        with pytest.raises(InputError, match="format 2 is from a newer coinbench"):
            use()
