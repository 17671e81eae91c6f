import re
import shutil
import socket
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright

import coinbench
from helpers import cli, market, write_coin, write_suite

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")
def test_the_printed_link_opens_the_latest_ranked_runs_of_one_dataset():
    coins = [write_coin("coin", *market(correlation=0.8)), write_coin("other", *market(seed=1))]
    suite = write_suite(coins, forecasters=["ridge"], trials=2)
    coinbench.run(suite)
    board = coinbench.run(suite).leaderboard.query("dataset == 'coin'")

    command = [sys.executable, "-P", "-m", "coinbench", "ui", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui, sync_playwright() as playwright:
        try:
            link = ui.stdout.readline().removeprefix("coin: ").strip()
            page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(
                viewport={"width": 1600, "height": 900}
            )
            page.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), lambda route: route.abort())
            page.goto(link)
            page.get_by_text("3 matching runs").wait_for()
            cells = page.get_by_role("link", name=re.compile("^(coin|other) ")).all()
            shown = [cell.inner_text() for cell in sorted(cells, key=lambda cell: cell.bounding_box()["y"])]
        finally:
            ui.terminate()

    assert shown == [f"coin {row.forecaster} {row.sentiment}" for row in board.itertuples()]
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(re.search(r":(\d+)/", link)[1])))


def test_a_port_in_use_is_bad_input():
    coinbench.run(write_suite([write_coin("coin", market()[0])], forecasters=[]))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = cli("ui", "--port", taken.getsockname()[1])
    assert refused.returncode == 2
    assert "choose another with --port" in refused.stderr
