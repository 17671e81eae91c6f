"""An ensemble is the mean of its members, and fits nothing itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from coinbench.backtest.cell_result import CellResult, result_of
from coinbench.backtest.metrics import QUANTILE_COLUMNS
from coinbench.base.cell_name import CellName
from coinbench.plan.cells import Cell

_ROW = ["period", "seed", "origin", "horizon"]


def ensemble_mean(members: Sequence[np.ndarray]) -> np.ndarray:
    """Each member's last axis is the close and then any quantiles. Only the closes are averaged."""
    return np.asarray(np.mean([forecasts[..., :1] for forecasts in members], axis=0))


def average_members(cell: Cell, members: Sequence[CellResult]) -> CellResult:
    """An ensemble's result: the mean of its members' forecasts, seed by seed. It shares their faults."""
    result = result_of(cell, "ok", params={"members": [str(CellName.of(member)) for member in members]})
    result = replace(result, lost_trials=any(member.lost_trials for member in members))
    for status in ("leaked", "failed"):
        if faulty := next((member for member in members if member.status == status), None):
            reason = f"its member {faulty.forecaster} {status}: {faulty.reason}"
            result = replace(result, status=faulty.status, reason=reason)
    tables = [member.forecasts.set_index(_ROW) for member in members if member.forecasts is not None]
    if len(tables) < len(members):
        return result
    closes = pd.concat([table["forecast"] for table in tables], axis=1, join="inner")
    shared = tables[0].drop(columns=QUANTILE_COLUMNS, errors="ignore").loc[closes.index]
    mean = ensemble_mean(np.hsplit(closes.to_numpy(), len(members)))
    return replace(result, forecasts=shared.assign(forecast=mean[:, 0]).reset_index())
