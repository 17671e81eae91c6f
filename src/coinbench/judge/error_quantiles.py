"""Quantiles for a forecaster that gives none, from its errors up to each origin."""

import numpy as np
import pandas as pd

from coinbench.backtest.cell_result import CellResult
from coinbench.backtest.metrics import QUANTILE_COLUMNS
from coinbench.plugins.losses import QUANTILE_LEVELS, symmetric_quantiles

MIN_ERRORS = 20
# In errors that do not overlap.
RECENT_HALF_LIFE = 30
# The recent errors' size counts only beyond this many standard errors from the usual one. Following mere chance would
# make naive worse than it need be, and so hand a win to any forecaster whose quantiles stand still.
STANDARD_ERRORS = 2.0
# The quantiles are worked out anew whenever the errors have grown in number by this factor.
GROWTH = 1.05


def with_quantiles(result: CellResult) -> pd.DataFrame | None:
    """The test forecasts with their quantiles: the forecaster's own, or else from its errors."""
    test = result.period("test")
    if test is None or QUANTILE_COLUMNS[0] in test:
        return test
    spreads, past = np.empty((len(test), len(QUANTILE_LEVELS))), _errors_before_the_test(result)
    errors, origins, targets = _errors(test), _times(test["origin"]), _times(test["target"])
    for (step, _), rows in test.groupby(["horizon", "seed"]).indices.items():
        earlier = past.get(step, errors[:0])
        # An error is known once its target has closed.
        known = len(earlier) + targets[rows].searchsorted(origins[rows], side="right")
        spreads[rows] = _spreads(np.append(earlier, errors[rows]), known, step)
    quantiles = test[["forecast"]].to_numpy() * np.exp(spreads)
    return test.join(pd.DataFrame(quantiles, test.index, QUANTILE_COLUMNS))


def latest_spreads(result: CellResult) -> dict[int, np.ndarray]:
    """By step, the quantiles of the error in log price for a forecast from the end of the test period."""
    past, spreads = _errors_before_the_test(result), {}
    for step, rows in pd.DataFrame(result.period("test")).query("seed == 0").groupby("horizon"):
        errors = np.append(past.get(step, []), _errors(rows))
        spreads[step] = _spreads(errors, np.array([len(errors)]), step)[0]
    return spreads


def _spreads(errors: np.ndarray, known: np.ndarray, step: int) -> np.ndarray:
    """The quantiles of the next error, once each of these many errors is known."""
    sizes, spreads = pd.Series(np.abs(errors)), np.full((len(known), len(QUANTILE_LEVELS)), np.nan)
    if not len(errors) or not np.isfinite(errors).all():
        return spreads
    usual, recent = sizes.expanding().mean(), sizes.ewm(halflife=RECENT_HALF_LIFE * step).mean()
    change = np.log((recent / usual).fillna(1).clip(lower=1e-6).to_numpy())
    chance = STANDARD_ERRORS * np.sqrt(np.log(2) / (2 * RECENT_HALF_LIFE))
    factors = np.exp(change * (1 - (chance / np.maximum(np.abs(change), chance)) ** 2))

    stages = np.floor(np.log(np.maximum(known, 1) / MIN_ERRORS) / np.log(GROWTH))
    for stage in np.unique(stages[known >= MIN_ERRORS]):
        rows = np.flatnonzero(stages == stage)
        spreads[rows] = factors[known[rows] - 1, None] * symmetric_quantiles(errors[: known[rows[0]]])
    return spreads


def _errors_before_the_test(result: CellResult) -> dict[int, np.ndarray]:
    past = next((rows for name in ("validation", "in-sample") if (rows := result.period(name)) is not None), None)
    by_step = {} if past is None else {step: _errors(rows) for step, rows in past.groupby("horizon")}
    return {step: errors[np.isfinite(errors)] for step, errors in by_step.items()}


def _errors(rows: pd.DataFrame) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.asarray(np.log(rows["actual"].to_numpy() / rows["forecast"].to_numpy()))


def _times(column: pd.Series) -> np.ndarray:
    return np.asarray(column.dt.tz_localize(None))
