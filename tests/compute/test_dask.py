"""A real Dask cluster on loopback: separate processes, in folders of their own."""

import os
import signal
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest

import coinbench
from coinbench import InputError
from coinbench.compute import dask as dask_executor
from coinbench.plugins.scaffold import write_plugin as new
from helpers import (
    free_port,
    is_listening,
    market,
    running,
    small_params,
    wait_until,
    write_coin,
    write_plugin,
    write_suite,
)

pytestmark = pytest.mark.slow

pytest.importorskip("distributed")

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
LOOPBACK = ["--host", "127.0.0.1", "--protocol", "tcp", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    port = free_port()
    with ExitStack() as stack:
        folder = tmp_path_factory.mktemp("scheduler")
        stack.enter_context(running("dask", "scheduler", "--port", port, *LOOPBACK, cwd=folder, **QUIET))
        wait_until(lambda: is_listening(port))
        address, workers = f"tcp://127.0.0.1:{port}", {}
        for _ in range(2):
            folder = tmp_path_factory.mktemp("worker")
            workers[folder] = stack.enter_context(
                running("dask", "worker", address, "--nthreads", 1, *LOOPBACK, cwd=folder, **QUIET)
            )
        yield address, workers


def test_one_job_two_jobs_and_dask_give_identical_forecasts(dask):
    new("mine")
    keys = {"forecasters": ["mine", "gru"], "trials": 2, "seeds": 2, "refit_every": 20}
    suite = write_suite([write_coin("coin", *market())], small_params(), **keys)
    ways = [{"jobs": 1}, {"jobs": 2}, {"scheduler": dask[0]}]

    first, *others = (coinbench.run(suite, **way, force=True).predictions for way in ways)

    assert set(first["forecaster"]) == {"naive", "mine", "gru"}
    for other in others:
        pd.testing.assert_frame_equal(other, first, check_exact=True)


def test_a_lost_worker_loses_nothing_and_a_plugin_that_kills_its_process_fails_alone(dask):
    address, workers = dask
    write_plugin("dies", "def fit(self, history, horizon):\n    import os\n    os._exit(1)")
    stalls = f"""
        def predict(self, history, horizon):
            import os, time
            if not os.path.exists({str(Path("killed").resolve())!r}):
                open("stalled", "w").close()
                time.sleep(999)
            return [1.0]
    """
    write_plugin("stalls", stalls)

    def kill_the_stalled_worker():
        wait_until(lambda: any((folder / "stalled").exists() for folder in workers))
        Path("killed").touch()
        [worker] = (process for folder, process in workers.items() if (folder / "stalled").exists())
        os.killpg(worker.pid, signal.SIGKILL)

    threading.Thread(target=kill_the_stalled_worker, daemon=True).start()
    suite = write_suite([write_coin("coin", market()[0])], forecasters=["stalls", "dies", "ridge"])
    board = coinbench.run(suite, scheduler=address).leaderboard

    assert board.set_index("forecaster")["status"].to_dict() == {
        "naive": "ok",
        "ridge": "ok",
        "stalls": "ok",
        "dies": "failed",
    }


def test_a_worker_with_other_code_fails_the_cell_and_stores_nothing_wrong(dask, monkeypatch):
    monkeypatch.setattr(dask_executor, "task_code", lambda forecaster: "another commit")
    board = coinbench.run("simulated-noise", forecasters=[], scheduler=dask[0]).leaderboard
    assert "a worker has other code" in board["reason"][0]


def test_an_unreachable_scheduler_is_bad_input(monkeypatch):
    monkeypatch.setattr(dask_executor, "CONNECT_SECONDS", 1)
    with pytest.raises(InputError, match=r"no Dask scheduler answers at tcp://127\.0\.0\.1"):
        coinbench.run("simulated-noise", scheduler=f"tcp://127.0.0.1:{free_port()}")
