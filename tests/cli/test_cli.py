"""Whole commands, in their own processes."""

import io
import json
import os
import shlex
import signal
import subprocess
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import coinbench
from coinbench.cli.boards import print_summary
from coinbench.cli.tables import stdout
from coinbench.plugins import registry
from helpers import cli, market, running, stored, write_coin, write_suite


@pytest.mark.slow
def test_run_then_read_the_results():
    coin = write_coin("coin", *market(correlation=0.8, price=0.000003))
    params = {"=cheap <b>[red]": {"forecaster": "ridge", "alpha": 1.0}}
    suite = write_suite([coin], params, forecasters=list(params), horizon=2)

    ran = cli("run", suite, "--trials", 2, "--seeds", 2)

    assert ran.returncode == 0, ran.stderr
    assert "[3/3]" in ran.stderr
    assert " left" in ran.stderr
    assert "=cheap <b>[red]" in ran.stdout
    assert max(map(len, ran.stdout.splitlines())) <= 80
    assert (
        cli("leaderboard", "--horizon", "all").stdout == cli("run", suite, "--trials", 2, "--seeds", 2, "--all").stdout
    )
    assert "mood has value" in " ".join(ran.stdout.split())
    assert Path(cli("report").stdout.strip()).name in ran.stderr

    rows = json.loads(cli("leaderboard", "suite", "--format", "json").stdout)
    assert [(row["horizon"], row["rank"]) for row in rows] == [(1, 1), (1, 2), (1, 3), (2, 1), (2, 2), (2, 3)]
    assert (rows[0]["sentiment"], rows[0]["targets"], rows[0]["reason"]) == ("mood", 40, None)
    assert rows[0]["skill"] > 0.2
    assert 0 < rows[0]["mse"] < 1e-12

    exported = cli("predictions", suite).stdout
    assert exported.startswith("dataset,forecaster,sentiment,seed,origin,horizon,forecast,actual,")
    predictions = pd.read_csv(io.StringIO(exported))
    assert len(predictions) == 3 * 2 * (40 + 39)
    assert predictions["origin"][0] == "2023-11-21T00:00:00Z"
    assert set(predictions["forecaster"]) == {"naive", "'=cheap <b>[red]"}


@pytest.mark.slow
def test_a_large_run_prints_two_screens_that_end_with_the_answers():
    coins = [write_coin(f"coin{seed}", *market(days=800, seed=seed)) for seed in (0, 1)]
    params = {f"ridge-{alpha}": {"forecaster": "ridge", "alpha": 10.0**alpha, "window": 1} for alpha in range(2, 7)}
    results = stored(write_suite(coins, params, forecasters=[*params, "har"], horizon=6))

    with stdout.capture() as captured:
        print_summary(results)

    lines = captured.get().splitlines()
    assert len(lines) <= 60 < len(results.leaderboard)
    assert sum(" naive " in line and "none" in line for line in lines) == 2
    assert " ".join(lines).split()[-12:] == results.findings[-1].split()[-12:]


@pytest.mark.slow
def test_without_the_real_data_a_bare_run_says_so_and_runs_demo(monkeypatch, tmp_path):
    monkeypatch.setenv("COINBENCH_MIRROR", str(tmp_path))
    ran = cli("run", "--forecasters", "ridge", "--trials", 0)
    assert ran.returncode == 0
    assert "The real data cannot be had" in ran.stderr
    assert ran.stdout.count(" (simulated data), 1 bar") == 2
    assert "btc" not in ran.stdout


