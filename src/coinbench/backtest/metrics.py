"""Tables of forecasts beside what happened, and their losses."""

import numpy as np
import pandas as pd

from coinbench.plugins.features import future_returns
from coinbench.plugins.history import History
from coinbench.plugins.losses import QUANTILE_LEVELS, Loss, symmetric_quantiles

QUANTILE_COLUMNS = [f"q{100 * level:02.0f}" for level in QUANTILE_LEVELS]
OUTPUT_COLUMNS = ["forecast", *QUANTILE_COLUMNS]
PLACEBO_PREFIX = "placebo_"


def forecast_table(
    history: History, span: range, forecasts: np.ndarray, placebos: np.ndarray | None = None
) -> pd.DataFrame:
    """One row for each origin and step whose target is an observed bar."""
    origins = np.array(span)
    targets = origins[:, None] + np.arange(1, forecasts.shape[1] + 1)
    scored = np.append(history.observed, np.zeros(forecasts.shape[1], dtype=bool))[targets]
    rows, steps = np.nonzero(scored)
    times, close = history.bars.index, history.bars["close"].to_numpy()
    origin, target, values = origins[rows], targets[scored], forecasts[scored]
    table = {"origin": times[origin], "horizon": steps + 1, "forecast": values[:, 0]}
    table |= {"actual": close[target], "target": times[target], "origin_close": close[origin]}
    table |= dict(zip(QUANTILE_COLUMNS, values[:, 1:].T, strict=False))
    return pd.DataFrame(table | ({} if placebos is None else placebo_columns(placebos[:, scored])))


def placebo_columns(changes: np.ndarray) -> dict[str, np.ndarray]:
    """From the log changes that the placebos make, by placebo, row and output."""
    return {
        f"{PLACEBO_PREFIX}{number}_{output}": values
        for number, placebo in enumerate(changes, 1)
        for output, values in zip(OUTPUT_COLUMNS, placebo.T, strict=False)
    }


def placebo_changes(table: pd.DataFrame) -> np.ndarray | None:
    """The reverse of `placebo_columns`."""
    values = table.filter(regex=f"^{PLACEBO_PREFIX}").to_numpy()
    outputs = sum(column in table for column in OUTPUT_COLUMNS)
    return values.reshape(len(table), -1, outputs).swapaxes(0, 1) if values.size else None


def without_placebos(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[:, ~table.columns.str.startswith(PLACEBO_PREFIX)]


def forecast_returns(history: History, origins: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.asarray(np.log(forecasts / history.bars["close"].to_numpy()[origins, None, None]))


def losses_beside_naive(history: History, origins: np.ndarray, forecasts: np.ndarray, loss: Loss) -> np.ndarray:
    """The forecasts' losses and then naive's, each by origin and step, with NaN where there is no target.

    Naive, and a forecast that has no quantiles, take their spread from the latest fifth of the earlier returns.
    """
    returns, actual = forecast_returns(history, origins, forecasts), future_returns(history, forecasts.shape[1])
    past = np.vstack([actual[origins[0] * 4 // 5 : origins[0]], np.zeros(actual.shape[1])])
    point, spread = returns[..., 0], symmetric_quantiles(past)
    quantiles = returns[..., 1:] if returns.shape[-1] > 1 else point[..., None] + spread
    actual = actual[origins]
    return np.array([loss.by_target(point, quantiles, actual), loss.by_target(np.zeros(1), spread, actual)])
