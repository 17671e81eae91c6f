"""coinbench's side of each comparison. It takes the work as JSON, and prints its result."""

import json
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import coinbench
from coinbench import cli

Work = dict[str, Any]


def study(work: Work) -> Work:
    """The `coinbench run` command, with the audit, the store, the verdicts, the plots and the report."""
    fixed = "".join(f"{key} = {value}\n" for key, value in (work["network"] | {"patience": 0}).items())
    Path("speed.toml").write_text(f'datasets = "own"\n[params.lstm]\n{fixed}[params.gru]\n{fixed}', encoding="utf-8")
    flags = {key: work[key] for key in ("prices", "trials", "seeds")} | {"forecasters": ",".join(work["forecasters"])}
    sys.argv[1:] = ["run", "speed.toml", *(f"--{key}={value}" for key, value in flags.items())]
    try:
        cli.main()
    except SystemExit as status:
        if status.code:
            raise
    return {"quality": coinbench.load().leaderboard.query("forecaster != 'naive'")["skill"].mean()}


def fit(work: Work) -> Work:
    """One task as a worker carries it out, audit included."""
    from coinbench.backtest.cuts import even_cuts
    from coinbench.backtest.run_task import run_task
    from coinbench.backtest.task import Task
    from coinbench_forecasters.recurrent import Gru, Lstm

    history, params = _history(work), work["network"] | {"patience": 0}
    tested = range(len(history) * 4 // 5 - 1, len(history) - 1)
    task = Task({"gru": Gru, "lstm": Lstm}[work["forecaster"]], params, 0, history, tested, 1)
    run_task(replace(task, params=params | {"epochs": 1}, data=history.head(200), origins=range(149, 199)))
    started = time.perf_counter()
    outcome = run_task(replace(task, audit_cuts=tuple(even_cuts(history, tested)), audit_share=1))
    assert outcome.leak is None
    return {"seconds": time.perf_counter() - started, "quality": _skill(history, tested, outcome.forecasts)}


def origins(work: Work) -> Work:
    import numpy as np

    from coinbench_forecasters.arima import Arima

    history, model = _history(work), Arima(**work["order"])
    tested = range(len(history) - work["origins"] - 1, len(history) - 1)
    model.fit(history.head(tested[0] + 1), 1)
    started = time.perf_counter()
    forecasts = model.predict_many(history, np.array(tested), 1)
    return {"seconds": time.perf_counter() - started, "quality": _skill(history, tested, forecasts[..., None])}


def steps(work: Work) -> Work:
    import numpy as np
    import torch

    from coinbench.networks import training
    from coinbench_forecasters.transformer import Transformer

    model, count = Transformer(**work["transformer"]), work["examples"]
    returns = np.diff(np.log(_history(work).bars["close"]))
    rows = np.lib.stride_tricks.sliding_window_view(returns / returns.std(), model.window + 1)
    inputs, targets, check = rows[:, :-1, None], rows[:, -1:], count + np.arange(work["checked"])
    schedule = training.Schedule(model.epochs, model.batch_size, model.learning_rate, model.weight_decay, 0, 0)

    seconds, skills = [], []
    for seed in range(work["seeds"]):
        torch.manual_seed(seed)
        network = model.build(1, 1)
        ends = [time.perf_counter() for _ in training.train(network, inputs[:count], targets[:count], schedule, seed)]
        seconds.append((ends[-1] - ends[-2]) * model.batch_size / count)
        errors = training.apply(network, inputs, check) - targets[check]
        skills.append(1 - np.linalg.norm(errors) / np.linalg.norm(targets[check]))
    return {"seconds": np.mean(seconds), "quality": np.mean(skills)}


def tweets(work: Work) -> Work:
    days = [coinbench.score_posts(work["tweets"], scorer=one, timezone="Asia/Kolkata") for one in ("vader", "textblob")]
    return {"quality": sum(own["score"].mean() for own in days) / 2}


def _history(work: Work) -> coinbench.History:
    from coinbench.base.intervals import DAY
    from coinbench.data.align import fill_gaps

    return fill_gaps(coinbench.read_prices(work["prices"]), DAY, "prices")


def _skill(history: coinbench.History, tested: range, forecasts: Any) -> float:
    from coinbench.backtest.metrics import forecast_table
    from coinbench.judge.returns import score

    return float(score(forecast_table(history, tested, forecasts).assign(seed=0))["skill"].iloc[0])


if __name__ == "__main__":
    given = json.loads(sys.argv[1])
    kinds = {"study": study, "fit": fit, "origins": origins, "steps": steps, "tweets": tweets}
    print(json.dumps(kinds[given["kind"]](given)))
