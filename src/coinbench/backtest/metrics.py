"""Tables of forecasts beside what happened, and the errors measured on them."""

import numpy as np
import pandas as pd

from coinbench.plugins.features import future_returns
from coinbench.plugins.history import History
from coinbench.plugins.losses import QUANTILE_LEVELS, Loss

METRICS = ["skill", "rmse", "mae", "mse", "mape"]
QUANTILE_COLUMNS = [f"q{100 * level:02.0f}" for level in QUANTILE_LEVELS]


def forecast_table(history: History, span: range, forecasts: np.ndarray) -> pd.DataFrame:
    """One row for each origin and step whose target is an observed bar."""
    origins = np.array(span)
    targets = origins[:, None] + np.arange(1, forecasts.shape[1] + 1)
    scored = np.append(history.observed, np.zeros(forecasts.shape[1], dtype=bool))[targets]
    rows, steps = np.nonzero(scored)
    times, close = history.bars.index, history.bars["close"].to_numpy()
    origin, target, values = origins[rows], targets[scored], forecasts[scored]
    table = {"origin": times[origin], "horizon": steps + 1, "forecast": values[:, 0]}
    table |= {"actual": close[target], "target": times[target], "origin_close": close[origin]}
    return pd.DataFrame(table | dict(zip(QUANTILE_COLUMNS, values[:, 1:].T, strict=False)))


def forecast_returns(history: History, origins: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.asarray(np.log(forecasts / history.bars["close"].to_numpy()[origins, None, None]))


def losses_beside_naive(history: History, origins: np.ndarray, forecasts: np.ndarray, loss: Loss) -> np.ndarray:
    """The forecasts' losses and then naive's, each by origin and step, with NaN where there is no target.

    Naive, and a forecast that has no quantiles, take their spread from the latest fifth of the earlier returns.
    """
    returns, actual = forecast_returns(history, origins, forecasts), future_returns(history, forecasts.shape[1])
    past = np.vstack([actual[origins[0] * 4 // 5 : origins[0]], np.zeros(actual.shape[1])])
    point, spread = returns[..., 0], np.nanquantile(past, QUANTILE_LEVELS, axis=0).T
    quantiles = returns[..., 1:] if returns.shape[-1] > 1 else point[..., None] + spread
    actual = actual[origins]
    return np.array([loss.by_target(point, quantiles, actual), loss.by_target(np.zeros(1), spread, actual)])


def score(table: pd.DataFrame) -> pd.DataFrame:
    """The metrics for each step of the horizon: computed for each seed, then averaged."""
    error = table["forecast"] - table["actual"]
    ratio = table["forecast"] / table["actual"]
    losses = pd.DataFrame({"mse": error**2, "mae": error.abs(), "mape": 100 * error.abs() / table["actual"]})
    losses["log_mse"] = np.log(ratio.where(ratio > 0)) ** 2
    losses["naive_log_mse"] = np.log(table["origin_close"] / table["actual"]) ** 2
    groups = losses.groupby([table["horizon"], table["seed"]])
    seeds = groups.mean(skipna=False).assign(targets=groups.size())
    seeds["rmse"], seeds["log_rmse"] = np.sqrt(seeds["mse"]), np.sqrt(seeds["log_mse"])
    # Where the price never moves, naive has no error to improve on.
    seeds["skill"] = 1 - seeds["log_rmse"] / np.sqrt(seeds["naive_log_mse"].where(seeds["naive_log_mse"] > 0))
    means = seeds.groupby("horizon")[["targets", *METRICS, "log_rmse"]].mean(skipna=False)
    means["skill_sd"] = seeds.groupby("horizon")["skill"].std()
    return means.astype({"targets": int}).replace([np.inf, -np.inf], np.nan)
