"""A real MLflow server on loopback."""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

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
gate: str = ""

def predict(self, history, horizon):
    import os, time
    while not os.path.exists(self.gate):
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


@pytest.mark.slow
def test_an_outage_costs_nothing_and_colleagues_rows_stand_together(monkeypatch):
    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:hunter2@127.0.0.1:{port}")
    monkeypatch.setenv("LOGNAME", "first")
    write_plugin("waits", WAITS)
    gates = {gate: {"forecaster": "waits", "gate": gate} for gate in ("stopped", "restarted")}
    suite = write_suite([write_coin("coin", *market())], gates, forecasters=list(gates))
    earlier = cli("run", write_suite(["simulated-noise"], name="earlier.toml", forecasters=[]))
    assert earlier.returncode == 0
    assert "the next run will log them" in earlier.stderr
    output = [earlier.stderr]

    def read_until(text):
        while text not in output[-1]:
            output.append(run.stderr.readline())
            assert output[-1], "".join(output)

    with ExitStack() as stack:
        with mlflow_server(port):
            pipes = {"stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL}
            run = stack.enter_context(running("coinbench", "run", suite, "--jobs", 1, **pipes))
            read_until("[1/3]")
        Path("stopped").touch()
        read_until("The run goes on")
        stack.enter_context(mlflow_server(port))
        Path("restarted").touch()
        output.append(run.communicate(timeout=120)[1])

        assert run.returncode == 0
        assert sorted(run.data.tags["forecaster"] for run in mlflow_runs()[1]) == ["naive", "restarted", "stopped"]
        assert len(mlflow_runs(suite="earlier")[1]) == 1

        monkeypatch.setenv("LOGNAME", "second")
        coinbench.run(suite, forecasters="ridge", store="second")
        client, runs = mlflow_runs(condition="tags.current = 'true'")
        links = cli("ui", "--store", "second").stdout

        assert sorted(run.data.tags["user"] for run in runs) == ["first"] * 3 + ["second"] * 3
        assert len(mlflow_runs()[1]) == 6
        assert {(run.data.tags["board"] in links, run.info.status) for run in runs} == {(True, "FINISHED")}
        assert all(len(client.list_artifacts(run.info.run_id)) == 2 for run in runs)
    assert "hunter2" not in "".join(output) + links
    assert not [path for path in Path().rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
