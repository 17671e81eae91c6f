import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from helpers import ROOT, cli


@pytest.mark.slow
def test_the_wheel_runs_outside_the_checkout_with_its_suites_catalog_and_views(monkeypatch):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        wheel.extractall("site")
        assert not [name for name in wheel.namelist() if name.endswith((".db", ".csv", ".parquet"))]
    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()))
    where = "import coinbench.base.settings as s; print(s.named_files('datasets')['btc-tweets'])"

    ran = cli("run", "--forecasters", "ridge", "--trials", 0)

    assert subprocess.check_output([sys.executable, "-c", where], text=True).startswith(str(Path("site").resolve()))
    assert Path("site/coinbench/bundled/datasets/checksums/cryptop12-btc.sha256").is_file()
    assert ran.returncode == 0
    assert "simulated-planted" in ran.stdout
    assert "cannot be logged" not in ran.stderr
