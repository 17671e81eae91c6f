"""A real MLflow server on loopback."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import coinbench
from helpers import (
    cli,
    free_port,
    is_listening,
    market,
    mlflow_runs,
    running,
    wait_until,
    write_coin,
    write_plugin,
    write_suite,
)

WAITS = """
def predict(self, history, horizon):
    import os, time
    while not os.path.exists("go"):
        time.sleep(0.05)
    return [history.bars["close"].iloc[-1] * 1.01]
"""


@contextmanager
def mlflow_server(port):
    options = ["--host", "127.0.0.1", "--port", port, "--workers", 1, "--backend-store-uri", "sqlite:///team.db"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with running("mlflow", "server", *options, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        wait_until(lambda: is_listening(port))
        yield
    wait_until(lambda: not is_listening(port))


def test_an_outage_costs_nothing_and_colleagues_rows_stand_together(monkeypatch):
    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:hunter2@127.0.0.1:{port}")
    monkeypatch.setenv("LOGNAME", "first")
    write_plugin("waits", WAITS)
    suite = write_suite([write_coin("coin", *market())], forecasters=["waits", "ridge"])
    output = []

    with mlflow_server(port):
        process = running("coinbench", "run", suite, "--jobs", 1, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL)
        run = process.__enter__()
        while not "".join(output[-1:]).startswith("[1/4]"):
            output.append(run.stderr.readline() or "[1/4] it ended early")
    Path("go").touch()
    output.append(run.communicate(timeout=120)[1])
    process.__exit__(None, None, None)

    assert run.returncode == 0
    assert "the next run will log them" in "".join(output)
    with mlflow_server(port):
        coinbench.run(write_suite(["coin.toml"], name="another.toml", forecasters=[]))
        assert sorted(run.data.tags["forecaster"] for run in mlflow_runs()[1]) == ["naive", "ridge", "ridge", "waits"]

        monkeypatch.setenv("LOGNAME", "second")
        coinbench.run(suite, forecasters="ridge", store="second")
        client, runs = mlflow_runs(condition="tags.current = 'true'")
        links = cli("ui", "--store", "second").stdout

        assert sorted(run.data.tags["user"] for run in runs) == ["first"] * 4 + ["second"] * 3
        assert len(mlflow_runs()[1]) == 7
        assert {(run.data.tags["board"] in links, run.info.status) for run in runs} == {(True, "FINISHED")}
        assert all(len(client.list_artifacts(run.info.run_id)) == 2 for run in runs)
    assert "hunter2" not in "".join(output) + links
    assert not [path for path in Path().rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
