"""An ensemble is the mean of its members, and fits nothing itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from coinbench.backtest.cell_result import CellResult, result_of
from coinbench.backtest.metrics import (
    OUTPUT_COLUMNS,
    placebo_changes,
    placebo_columns,
    without_placebos,
)
from coinbench.backtest.placebo import PLACEBOS
from coinbench.base.cell_name import NO_SENTIMENT, CellName
from coinbench.plan.cells import Cell

_ROW = ["period", "seed", "origin", "horizon"]


def ensemble_mean(members: Sequence[np.ndarray]) -> np.ndarray:
    """Each member's last axis is the close and then any quantiles. Quantiles are kept if all members have them."""
    outputs = min(forecasts.shape[-1] for forecasts in members)
    return np.asarray(np.mean([forecasts[..., :outputs] for forecasts in members], axis=0))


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
    rows = pd.concat([table["forecast"] for table in tables], axis=1, join="inner").index
    tables = [table.loc[rows] for table in tables]
    outputs = [table.filter(OUTPUT_COLUMNS).to_numpy() for table in tables]
    mean = ensemble_mean(outputs)
    columns = dict(zip(OUTPUT_COLUMNS, mean.T, strict=False))

    changes = [_changes(member, table) for member, table in zip(members, tables, strict=True)]
    if cell.sentiment != NO_SENTIMENT and all(own is not None for own in changes):
        placebos = [own * np.exp(np.asarray(change, float)) for own, change in zip(outputs, changes, strict=True)]
        with np.errstate(all="ignore"):
            columns |= placebo_columns(np.log(ensemble_mean(placebos) / mean).astype(np.float32))
    shared = without_placebos(tables[0]).drop(columns=OUTPUT_COLUMNS, errors="ignore")
    return replace(result, forecasts=shared.join(pd.DataFrame(columns, rows)).reset_index())


def _changes(member: CellResult, table: pd.DataFrame) -> np.ndarray | None:
    """What the placebos do to a member's forecasts: nothing, if it does not read the feed."""
    return np.zeros((PLACEBOS, 1, 1)) if member.sentiment == NO_SENTIMENT else placebo_changes(table)
