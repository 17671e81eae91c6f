"""Tables of forecasts beside what happened, and the errors measured on them."""

import numpy as np
import pandas as pd

from coinbench.forecaster import QUANTILE_LEVELS
from coinbench.history import History

METRICS = ["skill", "rmse", "mae", "mse", "mape"]
QUANTILE_COLUMNS = [f"q{100 * level:02.0f}" for level in QUANTILE_LEVELS]


def forecast_table(history: History, span: range, forecasts: np.ndarray) -> pd.DataFrame:
    """One row for each origin and step whose target is an observed bar."""
    origins = np.array(span)
    targets = origins[:, None] + np.arange(1, forecasts.shape[1] + 1)
    scored = np.append(history.observed, np.zeros(forecasts.shape[1], dtype=bool))[targets]
    rows, steps = np.nonzero(scored)
    times, close = history.bars.index, history.bars["close"].to_numpy()
    return pd.DataFrame(
        {
            "origin": times[origins[rows]],
            "horizon": steps + 1,
            "forecast": forecasts[scored][:, 0],
            "actual": close[targets[scored]],
            "target": times[targets[scored]],
            "origin_close": close[origins[rows]],
            **dict(zip(QUANTILE_COLUMNS, forecasts[scored][:, 1:].T, strict=False)),
        }
    )


def pinball_loss(quantiles: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Averaged over the levels, which are the last axis of the quantiles."""
    misses, levels = actual[..., None] - quantiles, np.array(QUANTILE_LEVELS)
    return np.asarray(np.maximum(levels * misses, (levels - 1) * misses).mean(axis=-1))


def score(table: pd.DataFrame) -> pd.DataFrame:
    """The metrics for each step of the horizon: computed for each seed, then averaged."""
    error = table["forecast"] - table["actual"]
    ratio = table["forecast"] / table["actual"]
    losses = pd.DataFrame(
        {
            "mse": error**2,
            "mae": error.abs(),
            "mape": 100 * error.abs() / table["actual"],
            "log_mse": np.log(ratio.where(ratio > 0)) ** 2,
            "naive_log_mse": np.log(table["origin_close"] / table["actual"]) ** 2,
        }
    )
    groups = losses.groupby([table["horizon"], table["seed"]])
    seeds = groups.mean(skipna=False).assign(targets=groups.size())
    seeds["rmse"], seeds["log_rmse"] = np.sqrt(seeds["mse"]), np.sqrt(seeds["log_mse"])
    # Where the price never moves, naive has no error to improve on.
    seeds["skill"] = 1 - seeds["log_rmse"] / np.sqrt(seeds["naive_log_mse"].where(seeds["naive_log_mse"] > 0))
    means = seeds.groupby("horizon")[["targets", *METRICS, "log_rmse"]].mean(skipna=False)
    means["skill_sd"] = seeds.groupby("horizon")["skill"].std()
    return means.astype({"targets": int}).replace([np.inf, -np.inf], np.nan)
