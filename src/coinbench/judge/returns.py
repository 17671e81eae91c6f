"""One cell's forecasts at one step, as arrays of log returns, with the losses and quantiles that follow."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from coinbench.backtest.cell_result import CellResult
from coinbench.backtest.metrics import QUANTILE_COLUMNS
from coinbench.plugins.losses import NO_CHANGE, QUANTILE_LEVELS, Loss, pinball_loss

MIN_PAST_ERRORS = 20


@dataclass(frozen=True, eq=False)
class Returns:
    origins: pd.DatetimeIndex
    actual: np.ndarray
    """By target."""
    forecast: np.ndarray
    """By seed and target."""
    pinball: np.ndarray | None
    """By seed and target: the loss, averaged over the levels."""
    coverage: float

    def losses(self, loss: Loss) -> np.ndarray | None:
        """By seed and target."""
        return self.pinball if loss.needs_quantiles else np.asarray(loss.of_errors(self.forecast - self.actual))

    def direction_accuracy(self) -> float:
        """The share of calls that were right, where both the forecast and the price moved."""
        called = (np.abs(self.forecast) > NO_CHANGE) & (self.actual != 0)
        right = called & (np.sign(self.forecast) == np.sign(self.actual))
        calling = called.any(axis=1)
        return float(np.mean(right.sum(axis=1)[calling] / called.sum(axis=1)[calling])) if calling.any() else np.nan


def with_quantiles(result: CellResult) -> pd.DataFrame | None:
    """The test forecasts with their quantiles: the forecaster's own, or else from its errors before the test."""
    test = result.period("test")
    if test is None or QUANTILE_COLUMNS[0] in test:
        return test
    spreads = np.full((test["horizon"].max() + 1, len(QUANTILE_LEVELS)), np.nan)
    for period in ("in-sample", "validation"):
        for step, spread in error_quantiles(result.period(period)).items():
            spreads[step] = spread
    quantiles = test[["forecast"]].to_numpy() * np.exp(spreads[test["horizon"]])
    return test.join(pd.DataFrame(quantiles, test.index, QUANTILE_COLUMNS))


def error_quantiles(past: pd.DataFrame | None) -> dict[int, np.ndarray]:
    """For each step with enough of them, the quantiles of the errors in log price."""
    if past is None:
        return {}
    errors = _log(past["actual"] / past["forecast"]).dropna()
    steps = errors.groupby(past["horizon"])
    return {step: np.quantile(own, QUANTILE_LEVELS) for step, own in steps if len(own) >= MIN_PAST_ERRORS}


def returns_by_step(result: CellResult) -> dict[int, Returns]:
    test = with_quantiles(result)
    return {} if test is None else {step: _returns(rows) for step, rows in test.groupby("horizon")}


def _returns(rows: pd.DataFrame) -> Returns:
    seeds = rows["seed"].nunique()
    logs = _log(rows[["actual", "forecast", *QUANTILE_COLUMNS]].div(rows["origin_close"], axis=0)).to_numpy()
    logs = logs.reshape(seeds, -1, logs.shape[1])
    actual, quantiles = logs[0, :, 0].copy(), logs[:, :, 2:]
    pinball, coverage = None, np.nan
    if np.isfinite(quantiles).all():
        pinball = pinball_loss(quantiles, actual)
        coverage = float(np.mean((quantiles[..., 0] <= actual) & (actual <= quantiles[..., -1])))
    return Returns(pd.DatetimeIndex(rows["origin"][: len(actual)]), actual, logs[:, :, 1].copy(), pinball, coverage)


def _log(ratios: pd.DataFrame) -> pd.DataFrame:
    return np.log(ratios.where((ratios > 0) & np.isfinite(ratios)))
