"""A simple trading rule: long while the forecast gain is above the fee, and otherwise flat."""

import numpy as np
import pandas as pd

from coinbench.judge.returns import Returns
from coinbench.plugins.losses import NO_CHANGE

YEAR = pd.Timedelta(days=365.25)


def positions(signal: Returns, moves: Returns, fee: float) -> np.ndarray:
    """By seed, whether the rule is long at each origin of `moves`, going by the latest forecast made by then."""
    latest = signal.origins.searchsorted(moves.origins, side="right") - 1
    return np.asarray((latest >= 0) & (signal.forecast[:, latest] > np.log1p(fee) + NO_CHANGE))


def trade(long: np.ndarray, moves: Returns, fee: float, bar: pd.Timedelta) -> dict[str, float]:
    """The means over seeds. A position earns only the move after its origin, and is sold at the end."""
    trades = np.abs(np.diff(long.astype(int), prepend=0, append=0))
    fees = trades[:, :-1].copy()
    fees[:, -1] += trades[:, -1]
    growth = long * moves.actual + fees * np.log1p(-fee)
    wealth = np.pad(growth.cumsum(axis=1), ((0, 0), (1, 0)))
    gains, years = np.expm1(growth), (moves.origins[-1] + bar - moves.origins[0]) / YEAR
    varying = gains[np.ptp(gains, axis=1) > NO_CHANGE]
    sharpes = varying.mean(axis=1) / varying.std(axis=1) * np.sqrt(gains.shape[1] / years)
    return {
        "return": float(np.expm1(wealth[:, -1]).mean()),
        "sharpe": float(sharpes.sum() / len(long)) if len(varying) else np.nan,
        "drawdown": float(np.abs(np.expm1((wealth - np.maximum.accumulate(wealth, axis=1)).min(axis=1))).mean()),
        "turnover": float(trades.sum(axis=1).mean() / years),
    }