@pytest.mark.slow
def test_a_leak_is_shown_unranked_and_sets_the_exit_status():
    params = {"emd-lstm": {"decompose": "whole", "epochs": 1}}
    ran = cli("run", write_suite([write_coin("coin", market()[0])], params, forecasters=["emd-lstm"]))
    assert ran.returncode == 1
    assert "leaked (emd-lstm:none): the forecast from 2023-" in ran.stdout
    leaked = json.loads(cli("leaderboard", "--format", "json").stdout)[-1]
    assert (leaked["status"], leaked["rank"]) == ("leaked", None)
    assert leaked["rmse"] > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "quik"], "unknown suite 'quik'; did you mean 'quick'?"),
        (["run", "--forecasters", "lstm,arma"], "unknown forecaster 'arma'; did you mean 'arima'?"),
        (["run", "quick"], "no such file in the mirror"),
        (["run", "demo", "--seeds", "0"], "seeds: should be greater than or equal to 1"),
        (["run", "suite.toml"], "coin.csv, line 12: the close of 2023-06-25 is 0; prices must be above zero"),
        (["leaderboard"], "no results yet"),
    ],
)
def test_bad_input_gives_one_message_and_status_2_before_any_training(arguments, message, monkeypatch, tmp_path):
    monkeypatch.setenv("COINBENCH_MIRROR", str(tmp_path))
    bars, _ = market()
    bars.iloc[10, 3] = 0
    write_suite([write_coin("coin", bars)])

    ran = cli(*arguments)

    assert (ran.returncode, ran.stdout) == (2, "")
    assert message in ran.stderr.splitlines()[-1]
    assert "Traceback" not in ran.stderr
    assert not Path("mlflow").exists()


def test_list_names_everything():
    listed = {line.split()[0] for line in cli("list").stdout.splitlines() if line.strip()}
    assert listed >= {*registry.forecasters(), "quick", "demo", "btc-daily", "eth-daily", "btc-3h", "eth-3h"}


@pytest.mark.slow
def test_ctrl_c_keeps_the_finished_cells_and_leaves_no_process():
    params = {"lstm": {"epochs": 1_000_000, "patience": 0}}
    suite = write_suite([write_coin("coin", market()[0])], params, forecasters=["lstm"])
    # A shell's background job starts with Ctrl-C ignored, and would pass that on.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with running("coinbench", "run", suite, stderr=subprocess.PIPE, preexec_fn=listen) as process:
        assert any(line.startswith("[1/2]") for line in process.stderr)
        os.killpg(process.pid, signal.SIGINT)
        # The workers hold the pipe too, so it closes only once they are gone.
        rest = process.communicate(timeout=60)[1]

    assert process.returncode == 130
    assert "the same command" in rest
    assert "Traceback" not in rest
    read = cli("leaderboard")
    assert "1 of 2 cells are done" in read.stderr
    assert "naive" in read.stdout


@pytest.mark.slow
def test_the_flag_that_a_message_names_settles_it_and_the_recorded_command_repeats_the_run():
    bars, scores = market(correlation=0.8)
    write_coin("coin", bars, scores)
    times = scores.index.strftime("%Y-%m-%d 20:00:00 IST")
    pd.DataFrame({"date": times, "text": ["great" if s > 0 else "awful" for s in scores["score"]]}).to_csv("posts.csv")
    arguments = ["run", "--prices", "coin.csv", "--posts", "posts.csv", "--sentiment", "coin-scores.csv"]
    arguments += ["--forecasters", "ridge", "--trials", 0, "--test", "0.3", "--posts-options", "classes=true"]

    asked = cli(*arguments)
    ran = cli(*arguments, *shlex.split(asked.stderr.rpartition(", or ")[2]))

    assert (asked.returncode, ran.returncode) == (2, 0)
    assert "vader covers 100% of the training bars and 100% of the test bars" in ran.stderr
    results = coinbench.load()
    assert set(results.leaderboard["sentiment"]) == {"none", "posts-vader", "coin-scores"}
    assert cli(*shlex.split(results.run.record.command)[1:]).stdout == ran.stdout


@pytest.mark.slow
def test_a_look_at_prices_and_posts():
    Path("prices.csv").write_text("Date;Price\n15.01.2024;2,5\n13.01.2024;1,5\n13.01.2024;1,5\n12.01.2024;1\n")
    Path("posts.csv").write_text("date,text\n2024-01-01T23:00-05:00,great\n")

    assert cli("data", "show", "prices.csv", "--format", "csv").stdout == (
        "time,open,high,low,close,volume\n"
        "2024-01-12T00:00:00Z,,,,1,\n2024-01-13T00:00:00Z,,,,1.5,\n2024-01-15T00:00:00Z,,,,2.5,\n"
    )
    shown = cli("data", "show", "prices.csv")
    assert "1 bar missing" in shown.stdout
    assert "1 (repeated)" in shown.stdout
    assert "read as UTC" in shown.stderr
    days = cli("sentiment", "posts.csv", "--format", "csv").stdout
    assert days == "time,posts,score,positive,negative\n2024-01-02T00:00:00Z,1,0.6249,1,0\n"
