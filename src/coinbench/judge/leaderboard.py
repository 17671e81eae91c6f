"""Builds the leaderboard from the cells' stored forecasts."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from coinbench.errors import InputError, unknown
from coinbench.evaluate import CellResult
from coinbench.history import NO_SENTIMENT
from coinbench.intervals import length, parse_interval
from coinbench.judge import trading
from coinbench.judge.board import NAIVE, Board, Name
from coinbench.judge.columns import CELL, LEADERBOARD, LOSSES, TYPES
from coinbench.judge.outcomes import Returns, returns_by_step
from coinbench.metrics import score
from coinbench.store.records import RunRecord

_STATUS_ORDER = {"ok": 0, "leaked": 1, "failed": 2, "skipped": 3}


def build_leaderboard(record: RunRecord, results: Iterable[CellResult], against: str, loss: str) -> pd.DataFrame:
    """One row for each cell and step, best first within each board. Results come grouped by dataset."""
    if loss not in LOSSES:
        raise InputError(unknown("loss", loss, LOSSES))
    names = {
        dataset: [(c.forecaster, c.sentiment) for c in record.cells if c.dataset == dataset]
        for dataset in record.datasets
    }
    references = {dataset: _reference(against, own) for dataset, own in names.items()}
    if not any(references.values()):
        known = {":".join(name) for own in names.values() for name in own}
        raise InputError(f"--against: {unknown('row', against, sorted(known))}")
    boards = [
        board
        for dataset, own in groupby(results, lambda result: result.dataset)
        for board in _dataset_boards(record, dataset, own, references[dataset], loss)
    ]
    rows = pd.concat(boards, ignore_index=True)
    expected = [(cell.dataset, cell.forecaster, cell.sentiment) for cell in record.cells if cell.leak_expected]
    rows["leak_expected"] = pd.MultiIndex.from_frame(rows[CELL]).isin(expected)
    return rows.reindex(columns=LEADERBOARD).astype(TYPES)


def _reference(against: str, names: Sequence[Name]) -> Name | None:
    """`NAME:SENTIMENT`, or `NAME` for its row without sentiment, or else for its only row."""
    own = [name for name in names if name[0] == against]
    matches = [name for name in names if ":".join(name) == against or name == (against, NO_SENTIMENT)]
    return next(iter(matches or (own if len(own) == 1 else [])), None)


def _dataset_boards(
    record: RunRecord, dataset: str, results: Iterable[CellResult], against: Name | None, loss: str
) -> Iterable[pd.DataFrame]:
    steps = range(1, record.settings["horizon"] + 1)
    rows: dict[int, dict[Name, dict[str, Any]]] = {step: {} for step in steps}
    returns: dict[Name, dict[int, Returns]] = {}
    twins: dict[Name, Name] = {}
    for result in results:
        name = result.forecaster, result.sentiment
        returns[name] = returns_by_step(result)
        if result.twin:
            twins[name] = result.twin, NO_SENTIMENT
        for step, row in _own_rows(result, returns[name], steps).items():
            rows[step][name] = row

    shared = {"simulated": record.datasets[dataset].simulated, "loss": loss, "against": against and ":".join(against)}
    for step, own in rows.items():
        ranked = {
            name: returns[name][step] for name, row in own.items() if row["status"] == "ok" and step in returns[name]
        }
        for column, values in Board(step, ranked, twins).verdicts(against, loss).items():
            for name, value in values.items():
                own[name][column] = value
        if moves := returns.get(NAIVE, {}).get(1):
            for name, figures in _trading(record, dataset, ranked, moves).items():
                own[name] |= figures
        yield _ranked(pd.DataFrame(own.values()).assign(horizon=step, **shared), loss)


def _own_rows(result: CellResult, returns: Mapping[int, Returns], steps: range) -> dict[int, dict[str, Any]]:
    """What can be said of a cell without looking at any other."""
    identity = {key: getattr(result, key) for key in ("dataset", "forecaster", "sentiment", "status", "reason", "twin")}
    test, validation = (None if (t := result.period(p)) is None else score(t) for p in ("test", "validation"))
    rows = {step: dict(identity) for step in steps}
    for step, own in returns.items():
        rows[step] |= {} if test is None else test.loc[step].to_dict()
        rows[step] |= {
            "validation_skill": None if validation is None else validation["skill"].get(step),
            "pinball": None if own.pinball is None else own.pinball.mean(),
            "coverage": own.coverage,
            "direction": own.direction_accuracy() if np.isfinite(own.forecast).all() else None,
        }
    return rows


def _trading(record: RunRecord, dataset: str, cells: Mapping[Name, Returns], moves: Returns) -> dict[Name, Any]:
    fee, bar = record.settings["fee"], length(parse_interval(record.datasets[dataset].interval))
    hold = trading.trade(np.ones((1, len(moves.actual)), dtype=bool), moves, fee, bar)
    return {
        name: {f"hold_{key}": value for key, value in hold.items()}
        | {
            f"trade_{key}": value
            for key, value in trading.trade(trading.positions(own, moves, fee), moves, fee, bar).items()
        }
        for name, own in cells.items()
    }


def _ranked(rows: pd.DataFrame, loss: str) -> pd.DataFrame:
    errors = rows.get("pinball" if loss == "pinball" else "log_rmse", pd.Series(np.nan, rows.index)).astype(float)
    # Rounded, so that forecasts that are the same but for rounding share a rank.
    rank = errors.round(13).where(rows["status"] == "ok").rank(method="min")
    return rows.assign(rank=rank, order=rows["status"].map(_STATUS_ORDER)).sort_values(["order", "rank"])
