"""Serves a store's MLflow UI on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from coinbench.base.errors import InputError
from coinbench.track.connection import artifact_root, tracking_uri

HOST = "127.0.0.1"
DEFAULT_PORT = 5000
STARTUP_SECONDS = 120


@contextmanager
def serving(store: Path, port: int | None) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """The address of a UI that answers, and its process."""
    port = _free_port(port)
    address = f"http://{HOST}:{port}"
    command = [sys.executable, "-P", "-m", "mlflow", "server", f"--host={HOST}", f"--port={port}", "--workers=1"]
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(store),
        "MLFLOW_DEFAULT_ARTIFACT_ROOT": artifact_root(store),
        "MLFLOW_SERVE_ARTIFACTS": "false",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            if not _comes_up(address, server):
                log.seek(0)
                raise InputError(f"MLflow's UI did not start:\n{log.read()[-2000:]}")
            yield address, server
        finally:
            server.terminate()


def _free_port(chosen: int | None) -> int:
    for port in (DEFAULT_PORT, 0) if chosen is None else (chosen,):
        with suppress(OSError), socket.create_server((HOST, port)) as probe:
            return int(probe.getsockname()[1])
    raise InputError(f"port {chosen} is in use or not allowed; choose another with --port")


def _comes_up(address: str, server: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + STARTUP_SECONDS
    with requests.Session() as session:
        session.trust_env = False
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(requests.RequestException):
                if session.get(f"{address}/health", timeout=5).ok:
                    return True
            time.sleep(0.2)
    return False
