import hashlib
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from coinbench import InputError, read_prices
from coinbench.data.binance import fetch_symbol
from helpers import QuietHandler, cli, plan, serve

START = pd.Timestamp("2024-09-01", tz="UTC")


def publish(period):
    """One file in the archive's layout, with made-up prices."""
    period = pd.Period(period)
    rows = []
    for day in pd.date_range(period.start_time, period.end_time):
        stamp = int(day.timestamp()) * (1000 if day.year < 2025 else 1_000_000)
        rows.append(f"{stamp},5,400,1,{day.day_of_year},7,{stamp + 1},0,0,0,0,0\n")
    kind = "daily" if period.freqstr == "D" else "monthly"
    path = Path(f"site/data/spot/{kind}/klines/ABCUSDT/1d/ABCUSDT-1d-{period}.zip")
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{path.stem}.csv", "".join(rows))
    Path(f"{path}.CHECKSUM").write_text(f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n")
    return path


class Unsteady(QuietHandler):
    """Is overloaded the first time that December is asked for."""

    def do_GET(self):
        if self.path.endswith("2024-12.zip") and self.path not in self.server.requested:
            self.send_error(503)
        else:
            super().do_GET()


@pytest.fixture
def site(monkeypatch):
    for period in ("2024-11", "2024-12", "2025-01-01", "2025-01-02"):
        publish(period)
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _seconds: None))
    with serve(Path("site").resolve(), Unsteady) as server:
        monkeypatch.setenv("COINBENCH_MIRROR", server.url)
        monkeypatch.delenv("COINBENCH_OFFLINE")
        yield server


@pytest.mark.slow
def test_the_command_writes_a_dataset_that_is_ready_to_run(site):
    fetched = cli("data", "fetch", "abc/usdt", "--interval", "1d", "--output", "fresh")

    assert fetched.returncode == 0, fetched.stderr
    bars = read_prices(fetched.stdout.strip())
    assert bars.index.equals(pd.date_range("2024-11-01", "2025-01-02", tz="UTC"))
    assert bars["close"].tolist() == bars.index.day_of_year.tolist()
    assert ("abcusdt-1d", "lstm", "none") in plan(fetched.stdout.strip())


@pytest.mark.slow
def test_a_second_fetch_asks_only_for_what_is_new_and_keeps_the_users_edits(site):
    dataset = fetch_symbol("ABCUSDT", "1d", Path())
    dataset.write_text(edited := dataset.read_text() + 'start = "2024-11-02"\n')
    publish("2025-01")
    site.requested.clear()

    fetch_symbol("ABCUSDT", "1d", Path(), START)

    assert [Path(path).name for path in site.requested if path.endswith(".zip")] == ["ABCUSDT-1d-2025-01.zip"]
    assert not any("2024" in path for path in site.requested)
    assert dataset.read_text() == edited
    assert len(read_prices("abcusdt-1d.csv")) == 30 + 31 + 31


@pytest.mark.slow
def test_a_later_start_loses_no_earlier_bar(site):
    fetch_symbol("ABCUSDT", "1d", Path(), START)
    fetch_symbol("ABCUSDT", "1d", Path(), pd.Timestamp("2024-12-15", tz="UTC"))
    assert len(read_prices("abcusdt-1d.csv")) == 63


@pytest.mark.slow
@pytest.mark.parametrize("month", ["2024-09", "2024-11"])
def test_a_month_without_a_checksum_is_reported_and_asked_for_again(site, capsys, month):
    publish("2024-09")
    publish("2024-10")
    Path(f"{publish(month)}.CHECKSUM").unlink()
    fetch_symbol("ABCUSDT", "1d", Path(), pd.Timestamp(month, tz="UTC"))
    capsys.readouterr()
    fetch_symbol("ABCUSDT", "1d", Path())
    assert f"for {month}-01 to {month}-30;" in capsys.readouterr().err

    publish(month)
    fetch_symbol("ABCUSDT", "1d", Path())
    assert read_prices("abcusdt-1d.csv").index.equals(pd.date_range("2024-09-01", "2025-01-02", tz="UTC"))


def test_the_latest_start_is_yesterday(site):
    today = pd.Timestamp.now("UTC").floor("D")
    yesterday = today - pd.Timedelta(days=1)
    with pytest.raises(InputError, match="ends with yesterday"):
        fetch_symbol("ABCUSDT", "1d", Path(), today)
    with pytest.raises(InputError, match="appears during the next day"):
        fetch_symbol("ABCUSDT", "1d", Path(), yesterday)
    publish(f"{yesterday:%Y-%m-%d}")
    for _ in range(2):
        assert list(read_prices(fetch_symbol("ABCUSDT", "1d", Path(), yesterday)).index) == [yesterday]


def test_a_wrong_checksum_stops_the_fetch_and_writes_nothing(site):
    publish("2024-11").write_bytes(b"tampered")
    with pytest.raises(InputError, match=r"2024-11\.zip: wrong checksum"):
        fetch_symbol("ABCUSDT", "1d", Path(), START)
    assert list(Path().glob("abcusdt*")) == []


@pytest.mark.parametrize(
    ("symbol", "interval", "message"),
    [("ABC", "1d", "has no 1d bars for ABC"), ("../x?", "1d", "not a Binance symbol"), ("ABC", "1day", "mean '1d'")],
)
def test_an_unknown_symbol_or_interval_is_bad_input(site, symbol, interval, message):
    with pytest.raises(InputError, match=message):
        fetch_symbol(symbol, interval, Path(), START)


def test_a_users_own_file_is_never_overwritten(site):
    Path("abcusdt-1d.csv").write_text("mine")
    with pytest.raises(InputError, match="not from `data fetch`"):
        fetch_symbol("ABCUSDT", "1d", Path(), START)
