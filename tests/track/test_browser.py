"""What a user sees in the report and in MLflow."""

import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import coinbench
from helpers import is_listening, market, running, stored, write_coin, write_suite

pytestmark = pytest.mark.slow

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
HOSTILE = """=<img src=x onerror="document.title='run'">'s $x_1$ & 5%"""


@pytest.fixture
def page():
    if CHROMIUM is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(viewport={"width": 1900, "height": 1000})
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        yield page


def suite_with_hostile_names(days=300):
    coins = [write_coin("it's <b>", *market(days=days, correlation=0.8)), write_coin("other", *market(seed=1))]
    params = {HOSTILE: {"forecaster": "ridge", "window": 1}}
    return write_suite(coins, params, forecasters=["ridge", HOSTILE], trials=2)


def test_the_report_opens_with_no_network_and_no_errors_and_its_figures_can_be_saved(page):
    results = stored(suite_with_hostile_names())
    report = results.report("report.html", figures="figures").resolve()
    problems = []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url == report.as_uri() or problems.append(request.url))

    page.goto(report.as_uri())

    assert (problems, page.title()) == ([], "coinbench: suite")
    assert page.locator(".answers p").all_inner_texts() == results.findings
    assert HOSTILE in page.locator("table").first.inner_text()
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 12
    for link in ("SVG", "Data"):
        with page.expect_download() as saving:
            page.get_by_role("link", name=link, exact=True).first.click()
        assert Path(saving.value.path()).read_bytes() == Path("figures", saving.value.suggested_filename).read_bytes()
    assert len(list(Path("figures").glob("*.pdf"))) == 12
    assert "'" + HOSTILE in set(pd.read_csv(saving.value.path())["cell"])


def test_the_printed_links_open_the_current_ranked_rows_and_an_old_board_stays(page):
    old = coinbench.run(suite_with_hostile_names(days=250)).leaderboard
    suite = suite_with_hostile_names()
    coinbench.run(suite, trials=0)
    board = coinbench.run(suite).leaderboard

    def shown(link, rows):
        page.goto("about:blank")
        page.goto(link)
        page.get_by_text(f"{len(rows)} matching runs").wait_for()
        page.get_by_text("helps", exact=True).first.wait_for()
        cells = page.get_by_role("link", name=re.compile("^(it's <b>|other) ")).all()
        names = [cell.inner_text() for cell in sorted(cells, key=lambda cell: cell.bounding_box()["y"])]
        return names == [f"{row.dataset} {row.forecaster} {row.sentiment}" for row in rows.itertuples()]

    with running("coinbench", "ui", "--port", 0, stdout=subprocess.PIPE) as ui:
        links = {ui.stdout.readline().strip(): ui.stdout.readline().strip() for _ in range(5)}
        first, _, pairs, report, earlier = links.values()
        assert list(links)[-1].startswith("Another board: it's <b>")
        assert shown(first, board.query("dataset != 'other'"))
        assert shown(earlier, old.query("dataset != 'other'"))
        assert shown(pairs, board.dropna(subset="twin").sort_values("sentiment_gain", ascending=False))
        page.goto(report)
        page.frame_locator("iframe").get_by_text("Repeating this run").first.wait_for()
        ui.terminate()
        assert ui.wait(30) == 0
        assert not is_listening(int(re.search(r":(\d+)/", first)[1]))
