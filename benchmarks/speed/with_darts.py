"""The script that one would write on darts, Optuna and MLflow. It takes the work as JSON, and prints its result.

It does what darts' guides advise: float32, scaled returns, one fit, `historical_forecasts` without retraining, and no
progress bars, loggers or checkpoints. torch uses every core that it is given.
"""

import json
import logging
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries

Work = dict[str, Any]
QUIET = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False, "accelerator": "cpu"}


def log_prices(work: Work) -> np.ndarray:
    return np.log(pd.read_csv(work["prices"])["close"].to_numpy())


def skill(forecast_returns: np.ndarray, returns: np.ndarray) -> float:
    return float(1 - np.sqrt(np.mean((forecast_returns - returns) ** 2) / np.mean(returns**2)))


def fit_arima(levels: np.ndarray, params: Work) -> Any:
    from darts.models import ARIMA

    return ARIMA(params["p"], 1, params["q"]).fit(TimeSeries.from_values(levels))


def backtest_arima(model: Any, levels: np.ndarray, known: int) -> np.ndarray:
    forecasts = model.historical_forecasts(TimeSeries.from_values(levels), start=known, retrain=False)
    return forecasts.values()[:, 0] - levels[known - 1 : -1]


def backtest(name: str, prices: np.ndarray, known: int, params: Work, seed: int) -> np.ndarray:
    """Fits on the first `known` bars, and forecasts the return of each later one."""
    scale = np.sqrt(np.mean(np.diff(prices[:known]) ** 2))
    if name == "arima":
        levels = (prices - prices[0]) / scale
        return scale * backtest_arima(fit_arima(levels[:known], params), levels, known)

    from darts.models import BlockRNNModel
    from torch.optim import AdamW

    returns = TimeSeries.from_values((np.diff(prices) / scale).astype(np.float32))
    model = BlockRNNModel(
        params["window"],
        1,
        model=name.upper(),
        hidden_dim=params["hidden"],
        batch_size=params["batch_size"],
        n_epochs=params["epochs"],
        optimizer_cls=AdamW,
        optimizer_kwargs={"lr": params.get("learning_rate", 0.003)},
        pl_trainer_kwargs=QUIET | {"gradient_clip_val": 1.0},
        random_state=seed,
    ).fit(returns[: known - 1])
    forecasts = model.historical_forecasts(returns, start=known - 1, retrain=False, predict_kwargs={"batch_size": 256})
    return scale * forecasts.values()[:, 0]


def tuned(name: str, prices: np.ndarray, work: Work) -> Work:
    import mlflow
    import optuna

    space, defaults = {"learning_rate": optuna.distributions.FloatDistribution(1e-3, 2e-2, log=True)}, work["network"]
    if name == "arima":
        space = {"p": optuna.distributions.IntDistribution(0, 4), "q": optuna.distributions.IntDistribution(0, 2)}
    defaults = {"p": 1, "q": 0} if name == "arima" else defaults | {"learning_rate": 0.003}
    study, known = optuna.create_study(direction="maximize"), len(prices) * 4 // 5
    study.enqueue_trial({key: defaults[key] for key in space})
    for number in range(work["trials"]):
        # Seeded as coinbench seeds it, so that both try the same parameters.
        study.sampler = optuna.samplers.TPESampler(n_startup_trials=3, seed=number)
        trial = study.ask(space)
        score = skill(backtest(name, prices, known, defaults | trial.params, 0), np.diff(prices[known - 1 :]))
        study.tell(trial, score)
        mlflow.log_metric("trial_skill", score, step=number)
    return defaults | (study.best_params if work["trials"] else {})


def study(work: Work) -> Work:
    import mlflow

    mlflow.set_tracking_uri(f"sqlite:///{Path('mlflow.db').resolve()}")
    prices, skills = log_prices(work), []
    known = len(prices) * 4 // 5
    for name in work["forecasters"]:
        with mlflow.start_run(run_name=name):
            params = tuned(name, prices[:known], work)
            seeds = range(1 if name == "arima" else work["seeds"])
            forecasts = pd.DataFrame({seed: backtest(name, prices, known, params, seed) for seed in seeds})
            skills.append(np.mean([skill(forecasts[seed], np.diff(prices[known - 1 :])) for seed in seeds]))
            mlflow.log_params(params)
            mlflow.log_metric("skill", skills[-1])
            mlflow.log_text(forecasts.to_csv(), "forecasts.csv")
    return {"quality": float(np.mean(skills))}


def fit(work: Work) -> Work:
    prices, name = log_prices(work), work["forecaster"]
    known = len(prices) * 4 // 5
    backtest(name, prices[:200], 150, work["network"] | {"epochs": 1}, 0)
    started = time.perf_counter()
    forecasts = backtest(name, prices, known, work["network"], 0)
    return {"seconds": time.perf_counter() - started, "quality": skill(forecasts, np.diff(prices[known - 1 :]))}


def origins(work: Work) -> Work:
    prices = log_prices(work)
    known = len(prices) - work["origins"]
    levels = (prices - prices[0]) / np.sqrt(np.mean(np.diff(prices[:known]) ** 2))
    model = fit_arima(levels[:known], work["order"])
    started = time.perf_counter()
    forecasts = backtest_arima(model, levels, known)
    return {"seconds": time.perf_counter() - started, "quality": skill(forecasts, np.diff(levels[known - 1 :]))}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    given = json.loads(sys.argv[1])
    print(json.dumps({"study": study, "fit": fit, "origins": origins}[given["kind"]](given)))
